//! The real disk, as verdicts ask about it.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::graph::{Format, Graph, Loader, is_script, is_test};
use crate::tree::disk::{self, name_of};
use crate::verdict::Disk;

#[derive(Default)]
pub struct Files {
    behind: RefCell<HashMap<PathBuf, Vec<PathBuf>>>,
    moved: RefCell<HashMap<OsString, Option<SystemTime>>>,
}

impl Files {
    /// When the folder, or one above it, was renamed into place, which leaves its files' times as
    /// they were. Its own change time is then new, and unlike after adding a file, its
    /// modification time is not.
    fn moved_at(&self, folder: &Path) -> Option<SystemTime> {
        if let Some(known) = self.moved.borrow().get(folder.as_os_str()) {
            return *known;
        }
        let own = fs::metadata(folder).ok().and_then(|metadata| {
            Some(disk::changed_at(&metadata))
                .filter(|at| metadata.modified().is_ok_and(|modified| modified < *at))
        });
        let moved = own.max(folder.parent().and_then(|parent| self.moved_at(parent)));
        self.moved.borrow_mut().insert(folder.into(), moved);
        moved
    }
}

impl Disk for Files {
    fn hash(&self, file: &Path) -> Option<String> {
        fs::metadata(file).ok().filter(fs::Metadata::is_file)?;
        fs::read(file).ok().map(|bytes| crate::tree::hash(&bytes))
    }

    fn changed_at(&self, file: &Path) -> Option<SystemTime> {
        let own = disk::changed_at(&fs::metadata(file).ok()?);
        self.moved_at(disk::folder_of(file)).max(Some(own))
    }

    fn is_module(&self, file: &Path) -> bool {
        let sources = Loader::default().load(&[file.to_owned()]);
        sources.iter().flatten().any(|source| source.format == Format::Esm)
    }

    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        fs::canonicalize(path).ok()
    }

    fn is_relinked_since(&self, path: &Path, time: SystemTime) -> bool {
        let mut parts = path.ancestors().flat_map(fs::symlink_metadata);
        parts.any(|part| part.is_symlink() && disk::changed_at(&part) > time)
    }

    fn package_change(&self, folder: &Path, time: SystemTime) -> Option<PathBuf> {
        let mut visited = HashSet::new();
        let mut pending = vec![folder.to_owned()];
        while let Some(folder) = pending.pop() {
            if !visited.insert(folder.clone()) {
                continue;
            }
            let is_new = |file: &PathBuf| self.changed_at(file).is_none_or(|at| at > time);
            let changed = disk::files_below(&folder).filter(|file| is_code(file)).find(is_new);
            if changed.is_some() || !folder.exists() {
                return changed.or(Some(folder));
            }
            pending.extend(dependencies(&folder));
        }
        None
    }

    fn code_behind(&self, scope: &Path) -> Vec<PathBuf> {
        let find = || {
            let files: Vec<_> = disk::files_below(scope)
                .filter(|file| is_code(file) && !is_test(file, scope))
                .collect();
            match Graph::from_files(&mut Loader::default(), &files, &[]) {
                Ok(graph) => {
                    graph.modules.iter().map(|module| module.source.path.clone()).collect()
                }
                Err(_) => files,
            }
        };
        self.behind.borrow_mut().entry(scope.to_owned()).or_insert_with(find).clone()
    }
}

fn is_code(file: &Path) -> bool {
    is_script(file) || [".json", ".node", ".wasm"].iter().any(|end| name_of(file).ends_with(end))
}

/// The folders of the installed packages that the one in `folder` may load.
fn dependencies(folder: &Path) -> Vec<PathBuf> {
    let text = disk::read_text(&folder.join("package.json")).unwrap_or_default();
    let manifest: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
    let lists = ["dependencies", "optionalDependencies", "peerDependencies"];
    let names =
        lists.iter().filter_map(|list| manifest[list].as_object()).flat_map(|list| list.keys());
    let locate = |name| {
        folder
            .ancestors()
            .find_map(|above| above.join("node_modules").join(name).canonicalize().ok())
    };
    names.filter_map(locate).collect()
}
