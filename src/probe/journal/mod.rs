//! What a probe has recorded: one header line, then one event a line.

mod record;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use foldhash::HashMap;
use serde::Deserialize;

use super::{ModuleUrl, Session};
use crate::stamp::specifier;
use crate::tree::ByFile;

#[derive(Default)]
pub struct Journal {
    pub runtime: Runtime,
    /// The file that the process was started with.
    pub main: Option<PathBuf>,
    pub install: Option<Install>,
    /// It can add stamps as the runtime resolves.
    pub takes_stamps: bool,
    /// The stamps that it has been told to add.
    pub stamps: ByFile<String>,
    pub session: Option<Session>,
    /// The calls to `hot()`, by number.
    pub handles: BTreeMap<u32, Handle>,
    /// The number of lines read, which also dates each event.
    pub position: usize,
    /// Why the journal cannot be relied on.
    pub damage: Option<String>,
    instances: ByFile<HashMap<String, Instance>>,
    /// For each file and stamp, the queries in `instances` that have it.
    stamped: ByFile<HashMap<String, Vec<String>>>,
    /// By importing file, which is empty for the main one.
    imports: ByFile<Imports>,
    /// For each file, those that have imported it.
    importers: ByFile<ByFile<()>>,
    /// The newest import of each file by its absolute path, which is how jiti names an entry.
    by_path: ByFile<ModuleUrl>,
}

/// A file that changes when the host is upgraded.
#[derive(Deserialize)]
pub struct Install {
    pub file: PathBuf,
    pub hash: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    #[default]
    Node,
    Bun,
}

#[derive(Default)]
pub struct Instance {
    pub position: usize,
    /// As the runtime spells it.
    pub url: String,
    /// Absent where the probe could not see the bytes.
    pub hash: Option<String>,
    /// Its imports are in the journal.
    pub is_traced: bool,
    /// It was loaded, and its evaluation has not reached the end.
    pub is_unfinished: bool,
    pub error: Option<String>,
    pub was_asked: bool,
    /// The host's loader evaluated it, and reads the file anew on each reload.
    pub is_transpiled: bool,
    /// The runtime loaded it as an ES module, so another URL would give another instance.
    pub is_module: bool,
    pub imports: Imports,
}

/// The newest import for each specifier.
#[derive(Default)]
pub struct Imports(HashMap<Rc<str>, Rc<Import>>);

impl Imports {
    pub fn get(&self, specifier: &str) -> Option<&Import> {
        self.0.get(specifier).map(Rc::as_ref)
    }

    pub fn values(&self) -> impl Iterator<Item = &Import> {
        self.0.values().map(Rc::as_ref)
    }

    fn add(&mut self, import: &Rc<Import>) {
        self.0.insert(Rc::clone(&import.specifier), Rc::clone(import));
    }
}

#[derive(Clone)]
pub struct Import {
    pub position: usize,
    pub specifier: Rc<str>,
    pub to: ModuleUrl,
    /// `to` as the runtime spells it.
    pub url: String,
}

pub struct Handle {
    /// The file as the application named it, before symlinks.
    pub named: PathBuf,
    pub serving: Option<ModuleUrl>,
    /// The newest attempt, when it began, and how it stands.
    pub attempt: ModuleUrl,
    pub position: usize,
    pub state: HandleState,
    pub message: String,
    /// `onSwap` threw, and no swap has succeeded since.
    pub is_half_swapped: bool,
    /// `onSwap` is running, for this attempt or an earlier one.
    pub is_swapping: bool,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum HandleState {
    Loading,
    Swapping,
    Serving,
    LoadFailed,
    SwapFailed,
}

impl Journal {
    pub fn instance(&self, url: &ModuleUrl) -> Option<&Instance> {
        self.instances.get(&url.file)?.get(&url.tail)
    }

    /// Each instance of `file`, with its query.
    pub fn instances_of(&self, file: &Path) -> impl Iterator<Item = (&String, &Instance)> {
        self.instances.get(file).into_iter().flatten()
    }

    fn instances_under(&self, file: &Path, stamp: &str) -> impl Iterator<Item = &Instance> {
        let (all, by_stamp) = (self.instances.get(file), self.stamped.get(file));
        let tails = by_stamp.and_then(|by_stamp| by_stamp.get(stamp)).into_iter().flatten();
        tails.filter_map(move |tail| all?.get(tail))
    }

    pub fn import(&self, from: &Path, specifier: &str) -> Option<&Import> {
        self.imports.get(from)?.get(specifier)
    }

    /// The URL that an import of `file`, spelled so, would get now.
    pub fn url_for(&self, file: &Path, spelled: &str) -> ModuleUrl {
        match self.stamps.get(file) {
            Some(stamp) => ModuleUrl::new(file, &specifier::with_stamp(spelled, Some(stamp))),
            None => ModuleUrl::new(file, spelled),
        }
    }

