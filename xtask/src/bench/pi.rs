//! The main job on a real pi session, beside a typed `/reload`, which proves nothing.

use std::fs;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use xtask::pi::{Pi, Session};
use xtask::{copy_folder, repository, tools, wait_until};

use super::{Scratch, Target, Times, WARM_UP, row, time};

const UNIT: &str = ".pi/agent/extensions/bridge";
const ENTRY: &str = r#"import { value } from "./value.mjs";
import "./extension.mjs";
export default (pi) => pi.registerCommand("value", { description: value, handler() {} });
"#;

pub fn run(scratch: &Scratch) -> Result<()> {
    let (home, unit) = (scratch.path(""), scratch.path(UNIT));
    fs::create_dir_all(home.join(".pi/agent/extensions"))?;
    copy_folder(&repository().join("test-fixtures/bridge"), &unit)?;
    fs::write(unit.join("index.ts"), ENTRY)?;
    let edit =
        |value: &str| fs::write(unit.join("value.mjs"), format!("export const value = {value:?};"));
    let ours = |line: &str| time(&mut scratch.ours(UNIT, line));
    edit("")?;
    ours("init --yes")?;
    let pi = Pi::current(&tools::node("24")?.context("pi needs Node 24")?)?;
    let mut session = Session::start(pi.command(&home, &[])?, &home)?;

    let (mut whole, mut typed) = (Times::default(), Times::default());
    for round in 0..WARM_UP + 20 {
        let value = format!("whole {round}");
        edit(&value)?;
        whole.0.push(ours("--settle=0")?);
        ensure!(session.value()? == value, "pi runs old code");

        let value = format!("typed {round}");
        edit(&value)?;
        ours("bump")?;
        session.draft("/reload")?;
        let started = Instant::now();
        session.terminal.press("\r")?;
        wait_until(|| session.value().is_ok_and(|now| now == value))?;
        typed.0.push(started.elapsed());
    }
    row("main job on pi", &whole, ("typed `/reload`", &typed), Target::Extra(150.0));
    Ok(())
}
