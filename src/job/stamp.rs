//! The job that writes. It starts over when a file is saved meanwhile, so that its report is about
//! what is on disk.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::apply::Memory;
use super::consumers::Consumers;
use super::probes::Probes;
use super::round::Round;
use crate::error::{Error, Result};
use crate::graph::{Graph, Loader};
use crate::project::Selection;
use crate::report::{Live, Section};
use crate::stamp::Mode;
use crate::state::State;

/// The job gives up only when both of these are used up.
const MIN_ROUNDS: u32 = 5;
const PATIENCE: Duration = Duration::from_secs(2);
const PAUSE_STEP: Duration = Duration::from_millis(8);

pub struct Job {
    pub mode: Mode,
    pub reloads: bool,
    pub is_dry_run: bool,
    /// Restarts need no further approval.
    pub is_yes: bool,
    pub inspects: bool,
    /// It leaves the next round to `watch`, which knows when a save is complete.
    pub is_watching: bool,
    pub probes: Cell<Option<Probes>>,
}

impl Job {
    pub fn run(&self, selection: &Selection, loader: &mut Loader, live: &Live) -> Result<Section> {
        let state = State::open()?;
        let _lock =
            state.lock(&selection.folder, || live.show("waiting for another bump-reload"))?;
        let began = Instant::now();
        let mut earlier = Vec::new();
        let mut mode = self.mode.clone();
        let mut memory = Memory::default();
        for number in 1.. {
            let selection = &*memory.with_successors(selection);
            let graph = selection.graph(loader)?;
            let section = Section::new(selection, &graph);
            let mut round = Round {
                job: self,
                selection,
                state: &state,
                graph: &graph,
                live,
                section,
                written: Vec::new(),
            };
            let unsettled = round.run(&mode, &mut memory)?;
            round.written.into_iter().for_each(|(file, text)| loader.note_written(file, text));
            let mut section = round.section;
            section.unsettled.clone_from(&unsettled);
            section.add_earlier(std::mem::take(&mut earlier));
            let Some(file) = unsettled.filter(|_| !self.is_watching) else { return Ok(section) };
            if number >= MIN_ROUNDS && began.elapsed() > PATIENCE {
                let error = Error::new(format!(
                    "{} keeps changing, or is held open for writing",
                    file.display()
                ));
                return Err(error.help("run again when the save is done; none of it was lost"));
            }
            earlier = section.into_stamped();
            // `--force` has had its effect once a round has written.
            if earlier.iter().any(Option::is_some) && matches!(mode, Mode::Content { .. }) {
                mode = Mode::Content { force: false };
            }
            *loader = Loader::default();
            std::thread::sleep(PAUSE_STEP * (number - 1));
        }
        unreachable!("the last round returns")
    }
}

/// Joins the selections of a project that one process has loaded, so that it is reloaded once.
pub fn merge_by_process(selections: Vec<Selection>, loader: &mut Loader) -> Vec<Selection> {
    let Some(state) = (selections.len() > 1).then(State::open).and_then(Result::ok) else {
        return selections;
    };
    let mut merged: Vec<(Selection, Vec<Tie>)> = Vec::new();
    for mut selection in selections {
        let mut ties =
            selection.graph(loader).map_or(Vec::new(), |graph| ties(&selection, &graph, &state));
        let shares = |(other, known): &mut (Selection, Vec<Tie>)| {
            other.folder == selection.folder && known.iter().any(|tie| ties.contains(tie))
        };
        for (mut other, known) in merged.extract_if(.., shares).collect::<Vec<_>>() {
            other.units.append(&mut selection.units);
            other.is_chosen.append(&mut selection.is_chosen);
            selection = other;
            ties.extend(known);
        }
        merged.push((selection, ties));
    }
    merged.into_iter().map(|(selection, _)| selection).collect()
}

/// A process, or the name of a host or a job whose processes only a slow question would reveal.
type Tie = String;

fn ties(selection: &Selection, graph: &Graph, state: &State) -> Vec<Tie> {
    let consumers = Consumers::find(selection, graph, state, None);
    let processes =
        consumers.list.iter().map(|one| one.named.as_ref().unwrap_or(&one.process).key());
    let hosts = selection.chosen().flat_map(|unit| unit.hosts()).map(|host| host.name().to_owned());
    let jobs =
        selection.chosen().filter_map(|unit| Some(unit.reload.supervisor.as_ref()?.to_string()));
    processes.chain(hosts).chain(jobs).collect()
}
