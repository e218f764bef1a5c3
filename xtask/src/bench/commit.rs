//! A commit with the installed hook, beside the same commit without it.

use std::fs;
use std::process::Command;

use anyhow::Result;

use super::{Scratch, Target, Times, WARM_UP, app, row, time};

pub fn run(scratch: &Scratch) -> Result<()> {
    let ours = |folder: &str, line: &str| time(&mut scratch.ours(folder, line));
    let git = |folder: &str, line: &str| time(&mut scratch.command(folder, "git", line));
    let mut times = [("hooked", Times::default()), ("plain", Times::default())];
    for (folder, _) in &times {
        app::write(&scratch.path(folder))?;
        git(folder, "init")?;
        ours(folder, "bump")?;
        git(folder, "add .")?;
        git(folder, "commit -m first")?;
    }
    ours("hooked", "init --git --yes")?;
    for round in 0..WARM_UP + 40 {
        for (folder, times) in &mut times {
            fs::write(scratch.path(*folder).join(app::LEAF), app::leaf(&round.to_string()))?;
            git(folder, &format!("add {}", app::LEAF))?;
            xtask::run(&mut Command::new("sync"))?;
            times.0.push(git(folder, "commit -m edit")?);
        }
        ours("hooked", "check --staged")?;
    }
    let [(_, hooked), (_, plain)] = times;
    row("a commit with the hook, 200 modules", &hooked, ("no hook", &plain), Target::Extra(25.0));
    Ok(())
}
