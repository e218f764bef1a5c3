//! Carrying out one restart, and following it until the new process has proven itself or failed.

use std::time::{Duration, Instant};

use super::consumer::{Consumer, Sent, Witness};
use super::consumers::{Consumers, read_state_file};
use super::files::Files;
use super::find::pid_file_of;
use super::observe::{Observer, Outcome, applied};
use super::restart_plan::Restarting;
use crate::error::Result;
use crate::host::{JobState, Waiting, command};
use crate::process::Process;
use crate::project::Selection;
use crate::report::{Applied, Exit, Live};
use crate::verdict::{Expected, Judgement, Standing, Verdict};

const POLL: Duration = Duration::from_millis(25);
/// A supervisor's log may lag behind the crash that it reports.
const LOG_LAG: Duration = Duration::from_millis(300);

pub struct Restarter<'a, 'b> {
    /// As they were before any restart.
    pub consumers: &'a Consumers<'b>,
    pub expected: &'a Expected<'a>,
    pub live: &'a Live,
    /// The consumers that a restart has dealt with, which lose their earlier verdicts.
    pub replaced: Vec<usize>,
    pub outcomes: Vec<Outcome>,
}

/// What has been seen of one restart so far.
struct Watch<'a> {
    restart: &'a Restarting,
    began: Instant,
    /// The job's new main process.
    main: Option<Process>,
    is_in_place: bool,
    successors: Vec<Process>,
    ready_at: Option<Instant>,
}

