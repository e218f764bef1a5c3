//! Configuration, and finding units and their entries.

mod config;
mod discover;
mod manifest;
mod select;

use std::path::{Path, PathBuf};
use std::time::Duration;

use globset::GlobSet;

pub use select::{Selection, select};

use crate::process::ReloadSignal;
use crate::tree::disk::name_of;

/// The units of one `bump-reload.toml`, or the one unit of a plain folder.
#[derive(Clone)]
pub struct Project {
    pub folder: PathBuf,
    pub units: Vec<Unit>,
}

#[derive(Clone)]
pub struct Unit {
    pub name: String,
    /// Like all paths to code, this has no symlinks in it.
    pub root: PathBuf,
    pub entries: Vec<PathBuf>,
    /// The entries of the project's other units.
    pub other_entries: Vec<PathBuf>,
    pub pins: GlobSet,
    pub checks: Vec<String>,
    pub verify: Option<String>,
    pub accept_inferred: bool,
    pub reload: Reload,
}

/// How to find and reload a unit's consumers. A flag overrides the setting of the same name.
#[derive(Clone, Default)]
pub struct Reload {
    pub pids: Vec<i32>,
    pub pid_file: Option<PathBuf>,
    pub state_file: Option<PathBuf>,
    pub signal: Option<ReloadSignal>,
    pub timeout: Option<Duration>,
    pub settle: Option<Duration>,
}

impl Unit {
    fn new(root: &Path, entries: Vec<PathBuf>) -> Self {
        Self {
            name: name_of(root).to_owned(),
            root: root.to_owned(),
            entries,
            other_entries: Vec::new(),
            pins: GlobSet::empty(),
            checks: Vec::new(),
            verify: None,
            accept_inferred: false,
            reload: Reload::default(),
        }
    }

    pub fn is_entry(&self, file: &Path) -> bool {
        self.entries.iter().any(|entry| entry.as_os_str() == file.as_os_str())
    }

    /// A file as reports name it: from the unit's root, or in full where it lies elsewhere.
    pub fn show(&self, file: &Path) -> String {
        file.strip_prefix(&self.root).unwrap_or(file).display().to_string()
    }
}

impl Reload {
    pub fn or(self, other: Self) -> Self {
        Self {
            pids: self.pids,
            pid_file: self.pid_file.or(other.pid_file),
            state_file: self.state_file.or(other.state_file),
            signal: self.signal.or(other.signal),
            timeout: self.timeout.or(other.timeout),
            settle: self.settle.or(other.settle),
        }
    }

    /// How long a consumer has to show the new code.
    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(10))
    }

    /// How long a consumer is watched for a crash.
    pub fn settle(&self) -> Duration {
        self.settle.unwrap_or(Duration::from_secs(1))
    }
}

pub fn seconds(count: f64) -> Result<Duration, &'static str> {
    let is_in_range = (0.0..=86_400.0).contains(&count);
    is_in_range
        .then(|| Duration::from_secs_f64(count))
        .ok_or("expected seconds, as a number from 0 to 86400")
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = candidates.map(|name| (strsim::jaro_winkler(&word, &name.to_lowercase()), name));
    let likely = scored.filter(|(score, _)| *score > 0.8);
    likely.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(a.1))).map(|(_, name)| name)
}
