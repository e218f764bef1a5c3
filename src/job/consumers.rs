//! The consumers of a selection, and gathering their evidence.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, SystemTime};

use super::consumer::{Consumer, Witness};
use super::files::Files;
use super::probes::Probes;
use crate::error::Error;
use crate::graph::{Code, Graph, ModuleId, Problem, Reason, Role, Severity};
use crate::probe::{Probe, Registry, Session};
use crate::process::Process;
use crate::project::{Selection, Unit};
use crate::report::Live;
use crate::stamp::Candidate;
use crate::state::{EntryText, History, State};
use crate::tree::disk;
use crate::verdict::state_file::StateFile;
use crate::verdict::{Assessment, Disk, Expected, Likeness, Roots, hosted, probed, unprobed};

pub struct Consumers<'a> {
    pub selection: &'a Selection,
    pub graph: &'a Graph,
    pub state: &'a State,
    pub files: Files,
    pub registry: Registry,
    pub list: Vec<Consumer>,
    /// For each unit, why a process that the user named is no consumer.
    pub notes: Vec<Vec<String>>,
    /// The first PID file that could not be read. Only a reload has to stop for that.
    pub unreadable: Option<Error>,
    /// The entries before this round wrote anything.
    pub entry_texts: Vec<EntryText>,
    /// Needed only for consumers without the probe.
    history: OnceCell<History>,
    pub(super) named: Vec<Vec<Process>>,
    /// By probe: what its main file reaches, where that was loaded before the probe.
    pub(super) main_graphs: HashMap<usize, Option<Graph>>,
    importers: OnceCell<Vec<Vec<ModuleId>>>,
    /// The modules that some entry reaches without a `try` or `.catch()` on the way.
    required: Vec<bool>,
}

impl<'a> Consumers<'a> {
    /// With `live`, hosts and supervisors are asked too, which may take seconds.
    pub fn find(
        selection: &'a Selection,
        graph: &'a Graph,
        state: &'a State,
        live: Option<&Live>,
    ) -> Self {
        Self::among(Probes::of(selection, state, None), selection, graph, state, live)
    }

    pub fn among(
        Probes { registry, main_graphs }: Probes,
        selection: &'a Selection,
        graph: &'a Graph,
        state: &'a State,
        live: Option<&Live>,
    ) -> Self {
        let count = selection.units.len();
        let entries = selection.units.iter().flat_map(|unit| &unit.entries);
        let mut consumers = Self {
            selection,
            graph,
            state,
            files: Files::default(),
            registry,
            list: Vec::new(),
            notes: vec![Vec::new(); count],
            unreadable: None,
            entry_texts: unprobed::entry_texts(graph, &Files::default(), SystemTime::now()),
            history: OnceCell::new(),
            named: vec![Vec::new(); count],
            main_graphs,
            importers: OnceCell::new(),
            required: graph
                .reach(entries.filter_map(|entry| graph.id_of(entry)), |module, link| {
                    !module.reference(link).is_optional
                }),
        };
        (0..count).for_each(|unit| consumers.search(unit, live));
        consumers
    }

    pub fn into_probes(self) -> Probes {
        Probes { registry: self.registry, main_graphs: self.main_graphs }
    }

