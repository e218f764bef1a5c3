//! What a release consists of on this platform: an archive, and two npm packages.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use xtask::{copy_folder, repository, run as execute};

const PLATFORMS: [&str; 4] = ["linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64"];
const LICENCES: [&str; 2] = ["LICENSE-MIT", "LICENSE-APACHE"];
const GENERATED: [(&str, &str); 4] = [
    ("bash", "completions/bump-reload.bash"),
    ("zsh", "completions/_bump-reload"),
    ("fish", "completions/bump-reload.fish"),
    ("man", "man/bump-reload.1"),
];

pub fn run(tool: &Path, folder: &Path) -> Result<()> {
    let _ = fs::remove_dir_all(folder);
    fs::create_dir_all(folder)?;
    let version = printed(tool, &["--version"])?.trim().replace("bump-reload ", "");
    let os = if cfg!(target_os = "macos") { "darwin" } else { "linux" };
    let cpu = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    let staging = tempfile::tempdir()?;

    let name = format!("bump-reload-{version}-{os}-{cpu}");
    let archive = filled(&staging.path().join(&name), &["README.md", "CHANGELOG.md", "docs"])?;
    fs::copy(tool, archive.join("bump-reload"))?;
    for (what, file) in GENERATED {
        write(&archive.join(file), &printed(tool, &["completions", what])?)?;
    }
    let mut tar = Command::new("tar");
    execute(
        tar.arg("-czf").arg(folder.join(format!("{name}.tar.gz"))).arg(&name).current_dir(&staging),
    )?;

    let binary = filled(&staging.path().join("binary"), &[])?;
    fs::create_dir(binary.join("bin"))?;
    fs::copy(tool, binary.join("bin/bump-reload"))?;
    pack(
        &binary,
        folder,
        &version,
        json!({ "name": format!("bump-reload-{os}-{cpu}"), "os": [os], "cpu": [cpu] }),
    )?;

    let files = [
        "README.md",
        "docs/bump-reload.schema.json",
        "xtask/npm/launcher.cjs",
        "xtask/npm/bump-reload.d.mts",
    ];
    let launcher = filled(&staging.path().join("launcher"), &files)?;
    write(&launcher.join("bump-reload.mjs"), &printed(tool, &["probe"])?)?;
    let binaries =
        PLATFORMS.iter().map(|platform| (format!("bump-reload-{platform}"), json!(version)));
    let manifest = json!({
        "name": "bump-reload",
        "bin": "launcher.cjs",
        "exports": {
            ".": { "types": "./bump-reload.d.mts", "default": "./bump-reload.mjs" },
            "./schema.json": "./bump-reload.schema.json",
        },
        "engines": { "node": ">=20.6" },
        "optionalDependencies": binaries.collect::<serde_json::Map<_, _>>(),
    });
    pack(&launcher, folder, &version, manifest)
}

/// Makes a folder with the licences and these files of the repository.
fn filled(folder: &Path, files: &[&str]) -> Result<std::path::PathBuf> {
    fs::create_dir(folder)?;
    LICENCES
        .iter()
        .chain(files)
        .try_for_each(|file| copy_folder(&repository().join(file), folder))?;
    Ok(folder.to_owned())
}

fn pack(package: &Path, destination: &Path, version: &str, mut manifest: Value) -> Result<()> {
    manifest["version"] = version.into();
    manifest["license"] = "MIT OR Apache-2.0".into();
    manifest["description"] =
        "Reloads the ES modules of a running process, and proves that the new code runs".into();
    write(&package.join("package.json"), &format!("{manifest:#}\n"))?;
    execute(
        Command::new("npm")
            .args(["pack", "--silent", "--pack-destination"])
            .arg(destination)
            .stdout(std::process::Stdio::null())
            .current_dir(package),
    )
}

fn write(file: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(file.parent().expect("it lies in a folder"))?;
    Ok(fs::write(file, text)?)
}

fn printed(tool: &Path, arguments: &[&str]) -> Result<String> {
    let output = Command::new(tool).args(arguments).output()?;
    ensure!(output.status.success(), "bump-reload {arguments:?} failed");
    Ok(String::from_utf8(output.stdout)?)
}
