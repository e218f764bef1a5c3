//! A folder for one part's inputs, which is also the home of all that it runs.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;
use xtask::{copy_folder, repository};

pub struct Scratch {
    folder: TempDir,
    pub tool: PathBuf,
}

impl Scratch {
    /// Beside the build, since the temporary folder may be in memory, where syncs cost nothing.
    pub fn new(tool: &Path) -> Result<Self> {
        let folder = tempfile::tempdir_in(repository().join("target"))?;
        let scratch = Self { folder, tool: tool.into() };
        fs::create_dir(scratch.path(".git"))?;
        let identity = "[user]\nname = bench\nemail = bench@example.invalid\n";
        fs::write(scratch.path(".gitconfig"), identity)?;
        copy_folder(&repository().join("test-fixtures/hosts"), scratch.folder.path())?;
        fs::write(
            scratch.path("hosts/bump-reload.mjs"),
            scratch.ours("", "probe").output()?.stdout,
        )?;
        Ok(scratch)
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `line` is split at spaces.
    pub fn command(&self, folder: &str, program: impl AsRef<OsStr>, line: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("HOME", self.folder.path()).current_dir(self.path(folder));
        command.args(line.split_whitespace());
        command
    }

    pub fn ours(&self, folder: &str, line: &str) -> Command {
        self.command(folder, &self.tool, line)
    }
}
