//! Where displaced files wait for one more look, by the next run, before they are deleted.
//!
//! No check at the time of a write can see an editor that found the old file just before the swap
//! and has yet to open it; on macOS, none sees one that has it open.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::disk::{self, folder_of, name_of};
use super::staged::{Look, Name};
use super::{key_of, short_hash};
use crate::error::{Context, Error, Result};

/// A folder outside the project. Each name in it is a hash of the file's folder, then its own.
pub struct Shelf(pub PathBuf);

impl Shelf {
    /// Takes a displaced file. One that cannot move there, or that lives on under another
    /// name anyway, is deleted.
    pub(super) fn take(&self, file: &Path) -> Result<()> {
        let place = self.0.join(key_of(folder_of(file)) + name_of(file));
        let is_only_link = file.metadata().is_ok_and(|metadata| metadata.nlink() == 1);
        if is_only_link && !place.exists() && fs::rename(file, place).is_ok() {
            return Ok(());
        }
        fs::remove_file(file).cannot("remove", file)
    }

    /// Moves each file that was written to back to its folder, for `recover` to put in place.
    /// Returns those that are still as they were read.
    pub fn review(&self, folders: &[&Path]) -> Result<Vec<PathBuf>> {
        let mut unchanged = Vec::new();
        for file in disk::children(&self.0) {
            let Some((from, own)) =
                name_of(&file).find('.').map(|dot| name_of(&file).split_at(dot))
            else {
                continue;
            };
            let (Some(name), Ok(look)) = (Name::parse(own), Look::at(&file)) else { continue };
            if look.holds(|bytes| short_hash(bytes) == name.read) {
                unchanged.push(file);
            } else if let Some(folder) = folders.iter().find(|folder| key_of(folder) == from) {
                fs::rename(&file, folder.join(own)).cannot("restore", &file)?;
            } else {
                let error = Error::new(format!(
                    "a late save of {} is kept as {}",
                    name.target,
                    file.display()
                ));
                return Err(error.help("take from it what you need, then delete it"));
            }
        }
        Ok(unchanged)
    }
}
