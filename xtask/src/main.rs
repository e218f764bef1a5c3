//! `cargo xtask TASK`.

mod bench;
mod demo;
mod dist;
mod installs;
mod lint;

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};
use xtask::{repository, run, tools};

const USAGE: &str = "usage: cargo xtask TASK
  demo           watch an edit fail to take effect, and then be verified
  test [FILTER]  run the tests, on each supported Node, Bun, pi and pm2
  stress [SEED]  run the tests of faults at full size, on the release build
  openclaw       run the tests against real OpenClaw, which takes a gigabyte
  dist           build the archive and the npm packages, in target/dist
  installs       install it in each of the three ways, and run the main job
  lint           rustfmt, clippy (for macOS too), oxlint and tsc
  bench [PART]   time the commands beside their peers";

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.first().map(String::as_str) {
        Some("demo") => demo::run(&build(&[])?),
        Some("test") => test(&arguments[1..]),
        Some("stress") => stress(arguments.get(1).map_or("1", String::as_str)),
        Some("openclaw") => {
            run(cargo().args(["test", "--locked", "--", "--ignored", "openclaw::"]))
        }
        Some("dist") => dist::run(&build(&["--release"])?, &repository().join("target/dist")),
        Some("installs") => installs::run(&build(&[])?),
        Some("lint") => lint::run_all(),
        Some("bench") => bench::run(&build(&["--release"])?, &arguments[1..]),
        _ => bail!(USAGE),
    }
}

fn cargo() -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(repository());
    // Dependencies' build scripts watch these, so the values set for xtask would rebuild them.
    for (name, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        command.env_remove(name);
    }
    command
}

fn build(options: &[&str]) -> Result<PathBuf> {
    let mut command = cargo();
    command.args(["build", "--locked", "--message-format=json-render-diagnostics"]).args(options);
    let output = command.stderr(std::process::Stdio::inherit()).output()?;
    let messages =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
    let programs =
        messages.flatten().filter_map(|message| message["executable"].as_str().map(PathBuf::from));
    programs.last().filter(|_| output.status.success()).context("the build failed")
}

fn test(filters: &[String]) -> Result<()> {
    let names: Vec<_> = tools::runtimes()?.into_iter().map(|runtime| runtime.name).collect();
    eprintln!("testing on {}", names.join(", "));
    run(cargo().args(["test", "--locked", "--no-fail-fast"]).args(filters))
}

fn stress(seed: &str) -> Result<()> {
    let mut command = cargo();
    command.env("BUMP_RELOAD_TESTED", build(&["--release"])?).env("BUMP_RELOAD_STRESS_SEED", seed);
    run(command.args(["test", "--locked", "--test", "suite", "stress::"]))
}
