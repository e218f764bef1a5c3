//! What a process was started with, and listing processes. Slower than identity, so asked rarely.

use std::path::PathBuf;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::Process;

/// Empty where the process is another user's.
#[derive(Default)]
pub struct Details {
    /// A program that sets its title leaves only that.
    pub arguments: Vec<String>,
    pub folder: Option<PathBuf>,
    /// Resident, in bytes.
    pub memory: u64,
    environment: Vec<String>,
}

impl Details {
    pub fn variable(&self, name: &str) -> Option<&str> {
        let mut values = self.environment.iter().filter_map(|one| one.split_once('='));
        values.find(|(key, value)| *key == name && !value.is_empty()).map(|(_, value)| value)
    }

    /// The paths among its arguments, made absolute but with their symlinks.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let folder = self.folder.clone().unwrap_or_default();
        let values = self.arguments.iter().skip(1).filter(|one| !one.starts_with('-'));
        values.map(move |one| folder.join(one))
    }

    /// The scripts among its arguments, without symlinks.
    pub fn files(&self) -> Vec<PathBuf> {
        self.paths().flat_map(std::fs::canonicalize).filter(|file| file.is_file()).collect()
    }

    pub fn command_line(&self) -> String {
        self.arguments.join(" ")
    }
}

impl Process {
    pub fn details(&self) -> Details {
        let (pid, always) = (Pid::from_u32(self.pid as u32), UpdateKind::Always);
        let wanted = bare().with_cmd(always).with_environ(always).with_cwd(always).with_memory();
        let Ok(mut system) = System::new() else { return Details::default() };
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
        let texts = |all: &[std::ffi::OsString]| {
            all.iter().map(|one| one.to_string_lossy().into_owned()).collect()
        };
        system.process(pid).map_or_else(Details::default, |found| Details {
            arguments: texts(found.cmd()),
            folder: found.cwd().map(PathBuf::from),
            memory: found.memory(),
            environment: texts(found.environ()),
        })
    }

    /// Every living process, oldest first.
    pub fn all() -> Vec<Self> {
        let mut all: Vec<_> = super::os::pids().into_iter().filter_map(Self::find).collect();
        all.sort_by_key(|process| (process.birth, process.pid));
        all
    }
}

fn bare() -> ProcessRefreshKind {
    ProcessRefreshKind::nothing().without_tasks()
}
