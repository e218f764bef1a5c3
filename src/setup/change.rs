//! Writing, replacing or deleting one file, unless it has changed since it was read.

use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::error::{Context, Error, Result};
use crate::tree::write::{self, Outcome};
use crate::tree::{Shelf, disk};

/// `None` stands for no file.
pub struct Change {
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Change {
    pub fn none_yet(path: &Path) -> Result<Self> {
        let before = read(path)?;
        Ok(Self { path: path.to_owned(), after: before.clone(), before })
    }

    pub fn verb(&self) -> &'static str {
        match (&self.before, &self.after) {
            (None, _) => "create",
            (_, None) => "delete",
            _ => "change",
        }
    }

    pub fn carry_out(&self, shelf: &Shelf) -> Result<()> {
        let path = &self.path;
        let is_done = match (&self.before, &self.after) {
            (Some(before), Some(after)) => {
                let real = fs::canonicalize(path).cannot("find", path)?;
                let change =
                    write::Change { path: &real, read: before.as_bytes(), new: after.as_bytes() };
                write::write(&[change], shelf, || Ok(()))? == Outcome::Written
            }
            _ if read(path)? != self.before => false,
            (_, Some(after)) => create(path, after).cannot("write", path).map(|()| true)?,
            (_, None) => fs::remove_file(path).cannot("delete", path).map(|()| true)?,
        };
        let raced =
            || Error::new(format!("{} has changed meanwhile", path.display())).help("run again");
        is_done.then_some(()).ok_or_else(raced)
    }
}

fn read(path: &Path) -> Result<Option<String>> {
    match disk::read(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        read => String::from_utf8(read.cannot("read", path)?).map(Some).cannot("read", path),
    }
}

/// A host that starts meanwhile sees the whole file or none. A script gets the right to run.
fn create(path: &Path, text: &str) -> std::io::Result<()> {
    fs::create_dir_all(disk::folder_of(path))?;
    let mode = Permissions::from_mode(if text.starts_with("#!") { 0o777 } else { 0o666 });
    let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(disk::folder_of(path))?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_data()?;
    Ok(file.persist_noclobber(path).map(drop)?)
}
