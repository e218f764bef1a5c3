//! The main job on a real pi session, beside a typed `/reload`, which proves nothing.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use xtask::pi::{Pi, Session};
use xtask::{copy_folder, repository, tools, wait_until};

use super::{Target, Times, WARM_UP, row, time};

const ENTRY: &str = r#"import { value } from "./value.mjs";
import "./extension.mjs";
export default (pi) => pi.registerCommand("value", { description: value, handler() {} });
"#;

pub fn run(tool: &Path) -> Result<()> {
    let scratch = super::scratch()?;
    let home = scratch.path().join("h");
    let unit = home.join(".pi/agent/extensions/bridge");
    fs::create_dir_all(home.join(".pi/agent/extensions"))?;
    copy_folder(&repository().join("test-fixtures/bridge"), &unit)?;
    fs::write(unit.join("index.ts"), ENTRY)?;
    let edit =
        |value: &str| fs::write(unit.join("value.mjs"), format!("export const value = {value:?};"));
    let ours = |arguments: &[&str]| {
        let mut command = Command::new(tool);
        command.args(arguments).env_clear().env("HOME", &home).current_dir(&unit);
        time(&mut command)
    };
    edit("")?;
    ours(&["init", "--yes"])?;
    let pi = Pi::current(&tools::node("24")?.context("pi needs Node 24")?)?;
    let mut session = Session::start(pi.command(&home, &[])?, &home)?;

    let (mut whole, mut typed) = (Times::default(), Times::default());
    for round in 0..WARM_UP + 20 {
        let value = format!("whole {round}");
        edit(&value)?;
        whole.0.push(ours(&["--settle=0"])?);
        ensure!(session.value()? == value, "pi runs old code");

        let value = format!("typed {round}");
        edit(&value)?;
        ours(&["bump"])?;
        session.draft("/reload")?;
        let started = Instant::now();
        session.terminal.press("\r")?;
        wait_until(|| session.value().is_ok_and(|now| now == value))?;
        typed.0.push(started.elapsed());
    }
    row("main job on pi", &whole, ("typed `/reload`", &typed), Target::Extra(150.0));
    Ok(())
}
