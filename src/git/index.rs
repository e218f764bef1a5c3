//! The index: reading staged files, and replacing them.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sha1::{Digest, Sha1};

use super::{Repository, run};
use crate::tree::ByFile;
use crate::tree::disk::name_of;

/// A file, and the object id of its new contents.
type Blob<'a> = (&'a Path, String);

#[derive(PartialEq)]
struct Entry {
    mode: String,
    blob: String,
}

pub struct Index<'a> {
    repository: &'a Repository,
    /// In place of the one that git would take.
    file: Option<PathBuf>,
    /// Its regular files.
    entries: ByFile<Entry>,
    /// Its submodules, whose files are another repository's.
    submodules: Vec<PathBuf>,
}

impl<'a> Index<'a> {
    pub fn read(repository: &'a Repository) -> io::Result<Self> {
        Self::read_file(repository, None)
    }

    fn read_file(repository: &'a Repository, file: Option<PathBuf>) -> io::Result<Self> {
        let mut index =
            Self { repository, file, entries: ByFile::default(), submodules: Vec::new() };
        for record in
            run(index.git().args(["ls-files", "--stage", "-z"]), b"")?.split(|&byte| byte == 0)
        {
            let Some(tab) = memchr::memchr(b'\t', record) else { continue };
            let path = repository.top.join(OsStr::from_bytes(&record[tab + 1..]));
            match String::from_utf8_lossy(&record[..tab]).split(' ').collect::<Vec<_>>()[..] {
                [mode @ ("100644" | "100755"), blob, "0"] => {
                    index.entries.insert(&path, Entry { mode: mode.into(), blob: blob.into() });
                }
                ["160000", _, "0"] => index.submodules.push(path),
                [_, _, "0"] => {}
                _ => return Err(io::Error::other(format!("{} has a conflict", path.display()))),
            }
        }
        Ok(index)
    }

    fn git(&self) -> std::process::Command {
        let mut command = self.repository.git();
        command.envs(self.file.iter().map(|file| ("GIT_INDEX_FILE", file)));
        command
    }

    pub fn has(&self, file: &Path) -> bool {
        self.entries.contains(file)
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.entries.files()
    }

    /// Whether a commit would need this file, and not have it.
    pub fn lacks(&self, file: &Path) -> bool {
        !self.has(file)
            && file.starts_with(&self.repository.top)
            && !self.submodules.iter().any(|folder| file.starts_with(folder))
            && !self.repository.is_ignored(file)
    }

    /// Whether these are the file's staged bytes, which spares reading them from git.
    pub fn holds(&self, file: &Path, bytes: &[u8]) -> bool {
        let header = format!("blob {}\0", bytes.len());
        let id = || hex::encode(Sha1::new().chain_update(header).chain_update(bytes).finalize());
        self.entries.get(file).is_some_and(|entry| entry.blob == id())
    }

    /// The staged bytes of those `files` that it has.
    pub fn contents(&self, files: &[&Path]) -> io::Result<HashMap<PathBuf, Vec<u8>>> {
        let blobs =
            files.iter().filter_map(|file| Some((*file, self.entries.get(file)?.blob.clone())));
        self.repository.read_objects(blobs.collect())
    }

    /// Makes a blob of each text, exactly as it is. Nothing is staged yet.
    pub fn store<'b>(&self, texts: &[(&'b Path, &str)]) -> io::Result<Vec<Blob<'b>>> {
        let folder = tempfile::tempdir()?;
        let mut names = Vec::new();
        for (number, (_, text)) in texts.iter().enumerate() {
            let file = folder.path().join(number.to_string());
            std::fs::write(&file, text)?;
            writeln!(names, "{}", file.display())?;
        }
        let blobs =
            run(self.git().args(["hash-object", "-w", "--no-filters", "--stdin-paths"]), &names)?;
        let blobs = String::from_utf8_lossy(&blobs);
        Ok(texts.iter().map(|(file, _)| *file).zip(blobs.lines().map(String::from)).collect())
    }

    /// Stages these in one step.
    pub fn replace(&self, new: &[Blob]) -> io::Result<()> {
        self.set(new.iter())?;

        // `git commit PATH` gives its hooks a temporary index, and afterwards renames the lock to be
        // the real one. Left alone, that would stage the undoing of these stamps.
        let is_temporary =
            |file: std::ffi::OsString| name_of(file.as_ref()).starts_with("next-index-");
        let lock = self.repository.git_folder.join("index.lock");
        if std::env::var_os("GIT_INDEX_FILE").is_some_and(is_temporary) && lock.exists() {
            let real = Self::read_file(self.repository, Some(lock))?;
            real.set(
                new.iter().filter(|(file, _)| real.entries.get(file) == self.entries.get(file)),
            )?;
        }
        Ok(())
    }

    fn set<'b>(&self, blobs: impl Iterator<Item = &'b Blob<'b>>) -> io::Result<()> {
        let mut records = Vec::new();
        for (file, blob) in blobs {
            let entry = self.entries.get(file).expect("only staged files are replaced");
            write!(records, "{} {blob}\t", entry.mode)?;
            records.extend(
                file.strip_prefix(&self.repository.top).unwrap_or(file).as_os_str().as_bytes(),
            );
            records.push(0);
        }
        run(self.git().args(["update-index", "-z", "--index-info"]), &records).map(drop)
    }
}