    pub fn unit(&self, consumer: &Consumer) -> &'a Unit {
        &self.selection.units[consumer.unit]
    }

    pub fn probe(&self, consumer: &Consumer) -> Option<&Probe> {
        consumer.probe_index().map(|index| &self.registry.probes[index])
    }

    pub fn session(&self, consumer: &Consumer) -> Option<&Session> {
        self.probe(consumer)?.journal.session.as_ref()
    }

    /// Whether `--pid` or a PID file says which process is meant, even if that one has ended.
    pub fn has_names(&self, consumer: &Consumer) -> bool {
        let unit = self.unit(consumer);
        !unit.reload.pids.is_empty() || super::find::pid_file_of(unit).is_some()
    }

    pub fn is_alive(&self, consumer: &Consumer) -> bool {
        self.probe(consumer).map_or_else(|| consumer.process.is_alive(), Probe::is_alive)
    }

    /// Whether its probe, if it has one, answers within `limit`.
    pub fn answers(&mut self, index: usize, limit: Duration) -> bool {
        self.list[index].probe_index().is_none_or(|probe| self.registry.probes[probe].ping(limit))
    }

    /// Stands for the unit's code together with its `verify` command, if it has one.
    pub fn verify_key(&self, consumer: &Consumer, expected: &Expected) -> Option<String> {
        let unit = self.unit(consumer);
        let mut all = unit.verify.clone()?;
        all.extend(unprobed::held(expected, unit).into_values().map(|held| held.hash));
        Some(crate::tree::hash(all.as_bytes()))
    }

    pub fn has_passed_verify(&self, consumer: &Consumer, expected: &Expected) -> bool {
        let passed = || self.state.record(&consumer.process, self.unit(consumer)).passed;
        self.verify_key(consumer, expected).is_none_or(|key| passed() == Some(key))
    }

    /// Reads the evidence again, and returns whether it changed.
    pub fn refresh(&mut self) -> bool {
        let grown = self.registry.refresh();
        (0..self.selection.units.len()).for_each(|unit| self.find_probed(unit, &grown, true));
        let mut probes = self.list.iter().filter_map(Consumer::probe_index);
        let mut has_changed = probes.any(|index| grown.contains(&index));
        for consumer in &mut self.list {
            if let Witness::Files { state_file, .. } = &mut consumer.witness {
                let now = read_state_file(&self.selection.units[consumer.unit]);
                // A file that is being rewritten is empty or gone for an instant.
                if now.as_ref().is_some_and(|now| !now.text.is_empty()) && now != *state_file {
                    (*state_file, has_changed) = (now, true);
                }
            }
        }
        has_changed
    }

    pub fn is_spent(&self, candidate: &Candidate) -> bool {
        self.list.iter().any(|consumer| self.is_spent_for(consumer, candidate))
    }

    pub fn is_spent_for(&self, consumer: &Consumer, candidate: &Candidate) -> bool {
        let Candidate { module, stamp, text, .. } = *candidate;
        match self.probe(consumer) {
            Some(probe) => {
                self.is_hidden_in_cache(probe, module, stamp)
                    || probe.journal.is_spent(
                        self.graph.path(module),
                        stamp,
                        !self.required[module],
                        &self.graph.modules[module].source.hash_of(text),
                    )
            }
            None => self.unprobed_evidence(consumer).is_some_and(|evidence| {
                let importers = self.importers.get_or_init(|| importers(self.graph));
                evidence.is_spent(candidate, self.graph, &importers[module], &self.files)
            }),
        }
    }

    /// Whether the runtime holds an instance from before the probe, of a file that has changed since.
    pub fn is_hidden_in_cache(&self, probe: &Probe, module: ModuleId, stamp: &str) -> bool {
        let file = self.graph.path(module);
        probe.journal.session.is_some()
            && self.files.changed_at(file).is_none_or(|at| at > probe.process.started())
            && probe.journal.was_cached_unseen(file, stamp)
    }

    pub fn assess(&self, consumer: &Consumer, expected: &Expected) -> Assessment {
        let unit = self.unit(consumer);
        if let Witness::Host { account, record, .. } = &consumer.witness {
            let evidence =
                hosted::Evidence { account, started: consumer.process.started(), record };
            return hosted::assess(&evidence, expected, unit);
        }
        let Witness::Probe { index, copy, asked_at } = consumer.witness else {
            let evidence = self.unprobed_evidence(consumer).expect("it has no probe");
            return unprobed::assess(&evidence, expected, unit);
        };
        let (journal, started) = (&self.registry.probes[index].journal, consumer.process.started());
        let roots = self.roots(index, unit, copy);
        probed::assess(&probed::Evidence { journal, roots, started, asked_at }, expected, unit)
    }

    /// A warning for each module of which a host holds an instance beside the unit's.
    pub fn second_instances(&self) -> Vec<Problem> {
        let mut names = BTreeSet::new();
        for consumer in &self.list {
            let unit = self.unit(consumer);
            let roots = consumer.probe_index().map(|index| self.roots(index, unit, None));
            names.extend(
                roots
                    .iter()
                    .flat_map(|roots| roots.loaded_twice(self.graph))
                    .map(|file| unit.show(&file)),
            );
        }
        let warn = |name| {
            let message = format!("the host imports {name} without its stamp, so it loads twice");
            Problem::new(Severity::Warning, Code::SplitStamp, message)
                .help("to share one instance, add it to `pin` in bump-reload.toml")
        };
        names.into_iter().map(warn).collect()
    }

    /// A warning for what a session does to code that the unit did not ask to have touched.
    pub fn side_effects(&self) -> Vec<Problem> {
        let mut warnings = BTreeSet::new();
        for consumer in &self.list {
            let Some((probe, session)) = self.probe(consumer).zip(self.session(consumer)) else {
                continue;
            };
            let dropped = session.newly_failed.iter().filter(|_| consumer.sent.is_some());
            for (file, error) in dropped.filter(|(file, _)| self.graph.id_of(file).is_none()) {
                warnings.insert(format!(
                    "in {} the reload also broke {}: {error}",
                    consumer.process,
                    file.display()
                ));
            }
            let pinned = self
                .graph
                .modules
                .iter()
                .filter(|one| one.role == Role::RestartOnly(Reason::Pinned));
            for file in pinned.map(|module| &module.source.path) {
                if probe.journal.instances_of(file).any(|(_, one)| one.is_transpiled) {
                    let name = self.unit(consumer).show(file);
                    warnings.insert(format!("{name} is pinned, but its host transpiles it anew on each reload; only a plain .mjs file stays one instance"));
                }
            }
        }
        warnings
            .into_iter()
            .map(|message| Problem::new(Severity::Warning, Code::SideEffect, message))
            .collect()
    }

    pub fn unprobed_evidence<'b>(
        &'b self,
        consumer: &'b Consumer,
    ) -> Option<unprobed::Evidence<'b>> {
        let Witness::Files { record, state_file, before_signal, relinked } = &consumer.witness
        else {
            return None;
        };
        let is_descendant =
            |pid| Process::find(pid).is_some_and(|p| p.descends_from(&consumer.process));
        Some(unprobed::Evidence {
            pid: consumer.process.pid,
            started: consumer.process.started(),
            record,
            relinked: relinked.as_ref(),
            history: self.history.get_or_init(|| {
                let mut history = self.state.history(&self.selection.folder);
                history.entries.extend(self.entry_texts.clone());
                history
            }),
            state_file: state_file.as_ref(),
            before_signal: consumer.sent.as_ref().map(|_| before_signal.as_ref()),
            is_descendant: Box::new(is_descendant),
        })
    }

    pub fn roots(&self, index: usize, unit: &Unit, copy: Option<Likeness>) -> Roots<'_> {
        let journal = &self.registry.probes[index].journal;
        let main_graph = self.main_graphs.get(&index).and_then(Option::as_ref);
        let roots = Roots::find(journal, self.graph, unit, main_graph);
        match copy {
            Some(weakest) if roots.is_empty() => {
                Roots::of_copy(journal, unit, &self.files, weakest)
            }
            _ => roots,
        }
    }
}

pub(super) fn read_state_file(unit: &Unit) -> Option<StateFile> {
    let (bytes, metadata) = disk::read_with_metadata(unit.reload.state_file.as_ref()?).ok()?;
    Some(StateFile {
        text: String::from_utf8_lossy(&bytes).into_owned(),
        written: metadata.modified().ok()?,
    })
}

fn importers(graph: &Graph) -> Vec<Vec<ModuleId>> {
    let mut importers = vec![Vec::new(); graph.modules.len()];
    for (id, module) in graph.modules.iter().enumerate() {
        module.stamped_links().for_each(|link| importers[link.to].push(id));
    }
    importers
}
