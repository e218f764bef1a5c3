//! Real pi with a unit in its extensions folder, and a stand-in for its model.

use std::process::Command;

pub use xtask::pi::{Pi, Session};
use xtask::tools;

use super::{Bot, Scratch, node_or_leave_out, wait_until};

/// A TypeScript entry over ES modules, which a bumped query alone does not refresh on Node.
pub const EXTENSION: &str = r#"
--- index.ts
import { value } from "./a.mjs";
import { state } from "./state.mjs";
export default function (pi: any) {
  (globalThis as any).state = state;
  pi.registerCommand("value", { description: value, handler() {} });
}
--- a.mjs
import "./state.mjs";
export { value } from "./b.mjs";
--- b.mjs
export const value = "one";
--- state.mjs
export const state = { count: 0 };
globalThis.states = (globalThis.states ?? 0) + 1;
"#;

pub fn current() -> Option<Pi> {
    node_or_leave_out("24").map(|node| Pi::current(&node).unwrap())
}

pub fn older_on_bun() -> Pi {
    Pi::older(&tools::bun().unwrap()).unwrap()
}

/// Each way in which pi loads: through each kind of hook on Node, and on Bun with and without jiti.
pub fn on_each_pi(test: impl Fn(&Pi)) {
    let nodes = ["24", "22.19"].into_iter().filter_map(node_or_leave_out);
    let current = nodes.chain([tools::bun().unwrap()]).map(|one| Pi::current(&one).unwrap());
    let older_on_node = node_or_leave_out("24").map(|node| Pi::older(&node).unwrap());
    for pi in current.chain([older_on_bun()]).chain(older_on_node) {
        println!("on {}", pi.name);
        test(&pi);
    }
}

impl Scratch {
    /// A unit that pi loads through a link in its extensions folder. `init` has not run.
    pub fn linked_into_pi(fixture: &str) -> Self {
        let unit = Self::new(fixture);
        let extensions = unit.home().join(".pi/agent/extensions");
        std::fs::create_dir_all(&extensions).unwrap();
        std::os::unix::fs::symlink(&unit.unit, extensions.join("bridge")).unwrap();
        unit
    }

    pub fn set_up_for_pi(fixture: &str) -> Self {
        let unit = Self::linked_into_pi(fixture);
        unit.run("init --yes").exits(0);
        unit.bump();
        unit
    }

    pub fn pi_command(&self, pi: &Pi) -> Command {
        let mut command = pi.command(&self.home(), &[]).unwrap();
        command.env("TOOL", super::scratch::tool_path());
        command
    }

    pub fn open(&self, pi: &Pi) -> Session {
        Session::start(self.pi_command(pi), &self.home()).unwrap()
    }

    /// Starts the model's stand-in, and makes it pi's default.
    pub fn model(&self) -> Bot {
        let script = xtask::repository().join("test-fixtures/pi/model.mjs");
        let mut model = Bot::start(self.command("node").arg(script));
        let provider = serde_json::json!({
            "baseUrl": format!("http://127.0.0.1:{}/v1", model.ask("port")),
            "api": "openai-completions",
            "apiKey": "none",
            "models": [{ "id": "stand-in" }],
        });
        let models = serde_json::json!({ "providers": { "local": provider } });
        self.write("../home/.pi/agent/models.json", models.to_string());
        self.write(
            "../home/.pi/agent/settings.json",
            r#"{"defaultProvider":"local","defaultModel":"stand-in"}"#,
        );
        model
    }

    /// The main job, with `/reload` typed if the tool asks for that.
    pub fn apply_in(&self, session: &mut Session) -> super::Run {
        let log = self.top.join("told");
        let mut tool = self.tool(&["--json", "--settle=0", "--timeout=30"]);
        tool.stdout(std::process::Stdio::piped()).stderr(std::fs::File::create(&log).unwrap());
        let mut run = tool.spawn().unwrap();
        let mut typed = 0;
        wait_until(|| {
            if std::fs::read_to_string(&log).unwrap().matches("type /reload").count() > typed {
                session.enter("/reload").unwrap();
                typed += 1;
            }
            run.try_wait().unwrap().is_some()
        });
        run.wait_with_output().unwrap().into()
    }
}
