//! Processes that look like a unit's owners, and what is odd about its lock. A guess is only shown.

use std::path::Path;

use crate::graph::{Graph, Loader, is_inside, package_folder};
use crate::host::HOSTS;
use crate::job::{Consumer, Consumers, Witness, pid_file_of};
use crate::process::{Details, Process, pid_file};
use crate::project::Unit;

pub fn is_guess(consumers: &Consumers, consumer: &Consumer) -> bool {
    matches!(consumer.witness, Witness::Files { .. })
        && consumer.named.is_none()
        && !consumers.registry.probes.iter().any(|probe| probe.process == consumer.process)
}

/// Adds the likely owners where no consumer is known, and otherwise the twins of a named one.
pub fn add(consumers: &mut Consumers, loader: &mut Loader) {
    let mut runtimes = None;
    for index in crate::graph::marked(&consumers.selection.is_chosen) {
        let unit = &consumers.selection.units[index];
        let known: Vec<_> = consumers.list.iter().filter(|one| one.unit == index).collect();
        // A probed process's twin would have a probe too.
        let named = known.iter().filter(|one| matches!(one.witness, Witness::Files { .. }));
        let named: Vec<_> =
            named.filter_map(|one| one.named.as_ref()).map(Process::details).collect();
        if unit.is_web() || !unit.reload.pids.is_empty() || !known.is_empty() && named.is_empty() {
            continue;
        }
        let runtimes = runtimes.get_or_insert_with(Process::runtimes);
        let is_new = |process: &&Process| {
            !known.iter().any(|one| {
                one.process == **process
                    || process.descends_from(&one.process)
                    || one.process.descends_from(process)
            }) && !consumers.registry.probes.iter().any(|probe| probe.process == **process)
        };
        let mut guesses = Vec::new();
        for process in runtimes.iter().filter(is_new) {
            let details = process.details();
            let is_likely = match known.is_empty() {
                true => {
                    looks_like_owner(&details, unit, consumers.graph, loader)
                        || HOSTS.iter().any(|host| host.would_load(process, unit))
                }
                false => named.iter().any(|owner| is_twin(owner, &details)),
            };
            guesses.extend(is_likely.then(|| process.clone()));
        }
        guesses.into_iter().for_each(|process| consumers.push_unprobed(index, process));
    }
}

fn is_twin(one: &Details, other: &Details) -> bool {
    !one.arguments.is_empty() && one.arguments == other.arguments && one.folder == other.folder
}

/// Its command line names one of the unit's files, or a script that leads to one or runs among them.
fn looks_like_owner(details: &Details, unit: &Unit, graph: &Graph, loader: &mut Loader) -> bool {
    let files = details.files();
    // Such as an editor's language server, or our own launcher.
    if files.first().is_some_and(|script| package_folder(script).is_some()) {
        return files.iter().any(|file| unit.is_entry(file));
    }
    let is_ours = |file: &Path| graph.unit_module(file).is_some() || unit.is_entry(file);
    let mut leads_here = || {
        let theirs =
            Graph::from_files(loader, &files[..files.len().min(1)], &[]).unwrap_or_default();
        let mut sources = theirs.modules.iter().map(|module| &module.source);
        sources.any(|source| is_ours(&source.path) || source.hosted().any(is_ours))
    };
    let runs_here = details.folder.as_ref().is_some_and(|folder| is_inside(folder, &[&unit.root]));
    let is_tool = details.arguments.first().is_some_and(|title| title.starts_with("npm "));
    files.iter().any(|file| is_ours(file)) || runs_here && !is_tool || leads_here()
}

/// What the user should know about the unit's lock.
pub fn notes(consumers: &Consumers, index: usize) -> Vec<String> {
    let unit = &consumers.selection.units[index];
    let own: Vec<_> = consumers.list.iter().filter(|one| one.unit == index).collect();
    // With no consumer at all, these are the verdict.
    let mut notes = if own.is_empty() { Vec::new() } else { consumers.notes[index].clone() };
    let file = pid_file_of(unit).filter(|_| unit.reload.pids.is_empty());
    let Some(Ok(Ok(owner))) = file.as_deref().map(pid_file::owner) else { return notes };
    let (lock, theirs) = (unit.show(&file.unwrap_or_default()), owner.details());
    let is_a_session = |above: &Process| {
        own.iter().any(|one| one.process == *above)
            || above.name == owner.name && above.details().arguments == theirs.arguments
    };
    let session = Process::current().lineage().skip(1).find(is_a_session);
    if let Some(session) = session.as_ref().filter(|one| !one.lineage().any(|above| above == owner))
    {
        notes.push(format!(
            "{lock} names {owner}, not {session}, the session that runs this command"
        ));
    }
    let others =
        own.iter().filter(|one| one.named.is_none() && Some(&one.process) != session.as_ref());
    notes.extend(
        others.map(|one| format!("{} may be an orphan: {lock} names {owner}", one.process)),
    );
    notes
}
