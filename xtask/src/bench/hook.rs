//! The Claude Code hook with nothing to say, among 20 plugins.

use std::fs::{self, File};
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Map, json};

use super::{Scratch, Times, WARM_UP, row_alone};

pub fn run(scratch: &Scratch) -> Result<()> {
    let (home, project) = (scratch.path(""), scratch.path("project"));
    super::app::write(&project)?;
    let plugin = |n| {
        (
            format!("plugin{n}@market"),
            json!([{ "scope": "user", "installPath": format!("/cache/plugin{n}/1.0.0") }]),
        )
    };
    let record = json!({ "version": 2, "plugins": (0..20).map(plugin).collect::<Map<_, _>>() });
    fs::create_dir_all(home.join(".claude/plugins"))?;
    fs::write(home.join(".claude/plugins/installed_plugins.json"), format!("{record:#}"))?;
    let event = json!({ "session_id": "one", "cwd": project, "hook_event_name": "UserPromptSubmit", "prompt": "hello" });
    fs::write(home.join("event.json"), event.to_string())?;
    let mut times = Times::default();
    for _ in 0..WARM_UP + 200 {
        let mut hook = scratch.ours("project", "hook");
        hook.stdin(File::open(home.join("event.json"))?);
        let started = Instant::now();
        let output = hook.output()?;
        times.0.push(started.elapsed());
        ensure!(output.status.success() && output.stdout.is_empty(), "the hook was not quiet");
    }
    row_alone("`hook` with nothing to say, 20 plugins", &times, 5.0);
    Ok(())
}
