//! Finding the consumers of a selection, and gathering their evidence.

use std::collections::{BTreeSet, HashMap};
use std::time::SystemTime;

use super::consumer::{Consumer, Witness};
use super::files::Files;
use crate::error::{Error, Result};
use crate::graph::{Code, Graph, Loader, ModuleId, Problem, Severity, package_folder};
use crate::probe::{Probe, Registry};
use crate::process::{Process, pid_file};
use crate::project::{Selection, Unit};
use crate::stamp::Candidate;
use crate::state::{EntryText, History, State};
use crate::tree::disk;
use crate::verdict::state_file::StateFile;
use crate::verdict::{Assessment, Expected, Likeness, Roots, probed, unprobed};

const LOCK_FILE: &str = "consumer.lock";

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
    history: History,
    named: Vec<Vec<Process>>,
    /// By probe: what its main file reaches, where that was loaded before the probe.
    main_graphs: HashMap<usize, Option<Graph>>,
    importers: Vec<Vec<ModuleId>>,
    /// The modules that some entry reaches without a `try` or `.catch()` on the way.
    required: Vec<bool>,
}

impl<'a> Consumers<'a> {
    pub fn find(selection: &'a Selection, graph: &'a Graph, state: &'a State) -> Self {
        let count = selection.units.len();
        let entries = selection.units.iter().flat_map(|unit| &unit.entries);
        let mut consumers = Self {
            selection,
            graph,
            state,
            files: Files::default(),
            registry: Registry::new(state.probes()),
            list: Vec::new(),
            notes: vec![Vec::new(); count],
            unreadable: None,
            entry_texts: unprobed::entry_texts(graph, &Files::default(), SystemTime::now()),
            history: History::default(),
            named: vec![Vec::new(); count],
            main_graphs: HashMap::new(),
            importers: Vec::new(),
            required: graph
                .reach(entries.filter_map(|entry| graph.id_of(entry)), |module, link| {
                    !module.reference(link).is_optional
                }),
        };
        for unit in 0..count {
            if let Err(error) = consumers.find_named(unit) {
                consumers.unreadable.get_or_insert(error);
            }
            consumers.find_probed(unit, false);
            consumers.find_the_rest(unit);
        }
        if consumers.list.iter().any(|consumer| consumer.probe_index().is_none()) {
            consumers.history = state.history(&selection.folder);
            consumers.history.entries.extend(consumers.entry_texts.clone());
            consumers.importers = importers(graph);
        }
        consumers
    }

