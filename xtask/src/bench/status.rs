//! `status` on a small unit, among 500 other processes.

use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use xtask::bot::Bot;
use xtask::{copy_folder, repository};

use super::{Scratch, Times, WARM_UP, row_alone};

pub fn run(scratch: &Scratch) -> Result<()> {
    copy_folder(&repository().join("test-fixtures/bridge"), &scratch.path(""))?;
    // Each ends when this end of the pipe is dropped.
    let (reader, writer) = std::io::pipe()?;
    let start = |_| Command::new("cat").stdin(reader.try_clone()?).spawn();
    let others: Vec<_> = (0..500).map(start).collect::<Result<_, _>>()?;

    for (host, title, code) in
        [("hot", "with the probe", 0), ("reloading", "guessing its owner", 3)]
    {
        let line = format!("../hosts/{host}.mjs extension.mjs");
        let _bot = Bot::start(&mut scratch.command("bridge", "node", &line))?;
        let mut times = Times::default();
        for _ in 0..WARM_UP + 100 {
            let started = Instant::now();
            let status = scratch.ours("bridge", "status").stdout(Stdio::null()).status()?;
            times.0.push(started.elapsed());
            ensure!(status.code() == Some(code), "`status` ended with {status}");
        }
        row_alone(&format!("`status`, 5 files, {title}"), &times, 10.0);
    }
    drop(writer);
    others.into_iter().try_for_each(|mut other| Ok(other.wait().map(drop)?))
}
