//! One pass of the job that writes: plan, check, write and, for the main command, reload and verify.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::act::{self, Action};
use super::consumers::Consumers;
use super::files::Files;
use super::observe::{self, Observer};
use super::{Job, precheck};
use crate::error::Result;
use crate::graph::{Format, Graph, Role, marked};
use crate::project::Selection;
use crate::report::{Applied, Live, Section};
use crate::stamp::{Candidate, Mode, Plan, audit};
use crate::state::State;
use crate::tree::write::{Change, Outcome};
use crate::tree::{self, Shelf, disk};
use crate::verdict::{Expected, Situation, Verdict, conclude};
use crate::workers::Background;

pub struct Round<'a> {
    pub job: &'a Job,
    pub selection: &'a Selection,
    pub state: &'a State,
    pub graph: &'a Graph,
    pub live: &'a Live,
    pub section: Section,
}

impl Round<'_> {
    /// Returns the file that changed meanwhile, if the round must be repeated.
    pub fn run(&mut self, mode: &Mode) -> Result<Option<PathBuf>> {
        let (graph, job) = (self.graph, self.job);
        let shelf = self.state.shelf(&self.selection.folder)?;
        let (restored, _clearing) =
            if job.is_dry_run { (None, None) } else { self.recover(&shelf)? };
        if restored.is_some() {
            return Ok(restored);
        }
        if graph.has_errors() {
            // An editor may have been in the middle of its save.
            return Ok(changed_file(graph, None));
        }
        let mut consumers = Consumers::find(self.selection, graph, self.state);
        if let Some(error) = consumers.unreadable.take().filter(|_| job.reloads) {
            return Err(error);
        }
        let (plan, actions) = self.plan(mode, &consumers)?;
        let targets: Vec<_> = (consumers.list.iter().zip(&actions))
            .filter_map(|(consumer, action)| action.describe(consumer).map(|_| consumer))
            .collect();
        if job.reloads {
            self.section.add_problems(consumers.second_instances());
            self.section.add_problems(precheck::compile(&consumers, &targets, self.live)?);
        }
        if job.is_dry_run && !self.section.has_errors() {
            self.section.set_stamped(self.selection, graph, &plan, true);
            self.report_plan(&plan, &consumers, &actions);
            return Ok(None);
        }

        // Tests would fail on a module that loads twice, so such stamps are mended first.
        let has_work = job.reloads && (!targets.is_empty() || plan.edits().next().is_some());
        let checks_come_last = has_work && audit::has_split(graph);
        if has_work && !checks_come_last {
            self.run_checks()?;
        }
        let changed = has_work.then(|| changed_file(graph, None)).flatten();
        if changed.is_some() || self.section.has_errors() {
            return Ok(changed);
        }
        if let Outcome::Raced(file) = self.write(&plan, &consumers, &shelf)? {
            return Ok(Some(file));
        }
        self.section.set_stamped(self.selection, graph, &plan, false);
        if checks_come_last {
            self.run_checks()?;
        }
        let changed = changed_file(graph, Some(&plan));
        if changed.is_some() || self.section.has_errors() || !job.reloads {
            return Ok(changed);
        }

        act::send(&mut consumers, &actions);
        let files = Files::default();
        let expected = Expected::new(graph, &plan, &files, true);
        let verdicts = Observer::new(&mut consumers, &expected, self.live).verdicts()?;
        let is_final =
            |(_, one): &(usize, Applied)| matches!(one.verdict, Verdict::Failed | Verdict::Pending);
        let changed =
            if verdicts.iter().any(is_final) { None } else { changed_file(graph, Some(&plan)) };
        self.section.set_applied(self.selection, verdicts, &consumers.notes);
        Ok(changed)
    }

    /// Clears what earlier runs left. Returns a folder in which a save was put back, and the
    /// deleting, which on some disks takes as long as the write beside it.
    fn recover(&self, shelf: &Shelf) -> Result<(Option<PathBuf>, Option<Background>)> {
        let files = self.graph.modules.iter().map(|module| &module.source.path);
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

    fn write(&self, plan: &Plan, consumers: &Consumers, shelf: &Shelf) -> Result<Outcome> {
        let changes = plan.edits().map(|(id, new)| {
            let source = &self.graph.modules[id].source;
            Change { path: &source.path, read: source.text.as_bytes(), new: new.as_bytes() }
        });
        let changes: Vec<_> = changes.collect();
        if changes.is_empty() {
            return Ok(Outcome::Written);
        }
        let outcome = tree::write::write(&changes, shelf)?;
        if outcome == Outcome::Written {
            self.state.add_history(
                &self.selection.folder,
                plan.turnover(),
                consumers.entry_texts.clone(),
            )?;
        }
        Ok(outcome)
    }

    fn report_plan(&mut self, plan: &Plan, consumers: &Consumers, actions: &[Action]) {
        if !self.job.reloads {
            return;
        }
        let expected = Expected::new(self.graph, plan, &consumers.files, false);
        let planned = consumers.list.iter().zip(actions).map(|(consumer, action)| {
            let situation = Situation {
                is_alive: true,
                obstacle: action.obstacle.as_ref(),
                ..Situation::default()
            };
            let standing = consumers.assess(consumer, &expected).standing;
            let applied = observe::applied(
                consumers,
                consumer,
                conclude(&standing, &situation, consumers.unit(consumer)),
            );
            let action = action.describe(consumer);
            (
                consumer.unit,
                Applied { next: applied.next.filter(|_| action.is_none()), action, ..applied },
            )
        });
        self.section.set_applied(self.selection, planned.collect(), &consumers.notes);
    }
}

fn choose_actions(consumers: &Consumers, expected: &Expected) -> Vec<Action> {
    let choose =
        |consumer| Action::choose(consumers, consumer, &consumers.assess(consumer, expected));
    consumers.list.iter().map(choose).collect()
}

/// A module that no longer holds what was read, or what `written` put there.
fn changed_file(graph: &Graph, written: Option<&Plan>) -> Option<PathBuf> {
    let has_changed = |&id: &usize| {
        let module = &graph.modules[id];
        let text = written.map_or(module.source.text.as_str(), |plan| plan.text(graph, id));
        let was_read = module.source.format != Format::Opaque || module.source.is_unparsed();
        was_read
            && module.role != Role::Test
            && !disk::read(&module.source.path)
                .is_ok_and(|now| String::from_utf8_lossy(&now) == text)
    };
    let changed = crate::workers::map(&Vec::from_iter(0..graph.modules.len()), has_changed);
    marked(&changed).next().map(|id| graph.path(id).to_owned())
}
