//! `status`: which code is each process running? It changes nothing, and sends nothing.

mod compare;
mod guess;
mod known;
mod marker;

use std::time::Duration;

pub use known::{known_entries, known_selections};

use crate::error::Result;
use crate::graph::{Graph, Loader, marked};
use crate::host::job_around;
use crate::job::{Action, Consumer, Consumers, Inspect, Witness, applied};
use crate::process::Process;
use crate::project::Selection;
use crate::report::{About, Applied, Exit, Live, Section};
use crate::stamp::{Candidate, Mode, Plan};
use crate::state::State;
use crate::verdict::{
    Disk, Expected, Judgement, Situation, Standing, Verdict, conclude, list_files,
};

const PING: Duration = Duration::from_millis(200);

pub fn run(
    selection: &Selection,
    inspect: Option<Inspect>,
    loader: &mut Loader,
    live: &Live,
) -> Result<Section> {
    let (state, graph) = (State::open()?, selection.graph(loader)?);
    let mut section = Section::new(selection, &graph);
    let mut consumers = Consumers::find(selection, &graph, &state, Some(live));
    if let Some(error) = consumers.unreadable.take() {
        return Err(error);
    }
    guess::add(&mut consumers, loader);
    let answers: Vec<_> =
        (0..consumers.list.len()).map(|index| consumers.answers(index, PING)).collect();
    let mut verdicts = Vec::new();
    for (consumer, answers) in consumers.list.iter().zip(answers) {
        if selection.is_chosen[consumer.unit] && consumers.is_alive(consumer) {
            verdicts.push((consumer.unit, judge(&consumers, consumer, !answers, inspect, live)?));
        }
    }
    let notes: Vec<_> =
        marked(&selection.is_chosen).map(|unit| guess::notes(&consumers, unit)).collect();
    section.set_applied(selection, verdicts, &consumers.notes);
    let due = Plan::new(&graph, &Mode::Content { force: false }, &|_| false)?;
    section.set_files(selection, &graph, &due, &consumers.files, notes);
    Ok(section)
}

/// The files as they are, with only those stamps that this consumer's report could be trusted on.
pub fn as_it_is(consumers: &Consumers, consumer: &Consumer, graph: &Graph) -> Result<Plan> {
    let is_doubtful = |candidate: &Candidate| {
        let changed_at = || consumers.files.changed_at(graph.path(candidate.module));
        matches!(consumer.witness, Witness::Files { .. })
            && (consumers.is_spent_for(consumer, candidate)
                || candidate.is_outdated && changed_at() > Some(consumer.process.started()))
    };
    Plan::new(graph, &Mode::Keep, &is_doubtful)
}

fn judge(
    consumers: &Consumers,
    consumer: &Consumer,
    is_busy: bool,
    inspect: Option<Inspect>,
    live: &Live,
) -> Result<Applied> {
    let (graph, unit) = (consumers.graph, consumers.unit(consumer));
    let plan = as_it_is(consumers, consumer, graph)?;
    let expected = Expected::new(graph, &plan, &consumers.files, true);
    let assessment = consumers.assess(consumer, &expected);
    let action = Action::choose(consumers, consumer, &assessment, &expected);
    let is_queued = consumers.session(consumer).is_some_and(|session| session.is_queued);
    let situation = Situation {
        is_alive: true,
        is_busy: is_busy || is_queued,
        is_ancestor: is_queued || is_busy && consumer.is_ancestor(),
        sent: is_queued.then_some("a session reload"),
        ..Situation::default()
    };
    let mut judgement = conclude(&assessment.standing, &situation, unit);
    if judgement.verdict == Verdict::Stale {
        judgement.next =
            Some(next_command(consumers, consumer, &assessment.standing, &action, judgement.next));
    }
    if !assessment.also_behind.is_empty() {
        judgement.detail +=
            &format!(", and lacks the current {}", list_files(&assessment.also_behind, unit));
        judgement.files.extend(assessment.also_behind.iter().cloned());
    }
    let mut applied = applied(consumers, consumer, judgement);
    compare::add(&mut applied, consumers, consumer, &assessment.standing, &expected);
    if let Some(inspect) = inspect {
        inspect.refine(&mut applied, consumers, consumer, &expected, live);
    }
    if guess::is_guess(consumers, consumer) {
        let next =
            format!("if it is the one, run `bump-reload status --pid {}`", consumer.process.pid);
        let guessed =
            Judgement::new(Verdict::Unknown, format!("is a guess; it {}", applied.detail));
        let files = std::mem::take(&mut applied.files);
        applied.overrule(guessed.next(next), unit);
        applied.files = files;
    } else if applied.exit == Exit::Proven && !consumers.has_passed_verify(consumer, &expected) {
        let detail = "has the current code, on which its `verify` command has not passed yet";
        applied.overrule(Judgement::new(Verdict::Unknown, detail).next("run `bump-reload`"), unit);
    }
    Ok(Applied { about: Some(about(consumers, consumer)), ..applied })
}

fn next_command(
    consumers: &Consumers,
    consumer: &Consumer,
    standing: &Standing,
    action: &Action,
    otherwise: Option<String>,
) -> String {
    let is_by_pid = !consumers.unit(consumer).reload.pids.is_empty();
    let pid = if is_by_pid { format!(" --pid {}", consumer.process.pid) } else { String::new() };
    match (standing, &action.obstacle) {
        _ if action.describe(consumer).is_some() => format!("run `bump-reload{pid}`"),
        (Standing::Frozen(_), _) => format!("run `bump-reload{pid} --restart`"),
        (_, Some((_, next))) if next.contains("--restart") => {
            format!("run `bump-reload{pid} --restart`, or with the `--signal` on which it reloads")
        }
        (_, Some((_, next))) => next.clone(),
        _ => otherwise.unwrap_or_default(),
    }
}

fn about(consumers: &Consumers, consumer: &Consumer) -> About {
    let process: &Process = &consumer.process;
    let reload = &consumers.unit(consumer).reload;
    let job = job_around(process, reload.supervisor.as_ref());
    let job = job.filter(|job| job.main() == process || reload.is_wrapped);
    About {
        started: process.started(),
        supervisor: job.map(|job| job.describe()),
        terminal: process.terminal(),
        is_guess: guess::is_guess(consumers, consumer),
    }
}
