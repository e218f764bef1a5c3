//! The outside programs and packages that tests and tasks use, pinned, under `target/tools`.

use std::fs::{self, File};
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

/// Bun, and each supported Node: the one on `PATH`, and the others from conda-forge.
/// Without micromamba those are left out, which is an error in CI.
pub fn runtimes() -> Result<Vec<Runtime>> {
    let output = Command::new("node").arg("--version").output().context("cannot run node")?;
    let on_path = String::from_utf8(output.stdout)?.trim().replace('v', "");
    let mut runtimes = vec![Runtime { name: format!("node {on_path}"), ..Runtime::on_path() }];
    for version in NODES.iter().filter(|version| **version != on_path) {
        if has_micromamba() {
            let bin = conda(&format!("node-{version}"), &[&format!("nodejs={version}")])?;
            runtimes.push(Runtime { name: format!("node {version}"), program: bin.join("node") });
        } else {
            ensure!(
                std::env::var_os("CI").is_none(),
                "CI needs micromamba, to install Node {version}"
            );
            eprintln!("left out: the tests on Node {version}, which micromamba would install");
        }
    }
    runtimes.push(Runtime { name: "bun".into(), program: native_program("@oven", "bin/bun")? });
    Ok(runtimes)
}