impl<'a> Restarter<'a, '_> {
    pub fn waiting(&self, restart: &Restarting) -> Waiting<'a> {
        Waiting::new(
            &self.consumers.unit(&self.consumers.list[restart.members[0]]).reload,
            self.live,
        )
    }

    /// Returns whether it went well.
    pub fn run(&mut self, restart: &Restarting) -> Result<bool> {
        let began = Instant::now();
        let before = self.outcomes.len();
        match restart.job.restart(&self.waiting(restart))? {
            Some(failure) => {
                let output = Some(restart.job.log()).filter(|log| !log.trim().is_empty());
                let output = [Some(failure.last_lines()), output].into_iter().flatten();
                let detail = format!("was to have {}, which {}", restart.describe(), failure.how);
                self.fail(restart, detail, output.collect::<Vec<_>>().join("\n"));
            }
            None => {
                let (main, successors, ready_at) = Default::default();
                self.follow(Watch {
                    restart,
                    began,
                    main,
                    is_in_place: false,
                    successors,
                    ready_at,
                })?
            }
        }
        let is_good =
            |one: &Outcome| matches!(one.applied.verdict, Verdict::Verified | Verdict::Inferred);
        Ok(self.outcomes[before..].iter().all(is_good))
    }

    fn follow(&mut self, mut watch: Watch) -> Result<()> {
        let restart = watch.restart;
        let reload = &self.consumers.unit(&self.consumers.list[restart.members[0]]).reload;
        let (through, deadline) = (restart.job.describe(), Instant::now() + reload.patience());
        loop {
            if let Some(how) = watch.crash() {
                let detail =
                    format!("was restarted through {through}, and the new process died{how}");
                self.fail(restart, detail, self.log(restart));
                return Ok(());
            }
            let selection = self.selection_after(&watch);
            let (graph, state) = (self.consumers.graph, self.consumers.state);
            let mut now = Consumers::find(&selection, graph, state, Some(self.live));
            let olds = self.olds(restart);
            let ready = self.ready(&mut watch, &now);
            let survivor = olds
                .iter()
                .map(|&i| &self.consumers.list[i].process)
                .find(|old| old.is_alive() && !ready.iter().any(|&i| now.list[i].process == **old));
            let is_complete = (0..selection.units.len()).all(|unit| {
                let count = |list: &[Consumer], of: &[usize]| {
                    of.iter().filter(|&&i| list[i].unit == unit).count()
                };
                count(&now.list, &ready) >= count(&self.consumers.list, &olds)
            });
            let grace = is_complete.then(|| *watch.ready_at.get_or_insert_with(Instant::now));
            let is_late = Instant::now() > deadline
                || grace.is_some_and(|at| at.elapsed() > reload.timeout());
            match survivor {
                None if is_complete || is_late && !watch.successors.is_empty() => {
                    return self.judge(&watch, &mut now, olds, is_complete);
                }
                _ if !is_late => {}
                Some(old) => {
                    let detail = match watch.successors.first() {
                        Some(new) => {
                            format!("lives on with the old code, beside the new pid {}", new.pid)
                        }
                        None => format!("still runs the old code after {}", restart.describe()),
                    };
                    let next =
                        format!("end pid {} yourself, and see that the restart does", old.pid);
                    let judgement = Judgement::new(Verdict::Failed, detail).next(next);
                    self.report(restart, Some(old), judgement, String::new());
                    return Ok(());
                }
                None => {
                    let detail =
                        format!("has ended, and {through} brought up nothing that shows this unit");
                    self.fail(restart, detail, restart.job.log());
                    return Ok(());
                }
            }
            self.live.show(&match survivor.filter(|_| is_complete) {
                Some(old) => format!("waiting for {old} to end"),
                None => format!("waiting for {through} to bring it back"),
            });
            std::thread::sleep(POLL);
        }
    }

    /// The members, and whatever else has gone down with them.
    fn olds(&self, restart: &Restarting) -> Vec<usize> {
        let list = &self.consumers.list;
        let has_ended = |index: &usize| {
            self.consumers.selection.is_chosen[list[*index].unit]
                && !list[*index].process.is_alive()
        };
        let olds =
            (0..list.len()).filter(|index| restart.members.contains(index) || has_ended(index));
        olds.filter(|index| !self.replaced.contains(index)).collect()
    }

    /// The selection with `--pid` naming what has come in the old process's place.
    fn selection_after(&self, watch: &Watch) -> Selection {
        let mut selection = self.consumers.selection.clone();
        selection.units.iter_mut().for_each(|unit| unit.reload.pids.clear());
        for old in watch.restart.members.iter().map(|&index| &self.consumers.list[index]) {
            let unit = &mut selection.units[old.unit];
            if matches!(old.witness, Witness::Files { .. }) && pid_file_of(unit).is_none() {
                let reported = read_state_file(unit).map(|file| file.pids()).unwrap_or_default();
                let main = watch.main.as_ref().map(|main| vec![main.pid]);
                unit.reload.pids = main.unwrap_or(reported);
                unit.reload.pids.push(old.process.pid);
            }
        }
        selection
    }

    /// Notes the successors in `now`, and returns those about which more waiting would tell nothing.
    fn ready(&self, watch: &mut Watch, now: &Consumers) -> Vec<usize> {
        let files = Files::default();
        let expected = Expected::new(self.expected.graph, self.expected.plan, &files, true);
        let mut ready = Vec::new();
        for (index, new) in now.list.iter().enumerate() {
            let mut members = watch.restart.members.iter().map(|&i| &self.consumers.list[i]);
            let is_same = members.clone().any(|old| old.process == new.process);
            let is_known = self.consumers.list.iter().any(|old| old.process == new.process)
                || self.outcomes.iter().any(|one| one.process == new.process);
            let is_in_job = |main: &Process| new.process.lineage().any(|above| above == *main);
            let is_new = !is_known && watch.main.as_ref().is_none_or(is_in_job);
            if !now.selection.is_chosen[new.unit] || !is_new && !is_same {
                continue;
            }
            if is_new && !watch.successors.contains(&new.process) {
                watch.successors.push(new.process.clone());
            }
            // A process that gave evidence before is waited for until it does again.
            let must_report = now.unit(new).reload.state_file.is_some()
                || members.any(|old| !matches!(old.witness, Witness::Files { .. }));
            let is_ready = match now.assess(new, &expected).standing {
                Standing::Current(_) => is_new || watch.is_in_place || self.was_behind(new),
                Standing::Loading(_) | Standing::Swapping => false,
                Standing::Unprovable { files, .. } if files.is_empty() => false,
                _ if matches!(new.witness, Witness::Files { .. }) => is_new && !must_report,
                _ => is_new || watch.is_in_place,
            };
            ready.extend(is_ready.then_some(index));
        }
        ready
    }

    /// Only a change for the better is fresh evidence from a process that has kept its PID.
    fn was_behind(&self, same: &Consumer) -> bool {
        let mut olds = self.consumers.list.iter().filter(|old| old.process == same.process);
        olds.any(|old| {
            !matches!(self.consumers.assess(old, self.expected).standing, Standing::Current(_))
        })
    }

    fn judge(
        &mut self,
        watch: &Watch,
        now: &mut Consumers,
        olds: Vec<usize>,
        is_complete: bool,
    ) -> Result<()> {
        let restart = watch.restart;
        let mut only = watch.successors.clone();
        only.extend(
            restart.members.iter().map(|&index| self.consumers.list[index].process.clone()),
        );
        for new in now.list.iter_mut().filter(|new| only.contains(&new.process)) {
            new.sent = Some(Sent {
                former: Default::default(),
                what: restart.describe(),
                at: watch.began,
                took: None,
                is_typed: false,
            });
        }
        let mut outcomes = Observer::new(now, self.expected, self.live).only(only).verdicts()?;
        for Outcome { applied, process, .. } in &mut outcomes {
            if !process.is_alive() {
                applied.output = Some(self.log(restart));
                applied.next = Some(next_after_crash(restart));
            } else if applied.verdict == Verdict::Stale && !watch.successors.contains(process) {
                applied.detail += "; it restarted in place, and kept what it had loaded";
                applied.next = Some("stop it, and start it again".into());
            }
        }
        let looks_well = outcomes.iter().all(|one| one.applied.exit == Exit::Proven);
        self.outcomes.extend(outcomes);
        if looks_well && !is_complete {
            let detail = "has ended, and fewer processes came back than went down";
            self.fail(restart, detail.into(), restart.job.log());
        }
        self.replaced.extend(olds);
        Ok(())
    }

    fn log(&self, restart: &Restarting) -> String {
        std::thread::sleep(LOG_LAG);
        restart.job.log()
    }

    fn fail(&mut self, restart: &Restarting, detail: String, output: String) {
        let judgement = Judgement::new(Verdict::Failed, detail).next(next_after_crash(restart));
        self.report(restart, None, judgement, output);
    }

    /// Gives each old consumer, or those of one process, this verdict.
    fn report(
        &mut self,
        restart: &Restarting,
        only: Option<&Process>,
        judgement: Judgement,
        output: String,
    ) {
        let olds = self.olds(restart);
        for old in olds.iter().map(|&index| &self.consumers.list[index]) {
            if only.is_none_or(|process| *process == old.process) {
                let judgement = Judgement {
                    old_code_serves: Some(old.process.is_alive()),
                    ..judgement.clone()
                };
                let output = Some(command::last_lines(&output)).filter(|lines| !lines.is_empty());
                let action = Some(restart.describe());
                let applied = Applied { output, action, ..applied(self.consumers, old, judgement) };
                self.outcomes.push(Outcome {
                    unit: old.unit,
                    process: old.process.clone(),
                    applied,
                });
            }
        }
        self.replaced.extend(olds);
    }
}

fn next_after_crash(restart: &Restarting) -> String {
    match restart.job.start_command() {
        Some(start) => format!("mend the cause; if it stays down, run `{start}`"),
        None => "mend the cause, and see that it starts".into(),
    }
}

impl Watch<'_> {
    /// Asks the supervisor again, and returns how the new process ended, if it has.
    fn crash(&mut self) -> Option<String> {
        match self.restart.job.state() {
            JobState::Crashed(how) => return Some(format!(" ({how})")),
            JobState::Running(main) if main != *self.restart.job.main() => {
                self.main.get_or_insert(main);
            }
            JobState::InPlace => self.is_in_place = true,
            JobState::Running(_) | JobState::Waiting => {}
        }
        self.main.iter().chain(&self.successors).any(|new| !new.is_alive()).then(String::new)
    }
}
