//! Choosing the lightest action that can work for each consumer.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::consumer::{Consumer, Witness};
use super::consumers::Consumers;
use crate::graph::Loader;
use crate::host::refusal;
use crate::probe::{Journal, Way};
use crate::process::{Process, ReloadSignal};
use crate::verdict::{Assessment, Disk, Expected, Standing, reached_now};

/// Why nothing can be done, and what to do about that.
pub type Obstacle = (String, String);

#[derive(Default)]
pub struct Action {
    /// What the probe is to add as the runtime resolves.
    pub stamps: BTreeMap<PathBuf, String>,
    pub handles: Vec<u32>,
    pub host: Option<HostReload>,
    pub obstacle: Option<Obstacle>,
    /// It is in the middle of a load of its own, which may or may not bring the current code.
    pub must_wait: bool,
}

#[derive(Clone, PartialEq)]
pub enum HostReload {
    Signal(Process, ReloadSignal),
    Command(String),
    /// The companion reloads its session.
    Session,
    /// The user does, since the companion cannot.
    Typed,
    /// The host's own command, by its name.
    Control(&'static str),
}

impl Action {
    pub fn choose(
        consumers: &Consumers,
        consumer: &Consumer,
        assessment: &Assessment,
        expected: &Expected,
    ) -> Self {
        // A host's reload may start its child anew, which mends what no reload in the child can.
        let may_respawn =
            consumer.host().is_some() && matches!(assessment.standing, Standing::Frozen(_));
        let needs_host = assessment.needs_host || may_respawn;
        if !consumers.selection.is_chosen[consumer.unit]
            || !needs_host && assessment.handles.is_empty()
        {
            let must_wait = matches!(assessment.standing, Standing::Loading(_));
            return Self { must_wait, ..Self::default() };
        }
        let journal = consumers.probe(consumer).map(|probe| &probe.journal);
        let obstacle = (left_out(consumers, consumer).or_else(|| no_hook(consumers, consumer)))
            .or_else(|| broken_neighbour(consumers, consumer));
        if obstacle.is_some() {
            return Self { obstacle, ..Self::default() };
        }
        let host = needs_host.then(|| host_reload(consumers, consumer));
        Self {
            stamps: journal.map(|one| new_stamps(one, assessment, expected)).unwrap_or_default(),
            handles: assessment.handles.clone(),
            obstacle: host.clone().and_then(Result::err),
            host: host.and_then(Result::ok),
            must_wait: false,
        }
    }

