//! Configuration, and finding units and their entries.

mod config;
mod discover;
mod manifest;
mod select;
mod settings;
mod site;

use std::path::{Path, PathBuf};

use globset::GlobSet;

pub use config::{FILE_NAME as CONFIG_FILE, load};
pub use discover::{entries, entries_for, indexes};
pub use manifest::{Manifest, extensions_in};
pub use select::{Selection, select};
pub use settings::{Delivery, Reload, Restart, seconds};

use crate::host::{HOSTS, Host};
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
    /// The folder that `/` stands for in a page.
    pub web_root: PathBuf,
    pub pins: GlobSet,
    pub host: Option<&'static dyn Host>,
    pub stamps: Option<Delivery>,
    pub checks: Vec<String>,
    pub verify: Option<String>,
    pub accept_inferred: bool,
    pub reload: Reload,
}

impl Unit {
    pub fn new(root: &Path, entries: Vec<PathBuf>) -> Self {
        Self {
            name: name_of(root).to_owned(),
            root: root.to_owned(),
            entries,
            other_entries: Vec::new(),
            web_root: root.to_owned(),
            pins: GlobSet::empty(),
            host: None,
            stamps: None,
            checks: Vec::new(),
            verify: None,
            accept_inferred: false,
            reload: Reload::default(),
        }
    }

    /// The configured host, or those that the unit's files and their place suggest.
    pub fn hosts(&self) -> Vec<&'static dyn Host> {
        let suggested = || HOSTS.iter().copied().filter(|host| host.recognises(self)).collect();
        self.host.map_or_else(suggested, |host| vec![host])
    }

    /// `None` where nothing is set, so that its imports decide.
    pub fn delivery(&self) -> Option<Delivery> {
        let by_host = self.host.filter(|host| !host.needs_stamps()).map(|_| Delivery::Loader);
        self.stamps.or(by_host)
    }

    /// Its entries are HTML pages.
    pub fn is_web(&self) -> bool {
        self.entries.iter().any(|entry| crate::graph::is_page(entry))
    }

    pub fn is_entry(&self, file: &Path) -> bool {
        self.entries.iter().any(|entry| entry.as_os_str() == file.as_os_str())
    }

    /// A file as reports name it: from the unit's root, or in full where it lies elsewhere.
    pub fn show(&self, file: &Path) -> String {
        file.strip_prefix(&self.root).unwrap_or(file).display().to_string()
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = candidates.map(|name| (strsim::jaro_winkler(&word, &name.to_lowercase()), name));
    let likely = scored.filter(|(score, _)| *score > 0.8);
    likely.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(a.1))).map(|(_, name)| name)
}
