//! The processes that run older code than a file or folder holds. Nothing is asked of them.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::graph::{Loader, package_folder};
use crate::job::{Consumers, LOCK_FILE};
use crate::probe::{Interest, Registry};
use crate::process::Process;
use crate::project::{CONFIG_FILE, select};
use crate::state::State;
use crate::status::{as_it_is, known_entries};
use crate::tree::disk::folder_of;
use crate::verdict::{Expected, Standing};

pub struct Stale {
    pub process: Process,
    pub files: Vec<PathBuf>,
    /// The words of the command that applies them.
    pub command: Vec<String>,
    /// Changes with the process, and with each edit.
    pub key: String,
}

pub fn stale(path: &Path, state: &State) -> Result<Vec<Stale>> {
    let Ok(path) = path.canonicalize() else { return Ok(Vec::new()) };
    let registry = Registry::new(state.probes(), Interest::in_local_files());
    let known = known_entries(&registry, state);
    // Most folders have no consumer, and are not worth parsing on every prompt.
    let is_near = |file: &Path| {
        package_folder(file).is_none()
            && (file.starts_with(&path) || path.starts_with(folder_of(file)))
    };
    let is_set_up =
        |folder: &Path| [CONFIG_FILE, LOCK_FILE].iter().any(|name| folder.join(name).exists());
    let mut loaded = registry.probes.iter().flat_map(|probe| probe.journal.files());
    if !path.ancestors().any(is_set_up)
        && !loaded.any(is_near)
        && !known.iter().any(|(entry, _)| is_near(entry))
    {
        return Ok(Vec::new());
    }
    let mut loader = Loader::default();
    let below =
        known.iter().map(|(entry, _)| entry.clone()).filter(|entry| entry.starts_with(&path));
    let paths: Vec<_> = [path.clone()].into_iter().chain(below).collect();
    let selections = match select(&paths, &[], &mut loader) {
        Err(error) if error.is_no_unit => select(&paths[1..], &[], &mut loader)?,
        selected => selected?,
    };
    let mut all = Vec::new();
    for mut selection in selections {
        for unit in &mut selection.units {
            let recorded =
                known.iter().filter(|(entry, _)| unit.is_entry(entry)).filter_map(|(_, pid)| *pid);
            unit.reload.pids =
                recorded.filter(|_| crate::job::pid_file_of(unit).is_none()).collect();
        }
        let graph = selection.graph(&mut loader)?;
        let mut consumers = Consumers::find(&selection, &graph, state, None);
        consumers.recall_hosts();
        for consumer in consumers.list.iter().filter(|one| selection.is_chosen[one.unit]) {
            let plan = as_it_is(&consumers, consumer, &graph)?;
            let expected = Expected::new(&graph, &plan, &consumers.files, true);
            let assessment = consumers.assess(consumer, &expected);
            let (mut files, needs_restart) = match assessment.standing {
                Standing::Behind { files, .. } => (files, false),
                Standing::Frozen(reasons) => {
                    (reasons.into_iter().map(|(file, _)| file).collect(), true)
                }
                Standing::Elsewhere { expected, .. } => (vec![expected], true),
                _ => continue,
            };
            files.extend(assessment.also_behind);
            let unit = consumers.unit(consumer);
            let mut command = vec!["bump-reload".to_owned(), unit.root.display().to_string()];
            if consumer.probe_index().is_none() && unit.reload.pids.contains(&consumer.process.pid)
            {
                command.push(format!("--pid={}", consumer.process.pid));
            }
            command.extend(needs_restart.then(|| "--restart".into()));
            // New stamps alone are no new change.
            let key = consumer.process.key() + &crate::job::version_of(&graph) + &command.concat();
            all.push(Stale { process: consumer.process.clone(), files, command, key });
        }
    }
    Ok(all)
}
