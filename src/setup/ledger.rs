//! What `init` has added, and for which projects. It is `added.json` in the state folder.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Addition;
use crate::error::{Context, Result};
use crate::state::State;
use crate::tree::{disk, hash};

pub struct Ledger {
    file: PathBuf,
    contents: Contents,
    _lock: File,
}

#[derive(Default, Deserialize, Serialize)]
struct Contents {
    entries: Vec<Entry>,
    /// Those that were made to hold an addition.
    folders: BTreeSet<PathBuf>,
}

#[derive(Deserialize, Serialize)]
struct Entry {
    #[serde(flatten)]
    addition: Addition,
    projects: BTreeSet<PathBuf>,
}

impl Ledger {
    pub fn open(state: &State) -> Result<Self> {
        let file = state.ledger();
        let _lock = state.lock(&file, || {})?;
        let contents = match disk::read(&file) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Contents::default(),
            read => serde_json::from_slice(&read.cannot("read", &file)?).cannot("read", &file)?,
        };
        Ok(Self { file, contents, _lock })
    }

    pub fn read(state: &State) -> Result<Vec<Addition>> {
        Ok(Self::open(state)?.contents.entries.into_iter().map(|entry| entry.addition).collect())
    }

    /// Whether the whole file is ours, and still as we wrote it.
    pub fn has_written(&self, file: &Path) -> bool {
        self.contents.entries.iter().any(|entry| match &entry.addition {
            Addition::File { path, hash: written } if path == file => {
                disk::read(file).is_ok_and(|bytes| hash(&bytes) == *written)
            }
            _ => false,
        })
    }

    pub fn outdated_by(&self, addition: &Addition) -> Option<Addition> {
        let mut all = self.contents.entries.iter().map(|entry| &entry.addition);
        all.find(|old| old.is_like(addition) && old.commands() != addition.commands()).cloned()
    }

    pub fn note(&mut self, addition: Addition, project: &Path) {
        let entries = &mut self.contents.entries;
        match entries.iter_mut().find(|entry| entry.addition.is_like(&addition)) {
            Some(entry) => {
                entry.projects.insert(project.to_owned());
                entry.addition.replace(addition);
            }
            None => entries.push(Entry { addition, projects: [project.to_owned()].into() }),
        }
    }

    /// Returns the additions that only this project had, and the projects that share its others.
    pub fn release(&mut self, project: &Path) -> (Vec<Addition>, BTreeSet<PathBuf>) {
        let mut shared = BTreeSet::new();
        let released = self.contents.entries.extract_if(.., |entry| {
            let was_ours = entry.projects.remove(project);
            if was_ours {
                entry.projects.retain(|other| other.exists());
                shared.extend(entry.projects.iter().cloned());
            }
            was_ours && entry.projects.is_empty()
        });
        (released.map(|entry| entry.addition).collect(), shared)
    }

    pub fn note_folders<'a>(&mut self, files: impl Iterator<Item = &'a Path>) {
        let missing =
            files.flat_map(|file| file.ancestors().skip(1).take_while(|one| !one.exists()));
        self.contents.folders.extend(missing.map(Path::to_owned));
    }

    pub fn remove_empty_folders(&mut self) {
        // Only an empty folder can be removed.
        self.contents.folders.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
        self.contents.folders.retain(|folder| folder.exists());
    }

    pub fn save(&self) -> Result<()> {
        let save = || {
            let mut file = tempfile::NamedTempFile::new_in(disk::folder_of(&self.file))?;
            file.write_all(&serde_json::to_vec_pretty(&self.contents)?)?;
            file.as_file().sync_data()?;
            std::io::Result::Ok(file.persist(&self.file).map(drop)?)
        };
        save().cannot("write", &self.file)
    }
}
