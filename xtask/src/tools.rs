//! The outside programs and packages that tests and tasks use, pinned, under `target/tools`.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{repository, run};

/// 22.19 has `registerHooks`, but one that the probe must not use.
const NODES: [&str; 5] = ["20.20.2", "22.19.0", "22.22.3", "24.16.0", "26.10.0"];

#[derive(Clone)]
pub struct Runtime {
    pub name: String,
    pub program: PathBuf,
}

impl Runtime {
    pub fn on_path() -> Self {
        Self { name: "node".into(), program: "node".into() }
    }

    pub fn runs_typescript(&self) -> bool {
        let question = ["-p", "Boolean(process.versions.bun || process.features.typescript)"];
        Command::new(&self.program)
            .args(question)
            .output()
            .is_ok_and(|output| output.stdout == b"true\n")
    }
}

fn folder() -> PathBuf {
    repository().join("target/tools")
}

/// Runs `install` unless it has succeeded for the same `version`. Parallel callers take turns.
fn once(name: &str, version: &[u8], install: impl FnOnce() -> Result<()>) -> Result<()> {
    fs::create_dir_all(folder())?;
    let lock = File::create(folder().join(format!("{name}.lock")))?;
    lock.lock()?;
    let receipt = folder().join(format!("{name}.installed"));
    if fs::read(&receipt).ok().as_deref() != Some(version) {
        install()?;
        fs::write(receipt, version)?;
    }
    Ok(())
}

/// The `node_modules` of `xtask/tools/package.json`.
pub fn node_modules() -> Result<PathBuf> {
    let manifests = repository().join("xtask/tools");
    once("npm", &fs::read(manifests.join("package-lock.json"))?, || {
        for name in ["package.json", "package-lock.json"] {
            fs::copy(manifests.join(name), folder().join(name))?;
        }
        let options = ["ci", "--ignore-scripts", "--no-audit", "--no-fund"];
        run(Command::new("npm").args(options).current_dir(folder()))
    })?;
    Ok(folder().join("node_modules"))
}

/// The folder that holds the `openclaw` program of this version.
pub fn openclaw(version: &str) -> Result<PathBuf> {
    let prefix = folder().join(format!("openclaw-{version}"));
    once(&format!("openclaw-{version}"), version.as_bytes(), || {
        let options = ["install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"];
        run(Command::new("npm").args(options).arg(&prefix).arg(format!("openclaw@{version}")))
    })?;
    Ok(prefix.join("node_modules/.bin"))
}

/// A native program from the package for this platform in an npm scope.
pub fn native_program(scope: &str, path: &str) -> Result<PathBuf> {
    let mut packages: Vec<_> =
        fs::read_dir(node_modules()?.join(scope))?.flatten().map(|p| p.path()).collect();
    packages.sort();
    let is_for_a_platform = |package: &&PathBuf| {
        package.file_name().is_some_and(|name| {
            ["linux", "darwin"].iter().any(|os| name.to_string_lossy().contains(os))
        })
    };
    let mut programs = packages.iter().filter(is_for_a_platform).map(|package| package.join(path));
    programs
        .find(|program| program.is_file())
        .with_context(|| format!("{scope} has no {path} for this platform"))
}

/// The `bin` folder of an environment with these conda-forge packages.
pub fn conda(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let prefix = folder().join(name);
    once(name, packages.join(" ").as_bytes(), || {
        let _ = fs::remove_dir_all(&prefix);
        let options = [
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "--channel",
            "conda-forge",
            "--prefix",
        ];
        run(Command::new("micromamba").args(options).arg(&prefix).args(packages))
    })?;
    Ok(prefix.join("bin"))
}

fn has_micromamba() -> bool {
    Command::new("micromamba").arg("--version").output().is_ok()
}

/// The `bin` folder of a pinned program from conda-forge; `None` without micromamba.
pub fn program(package: &str) -> Result<Option<PathBuf>> {
    let name = package.split('=').next().unwrap_or(package);
    has_micromamba().then(|| conda(name, &[package])).transpose()
}

/// Says that something cannot run here, past the test harness's capture. In CI that is an error.
pub fn leave_out(what: &str, why: &str) -> Result<()> {
    ensure!(std::env::var_os("CI").is_none(), "CI cannot leave out {what}: {why}");
    Ok(writeln!(std::io::stderr(), "left out: {what}, because {why}")?)
}

/// The Node on `PATH` if its version begins with `wanted`, or else the pinned one from conda-forge.
/// `None` without micromamba.
pub fn node(wanted: &str) -> Result<Option<Runtime>> {
    let output =
        Command::new("node").args(["-p", "process.versions.node + process.execPath"]).output();
    let answer = String::from_utf8(output.context("cannot run node")?.stdout)?;
    let (version, program) = answer.trim().split_at(answer.find('/').context("node gave no path")?);
    if version.starts_with(wanted) {
        return Ok(Some(Runtime { name: format!("node {version}"), program: program.into() }));
    }
    let version =
        NODES.iter().find(|version| version.starts_with(wanted)).context("no such Node")?;
    let install = || conda(&format!("node-{version}"), &[&format!("nodejs={version}")]);
    let bin = has_micromamba().then(install).transpose()?;
    Ok(bin.map(|bin| Runtime { name: format!("node {version}"), program: bin.join("node") }))
}

pub fn bun() -> Result<Runtime> {
    Ok(Runtime { name: "bun".into(), program: native_program("@oven", "bin/bun")? })
}

/// Bun, the Node on `PATH`, and each other supported Node that can be had.
pub fn runtimes() -> Result<Vec<Runtime>> {
    let mut runtimes = Vec::from_iter(node("")?);
    for version in NODES {
        match node(version)? {
            Some(runtime) if runtime.name == runtimes[0].name => {}
            Some(runtime) => runtimes.push(runtime),
            None => leave_out(&format!("the tests on Node {version}"), "micromamba is missing")?,
        }
    }
    runtimes.push(bun()?);
    Ok(runtimes)
}