    /// `base`, with a suffix if the process has loaded `file` under it.
    pub fn unused_stamp(&self, file: &Path, base: &str) -> String {
        let mut all = std::iter::once(base.to_owned()).chain((2..).map(|n| format!("{base}.{n}")));
        all.find(|stamp| self.instances_under(file, stamp).next().is_none())
            .expect("there is no last suffix")
    }

    /// Whether the runtime answered an import of this URL from before the probe began.
    pub fn was_cached_unseen(&self, file: &Path, stamp: &str) -> bool {
        match self.instances_under(file, stamp).next() {
            Some(instance) => instance.hash.is_none(),
            None => {
                self.instances_of(file).all(|(_, one)| !one.is_transpiled)
                    && self.imports_into(file).any(|(_, import)| import.to.stamp() == Some(stamp))
            }
        }
    }

    /// Whether the instance of `from` that made this import went on to finish.
    pub fn was_by_finished(&self, from: &Path, import: &Import) -> bool {
        let earlier = self
            .instances_of(from)
            .map(|(_, one)| one)
            .filter(|one| one.position < import.position);
        earlier.max_by_key(|one| one.position).is_none_or(|one| !one.is_unfinished)
    }

    /// Whether the probe was there before the main file, and so has seen every ES module load.
    pub fn has_seen_main(&self) -> bool {
        let mut instances = self.main.iter().flat_map(|main| self.instances_of(main));
        instances.any(|(_, instance)| instance.is_traced)
    }

    /// `import`, or where its URL was never loaded, an import of the file's newest instance.
    /// `import.meta.resolve()` loads nothing, and a loader may add its query after the probe's hook.
    pub fn as_loaded(&self, import: &Import) -> Import {
        let newest = || self.instances_of(&import.to.file).max_by_key(|(_, one)| one.position);
        match (self.has_seen_main() && self.instance(&import.to).is_none()).then(newest).flatten() {
            Some((tail, instance)) => Import {
                position: instance.position,
                specifier: import.specifier.clone(),
                to: ModuleUrl { file: import.to.file.clone(), tail: tail.clone() },
                url: instance.url.clone(),
            },
            None => import.clone(),
        }
    }

    pub fn has_finished(&self, file: &Path) -> bool {
        self.instances_of(file).any(|(_, instance)| !instance.is_unfinished)
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.instances.files()
    }

    pub fn importers(&self) -> impl Iterator<Item = &Path> {
        self.imports.files()
    }

    pub fn imports_of(&self, from: &Path) -> impl Iterator<Item = &Import> {
        self.imports.get(from).into_iter().flat_map(Imports::values)
    }

    pub fn imported_files(&self) -> impl Iterator<Item = &Path> {
        self.importers.files()
    }

    pub fn has_imported(&self, file: &Path) -> bool {
        self.importers.contains(file)
    }

    /// Each import of `file`, with the file that made it.
    pub fn imports_into<'a>(
        &'a self,
        file: &'a Path,
    ) -> impl Iterator<Item = (&'a Path, &'a Import)> {
        let importers = self.importers.get(file).into_iter().flat_map(ByFile::files);
        let imports = importers.flat_map(|from| self.imports_of(from).map(move |one| (from, one)));
        imports.filter(move |(_, import)| import.to.file.as_os_str() == file)
    }

    /// Of the imports that `keep` accepts, the newest for each file, oldest first.
    pub fn latest_imports(&self, from: &Path, keep: impl Fn(&Import) -> bool) -> Vec<&Import> {
        latest(self.imports_of(from).filter(|import| keep(import)))
    }

    /// Whether importing `file` under `stamp` could give anything but the running instance of
    /// the text with this hash, or a new one. `may_fail` says that the unit can do without the file.
    pub fn is_spent(&self, file: &Path, stamp: &str, may_fail: bool, hash: &str) -> bool {
        let must_finish = || !may_fail || self.has_finished(file);
        let is_superseded = |old: &Instance| {
            self.instances_of(file).any(|(tail, new)| {
                let is_other = || {
                    specifier::stamp(tail).is_some_and(|other| other != stamp)
                        || new.is_transpiled && new.hash != old.hash
                };
                new.position > old.position && !new.is_unfinished && is_other()
            })
        };
        self.instances_under(file, stamp).any(|instance| {
            let is_other_text = instance.hash.as_ref().is_some_and(|seen| seen != hash);
            instance.is_unfinished && must_finish() || is_other_text || is_superseded(instance)
        })
    }
}

/// The newest import of each file, oldest first.
pub fn latest<'a>(imports: impl Iterator<Item = &'a Import>) -> Vec<&'a Import> {
    let mut imports: Vec<_> = imports.collect();
    imports.sort_by_key(|import| (import.to.file.as_os_str(), usize::MAX - import.position));
    imports.dedup_by_key(|import| import.to.file.as_os_str());
    imports.sort_by_key(|import| import.position);
    imports
}
