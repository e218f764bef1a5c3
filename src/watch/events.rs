//! What happens in a set of folders: from the system's events, or by looking again and again.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use notify::event::{AccessKind, AccessMode, CreateKind, EventKind, ModifyKind};
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::error::{Context, Error, Result};
use crate::graph::is_source;
use crate::report::News;
use crate::tree::disk::{self, name_of};

#[derive(Clone, Copy, PartialEq)]
pub enum Sign {
    /// It is being written, and we will hear when it is closed.
    Open,
    /// It has changed, and nothing will say when that is over.
    Changed,
    Complete,
    /// A folder came or went, or events were lost.
    Unknown,
}

#[derive(Clone)]
pub struct Outlet {
    pub sender: Sender<(PathBuf, Sign)>,
    pub news: News,
    pub sleeper: std::thread::Thread,
}

pub struct Events {
    watcher: Option<RecommendedWatcher>,
    /// For polling: each folder as it was last seen.
    folders: Arc<Mutex<HashMap<PathBuf, Listing>>>,
}

type Listing = HashMap<PathBuf, (u64, u64, std::time::SystemTime)>;

impl Outlet {
    fn send(&self, path: PathBuf, sign: Sign) {
        self.news.add(path.clone());
        let _ = self.sender.send((path, sign));
        self.sleeper.unpark();
    }

    fn forward(&self, event: notify::Result<notify::Event>) {
        let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
            return self.send(PathBuf::new(), Sign::Unknown);
        };
        for path in event.paths.into_iter().filter(|path| may_matter(path)) {
            let sign = match event.kind {
                EventKind::Create(CreateKind::Folder) => Sign::Unknown,
                EventKind::Modify(ModifyKind::Name(_)) if path.is_dir() => Sign::Unknown,
                _ if !cfg!(target_os = "linux") => Sign::Changed,
                EventKind::Access(AccessKind::Close(AccessMode::Write)) => Sign::Complete,
                EventKind::Modify(ModifyKind::Data(_)) | EventKind::Create(_) => Sign::Open,
                // An editor may move the old file away before it writes the new one.
                _ if path.exists() => Sign::Complete,
                _ => Sign::Changed,
            };
            self.send(path, sign);
        }
    }
}

impl Events {
    pub fn start(outlet: Outlet, poll: Option<Duration>) -> Result<Self> {
        let folders: Arc<Mutex<HashMap<PathBuf, Listing>>> = Arc::default();
        let shared = Arc::clone(&folders);
        let watcher = crate::workers::deaf_to_interrupts(|| match poll {
            Some(interval) => {
                std::thread::spawn(move || keep_looking(&shared, interval, &outlet));
                None
            }
            None => {
                let kinds = EventKindMask::CORE.difference(EventKindMask::MODIFY_META)
                    | EventKindMask::ACCESS_CLOSE;
                let config = Config::default().with_event_kinds(kinds);
                Some(RecommendedWatcher::new(move |event| outlet.forward(event), config))
            }
        });
        Ok(Self {
            watcher: watcher.transpose().cannot("watch", Path::new(".")).map_err(or_poll)?,
            folders,
        })
    }

    pub fn follows(&self, folder: &Path) -> bool {
        self.folders.lock().expect("no holder panics").contains_key(folder)
    }

    /// With `is_afresh`, also those that are known: a checkout may have made one anew.
    pub fn follow(&mut self, folders: BTreeSet<PathBuf>, is_afresh: bool) -> Result<()> {
        let mut known = self.folders.lock().expect("no holder panics");
        for folder in folders {
            let is_new = !known.contains_key(&folder);
            match &mut self.watcher {
                Some(watcher) if is_new || is_afresh => {
                    let watched = watcher.watch(&folder, RecursiveMode::NonRecursive);
                    watched
                        .or_else(|cause| if folder.exists() { Err(cause) } else { Ok(()) })
                        .cannot("watch", &folder)
                        .map_err(or_poll)?;
                    known.insert(folder, Listing::new());
                }
                None if is_new => drop(known.insert(folder.clone(), list(&folder))),
                _ => {}
            }
        }
        Ok(())
    }
}

/// Most events are about the hidden files of our own writes.
fn may_matter(path: &Path) -> bool {
    is_source(path) || !name_of(path).starts_with('.') && name_of(path) != "node_modules"
}

fn or_poll(error: Error) -> Error {
    error.help("`--poll` needs no events")
}

/// Change times, because a mount's modification times may be coarse or preserved.
fn list(folder: &Path) -> Listing {
    let describe = |path: PathBuf| {
        let metadata = path.metadata().ok()?;
        let changed =
            if metadata.is_dir() { std::time::UNIX_EPOCH } else { disk::changed_at(&metadata) };
        Some((path, (metadata.ino(), if metadata.is_dir() { 0 } else { metadata.len() }, changed)))
    };
    disk::children(folder).into_iter().filter_map(describe).collect()
}

fn keep_looking(folders: &Mutex<HashMap<PathBuf, Listing>>, interval: Duration, outlet: &Outlet) {
    loop {
        std::thread::sleep(interval);
        for (folder, before) in folders.lock().expect("no holder panics").iter_mut() {
            let now = list(folder);
            let is_news = |path: &&PathBuf| now.get(*path) != before.get(*path) && may_matter(path);
            for path in now.keys().chain(before.keys()).filter(is_news) {
                outlet
                    .send(path.clone(), if path.is_dir() { Sign::Unknown } else { Sign::Changed });
            }
            *before = now;
        }
    }
}
