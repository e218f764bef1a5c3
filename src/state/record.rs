//! What earlier runs learned about a consumer that has no probe.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::State;
use crate::error::{Context, Result};
use crate::process::Process;
use crate::project::Unit;
use crate::tree::disk::{self, name_of};
use crate::tree::key_of;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Record {
    /// The files as they were when it was last verified or inferred.
    pub held: BTreeMap<String, Held>,
    /// `held` rests on the consumer's own report.
    pub is_proven: bool,
    /// The entries' own texts at that time, as hashes.
    pub entries: BTreeSet<String>,
    /// The stamps in place when it was last signalled, if no proof followed.
    pub offered: BTreeSet<String>,
    /// Stamps that it held or was offered, and that have been replaced since.
    pub spent: BTreeSet<String>,
    /// When we last had its host reload it, with success.
    pub reloaded: Option<SystemTime>,
    /// The host's count of its reloads at the time of `held`.
    pub generation: Option<u64>,
    /// The unit's first entry.
    pub entry: Option<PathBuf>,
    /// A hash of the code, and of the `verify` command that passed on it.
    pub passed: Option<String>,
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Held {
    pub hash: String,
    pub stamp: Option<String>,
    /// Set for a file that the consumer may read at any time, so that an undone edit counts too.
    pub changed_at: Option<SystemTime>,
}

impl Record {
    pub fn held_file(&self, file: &Path) -> Option<&Held> {
        self.held.get(&*file.to_string_lossy())
    }

    pub fn held_stamps(&self) -> impl Iterator<Item = &String> {
        self.held.values().filter_map(|held| held.stamp.as_ref())
    }

    /// Notes that the consumer is being moved on to the stamps in `current`.
    pub fn move_on_to(&mut self, current: &BTreeSet<String>) {
        let left =
            self.held_stamps().chain(&self.offered).filter(|stamp| !current.contains(*stamp));
        let left: Vec<_> = left.cloned().collect();
        self.spent.extend(left);
    }
}

impl State {
    /// A record that is missing or damaged claims nothing.
    pub fn record(&self, process: &Process, unit: &Unit) -> Record {
        let bytes = disk::read(&self.record_file(process, unit)).unwrap_or_default();
        let is_from_this_boot = |(at, _): &(SystemTime, Record)| process.existed_at(*at);
        let stored = serde_json::from_slice(&bytes).ok().filter(is_from_this_boot);
        stored.map(|(_, record)| record).unwrap_or_default()
    }

    pub fn save_record(&self, process: &Process, unit: &Unit, record: &Record) -> Result<()> {
        let path = self.record_file(process, unit);
        let folder = disk::folder_of(&path);
        super::make_private(folder)?;
        for other in disk::children(folder) {
            if name_of(&other).split('.').next().and_then(Process::from_key).is_none() {
                let _ = fs::remove_file(other);
            }
        }
        let record = Record { entry: Some(unit.entries[0].clone()), ..record.clone() };
        let bytes = serde_json::to_vec(&(SystemTime::now(), record)).cannot("write", &path)?;
        disk::replace(&path, &bytes).cannot("write", &path)
    }

    /// The living processes of which there is a record, each with its unit's entry.
    pub fn recorded(&self) -> Vec<(Process, PathBuf)> {
        let read = |file: &PathBuf| {
            let process = Process::from_key(name_of(file).split('.').next()?)?;
            let (_, record): (SystemTime, Record) =
                serde_json::from_slice(&disk::read(file).ok()?).ok()?;
            Some((process, record.entry?))
        };
        disk::children(&self.folder.join("consumers")).iter().filter_map(read).collect()
    }

    /// A file that exists for as long as an inspector that we opened may be open.
    pub fn inspector_reminder(&self, process: &Process) -> Result<PathBuf> {
        let folder = self.folder.join("consumers");
        super::make_private(&folder).map(|()| folder.join(format!("{}.inspector", process.key())))
    }

    fn record_file(&self, process: &Process, unit: &Unit) -> PathBuf {
        let name = format!("{}.{}.json", process.key(), key_of(&unit.entries[0]));
        self.folder.join("consumers").join(name)
    }
}
