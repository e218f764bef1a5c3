//! Choosing the lightest action for each consumer, and sending it.

use std::collections::HashMap;
use std::time::Instant;

use super::consumer::{Consumer, Sent, Witness};
use super::consumers::Consumers;
use crate::probe::Request;
use crate::process::{Process, ReloadSignal};
use crate::verdict::{Assessment, Standing};

#[derive(Default)]
pub struct Action {
    handles: Vec<u32>,
    signal: Option<(Process, ReloadSignal)>,
    pub obstacle: Option<(String, String)>,
}

impl Action {
    pub fn choose(consumers: &Consumers, consumer: &Consumer, assessment: &Assessment) -> Self {
        // A host's reload may start its child anew, which mends what no reload in the child can.
        let may_respawn =
            consumer.host().is_some() && matches!(assessment.standing, Standing::Frozen(_));
        let needs_host = assessment.needs_host || may_respawn;
        if !consumers.selection.is_chosen[consumer.unit]
            || !needs_host && assessment.handles.is_empty()
        {
            return Self::default();
        }
        if consumer.named.is_none() && !consumers.unit(consumer).reload.pids.is_empty() {
            let obstacle = (
                "`--pid` does not name it".into(),
                "run again without `--pid`, or name it too".into(),
            );
            return Self { obstacle: Some(obstacle), ..Self::default() };
        }
        let signal = needs_host.then(|| signal_for(consumers, consumer));
        Self {
            handles: assessment.handles.clone(),
            obstacle: signal.clone().and_then(Result::err),
            signal: signal.and_then(Result::ok),
        }
    }

    /// `None` where there is nothing to send.
    pub fn describe(&self, consumer: &Consumer) -> Option<String> {
        let request = (!self.handles.is_empty()).then(|| "a reload request".to_owned());
        let signal = self.signal.as_ref().map(|(to, signal)| match *to == consumer.process {
            true => signal.to_string(),
            false => format!("{signal} to its host, pid {}", to.pid),
        });
        [request, signal]
            .into_iter()
            .flatten()
            .reduce(|request, signal| format!("{request} and {signal}"))
    }
}

fn signal_for(
    consumers: &Consumers,
    consumer: &Consumer,
) -> Result<(Process, ReloadSignal), (String, String)> {
    let target = consumer.named.as_ref().unwrap_or(&consumer.process);
    let Some(signal) = consumers.unit(consumer).reload.signal else {
        let next = "pass the signal on which it reloads, such as `--signal HUP`, or restart it";
        return Err(("no reload signal is set".into(), next.into()));
    };
    let is_confirmed = consumers.probe(consumer).is_some_and(|probe| probe.is_confirmed);
    if consumer.named.is_none() && (consumers.has_names(consumer) || !is_confirmed) {
        let why = if is_confirmed {
            "the PID file does not name it"
        } else {
            "its probe cannot be reached"
        };
        let next = format!("name it with `--pid {}`", target.pid);
        return Err((format!("{why}, so nothing was sent"), next));
    }
    if !target.handles(signal) {
        let why = format!("pid {} has no handler for {signal}, so nothing was sent", target.pid);
        return Err((why, "pass the signal on which it reloads, or restart it".into()));
    }
    Ok((target.clone(), signal))
}

/// Sends each consumer its action. A process gets a signal once, however many units ask for it.
pub fn send(consumers: &mut Consumers, actions: &[Action]) {
    // Whatever has been written up to here is no answer to us.
    consumers.refresh();
    let mut signalled = HashMap::new();
    for (consumer, action) in consumers.list.iter_mut().zip(actions) {
        consumer.obstacle = action.obstacle.clone();
        let Some(what) = action.describe(consumer) else { continue };
        let at = Instant::now();
        let mut result = Ok(());
        match &mut consumer.witness {
            Witness::Probe { index, asked_at, .. } => {
                let probe = &consumers.registry.probes[*index];
                *asked_at = Some(probe.journal.position);
                let mut requests = action.handles.iter().map(|&handle| Request::Reload { handle });
                result = requests
                    .try_for_each(|request| probe.send(&request))
                    .map_err(|e| e.to_string());
            }
            Witness::Files { state_file, before_signal, .. } => {
                before_signal.clone_from(state_file)
            }
        }
        if let Some((process, signal)) = &action.signal {
            let sent = signalled.entry((process.pid, *signal));
            result = result.and(sent.or_insert_with(|| process.send(*signal)).clone());
        }
        match result {
            Ok(()) => consumer.sent = Some(Sent { what, at, took: None }),
            Err(cause) => {
                consumer.obstacle =
                    Some((format!("sending {what} failed: {cause}"), "restart it".into()))
            }
        }
    }
}
