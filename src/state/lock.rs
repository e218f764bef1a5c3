//! Making runs on one project take turns.

use std::fs::{File, TryLockError};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use super::State;
use crate::error::{Context, Result};
use crate::process::Process;
use crate::tree::disk;

const RETRY: Duration = Duration::from_millis(5);

impl State {
    /// Holds the project until the file is dropped. `on_wait` is called while another run has it.
    pub fn lock(&self, project: &Path, mut on_wait: impl FnMut()) -> Result<File> {
        let path = self.project_file(project, "lock");
        let file = disk::open_to_lock(&path).cannot("open", &path)?;
        let us = Process::current();
        loop {
            match file.try_lock() {
                Ok(()) => break,
                // The holder waits for us if we are one of its `checks`.
                Err(TryLockError::WouldBlock)
                    if holder(&path).is_some_and(|h| us.descends_from(&h)) =>
                {
                    return Ok(file);
                }
                Err(TryLockError::WouldBlock) => on_wait(),
                Err(TryLockError::Error(cause)) => return Err(cause).cannot("lock", &path),
            }
            std::thread::sleep(RETRY);
        }
        file.write_all_at(format!("{:40}", us.key()).as_bytes(), 0).cannot("write", &path)?;
        Ok(file)
    }
}

fn holder(lock: &Path) -> Option<Process> {
    Process::from_key(disk::read_lossy(lock).trim())
}
