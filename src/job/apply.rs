//! Bringing the consumers up to a written plan: reloads first, and restarts where those cannot work.

use std::borrow::Cow;
use std::path::PathBuf;

use super::act::Action;
use super::changes::changed_file;
use super::consumer::Consumer;
use super::consumers::Consumers;
use super::files::Files;
use super::observe::{self, Observer, Outcome};
use super::restart::Restarter;
use super::restart_plan::{Answers, Hold, Restarts, would_help};
use super::send::send;
use super::{Inspect, Job};
use crate::error::Result;
use crate::project::Selection;
use crate::report::{Applied, Exit, Live};
use crate::stamp::Plan;
use crate::verdict::{Expected, Situation, Verdict, conclude};

/// Each with its unit's index.
type Verdicts = Vec<(usize, Applied)>;

/// What one round hands on to the next.
#[derive(Default)]
pub struct Memory {
    answers: Answers,
    /// By unit: the processes that have come in place of others.
    successors: Vec<(usize, i32)>,
    ended: Vec<i32>,
}

impl Memory {
    /// `--pid` goes on meaning a process that we have restarted.
    pub fn with_successors<'a>(&self, selection: &'a Selection) -> Cow<'a, Selection> {
        let mut selection = Cow::Borrowed(selection);
        for &(unit, pid) in &self.successors {
            let pids = &mut selection.to_mut().units[unit].reload.pids;
            if !pids.is_empty() {
                pids.push(pid);
                pids.retain(|pid| !self.ended.contains(pid));
            }
        }
        selection
    }
}

pub struct Apply<'a> {
    job: &'a Job,
    plan: &'a Plan,
    live: &'a Live,
    /// One for each consumer.
    actions: Vec<Action>,
    restarts: Restarts,
}

impl<'a> Apply<'a> {
    pub fn new(
        job: &'a Job,
        consumers: &Consumers,
        plan: &'a Plan,
        actions: Vec<Action>,
        live: &'a Live,
    ) -> Self {
        let expected = Expected::new(consumers.graph, plan, &consumers.files, false);
        let mut restarts = Restarts::default();
        for (index, (consumer, action)) in consumers.list.iter().zip(&actions).enumerate() {
            if Restarts::is_allowed(consumers, consumer)
                && action.describe(consumer).is_none()
                && would_help(consumers, consumer, &consumers.assess(consumer, &expected).standing)
            {
                restarts.add(consumers, index);
            }
        }
        Self { job, plan, live, actions, restarts }
    }

