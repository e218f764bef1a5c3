//! The units of every consumer that the state folder knows, for a `status` outside any project.

use std::path::PathBuf;

use crate::error::Result;
use crate::graph::{Loader, package_folder};
use crate::probe::{Interest, Journal, Registry, is_companion};
use crate::project::{Selection, select};
use crate::state::State;
use crate::tree::disk::folder_of;

/// Each with the PID of a process that has no probe to be found by.
pub fn known_entries(registry: &Registry, state: &State) -> Vec<(PathBuf, Option<i32>)> {
    let probed =
        registry.probes.iter().flat_map(|probe| entries(&probe.journal)).map(|file| (file, None));
    let recorded = state
        .recorded()
        .into_iter()
        .filter(|(process, _)| registry.probes.iter().all(|probe| probe.process != *process))
        .map(|(process, entry)| (entry, Some(process.pid)));
    let mut known: Vec<_> = probed.chain(recorded).filter(|(file, _)| file.exists()).collect();
    known.sort();
    known.dedup();
    known
}

pub fn known_selections(loader: &mut Loader) -> Result<Vec<Selection>> {
    let state = State::open()?;
    let known = known_entries(&Registry::new(state.probes(), Interest::in_local_files()), &state);
    let mut selections: Vec<Selection> = Vec::new();
    for (entry, pid) in known {
        let has_it = |one: &Selection| one.chosen().any(|unit| unit.is_entry(&entry));
        if !selections.iter().any(has_it) {
            let as_named = [entry.clone()];
            let found =
                select(&as_named, &[], loader).ok().filter(|found| found.iter().any(has_it));
            let alone = || select(&[folder_of(&entry).into()], &as_named, loader);
            selections.extend(found.map_or_else(alone, Ok).unwrap_or_default());
        }
        let units = selections.iter_mut().flat_map(|selection| &mut selection.units);
        units.filter(|unit| unit.is_entry(&entry)).for_each(|unit| unit.reload.pids.extend(pid));
    }
    Ok(selections)
}

/// The files that it loads as a host does, or else its main file.
fn entries(journal: &Journal) -> Vec<PathBuf> {
    let mut files: Vec<_> = journal.handles.values().map(|handle| &handle.attempt.file).collect();
    if let Some(session) = &journal.session {
        files.extend(session.extensions.iter().map(|extension| &extension.url.file));
    } else {
        let imports = journal.importers().flat_map(|from| journal.imports_of(from));
        let hosted = imports.filter(|one| !one.to.tail.is_empty() && one.to.stamp().is_none());
        files.extend(hosted.map(|import| &import.to.file));
        files.extend(journal.main.as_ref().filter(|_| files.is_empty()));
    }

    files
        .into_iter()
        .filter(|file| package_folder(file).is_none() && !is_companion(file))
        .cloned()
        .collect()
}
