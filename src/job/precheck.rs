//! What must pass before anything is written or sent: the runtime's compiler and the unit's checks.

use std::collections::BTreeMap;
use std::time::Duration;

use super::consumer::{Consumer, Witness};
use super::consumers::Consumers;
use crate::error::Result;
use crate::graph::{Code, Format, ModuleId, Problem, Source, marked};
use crate::host::command;
use crate::host::compile::Compiler;
use crate::project::Selection;
use crate::report::Live;

const CHECK_LIMIT: Duration = Duration::from_secs(600);

/// Compiles what is new to each of `targets`, once for each runtime among them.
pub fn compile(
    consumers: &Consumers,
    targets: &[&Consumer],
    live: &Live,
) -> Result<Option<Problem>> {
    let graph = consumers.graph;
    let mut work: BTreeMap<_, (Compiler, Vec<ModuleId>)> = BTreeMap::new();
    for consumer in targets {
        let runtime =
            consumers.probe(consumer).map(|probe| probe.journal.runtime).unwrap_or_default();
        let compiler = Compiler::of(&consumer.process, runtime);
        let reach = graph.reach_of(&consumers.unit(consumer).entries);
        let new =
            marked(&reach).filter(|&id| is_new_to(consumers, consumer, &graph.modules[id].source));
        work.entry(compiler.identity()).or_insert((compiler, Vec::new())).1.extend(new);
    }
    for (compiler, mut ids) in work.into_values().filter(|(_, ids)| !ids.is_empty()) {
        ids.sort_unstable();
        ids.dedup();
        let sources: Vec<_> = ids.iter().map(|&id| &*graph.modules[id].source).collect();
        if let Some(problem) =
            compiler.compile(&sources, || live.show("compiling the changed files"))?
        {
            return Ok(Some(problem));
        }
    }
    Ok(None)
}

fn is_new_to(consumers: &Consumers, consumer: &Consumer, source: &Source) -> bool {
    let hash = source.hash_of(&source.text);
    let has_run = match &consumer.witness {
        Witness::Probe { index, .. } => {
            (consumers.registry.probes[*index].journal).instances_of(&source.path).any(
                |(_, instance)| !instance.is_unfinished && instance.hash.as_deref() == Some(&hash),
            )
        }
        Witness::Files { record, .. } | Witness::Host { record, .. } => {
            record.held_file(&source.path).is_some_and(|held| held.hash == hash)
        }
    };
    matches!(source.format, Format::Esm | Format::CommonJs) && !has_run
}

/// Runs the `checks` of the chosen units, each command once, up to the first that fails.
pub fn run_checks(selection: &Selection, live: &Live) -> Result<Option<Problem>> {
    let mut done = Vec::new();
    for check in selection.chosen().flat_map(|unit| &unit.checks) {
        if done.contains(&check) {
            continue;
        }
        done.push(check);
        let on_wait = || live.show(&format!("running `{check}`"));
        if let Some(failure) =
            command::run(&mut command::shell(check, &selection.folder), CHECK_LIMIT, on_wait)?
        {
            let problem =
                Problem::error(Code::CheckFailed, format!("the check `{check}` {}", failure.how));
            return Ok(Some(Problem { output: Some(failure.last_lines()), ..problem }));
        }
    }
    Ok(None)
}
