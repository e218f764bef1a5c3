//! Waiting for evidence, and then watching for a crash.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::Observer;
use crate::job::changes::{changed_by_news, changed_file};
use crate::job::send::restore_stamps;
use crate::job::{Consumer, Witness};
use crate::probe::Request;
use crate::verdict::{OldCode, Standing};

/// How long an ancestor gets to show that it is not waiting for this command.
const ANCESTOR_GRACE: Duration = Duration::from_millis(500);
const SHORT_PING: Duration = Duration::from_millis(200);
const SLOWEST_POLL: Duration = Duration::from_millis(25);

impl Observer<'_, '_> {
    /// Returns the consumers that need not be asked again whether they answer.
    pub(super) fn wait(&mut self) -> Vec<usize> {
        self.poll_while("waiting for", Self::is_expected_to_change);
        let is_kept = |index: &usize| {
            matches!(
                self.assessments[*index].standing,
                Standing::Threw { old_code: OldCode::Serves | OldCode::UpToHost, .. }
            )
        };
        restore_stamps(
            self.consumers,
            &Vec::from_iter((0..self.assessments.len()).filter(is_kept)),
        );
        if self.live.has_watcher()
            && let Some(file) = changed_file(self.expected.graph, Some(self.expected.plan))
        {
            (self.is_outdated, self.superseded_by) = (true, file.into());
        }
        let settled = Instant::now();
        // Asked now, so that the next save need not wait for an answer.
        let mut answered: Vec<_> = self.chosen().filter(|_| self.live.has_watcher()).collect();
        answered.retain(|&index| {
            self.consumers.list[index].probe_index().is_some()
                && self.is_watched(index, settled)
                && self.consumers.answers(index, SHORT_PING)
        });
        self.poll_while("watching", |this, index| {
            !this.is_superseded() && this.is_watched(index, settled)
        });
        self.poll_while("waiting for", Self::is_expected_to_change);
        self.superseded_by.get().map(|_| answered).unwrap_or_default()
    }

    fn poll_while(&mut self, doing: &str, is_open: impl Fn(&Self, usize) -> bool) {
        let mut pause = Duration::from_micros(400);
        let mut asked = BTreeSet::new();
        loop {
            let Some(open) = self.chosen().find(|&index| is_open(self, index)) else { return };
            for index in self.chosen() {
                let probe = self.consumers.probe(&self.consumers.list[index]);
                for url in self.assessments[index]
                    .questions
                    .iter()
                    .filter(|url| asked.insert((index, url.to_string())))
                {
                    // Without an answer the load just stays `pending`.
                    probe.map(|probe| probe.socket.send(&Request::Outcome { url }));
                }
            }
            let process = &self.consumers.list[open].process;
            self.live.show(&format!("{doing} {process}"));
            self.live.sleep(pause);
            pause = (pause * 5 / 4).min(SLOWEST_POLL);
            if self.consumers.refresh() {
                self.assess();
            }
        }
    }

    fn is_expected_to_change(&self, index: usize) -> bool {
        let (consumer, assessment) = (&self.consumers.list[index], &self.assessments[index]);
        let reload = &self.consumers.unit(consumer).reload;
        let waited = self.began.elapsed();
        let is_typed = consumer.sent.as_ref().is_some_and(|sent| sent.is_typed);
        let limit =
            if is_typed && self.live.is_watched() { reload.patience() } else { reload.timeout() };
        // An agent that is running this command stays busy until it ends.
        let is_stuck = self.consumers.session(consumer).is_some_and(|session| {
            session.has_quit || (session.is_queued || is_typed) && consumer.is_ancestor()
        });
        if waited > limit || is_stuck || consumer.failure.is_some() {
            return false;
        }
        let may_be_replaced =
            consumer.sent.is_some() && consumer.host().is_some_and(|host| host.is_alive());
        if !self.consumers.is_alive(consumer) {
            return may_be_replaced && !self.is_replaced(consumer);
        }
        let can_answer = consumer.probe_index().is_some() || reload.state_file.is_some();
        let is_open = match assessment.standing {
            Standing::Loading(_) | Standing::Swapping => true,
            Standing::Behind { .. } => {
                consumer.sent.is_some() && can_answer && !assessment.has_responded
            }
            Standing::Frozen(_) => may_be_replaced,
            _ => false,
        };
        let is_free = self.consumers.session(consumer).is_some_and(|session| session.is_loading);
        is_open
            && (waited < ANCESTOR_GRACE
                || assessment.has_responded
                || is_free
                || !consumer.is_ancestor())
    }

    /// Under `watch`, the next save does not wait for the watch for a crash to end.
    fn is_superseded(&self) -> bool {
        let saved = changed_by_news(self.expected.graph, self.expected.plan, self.live);
        saved.map(|file| self.superseded_by.set(file));
        self.superseded_by.get().is_some()
    }

    /// A process is watched after an action, and until it has been up for that long.
    fn is_watched(&self, index: usize, settled: Instant) -> bool {
        let consumer = &self.consumers.list[index];
        let settle = self.consumers.unit(consumer).reload.settle();
        let is_young = consumer.process.age() < settle
            && matches!(
                self.assessments[index].standing,
                Standing::Current(_) | Standing::Untouched
            );
        let may_be_at_work = self.consumers.session(consumer).is_none() && !consumer.is_ancestor();
        let has_acted =
            consumer.sent.is_some() && (self.assessments[index].has_responded || may_be_at_work);
        (has_acted || is_young) && settled.elapsed() < settle && self.consumers.is_alive(consumer)
    }

    /// A host's reload may end its children and start as many new ones.
    pub(super) fn is_replaced(&self, consumer: &Consumer) -> bool {
        let siblings = self
            .consumers
            .list
            .iter()
            .filter(|other| other.unit == consumer.unit && other.host() == consumer.host());
        let (alive, ended): (Vec<_>, Vec<_>) =
            siblings.partition(|other| self.consumers.is_alive(other));
        consumer.host().is_some()
            && !self.consumers.is_alive(consumer)
            && alive.iter().filter(|new| new.is_newcomer).count()
                >= ended.iter().filter(|old| !old.is_newcomer).count()
    }

    pub(super) fn is_busy(&mut self, index: usize) -> bool {
        let consumer = &self.consumers.list[index];
        if consumer.probe_index().is_none() {
            return consumer.sent.is_some()
                && matches!(consumer.witness, Witness::Files { .. })
                && !self.assessments[index].has_responded
                && consumer.is_ancestor();
        }
        let is_worth_waiting = matches!(self.assessments[index].standing, Standing::Current(_))
            && !consumer.is_ancestor();
        let limit = if is_worth_waiting {
            self.consumers.unit(consumer).reload.timeout()
        } else {
            Duration::ZERO
        };
        self.live.show(&format!("waiting for pid {} to answer", consumer.process.pid));
        !self.consumers.answers(index, limit.max(SHORT_PING))
    }
}
