//! `status` on a small unit, among 500 other processes.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use xtask::bot::Bot;
use xtask::{copy_folder, repository};

use super::{Times, WARM_UP, row_alone};

pub fn run(tool: &Path) -> Result<()> {
    let scratch = super::scratch()?;
    for name in ["bridge", "hosts"] {
        copy_folder(&repository().join("test-fixtures").join(name), scratch.path())?;
    }
    let command = |program: &Path| {
        let mut command = Command::new(program);
        command.env("HOME", scratch.path()).env_remove("BUMP_RELOAD_STATE_DIR");
        command.current_dir(scratch.path().join("bridge"));
        command
    };
    fs::write(
        scratch.path().join("hosts/bump-reload.mjs"),
        command(tool).arg("probe").output()?.stdout,
    )?;
    // Each ends when this end of the pipe is dropped.
    let (reader, writer) = std::io::pipe()?;
    let start = |_| Command::new("cat").stdin(reader.try_clone()?).spawn();
    let others: Vec<_> = (0..500).map(start).collect::<Result<_, _>>()?;

    for (host, title, code) in
        [("hot", "with the probe", 0), ("reloading", "guessing its owner", 3)]
    {
        let mut node = command("node".as_ref());
        let _bot = Bot::start(node.args([&format!("../hosts/{host}.mjs"), "extension.mjs"]))?;
        let mut times = Times::default();
        for _ in 0..WARM_UP + 100 {
            let started = Instant::now();
            let status = command(tool).arg("status").stdout(Stdio::null()).status()?;
            times.0.push(started.elapsed());
            ensure!(status.code() == Some(code), "`status` ended with {status}");
        }
        row_alone(&format!("`status`, 5 files, {title}"), &times, 10.0);
    }
    drop(writer);
    others.into_iter().try_for_each(|mut other| Ok(other.wait().map(drop)?))
}
