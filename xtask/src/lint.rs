//! Every static check.

use std::process::Command;

use anyhow::Result;
use xtask::{repository, run, tools};

use crate::cargo;

const MACOS: &str = "aarch64-apple-darwin";
const CLIPPY: [&str; 7] =
    ["clippy", "--locked", "--workspace", "--all-targets", "--", "-D", "warnings"];

pub fn run_all() -> Result<()> {
    run(cargo().args(["fmt", "--all", "--check"]))?;
    run(cargo().args(CLIPPY))?;
    javascript()?;
    macos()
}

fn javascript() -> Result<()> {
    let programs = tools::node_modules()?.join(".bin");
    let program = |name| {
        let mut command = Command::new(programs.join(name));
        command.current_dir(repository());
        command
    };
    run(program("oxlint").args(["--deny-warnings", "src", "test-fixtures", "tests", "xtask"]))?;
    run(program("tsc").args(["--project", "xtask/tools/tsconfig.json"]))
}

/// Type-checks the macOS code with a toolchain that has that target's standard library.
fn macos() -> Result<()> {
    let bin = tools::conda("rust-macos", &["rust=1.96.0", &format!("rust-std-{MACOS}=1.96.0")])?;
    let path = xtask::path_with_first(&bin, None)?;
    let mut command = Command::new(bin.join("cargo"));
    command.args(CLIPPY).current_dir(repository()).env("PATH", path).env_remove("CARGO");
    run(command.env("CARGO_BUILD_TARGET", MACOS).env("CARGO_TARGET_DIR", "target/macos"))
}
