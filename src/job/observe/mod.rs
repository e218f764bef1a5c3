//! After the reloads have gone out: waiting for evidence, watching for a crash, and the verdicts.

mod wait;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Instant;

use super::consumer::{Consumer, Witness};
use super::consumers::Consumers;
use crate::error::Result;
use crate::host::command;
use crate::probe::Way;
use crate::process::Process;
use crate::report::{Applied, Live};
use crate::state::Record;
use crate::verdict::{
    Assessment, Expected, Judgement, Situation, Standing, Verdict, conclude, unprobed,
};

pub struct Outcome {
    /// Index into the selection's units.
    pub unit: usize,
    pub process: Process,
    pub applied: Applied,
}

impl Outcome {
    pub fn is_of(&self, consumer: &Consumer) -> bool {
        self.unit == consumer.unit && self.process == consumer.process
    }
}

pub struct Observer<'a, 'b> {
    consumers: &'a mut Consumers<'b>,
    expected: &'a Expected<'a>,
    live: &'a Live,
    began: Instant,
    /// One for each consumer.
    assessments: Vec<Assessment>,
    only: Option<Vec<Process>>,
    /// Under `watch`: the file whose change has cut the watch for a crash short.
    pub superseded_by: OnceCell<PathBuf>,
    /// It had changed before the evidence was in, so the verdicts were never about the disk.
    pub is_outdated: bool,
}

impl<'a, 'b> Observer<'a, 'b> {
    pub fn new(consumers: &'a mut Consumers<'b>, expected: &'a Expected, live: &'a Live) -> Self {
        let mut observer = Self {
            consumers,
            expected,
            live,
            began: Instant::now(),
            assessments: Vec::new(),
            only: None,
            superseded_by: OnceCell::new(),
            is_outdated: false,
        };
        observer.assess();
        observer
    }

    pub fn only(self, processes: Vec<Process>) -> Self {
        Self { only: Some(processes), ..self }
    }

    /// The verdicts of the chosen units' consumers.
    pub fn verdicts(&mut self) -> Result<Vec<Outcome>> {
        let answered = self.wait();
        let indexes: Vec<_> = self.chosen().collect();
        let mut findings = Vec::new();
        for &index in &indexes {
            let is_busy = !answered.contains(&index) && self.is_busy(index);
            findings.push((is_busy, self.verify(index, is_busy)?));
        }
        if self.consumers.refresh() || self.superseded_by.get().is_none() {
            self.assess();
        }
        // One that appeared in this last moment has had no ping, so it can be nothing but unproven.
        findings.resize_with(self.chosen().count(), || (true, None));

        let mut verdicts = Vec::new();
        for (index, (is_busy, failure)) in self.chosen().zip(findings) {
            let consumer = &self.consumers.list[index];
            if self.is_replaced(consumer)
                || self.consumers.session(consumer).is_some_and(|session| session.has_quit)
                || consumer.is_newcomer && !self.consumers.is_alive(consumer)
            {
                continue;
            }
            let judgement = self.judge(index, is_busy);
            self.remember(consumer, &self.assessments[index].standing)?;
            let failure = failure.or_else(|| self.failed_reload(index));
            let (judgement, output) = match failure {
                Some((failed, output)) if judgement.verdict != Verdict::Failed => {
                    (failed, Some(output))
                }
                _ => (judgement, None),
            };
            if let Some(key) = self.consumers.verify_key(consumer, self.expected) {
                let (state, unit) = (self.consumers.state, self.consumers.unit(consumer));
                let passed = matches!(judgement.verdict, Verdict::Verified | Verdict::Inferred)
                    .then_some(key);
                state.save_record(
                    &consumer.process,
                    unit,
                    &Record { passed, ..state.record(&consumer.process, unit) },
                )?;
            }
            let applied = Applied { output, ..applied(self.consumers, consumer, judgement) };
            verdicts.push(Outcome {
                unit: consumer.unit,
                process: consumer.process.clone(),
                applied,
            });
        }
        Ok(verdicts)
    }

    fn chosen(&self) -> impl Iterator<Item = usize> {
        let consumers = &self.consumers;
        (0..consumers.list.len()).filter(|&index| {
            let consumer = &consumers.list[index];
            consumers.selection.is_chosen[consumer.unit]
                && self.only.as_ref().is_none_or(|only| only.contains(&consumer.process))
        })
    }

    fn assess(&mut self) {
        let consumers = &*self.consumers;
        self.assessments =
            consumers.list.iter().map(|one| consumers.assess(one, self.expected)).collect();
        for (consumer, assessment) in self.consumers.list.iter_mut().zip(&self.assessments) {
            if let (Some(sent), Standing::Current(_)) = (&mut consumer.sent, &assessment.standing) {
                sent.took.get_or_insert(sent.at.elapsed());
            }
        }
    }

    /// The evidence has the last word: a command may fail over something else that it does.
    fn failed_reload(&self, index: usize) -> Option<(Judgement, String)> {
        let consumer = &self.consumers.list[index];
        let (failure, sent) = (consumer.failure.as_ref()?, consumer.sent.as_ref()?);
        if matches!(self.assessments[index].standing, Standing::Current(_)) {
            return None;
        }
        let old_code_serves = match &consumer.witness {
            Witness::Host { account: Ok(account), .. } => Some(account.error.is_none()),
            _ => None,
        };
        let rest = old_code_serves.map_or("", |serves| {
            if serves { "; the old code still serves" } else { "; nothing serves" }
        });
        let detail = format!("was not reloaded: {} {}{rest}", sent.what, failure.how);
        let failed = Judgement::new(Verdict::Failed, detail).next("mend the cause and run again");
        Some((Judgement { old_code_serves, ..failed }, failure.last_lines()))
    }

