//! One pass of the job that writes: plan, check, write and, for the main command, reload and verify.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::act::Action;
use super::apply::{Apply, Memory};
use super::changes::{changed_file, save_begun};
use super::consumers::Consumers;
use super::files::Files;
use super::probes::Probes;
use super::{Job, label, precheck};
use crate::error::{Error, Result};
use crate::graph::{Graph, Problem, Severity};
use crate::project::Selection;
use crate::report::{Live, Section};
use crate::stamp::{Candidate, Mode, Plan, audit};
use crate::state::State;
use crate::tree::write::{Change, Outcome};
use crate::tree::{self, Shelf, disk};
use crate::verdict::{Expected, unprobed};
use crate::workers::Background;

/// How long the watcher may take to hear that a save has begun.
const EVENT_LAG: Duration = Duration::from_millis(40);

pub struct Round<'a> {
    pub job: &'a Job,
    pub selection: &'a Selection,
    pub state: &'a State,
    pub graph: &'a Graph,
    pub live: &'a Live,
    pub section: Section,
    pub written: Vec<(PathBuf, String)>,
}

impl Round<'_> {
    /// Returns the file that changed meanwhile, if the round must be repeated.
    pub fn run(&mut self, mode: &Mode, memory: &mut Memory) -> Result<Option<PathBuf>> {
        let (graph, job) = (self.graph, self.job);
        let shelf = self.state.shelf(&self.selection.folder)?;
        let (restored, _clearing) =
            if job.is_dry_run { (None, None) } else { recover(graph, &shelf)? };
        if restored.is_some() {
            return Ok(restored);
        }
        if graph.has_errors() {
            return Ok(self.save_under_way());
        }
        let asks = job.reloads.then_some(self.live);
        let probes = Probes::of(self.selection, self.state, job.probes.take());
        let mut consumers = Consumers::among(probes, self.selection, graph, self.state, asks);
        let unsettled = self.bring_up(&mut consumers, mode, memory, &shelf);
        job.probes.set(Some(consumers.into_probes()));
        unsettled
    }

    fn bring_up(
        &mut self,
        consumers: &mut Consumers,
        mode: &Mode,
        memory: &mut Memory,
        shelf: &Shelf,
    ) -> Result<Option<PathBuf>> {
        let (graph, job) = (self.graph, self.job);
        if let Some(error) = consumers.unreadable.take().filter(|_| job.reloads) {
            return Err(error);
        }
        let (plan, actions) = self.plan(mode, consumers)?;
        plan.refuse_broken_seals(graph)?;
        refuse_unloadable_stamps(consumers, &plan)?;
        if let Mode::Label(label) = mode {
            label::refuse_reuse(label, self.selection, graph, &plan, self.state)?;
        }
        let apply = Apply::new(job, consumers, &plan, actions, self.live);
        let targets = apply.targets(consumers);
        // Starting a runtime takes longer than all the rest, and `hot()` survives broken code.
        let at_risk = if job.is_watching { apply.at_risk(consumers) } else { targets.clone() };
        let has_checks = self.selection.chosen().any(|unit| !unit.checks.is_empty());
        // Then the events stand in for reading every file again before the reload, though not after it.
        let is_hurried =
            job.is_watching && !targets.is_empty() && at_risk.is_empty() && !has_checks;
        if job.reloads {
            self.section.add_problems(consumers.second_instances());
            self.section.add_problems(precheck::compile(consumers, &at_risk, self.live)?);
        }
        if job.is_dry_run && !self.section.has_errors() {
            self.section.set_stamped(self.selection, graph, &plan, true);
            if job.reloads {
                self.section.set_applied(
                    self.selection,
                    apply.planned(consumers),
                    &consumers.notes,
                );
            }
            return Ok(None);
        }

        // Tests would fail on a module that loads twice, so such stamps are mended first.
        let has_work = job.reloads && (!targets.is_empty() || plan.edits().next().is_some());
        let checks_come_last = has_work && has_checks && audit::has_split(graph);
        if has_work && !checks_come_last {
            self.run_checks()?;
        }
        let changed = (has_work && !is_hurried).then(|| changed_file(graph, None)).flatten();
        let changed = changed.or_else(|| has_work.then(|| save_begun(graph, self.live)).flatten());
        if changed.is_some() || self.section.has_errors() {
            return Ok(changed);
        }
        if let Outcome::Raced(file) = write_plan(graph, &plan, self.selection, self.state, shelf)? {
            return Ok(Some(file));
        }
        self.written =
            plan.edits().map(|(id, text)| (graph.path(id).to_owned(), text.to_owned())).collect();
        self.section.set_stamped(self.selection, graph, &plan, false);
        if !plan.is_strip() {
            let strays = super::check::strays(self.selection, graph, Some(&plan), &|_| true)?;
            self.section.add_problems(
                strays.into_iter().map(|one| Problem { severity: Severity::Warning, ..one }),
            );
        }
        if checks_come_last {
            self.run_checks()?;
        }
        let changed = (!is_hurried).then(|| changed_file(graph, Some(&plan))).flatten();
        if changed.is_some() || self.section.has_errors() || !job.reloads {
            return Ok(changed);
        }

        let (verdicts, changed) = apply.run(consumers, memory)?;
        let Some(verdicts) = verdicts else { return Ok(changed) };
        self.section.set_applied(self.selection, verdicts, &consumers.notes);
        self.section.add_problems(consumers.side_effects());
        Ok(changed)
    }

    /// Errors may come of reading in the middle of a save, which begins by emptying the file.
    fn save_under_way(&self) -> Option<PathBuf> {
        let mut sources = self.graph.modules.iter().map(|module| &module.source);
        if self.job.is_watching && sources.any(|one| one.was_read() && one.text.is_empty()) {
            std::thread::sleep(EVENT_LAG);
        }
        changed_file(self.graph, None).or_else(|| save_begun(self.graph, self.live))
    }

    /// The plan, and an action for each consumer.
    fn plan(&self, mode: &Mode, consumers: &Consumers) -> Result<(Plan, Vec<Action>)> {
        let plan = Plan::new(self.graph, mode, &|candidate| consumers.is_spent(candidate))?;
        if !self.job.reloads {
            return Ok((plan, Vec::new()));
        }
        let expected = Expected::new(self.graph, &plan, &consumers.files, false);
        let actions = choose_actions(consumers, &expected);
        let mut doubted = BTreeSet::new();
        for (consumer, action) in consumers.list.iter().zip(&actions) {
            if action.describe(consumer).is_some()
                && consumers.unit(consumer).reload.state_file.is_some()
            {
                doubted.extend(
                    consumers
                        .unprobed_evidence(consumer)
                        .map(|e| e.doubted_stamps(&expected))
                        .unwrap_or_default(),
                );
            }
        }
        if doubted.is_empty() {
            return Ok((plan, actions));
        }
        let is_spent = |candidate: &Candidate| {
            doubted.contains(candidate.stamp) || consumers.is_spent(candidate)
        };
        let plan = Plan::new(self.graph, mode, &is_spent)?;
        let actions =
            choose_actions(consumers, &Expected::new(self.graph, &plan, &consumers.files, false));
        Ok((plan, actions))
    }

    fn run_checks(&mut self) -> Result<()> {
        if !self.section.has_errors() {
            match precheck::run_checks(self.selection, self.live)? {
                Some(problem) => self.section.add_problems([problem]),
                None => self.section.set_checks_passed(self.selection),
            }
        }
        Ok(())
    }
}

