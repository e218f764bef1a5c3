//! A small bot, an edit that does not take effect, and bump-reload mending that.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use xtask::bot::Bot;
use xtask::{copy_folder, repository};

const QUESTION: &str = "ext.handle('/greet Ada')";

pub fn run(tool: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (bridge, probe) = (scratch.path().join("bridge"), scratch.path().join("bump-reload.mjs"));
    let command = |program: &Path| {
        let mut command = Command::new(program);
        command.current_dir(&bridge).env("BUMP_RELOAD_STATE_DIR", scratch.path().join("state"));
        command
    };
    copy_folder(&repository().join("test-fixtures/bridge"), &bridge)?;
    fs::write(&probe, command(tool).arg("probe").output()?.stdout)?;
    xtask::run(command(tool).args(["bump", "--quiet"]))?;

    let host = repository().join("test-fixtures/hosts/reloading.mjs");
    let mut bot = Bot::start(
        command("node".as_ref()).arg("--import").arg(&probe).arg(host).arg("extension.mjs"),
    )?;
    println!("1. A bot runs as pid {}, and reloads its extension on SIGHUP.", bot.pid());
    let before = greet(&mut bot)?;

    println!("2. Edit lib/words.mjs: \"Hello\" becomes \"Good morning\". Have the bot reload.");
    let words = bridge.join("lib/words.mjs");
    fs::write(&words, fs::read_to_string(&words)?.replace("Hello", "Good morning"))?;
    println!("   bot: {}", bot.ask("reload()")?);
    ensure!(greet(&mut bot)? == before, "the edit took effect by itself");

    println!("3. The old code still runs, since Node caches modules by URL. So:\n");
    println!("$ bump-reload --signal HUP");
    xtask::run(command(tool).args(["--signal", "HUP"]))?;
    println!("\n4. The same process, asked again:");
    ensure!(greet(&mut bot)?.starts_with("Good morning"), "the bot still runs the old code");
    Ok(())
}

fn greet(bot: &mut Bot) -> Result<String> {
    let answer = bot.ask(QUESTION)?;
    println!("   you: /greet Ada\n   bot: {answer}\n");
    Ok(answer)
}
