//! Each way of installing, tried outside the checkout: the main job must reload a real process.
//! The builds are unoptimised, and share the dependencies that are built already.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use xtask::bot::Bot;
use xtask::{copy_folder, repository, run as execute, tools};

use crate::{cargo, dist};

pub fn run(tool: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let top = scratch.path().canonicalize()?;
    dist::run(tool, &top.join("dist"))?;
    from_npm(&top)?;
    let unpacked = unpack(&with_ending(&top.join("dist"), ".tar.gz")?[0], &top.join("archive"))?;
    ensure!(unpacked.join("man/bump-reload.1").exists(), "the archive has no manual page");
    reloads(&unpacked.join("bump-reload"), &top.join("by-archive"), None)?;

    let target = repository().join("target");
    let install = |source: &[&str], name: &str| {
        let mut command = cargo();
        command.args(["install", "--locked", "--debug", "--quiet", "--root"]).arg(top.join(name));
        execute(command.arg("--target-dir").arg(&target).args(source).current_dir(&top))?;
        reloads(&top.join(name).join("bin/bump-reload"), &top.join(format!("by-{name}")), None)
    };
    install(&["--git", &format!("file://{}", repository().display()), "bump-reload"], "git")?;
    execute(cargo().args(["package", "--locked", "--no-verify", "--allow-dirty", "--quiet"]))?;
    let packaged = unpack(&with_ending(&target.join("package"), ".crate")?[0], &top.join("crate"))?;
    install(&["--path", packaged.to_str().context("the path is not UTF-8")?], "package")
}

fn from_npm(top: &Path) -> Result<()> {
    let project = top.join("by-npm");
    fs::create_dir(&project)?;
    fs::write(project.join("package.json"), "{}")?;
    npm_install(&top.join("dist"), &project)?;
    let launcher = project.join("node_modules/.bin/bump-reload");
    reloads(&launcher, &project, Some("export { hot } from 'bump-reload';\n"))?;

    let typed = "import { hot } from 'bump-reload';\nexport const n: number = (await hot<{ n: number }>('')).current.n;\n";
    fs::write(project.join("typed.mts"), typed)?;
    let mut tsc = Command::new(tools::node_modules()?.join(".bin/tsc"));
    execute(
        tsc.args(["--noEmit", "--strict", "--module", "nodenext", "typed.mts"])
            .current_dir(&project),
    )?;

    execute(Command::new("git").args(["init", "--quiet"]).current_dir(&project))?;
    execute(command(&launcher, &project).args(["init", "--git", "--yes", "--quiet"]))?;
    let config = fs::read_to_string(project.join(".git/config"))?;
    ensure!(
        config.contains("/bin/bump-reload\"") && !config.contains("launcher"),
        "hooks must call the binary"
    );
    Ok(())
}

/// Installs the packages that `dist` has made.
pub fn npm_install(dist: &Path, project: &Path) -> Result<()> {
    let options = ["install", "--offline", "--no-audit", "--no-fund", "--silent"];
    execute(Command::new("npm").args(options).args(with_ending(dist, ".tgz")?).current_dir(project))
}

fn command(program: &Path, project: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .env("HOME", project)
        .env_remove("BUMP_RELOAD_STATE_DIR")
        .current_dir(project.join("bridge"));
    command
}

/// `probe` is what the host imports, if not what the program prints.
fn reloads(program: &Path, project: &Path, probe: Option<&str>) -> Result<()> {
    fs::create_dir_all(project)?;
    for name in ["bridge", "hosts"] {
        copy_folder(&repository().join("test-fixtures").join(name), project)?;
    }
    let printed = command(program, project).arg("probe").output()?.stdout;
    fs::write(project.join("hosts/bump-reload.mjs"), probe.map_or(&*printed, str::as_bytes))?;
    let mut bot =
        Bot::start(command("node".as_ref(), project).args(["../hosts/hot.mjs", "extension.mjs"]))?;
    let words = project.join("bridge/lib/words.mjs");
    fs::write(&words, fs::read_to_string(&words)? + "globalThis.edit = 'applied';\n")?;
    execute(command(program, project).arg("--settle=0"))?;
    ensure!(bot.ask("edit")? == "applied", "{} left old code running", program.display());
    Ok(())
}

fn with_ending(folder: &Path, end: &str) -> Result<Vec<PathBuf>> {
    let files = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    let files: Vec<_> = files.filter(|file| file.to_string_lossy().ends_with(end)).collect();
    ensure!(!files.is_empty(), "no {end} in {}", folder.display());
    Ok(files)
}

fn unpack(archive: &Path, folder: &Path) -> Result<PathBuf> {
    fs::create_dir(folder)?;
    execute(
        Command::new("tar").args(["--strip-components=1", "-xzf"]).arg(archive).current_dir(folder),
    )?;
    Ok(folder.to_owned())
}