/// Clears what earlier runs left. Returns a folder in which a save was put back, and the
/// deleting, which on some disks takes as long as the write beside it.
pub(super) fn recover(
    graph: &Graph,
    shelf: &Shelf,
) -> Result<(Option<PathBuf>, Option<Background>)> {
    let files = graph.modules.iter().map(|module| &module.source.path);
    let folders: BTreeSet<_> = files.map(|file| disk::folder_of(file).as_os_str()).collect();
    let folders: Vec<_> = folders.into_iter().map(Path::new).collect();
    let unchanged = shelf.review(&folders)?;
    let clearing = (!unchanged.is_empty()).then(|| {
        Background::start(move || {
            unchanged.iter().for_each(|file| drop(std::fs::remove_file(file)))
        })
    });
    let mut restored = None;
    for folder in folders {
        if tree::recover(folder)? {
            restored = Some(folder.to_owned());
        }
    }
    Ok((restored, clearing))
}

pub(super) fn write_plan(
    graph: &Graph,
    plan: &Plan,
    selection: &Selection,
    state: &State,
    shelf: &Shelf,
) -> Result<Outcome> {
    let changes = plan.edits().map(|(id, new)| {
        let source = &graph.modules[id].source;
        Change { path: &source.path, read: source.text.as_bytes(), new: new.as_bytes() }
    });
    let changes: Vec<_> = changes.collect();
    let record_label = || {
        plan.label().map_or(Ok(()), |label| {
            state.add_label(&selection.units[0], label, &label::version_of(graph))
        })
    };
    if changes.is_empty() {
        return record_label().map(|()| Outcome::Written);
    }
    let entries = unprobed::entry_texts(graph, &Files::default(), SystemTime::now());
    tree::write::write(&changes, shelf, || {
        state.add_history(&selection.folder, plan.turnover(), entries).and_then(|()| record_label())
    })
}

fn refuse_unloadable_stamps(consumers: &Consumers, plan: &Plan) -> Result<()> {
    let rejects = consumers.list.iter().find(|consumer| {
        consumers.session(consumer).is_some_and(|session| session.all_read_since.is_some())
    });
    let Some(consumer) = rejects.filter(|_| plan.edits().next().is_some() && !plan.is_strip())
    else {
        return Ok(());
    };
    let message = format!("{} cannot import a file that has a stamp", consumer.process);
    Err(Error::new(message)
        .help("it needs none: run `bump-reload init`, or pass `--stamps loader`"))
}

fn choose_actions(consumers: &Consumers, expected: &Expected) -> Vec<Action> {
    let choose = |consumer| {
        Action::choose(consumers, consumer, &consumers.assess(consumer, expected), expected)
    };
    consumers.list.iter().map(choose).collect()
}
