//! What one session has loaded, has read, and has been told.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Event;
use super::plugins::Plugin;
use crate::error::{Context, Result};
use crate::process::Process;
use crate::state::State;
use crate::tree::{disk, short_hash};

const KEPT_FOR: Duration = Duration::from_secs(30 * 86_400);

#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Marker {
    /// The host's process, which keeps its plugins across `/clear` and `/resume`.
    host: String,
    /// By `Plugin::key`.
    pub loaded: BTreeMap<String, PathBuf>,
    told: BTreeSet<String>,
    /// The hashes of the plugin files that it has read in full.
    pub read: BTreeSet<String>,
}

pub struct Session {
    pub marker: Marker,
    saved: Marker,
    path: PathBuf,
    /// Locked, since hooks for tools that run side by side do too.
    file: File,
}

impl Session {
    pub fn open(state: &State, event: &Event, installed: &[Plugin]) -> Result<Self> {
        let folder = state.hook_folder()?;
        let path = folder.join(short_hash(event.session_id.as_bytes())).with_extension("session");
        let mut text = String::new();
        let mut open = || {
            let mut file = disk::open_to_lock(&path)?;
            file.lock()?;
            let _ = file.read_to_string(&mut text);
            std::io::Result::Ok(file)
        };
        let file = open().cannot("open", &path)?;
        let saved: Marker = serde_json::from_str(&text).unwrap_or_default();
        let mut marker = saved.clone();
        if event.hook_event_name == "SessionStart" {
            let host = host_process();
            let loaded = match event.source.as_str() {
                "startup" => BTreeMap::new(),
                "compact" => saved.loaded.clone(),
                _ => loaded_by(&host, &folder),
            };
            // Whatever it was told or has read may be gone from its context.
            marker = Marker { host, loaded, ..Marker::default() };
            prune(&folder, &path);
        }
        for plugin in installed {
            marker.loaded.entry(plugin.key()).or_insert_with(|| plugin.folder.clone());
        }
        Ok(Self { marker, saved, path, file })
    }

    /// True only the first time.
    pub fn is_news(&mut self, key: &str) -> bool {
        self.marker.told.insert(short_hash(key.as_bytes()))
    }

    pub fn save(self) -> Result<()> {
        let write = || {
            let bytes = serde_json::to_vec(&self.marker)?;
            self.file.write_all_at(&bytes, 0)?;
            self.file.set_len(bytes.len() as u64)
        };
        if self.marker == self.saved { Ok(()) } else { write().cannot("write", &self.path) }
    }
}

/// The nearest ancestor that is not the shell in which the hook runs.
fn host_process() -> String {
    let mut above = Process::current().lineage().skip(1);
    above.find(|one| !one.is_shell()).map(|host| host.key()).unwrap_or_default()
}

fn markers(folder: &Path) -> impl Iterator<Item = (Duration, PathBuf)> {
    let files = disk::children(folder)
        .into_iter()
        .filter(|file| file.extension().is_some_and(|end| end == "session"));
    files.filter_map(|file| {
        Some((file.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default(), file))
    })
}

/// What the newest session of the same process had.
fn loaded_by(host: &str, folder: &Path) -> BTreeMap<String, PathBuf> {
    let mut files: Vec<_> = markers(folder).collect();
    files.sort();
    let mut earlier = files.iter().filter_map(|(_, file)| read(file));
    earlier.find(|marker| marker.host == host).map(|marker| marker.loaded).unwrap_or_default()
}

fn read(file: &Path) -> Option<Marker> {
    serde_json::from_slice(&disk::read(file).ok()?).ok()
}

fn prune(folder: &Path, own: &Path) {
    let has_ended =
        |file: &Path| read(file).is_none_or(|marker| Process::from_key(&marker.host).is_none());
    let old =
        markers(folder).filter(|(age, file)| *age > KEPT_FOR && file != own && has_ended(file));
    old.for_each(|(_, file)| drop(fs::remove_file(file)));
}
