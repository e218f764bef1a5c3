//! Finding the consumers of a selection: by their probes, by name, and through their hosts.

use std::path::{Path, PathBuf};

use super::consumer::{Consumer, Witness};
use super::consumers::{Consumers, read_state_file};
use super::relink::relinked;
use crate::error::Result;
use crate::graph::{Graph, Loader, is_script, package_folder};
use crate::host::{Account, Waiting, refusal};
use crate::probe::Probe;
use crate::process::{Process, pid_file};
use crate::project::{Selection, Unit};
use crate::report::Live;
use crate::state::State;
use crate::verdict::Likeness;

pub const LOCK_FILE: &str = "consumer.lock";

/// The file that names the unit's process, if it has one.
pub fn pid_file_of(unit: &Unit) -> Option<PathBuf> {
    let lock = || Some(unit.root.join(LOCK_FILE)).filter(|lock| lock.exists());
    unit.reload.pid_file.clone().or_else(lock)
}

/// A process that runs a unit, as `init` needs to know it.
pub struct Owner {
    pub process: Process,
    pub has_probe: bool,
    pub calls_hot: bool,
}

pub fn owners(
    unit: &Unit,
    folder: &Path,
    state: &State,
    loader: &mut Loader,
    live: &Live,
) -> Result<Vec<Owner>> {
    let selection =
        Selection { folder: folder.into(), units: vec![unit.clone()], is_chosen: vec![true] };
    let graph = selection.graph(loader)?;
    let consumers = Consumers::find(&selection, &graph, state, Some(live));
    let owner = |consumer: &Consumer| Owner {
        process: consumer.named.clone().unwrap_or(consumer.process.clone()),
        has_probe: consumer.probe_index().is_some(),
        calls_hot: consumers.probe(consumer).is_some_and(|probe| !probe.journal.handles.is_empty()),
    };
    Ok(consumers.list.iter().map(owner).collect())
}

