//! A commit with the installed hook, beside the same commit without it.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::{Target, Times, WARM_UP, app, row, time};

pub fn run(tool: &Path) -> Result<()> {
    let scratch = super::scratch()?;
    let run = |folder: &str, program: &Path, line: &str| {
        let mut command = Command::new(program);
        command
            .args(line.split(' '))
            .env("HOME", scratch.path())
            .env_remove("BUMP_RELOAD_STATE_DIR");
        time(command.current_dir(scratch.path().join(folder)))
    };
    let git = |folder: &str, line: &str| run(folder, "git".as_ref(), line);
    fs::write(
        scratch.path().join(".gitconfig"),
        "[user]\nname = bench\nemail = bench@example.invalid\n",
    )?;
    let mut times = [("hooked", Times::default()), ("plain", Times::default())];
    for (folder, _) in &times {
        app::write(&scratch.path().join(folder))?;
        git(folder, "init")?;
        run(folder, tool, "bump")?;
        git(folder, "add .")?;
        git(folder, "commit -m first")?;
    }
    run("hooked", tool, "init --git --yes")?;
    for round in 0..WARM_UP + 40 {
        for (folder, times) in &mut times {
            fs::write(scratch.path().join(*folder).join(app::LEAF), app::leaf(&round.to_string()))?;
            git(folder, &format!("add {}", app::LEAF))?;
            xtask::run(&mut Command::new("sync"))?;
            times.0.push(git(folder, "commit -m edit")?);
        }
        run("hooked", tool, "check --staged")?;
    }
    let [(_, hooked), (_, plain)] = times;
    row("a commit with the hook, 200 modules", &hooked, ("no hook", &plain), Target::Extra(25.0));
    Ok(())
}