    /// `None` where there is nothing to send.
    pub fn describe(&self, consumer: &Consumer) -> Option<String> {
        let request = (!self.handles.is_empty()).then(|| "a reload request".to_owned());
        let host = self.host.as_ref().map(|reload| match reload {
            HostReload::Signal(to, signal) if *to == consumer.process => signal.to_string(),
            HostReload::Signal(to, signal) => format!("{signal} to its host, pid {}", to.pid),
            HostReload::Command(script) => format!("`{script}`"),
            HostReload::Session => "a session reload".into(),
            HostReload::Typed => "a request to type /reload".into(),
            HostReload::Control(name) => (*name).into(),
        });
        [request, host]
            .into_iter()
            .flatten()
            .reduce(|first, second| format!("{first} and {second}"))
    }
}

fn new_stamps(
    journal: &Journal,
    assessment: &Assessment,
    expected: &Expected,
) -> BTreeMap<PathBuf, String> {
    let stamp = |file: &PathBuf| {
        let planned = expected.graph.id_of(file).and_then(|id| expected.plan.stamp(id));
        let by_content = || Some(format!("h{}", &expected.hash(file)?[..10]));
        let base = planned.map(str::to_owned).or_else(by_content)?;
        Some((file.clone(), journal.unused_stamp(file, &base)))
    };
    assessment.renew.iter().filter_map(stamp).collect()
}

fn left_out(consumers: &Consumers, consumer: &Consumer) -> Option<Obstacle> {
    (consumer.named.is_none() && !consumers.unit(consumer).reload.pids.is_empty()).then(|| {
        ("`--pid` does not name it".into(), "run again without `--pid`, or name it too".into())
    })
}

/// Why the process may get nothing that could harm it, if it may not.
pub fn unconfirmed(consumers: &Consumers, consumer: &Consumer) -> Option<Obstacle> {
    let why = match &consumer.witness {
        _ if consumer.named.is_some() => return None,
        _ if consumers.has_names(consumer) => "the PID file does not name it",
        Witness::Probe { index, .. } if consumers.registry.probes[*index].is_confirmed => {
            return None;
        }
        Witness::Probe { .. } => "its probe cannot be reached",
        Witness::Host { .. } => return None,
        Witness::Files { .. } => "it is only a guess that it has loaded this unit",
    };
    let next = format!("name it with `--pid {}`", consumer.process.pid);
    left_out(consumers, consumer).or(Some((format!("{why}, so nothing was sent"), next)))
}

fn no_hook(consumers: &Consumers, consumer: &Consumer) -> Option<Obstacle> {
    let has_hook = || match &consumer.witness {
        Witness::Probe { index, .. } => consumers.registry.probes[*index].journal.takes_stamps,
        Witness::Files { .. } => refusal(&consumer.process).is_some(),
        Witness::Host { .. } => true,
    };
    (consumers.graph.is_loader_stamped(consumers.unit(consumer)) && !has_hook()).then(|| {
        let next = "restart it with the probe that `bump-reload probe` writes, on Node 20.6+ or \
                    Bun 1.5+, or use `--stamps source`";
        ("it has no probe that can add loader stamps".into(), next.into())
    })
}

/// A session reloads all of its extensions, and drops one that is in the middle of an edit.
pub fn broken_neighbour(consumers: &Consumers, consumer: &Consumer) -> Option<Obstacle> {
    let journal = &consumers.probe(consumer)?.journal;
    let serving = journal.session.as_ref()?.extensions.iter().filter(|one| one.error.is_none());
    let is_edited = |file: &&Path| {
        consumers.graph.id_of(file).is_none()
            && consumers.files.changed_at(file) > Some(consumer.process.started())
    };
    let files: BTreeSet<_> =
        serving.flat_map(|one| reached_now(journal, one)).filter(is_edited).collect();
    let sources =
        Loader::default().load(&files.into_iter().map(Path::to_owned).collect::<Vec<_>>());
    let broken = sources.into_iter().flatten().find(|source| source.is_unparsed())?;
    let why = format!(
        "it would lose another extension, since {} has a syntax error",
        broken.path.display()
    );
    Some((why, "mend that file, and run again".into()))
}

fn host_reload(consumers: &Consumers, consumer: &Consumer) -> Result<HostReload, Obstacle> {
    let reload = &consumers.unit(consumer).reload;
    if let Witness::Host { control, .. } = &consumer.witness {
        return Ok(HostReload::Control(control.reload_name()));
    }
    match (consumers.session(consumer).map(|session| session.way), &reload.reload_command) {
        (Some(Way::Request), _) => return Ok(HostReload::Session),
        (_, Some(script)) if unconfirmed(consumers, consumer).is_none() => {
            return Ok(HostReload::Command(script.clone()));
        }
        (Some(Way::Typed), _) => return Ok(HostReload::Typed),
        (Some(Way::None), _) => {
            let why = "this version of its host reloads only at a terminal, and it has none";
            return Err((why.into(), crate::verdict::RESTART.into()));
        }
        (None, _) => {}
    }
    let target = consumer.named.as_ref().unwrap_or(&consumer.process);
    if let Some(obstacle) = refusal(target) {
        return Err(obstacle);
    }
    if reload.signal.is_none() && reload.reload_command.is_none() {
        let next = "pass the signal on which it reloads, such as `--signal HUP`, or a \
                    `--reload-command`, or `--restart`";
        return Err(("no reload signal is set".into(), next.into()));
    }
    if let Some(obstacle) = unconfirmed(consumers, consumer) {
        return Err(obstacle);
    }
    let signal = reload.signal.expect("a command has been chosen above");
    if !target.handles(signal) {
        let why = format!("pid {} has no handler for {signal}, so nothing was sent", target.pid);
        return Err((why, "pass the signal on which it reloads, or `--restart`".into()));
    }
    Ok(HostReload::Signal(target.clone(), signal))
}
