use std::process::Output;

use serde_json::Value;

/// A finished run of the tool.
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let run = Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        };
        println!("{}{}", run.stdout, run.stderr);
        run
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code));
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in the output"
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// What the first unit's first consumer was reported with.
    pub fn applied(&self) -> Value {
        self.json()["units"][0]["applied"][0].clone()
    }

    pub fn written(&self) -> Vec<String> {
        serde_json::from_value(self.json()["units"][0]["stamped"]["written"].clone()).unwrap()
    }

    pub fn problems(&self) -> Vec<String> {
        let describe = |problem: &Value| {
            let place = &problem["places"][0];
            let file = place["file"].as_str().unwrap().rsplit_once("/unit/").unwrap().1;
            format!(
                "{} {file}:{}:{}",
                problem["code"].as_str().unwrap(),
                place["line"],
                place["column"]
            )
        };
        self.json()["problems"].as_array().unwrap().iter().map(describe).collect()
    }

    /// Checks the verdicts, in any order, and the exit code that goes with them.
    #[track_caller]
    pub fn is(self, verdicts: &str) -> Self {
        let json = self.json();
        let units = json["units"].as_array().unwrap().iter();
        let applied = units.flat_map(|unit| unit["applied"].as_array().unwrap());
        let mut found: Vec<_> = applied.map(|one| one["verdict"].as_str().unwrap()).collect();
        found.sort_unstable();
        assert_eq!(found.join(" "), verdicts);
        let is_wrong = found.contains(&"stale") || found.contains(&"failed");
        let is_proven = found.iter().all(|verdict| *verdict == "verified");
        self.exits(if is_wrong {
            1
        } else if is_proven {
            0
        } else {
            3
        })
    }
}
