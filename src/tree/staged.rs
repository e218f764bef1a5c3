//! The hidden file beside a target: first the new contents, after the swap the displaced ones.
//!
//! Its name says all that a later run needs to clean up: `.NAME.bump-reload-PID-READ-STAGED`,
//! where `READ` and `STAGED` are short hashes of the old and the new contents.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use xattr::FileExt;

use super::{disk, os, short_hash};

const MARK: &str = ".bump-reload-";
/// Leaves room for the rest within the usual limit of 255 bytes.
const MAX_NAME_BYTES: usize = 180;

pub struct Name<'a> {
    pub target: &'a str,
    pub pid: i32,
    pub read: &'a str,
    pub staged: &'a str,
}

impl<'a> Name<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let (target, rest) = name.strip_prefix('.')?.rsplit_once(MARK)?;
        let (pid, hashes) = rest.split_once('-')?;
        let (read, staged) = hashes.split_once('-')?;
        Some(Self { target, pid: pid.parse().ok()?, read, staged })
    }
}

pub fn path_for(target: &Path, read: &[u8], staged: &[u8]) -> PathBuf {
    let name = disk::name_of(target);
    let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
    let (pid, read, staged) = (std::process::id(), short_hash(read), short_hash(staged));
    target.with_file_name(format!(".{name}{MARK}{pid}-{read}-{staged}"))
}

/// Creates the file with no permissions, which marks it as unfinished until `fill` is through.
pub fn create(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o000).open(path)
}

pub fn is_unfinished(metadata: &Metadata) -> bool {
    metadata.mode() & 0o7777 == 0
}

/// Writes `contents`, and gives the file the owner, mode and attributes of `original`.
pub fn fill(file: &mut File, contents: &[u8], original: &File, like: &Metadata) -> io::Result<()> {
    file.write_all(contents)?;
    let own = file.metadata()?;
    if (own.uid(), own.gid()) != (like.uid(), like.gid()) {
        fchown(&file, Some(like.uid()), Some(like.gid()))
            .map_err(|cause| io::Error::other(format!("its owner cannot be kept: {cause}")))?;
    }
    file.set_permissions(like.permissions())?;
    for name in original.list_xattr().into_iter().flatten() {
        if let Ok(Some(value)) = original.get_xattr(&name) {
            // Some attributes belong to the system, which sets them itself and refuses us.
            let _ = file.set_xattr(&name, &value);
        }
    }
    Ok(())
}

/// What a file holds, and whether more may come.
pub struct Look {
    bytes: Vec<u8>,
    pub has_writer: Option<bool>,
    metadata: Metadata,
}

impl Look {
    pub fn at(path: &Path) -> io::Result<Self> {
        let (file, metadata) = disk::open(path)?;
        // In this order, a writer that has just closed the file is seen by what it wrote.
        let has_writer = os::has_writer(&file);
        Ok(Self { bytes: disk::read_open(&file, &metadata)?, has_writer, metadata })
    }

    /// A quick test that `path` is the file that was looked at, and has not been written since.
    pub fn is_still(&self, path: &Path) -> bool {
        let facts = |of: &Metadata| (of.ino(), of.len(), of.mtime(), of.mtime_nsec());
        path.metadata().is_ok_and(|now| facts(&now) == facts(&self.metadata))
    }

    /// Whether it holds what is expected, and no more is known to be coming.
    pub fn holds(&self, is_expected: impl Fn(&[u8]) -> bool) -> bool {
        self.has_writer != Some(true) && is_expected(&self.bytes)
    }
}