impl Consumers<'_> {
    pub(super) fn search(&mut self, unit: usize, live: Option<&Live>) {
        if self.selection.units[unit].is_web() {
            return self.note_sharers(unit, live.is_some());
        }
        if let Err(error) = self.find_named(unit) {
            self.unreadable.get_or_insert(error);
        }
        self.find_probed(unit, &Vec::from_iter(0..self.registry.probes.len()), false);
        let settings = &self.selection.units[unit];
        let live = live.filter(|_| self.selection.is_chosen[unit]);
        if live.is_some() && self.named[unit].is_empty() && settings.reload.pids.is_empty() {
            self.find_supervised(unit);
        }
        for process in self.named[unit].clone() {
            if !live.is_some_and(|live| self.add_controlled(unit, &process, live)) {
                self.add_named(unit, process);
            }
        }
        if let Some(live) = live {
            self.find_hosted(unit, live);
        }
        if !self.list.iter().any(|known| known.unit == unit) {
            for index in 0..self.registry.probes.len() {
                self.add_probe(unit, index, Likeness::SameFolderName, false);
            }
        }
    }

    /// Pages have no consumer, but a process that is named, or has their modules, must not go unmentioned.
    fn note_sharers(&mut self, unit: usize, is_thorough: bool) {
        let settings = &self.selection.units[unit];
        let reload = &settings.reload;
        if !reload.pids.is_empty()
            || pid_file_of(settings).is_some()
            || reload.state_file.is_some()
            || reload.supervisor.is_some()
            || reload.signal.is_some()
            || reload.reload_command.is_some()
        {
            self.notes[unit].push(
                "a process is named, but the entries are pages, so nothing was reloaded".into(),
            );
        }
        for Probe { process, journal, .. } in &self.registry.probes {
            if let Some(file) =
                journal.files().filter(|file| self.graph.unit_module(file).is_some()).min()
            {
                let name = self.selection.units[unit].show(file);
                self.notes[unit]
                    .push(format!("{process} has loaded {name}, which is stamped here for pages"));
            }
        }
        for process in is_thorough.then(Process::runtimes).unwrap_or_default() {
            let mut files = process.details().files().into_iter();
            let is_script =
                |file: &PathBuf| is_script(file) && self.graph.unit_module(file).is_some();
            if let Some(file) = files.next().filter(is_script) {
                let name = settings.show(&file);
                self.notes[unit]
                    .push(format!("{process} runs {name}, which is stamped here for pages"));
            }
        }
    }

    fn find_named(&mut self, index: usize) -> Result<()> {
        let unit = &self.selection.units[index];
        let find = |&pid: &i32| Process::find(pid).ok_or(format!("pid {pid} is not running"));
        let mut found: Vec<_> = unit.reload.pids.iter().map(find).collect();
        if let Some(file) = pid_file_of(unit).filter(|_| found.is_empty()) {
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

    /// Names the configured job's main processes, but for those that a probe has accounted for.
    fn find_supervised(&mut self, unit: usize) {
        let settings = &self.selection.units[unit];
        let Some(job) = settings.reload.supervisor.as_ref() else { return };
        if pid_file_of(settings).is_some() {
            return;
        }
        for main in job.mains() {
            let is_below = |known: &Consumer| known.process.lineage().any(|above| above == main);
            if !self.list.iter().any(|known| known.unit == unit && is_below(known)) {
                self.named[unit].push(main);
            }
        }
    }

    pub(super) fn find_probed(&mut self, unit: usize, probes: &[usize], is_newcomer: bool) {
        for &index in probes {
            let probe = &self.registry.probes[index];
            let is_known = |known: &Consumer| {
                known.unit == unit
                    && known.probe_index().map_or(known.process == probe.process, |i| i == index)
            };
            if self.list.iter().any(is_known) {
                continue;
            }
            self.main_graphs.entry(index).or_insert_with(|| main_graph(probe));
            // What a damaged journal fails to show may still be there.
            let is_doubtful = probe.journal.damage.is_some();
            let is_added = self.add_probe(unit, index, Likeness::NamesEntry, is_newcomer)
                || self.may_be_left_behind(&self.selection.units[unit], index)
                    && self.add_probe(unit, index, Likeness::SameFileName, is_newcomer);
            if !is_added && is_doubtful {
                self.push_probe(unit, index, None, is_newcomer);
            }
        }
    }

    /// A named process that the probes have not accounted for.
    fn add_named(&mut self, unit: usize, process: Process) {
        let settings = &self.selection.units[unit];
        let stands_for =
            |known: &Consumer| known.unit == unit && known.named.as_ref() == Some(&process);
        let probe = self.registry.probes.iter().position(|probe| probe.process == process);
        if probe.is_some() && self.list.iter().any(stands_for)
            || probe.is_some_and(|index| self.add_probe(unit, index, Likeness::SameFileName, false))
        {
            return;
        }
        let is_blind = |index: usize| {
            self.registry.probes[index].journal.session.is_none() && refusal(&process).is_some()
        };
        if probe.is_some_and(|index| !is_blind(index)) && settings.reload.state_file.is_none() {
            let note = format!("pid {} has the probe, and has not loaded this unit", process.pid);
            return self.notes[unit].push(note);
        }
        self.push_unprobed(unit, process);
    }

    fn find_hosted(&mut self, unit: usize, live: &Live) {
        let settings = &self.selection.units[unit];
        for process in settings.hosts().iter().flat_map(|host| host.processes(settings)) {
            let is_known = |known: &Consumer| known.unit == unit && known.process == process;
            let has_session = |one: &Probe| one.process == process && one.journal.session.is_some();
            if !self.named[unit].contains(&process)
                && !self.add_controlled(unit, &process, live)
                && !self.list.iter().any(is_known)
                && !self.registry.probes.iter().any(has_session)
            {
                self.push_unprobed(unit, process);
            }
        }
    }

    /// Returns whether the process is a host that can be asked, which then has the only word.
    /// A unit with a signal or a state file of its own goes by those.
    fn add_controlled(&mut self, unit: usize, process: &Process, live: &Live) -> bool {
        let settings = &self.selection.units[unit];
        let reload = &settings.reload;
        let hosts = settings.hosts().into_iter();
        let mut hosts = hosts.filter(|_| reload.signal.is_none() && reload.state_file.is_none());
        let Some(control) = hosts.find_map(|host| host.control(process, settings)) else {
            return false;
        };
        self.list.retain(|known| known.unit != unit || known.process != *process);
        let waiting = Waiting::new(reload, live);
        match control.account(settings, &waiting).map_err(|error| error.message).transpose() {
            Some(account) => {
                let record = self.state.record(process, settings);
                self.push(unit, process.clone(), Witness::Host { control, account, record }, false);
            }
            None => self.notes[unit].push(format!("{process} has not enabled this unit")),
        }
        true
    }

    /// Where there is no time to ask a host, its last answer stands in.
    pub fn recall_hosts(&mut self) {
        for consumer in &mut self.list {
            let unit = &self.selection.units[consumer.unit];
            let Witness::Files { record, .. } = &consumer.witness else { continue };
            let Some(generation) = record.generation else { continue };
            if let Some(control) =
                unit.hosts().iter().find_map(|host| host.control(&consumer.process, unit))
            {
                let (id, entry) = (unit.name.clone(), unit.entries[0].clone());
                let account = Ok(Account {
                    id,
                    entry,
                    error: None,
                    generation: Some(generation),
                    install: None,
                });
                consumer.witness = Witness::Host { control, account, record: record.clone() };
            }
        }
    }

    /// Adds the probe's process if it runs the unit, or a copy that is at least so much like it.
    fn add_probe(&mut self, unit: usize, index: usize, weakest: Likeness, is_new: bool) -> bool {
        let roots = self.roots(index, &self.selection.units[unit], Some(weakest));
        let (is_consumer, is_imported) = (!roots.is_empty(), !roots.imports.is_empty());
        let process = &self.registry.probes[index].process;
        // Without its companion, the probe sees only a part of what such a host loads.
        if is_imported && refusal(process).is_some() {
            self.push_unprobed(unit, process.clone());
        } else if is_consumer {
            self.push_probe(unit, index, Some(weakest), is_new);
        }
        is_consumer
    }

    fn push_probe(&mut self, unit: usize, index: usize, copy: Option<Likeness>, is_newcomer: bool) {
        self.registry.read_whole(index);
        self.registry.probes[index].socket.connect_ahead();
        let process = self.registry.probes[index].process.clone();
        self.push(unit, process, Witness::Probe { index, copy, asked_at: None }, is_newcomer);
    }

    pub fn push_unprobed(&mut self, unit: usize, process: Process) {
        let settings = &self.selection.units[unit];
        let (record, state_file) =
            (self.state.record(&process, settings), read_state_file(settings));
        let relinked = relinked(&process, &process.details(), settings, &self.files);
        self.push(
            unit,
            process,
            Witness::Files { record, state_file, before_signal: None, relinked },
            false,
        );
    }

    fn push(&mut self, unit: usize, process: Process, witness: Witness, is_newcomer: bool) {
        let names = &self.named[unit];
        let mut lineage = process.lineage().take_while(|_| !names.is_empty());
        let named = lineage.find(|above| names.contains(above));
        self.list.push(Consumer {
            unit,
            process,
            witness,
            named,
            sent: None,
            obstacle: None,
            failure: None,
            is_newcomer,
            is_ancestor: Default::default(),
        });
    }
}

/// An application that imports the probe has loaded its other static imports before any hook.
fn main_graph(probe: &Probe) -> Option<Graph> {
    let main = probe.journal.main.as_ref().filter(|main| package_folder(main).is_none())?;
    let files = std::slice::from_ref(main);
    (!probe.journal.has_seen_main() && probe.journal.session.is_none())
        .then(|| Graph::from_files(&mut Loader::default(), files, &[]).ok())?
}