    pub fn unit(&self, consumer: &Consumer) -> &'a Unit {
        &self.selection.units[consumer.unit]
    }

    pub fn probe(&self, consumer: &Consumer) -> Option<&Probe> {
        consumer.probe_index().map(|index| &self.registry.probes[index])
    }

    /// Whether `--pid` or a PID file says which process is meant, even if that one has ended.
    pub fn has_names(&self, consumer: &Consumer) -> bool {
        !self.named[consumer.unit].is_empty() || !self.notes[consumer.unit].is_empty()
    }

    pub fn is_alive(&self, consumer: &Consumer) -> bool {
        self.probe(consumer).map_or_else(|| consumer.process.is_alive(), Probe::is_alive)
    }

    /// Reads the evidence again, and returns whether it changed.
    pub fn refresh(&mut self) -> bool {
        let mut has_changed = self.registry.refresh();
        if has_changed {
            (0..self.selection.units.len()).for_each(|unit| self.find_probed(unit, true));
        }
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
        let Candidate { module, stamp, text, .. } = *candidate;
        self.list.iter().any(|consumer| match self.probe(consumer) {
            Some(probe) => probe.journal.is_spent(
                self.graph.path(module),
                stamp,
                !self.required[module],
                || crate::tree::hash(text.as_bytes()),
            ),
            None => self.unprobed_evidence(consumer).is_some_and(|evidence| {
                evidence.is_spent(candidate, self.graph, &self.importers[module], &self.files)
            }),
        })
    }

    pub fn assess(&self, consumer: &Consumer, expected: &Expected) -> Assessment {
        let unit = self.unit(consumer);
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

    pub fn unprobed_evidence<'b>(
        &'b self,
        consumer: &'b Consumer,
    ) -> Option<unprobed::Evidence<'b>> {
        let Witness::Files { record, state_file, before_signal } = &consumer.witness else {
            return None;
        };
        let is_descendant =
            |pid| Process::find(pid).is_some_and(|p| p.descends_from(&consumer.process));
        Some(unprobed::Evidence {
            pid: consumer.process.pid,
            started: consumer.process.started(),
            record,
            history: &self.history,
            state_file: state_file.as_ref(),
            before_signal: consumer.sent.as_ref().map(|_| before_signal.as_ref()),
            is_descendant: Box::new(is_descendant),
        })
    }

    fn roots(&self, index: usize, unit: &Unit, copy: Option<Likeness>) -> Roots<'_> {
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

    fn find_named(&mut self, index: usize) -> Result<()> {
        let unit = &self.selection.units[index];
        let missing = |pid| format!("pid {pid} is not running");
        let mut found: Vec<_> = unit
            .reload
            .pids
            .iter()
            .map(|&pid| Process::find(pid).ok_or_else(|| missing(pid)))
            .collect();
        let lock = || Some(unit.root.join(LOCK_FILE)).filter(|lock| lock.exists());
        if let Some(file) = unit.reload.pid_file.clone().or_else(lock).filter(|_| found.is_empty())
        {
            found.push(pid_file::owner(&file)?);
        }
        for one in found {
            match one {
                Ok(process) if self.named[index].contains(&process) => {}
                Ok(process) => self.named[index].push(process),
                Err(note) => self.notes[index].push(note),
            }
        }
        Ok(())
    }

    fn find_probed(&mut self, unit: usize, is_newcomer: bool) {
        for index in 0..self.registry.probes.len() {
            if self
                .list
                .iter()
                .any(|known| known.unit == unit && known.probe_index() == Some(index))
            {
                continue;
            }
            let probe = &self.registry.probes[index];
            self.main_graphs.entry(index).or_insert_with(|| main_graph(probe));
            // What a damaged journal fails to show may still be there.
            let is_doubtful = probe.journal.damage.is_some();
            if !self.add_probe(unit, index, Likeness::NamesEntry, is_newcomer) && is_doubtful {
                self.push_probe(unit, index, None, is_newcomer);
            }
        }
    }

    /// Named processes that the probes have not accounted for, and failing all else, copies.
    fn find_the_rest(&mut self, unit: usize) {
        let settings = &self.selection.units[unit];
        for process in self.named[unit].clone() {
            let stands_for =
                |known: &Consumer| known.unit == unit && known.named.as_ref() == Some(&process);
            let probe = self.registry.probes.iter().position(|probe| probe.process == process);
            if probe.is_some() && self.list.iter().any(stands_for)
                || probe
                    .is_some_and(|index| self.add_probe(unit, index, Likeness::SameFileName, false))
            {
                continue;
            }
            if probe.is_some() && settings.reload.state_file.is_none() {
                self.notes[unit].push(format!(
                    "pid {} has the probe, and has not loaded this unit",
                    process.pid
                ));
                continue;
            }
            let record = self.state.record(&process, settings);
            let witness = Witness::Files {
                record,
                state_file: read_state_file(settings),
                before_signal: None,
            };
            self.push(unit, process, witness, false);
        }
        if !self.list.iter().any(|known| known.unit == unit) {
            for index in 0..self.registry.probes.len() {
                self.add_probe(unit, index, Likeness::SameFolderName, false);
            }
        }
    }

    /// Adds the probe's process if it runs the unit, or a copy that is at least so much like it.
    fn add_probe(
        &mut self,
        unit: usize,
        index: usize,
        weakest: Likeness,
        is_newcomer: bool,
    ) -> bool {
        let is_consumer = !self.roots(index, &self.selection.units[unit], Some(weakest)).is_empty();
        if is_consumer {
            self.push_probe(unit, index, Some(weakest), is_newcomer);
        }
        is_consumer
    }

    fn push_probe(&mut self, unit: usize, index: usize, copy: Option<Likeness>, is_newcomer: bool) {
        let process = self.registry.probes[index].process.clone();
        self.push(unit, process, Witness::Probe { index, copy, asked_at: None }, is_newcomer);
    }

    fn push(&mut self, unit: usize, process: Process, witness: Witness, is_newcomer: bool) {
        let named = &self.named[unit];
        let named = (named.iter().find(|named| **named == process))
            .or_else(|| named.iter().find(|named| process.descends_from(named)))
            .cloned();
        self.list.push(Consumer {
            unit,
            process,
            witness,
            named,
            sent: None,
            obstacle: None,
            is_newcomer,
        });
    }
}

/// An application that imports the probe has loaded its other static imports before any hook.
fn main_graph(probe: &Probe) -> Option<Graph> {
    let main = probe.journal.main.as_ref().filter(|main| package_folder(main).is_none())?;
    let files = std::slice::from_ref(main);
    (!probe.journal.has_seen_main())
        .then(|| Graph::from_files(&mut Loader::default(), files, &[]).ok())?
}

fn read_state_file(unit: &Unit) -> Option<StateFile> {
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
