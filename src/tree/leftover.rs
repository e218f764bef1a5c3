//! Clearing what a killed write left beside its targets.

use std::fs;
use std::path::Path;

use super::staged::{self, Look, Name};
use super::{disk, short_hash, write};
use crate::error::{Context, Result};
use crate::process::Process;

/// Clears `folder`, and returns whether a displaced save was put back in place.
pub fn recover(folder: &Path) -> Result<bool> {
    let mut restored = false;
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if let Some(name) = entry.file_name().to_str().and_then(Name::parse) {
            restored |= recover_file(&entry.path(), &name)?;
        }
    }
    Ok(restored)
}

fn recover_file(path: &Path, name: &Name) -> Result<bool> {
    let Ok(metadata) = fs::metadata(path) else { return Ok(false) };
    // A run with another lock, such as another user's, may still be at work on it.
    let writer = Process::find(name.pid).filter(|writer| *writer != Process::current());
    if writer.is_some_and(|writer| writer.existed_at(disk::changed_at(&metadata))) {
        return Ok(false);
    }
    let is_read = |bytes: &[u8]| short_hash(bytes) == name.read;
    let is_staged = |bytes: &[u8]| short_hash(bytes) == name.staged;
    let is_ours = staged::is_unfinished(&metadata) || {
        let look = Look::at(path).cannot("read", path)?;
        look.holds(|bytes| is_read(bytes) || is_staged(bytes))
    };
    if is_ours {
        fs::remove_file(path).cannot("remove", path)?;
    } else {
        write::put_back(path, &path.with_file_name(name.target), is_read, is_staged)?;
    }
    Ok(!is_ours)
}