    /// Runs the unit's `verify` command for a consumer that would otherwise count as a success.
    fn verify(&self, index: usize, is_busy: bool) -> Result<Option<(Judgement, String)>> {
        let consumer = &self.consumers.list[index];
        let unit = self.consumers.unit(consumer);
        let is_good =
            matches!(self.judge(index, is_busy).verdict, Verdict::Verified | Verdict::Inferred);
        let Some(script) = unit.verify.as_ref().filter(|_| is_good) else { return Ok(None) };
        if is_busy {
            let waiting = Judgement::new(
                Verdict::Pending,
                format!("is waiting for this command, so `{script}` was not run"),
            );
            return Ok(Some((waiting.next("run again from outside the process"), String::new())));
        }
        let mut command = command::shell(script, &self.consumers.selection.folder);
        command.env("BUMP_RELOAD_PID", consumer.process.pid.to_string());
        let on_wait = || self.live.show(&format!("running `{script}`"));
        Ok(command::run(&mut command, unit.reload.timeout(), on_wait)?.map(|failure| {
            let detail =
                format!("has the current code, but the verify command `{script}` {}", failure.how);
            let failed =
                Judgement::new(Verdict::Failed, detail).next("mend the cause and run again");
            (Judgement { old_code_serves: Some(false), ..failed }, failure.last_lines())
        }))
    }

    fn judge(&self, index: usize, is_busy: bool) -> Judgement {
        let (consumer, assessment) = (&self.consumers.list[index], &self.assessments[index]);
        let session = self.consumers.session(consumer).filter(|_| consumer.sent.is_some());
        let session = session.filter(|_| !assessment.has_responded);
        let is_typed = session.is_some_and(|session| session.way == Way::Typed);
        if is_typed
            && consumer.is_ancestor()
            && matches!(assessment.standing, Standing::Behind { .. })
        {
            let detail =
                "is running this command, and this version of it cannot be asked to reload";
            return Judgement::new(Verdict::Pending, detail)
                .next("type /reload in it when the turn is over");
        }
        let unanswered = session
            .map(|_| ("it did not reload".into(), "type /reload in it, and run again".into()));
        let is_busy = is_busy || session.is_some_and(|session| session.is_queued);
        let situation = Situation {
            is_alive: self.consumers.is_alive(consumer),
            is_busy,
            is_ancestor: is_busy && consumer.is_ancestor(),
            sent: consumer.sent.as_ref().map(|sent| sent.what.as_str()),
            has_responded: assessment.has_responded,
            obstacle: consumer.obstacle.as_ref().or(unanswered.as_ref()),
        };
        conclude(&assessment.standing, &situation, self.consumers.unit(consumer))
    }

    /// Keeps what the next run needs to know about a consumer without the probe.
    fn remember(&self, consumer: &Consumer, standing: &Standing) -> Result<()> {
        let (Witness::Files { record, .. } | Witness::Host { record, .. }) = &consumer.witness
        else {
            return Ok(());
        };
        let (unit, mut record) = (self.consumers.unit(consumer), record.clone());
        let now = unprobed::held(self.expected, unit);
        let stamps = now.values().filter_map(|held| held.stamp.clone()).collect();
        record.move_on_to(&stamps);
        match standing {
            Standing::Current(_) | Standing::Untouched => {
                if let Witness::Host { account: Ok(account), .. } = &consumer.witness {
                    record.generation = account.generation;
                }
                record.is_proven = *standing != Standing::Untouched;
                record.entries =
                    self.consumers.entry_texts.iter().map(|text| text.hash.clone()).collect();
                (record.held, record.offered) = (now, BTreeSet::new());
            }
            // It did load what it was offered.
            Standing::Unprovable { .. } => record.offered.clear(),
            _ if consumer.sent.is_some() => record.offered = stamps,
            _ => return Ok(()),
        }
        self.consumers.state.save_record(&consumer.process, unit, &record)
    }
}

pub fn applied(consumers: &Consumers, consumer: &Consumer, judgement: Judgement) -> Applied {
    let unit = consumers.unit(consumer);
    let evidence = match consumers.probe(consumer) {
        Some(_) => "probe",
        None if matches!(consumer.witness, Witness::Host { .. }) => "host",
        None if unit.reload.state_file.is_some() && judgement.verdict != Verdict::Inferred => {
            "state-file"
        }
        None => "start-time",
    };
    Applied {
        pid: Some(consumer.process.pid),
        name: Some(consumer.process.name.clone()),
        thread: consumers.probe(consumer).map(|probe| probe.thread).filter(|&thread| thread != 0),
        evidence: Some(evidence),
        action: consumer.sent.as_ref().map(|sent| sent.what.clone()),
        elapsed_ms: consumer
            .sent
            .as_ref()
            .and_then(|sent| sent.took)
            .map(|took| took.as_millis() as u64),
        ..Applied::new(judgement, unit)
    }
}