    /// The consumers that are about to get new code.
    pub fn targets<'c>(&self, consumers: &'c Consumers) -> Vec<&'c Consumer> {
        let described = (0..self.actions.len()).filter(|&i| self.describe(consumers, i).is_some());
        described.map(|index| &consumers.list[index]).collect()
    }

    /// Those of them that would lose their old code to new code that does not load.
    pub fn at_risk<'c>(&self, consumers: &'c Consumers) -> Vec<&'c Consumer> {
        let is_at_risk = |&index: &usize| {
            self.actions[index].host.is_some() || self.restarts.of(index).is_some()
        };
        (0..self.actions.len()).filter(is_at_risk).map(|index| &consumers.list[index]).collect()
    }

    fn describe(&self, consumers: &Consumers, index: usize) -> Option<String> {
        let restart = self.restarts.of(index).map(|restart| restart.describe());
        restart.or_else(|| self.actions[index].describe(&consumers.list[index]))
    }

    /// How each consumer stands and what would be done, for a dry run.
    pub fn planned(&self, consumers: &Consumers) -> Verdicts {
        let expected = Expected::new(consumers.graph, self.plan, &consumers.files, false);
        let planned = |(index, consumer): (usize, &Consumer)| {
            let action = self.describe(consumers, index);
            let obstacle = self.actions[index].obstacle.as_ref();
            let situation = Situation { is_alive: true, obstacle, ..Situation::default() };
            let standing = consumers.assess(consumer, &expected).standing;
            let judgement = conclude(&standing, &situation, consumers.unit(consumer));
            let mut applied = observe::applied(consumers, consumer, judgement);
            self.restarts.held.get(&index).inspect(|hold| hold.explain(&mut applied));
            (
                consumer.unit,
                Applied { next: applied.next.filter(|_| action.is_none()), action, ..applied },
            )
        };
        consumers.list.iter().enumerate().map(planned).collect()
    }

    /// Also returns the file that makes another round necessary, if one does. There are no verdicts
    /// where all that they could compare with is code that had already left the disk.
    pub fn run(
        mut self,
        consumers: &mut Consumers,
        memory: &mut Memory,
    ) -> Result<(Option<Verdicts>, Option<PathBuf>)> {
        let (graph, files) = (consumers.graph, Files::default());
        let expected = Expected::new(graph, self.plan, &files, true);
        self.restarts.approve(consumers, self.job.is_yes, &mut memory.answers, self.live);
        for restart in &self.restarts.list {
            restart.members.iter().for_each(|&index| self.actions[index] = Action::default());
        }
        send(consumers, &self.actions, self.live)?;
        let mut observer = Observer::new(consumers, &expected, self.live);
        let mut outcomes = observer.verdicts()?;
        let superseded = observer.superseded_by.take();
        let is_moot = |one: &Outcome| {
            one.applied.exit == Exit::Proven || one.applied.verdict == Verdict::Stale
        };
        if observer.is_outdated && outcomes.iter().all(is_moot) {
            return Ok((None, superseded));
        }

        for consumer in consumers.list.iter().filter(|_| self.job.inspects) {
            let is_open =
                |one: &&mut Outcome| one.is_of(consumer) && one.applied.verdict == Verdict::Unknown;
            if let Some(outcome) = outcomes.iter_mut().find(is_open) {
                let inspect = Inspect { is_yes: self.job.is_yes, with_diff: false };
                inspect.refine(&mut outcome.applied, consumers, consumer, &expected, self.live);
            }
        }

        let hidden = self
            .hidden_in_cache(consumers, &outcomes)
            .or_else(|| self.started_too_early(consumers, &outcomes));
        if hidden.is_none() {
            self.escalate(consumers, &expected, &outcomes, memory);
        }
        let interrupted = self.restart(consumers, &expected, &mut outcomes, memory)?;
        for (&index, hold) in &self.restarts.held {
            let own = outcomes.iter_mut().filter(|one| one.is_of(&consumers.list[index]));
            own.for_each(|one| hold.explain(&mut one.applied));
        }

        let is_final =
            |one: &Outcome| matches!(one.applied.verdict, Verdict::Failed | Verdict::Pending);
        let again = match outcomes.iter().any(is_final) {
            true => superseded,
            false => interrupted
                .or(hidden)
                .or(superseded)
                .or_else(|| changed_file(graph, Some(self.plan))),
        };
        Ok((Some(outcomes.into_iter().map(|one| (one.unit, one.applied)).collect()), again))
    }

    /// The entry of a consumer that got no request as it was still loading, and has loaded old code.
    fn started_too_early(&self, consumers: &Consumers, outcomes: &[Outcome]) -> Option<PathBuf> {
        let is_stale = |consumer| {
            outcomes.iter().any(|one| one.is_of(consumer) && one.applied.verdict == Verdict::Stale)
        };
        let mut planned = consumers.list.iter().zip(&self.actions);
        let (consumer, _) = planned.find(|(one, action)| action.must_wait && is_stale(one))?;
        Some(consumers.unit(consumer).entries[0].clone())
    }

    /// A file that a reload has shown to be cached from before the probe. Another stamp mends that.
    fn hidden_in_cache(&self, consumers: &Consumers, outcomes: &[Outcome]) -> Option<PathBuf> {
        let is_stale = |consumer: &&Consumer| {
            consumer.sent.is_some()
                && outcomes
                    .iter()
                    .any(|one| one.is_of(consumer) && one.applied.verdict == Verdict::Stale)
        };
        let mut probes =
            consumers.list.iter().filter(is_stale).filter_map(|one| consumers.probe(one));
        let id = probes.find_map(|probe| {
            let is_hidden = |id, stamp| consumers.is_hidden_in_cache(probe, id, stamp);
            self.plan
                .order
                .iter()
                .find(|&&id| self.plan.stamp(id).is_some_and(|stamp| is_hidden(id, stamp)))
        })?;
        Some(consumers.graph.path(*id).to_owned())
    }

    /// Adds the restarts of consumers that a reload has left behind.
    fn escalate(
        &mut self,
        consumers: &Consumers,
        expected: &Expected,
        outcomes: &[Outcome],
        memory: &mut Memory,
    ) {
        for (index, consumer) in consumers.list.iter().enumerate() {
            let is_left = |one: &Outcome| {
                one.is_of(consumer)
                    && matches!(one.applied.verdict, Verdict::Stale | Verdict::Unknown)
            };
            if Restarts::is_allowed(consumers, consumer)
                && outcomes.iter().any(is_left)
                && (would_help(consumers, consumer, &consumers.assess(consumer, expected).standing)
                    || outcomes.iter().any(|one| {
                        one.is_of(consumer)
                            && one.applied.evidence == Some("inspector")
                            && one.applied.verdict == Verdict::Stale
                    }))
            {
                self.restarts.add(consumers, index);
            }
        }
        self.restarts.approve(consumers, self.job.is_yes, &mut memory.answers, self.live);
    }

    /// One at a time, up to the first failure. Returns a file whose change cut them short.
    fn restart(
        &mut self,
        consumers: &Consumers,
        expected: &Expected,
        outcomes: &mut Vec<Outcome>,
        memory: &mut Memory,
    ) -> Result<Option<PathBuf>> {
        let (replaced, new) = Default::default();
        let mut restarter =
            Restarter { consumers, expected, live: self.live, replaced, outcomes: new };
        // Code that has just failed to load in one process would take the others down.
        let is_broken =
            |one: &&Outcome| one.applied.verdict == Verdict::Failed && one.applied.action.is_some();
        let mut failed = outcomes.iter().find(is_broken).map(|one| one.process.clone());
        let mut changed = None;
        for restart in &self.restarts.list {
            if restart.members.iter().all(|index| restarter.replaced.contains(index)) {
                continue;
            }
            if let Some(process) = &failed {
                let why = format!("it was not restarted, because {process} failed first");
                let hold = || Hold::Obstacle((why.clone(), "mend the cause and run again".into()));
                self.restarts.held.extend(restart.members.iter().map(|&index| (index, hold())));
                continue;
            }
            restart.job.await_turn(&restarter.waiting(restart));
            // The question, or the turn, may have taken long enough for a save that is not checked.
            changed = changed_file(consumers.graph, Some(self.plan));
            if changed.is_some() {
                break;
            }
            failed = (!restarter.run(restart)?).then(|| restart.job.main().clone());
        }
        let replaced = || restarter.replaced.iter().map(|&index| &consumers.list[index]);
        outcomes.retain(|one| !replaced().any(|old| one.is_of(old)));
        let gone = replaced().flat_map(|old| old.named.iter().chain([&old.process]));
        memory.ended.extend(gone.filter(|old| !old.is_alive()).map(|old| old.pid));
        memory.successors.extend(restarter.outcomes.iter().map(|one| (one.unit, one.process.pid)));
        outcomes.append(&mut restarter.outcomes);
        Ok(changed)
    }
}

impl Hold {
    fn explain(&self, applied: &mut Applied) {
        let (Self::Obstacle((why, next)) | Self::Pending((why, next))) = self;
        if applied.exit == Exit::Proven || applied.detail.contains(why) {
            return;
        }
        if matches!(self, Self::Pending(_)) && applied.verdict != Verdict::Failed {
            (applied.verdict, applied.exit) = (Verdict::Pending, Exit::Unproven);
        }
        applied.detail = format!("{}; {why}", applied.detail);
        applied.next = Some(next.clone());
    }
}
