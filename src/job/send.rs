//! Carrying out the chosen reloads. A process gets each one once, however many units ask for it.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Instant, SystemTime};

use super::act::{Action, HostReload};
use super::consumer::{Consumer, Sent, Witness};
use super::consumers::Consumers;
use crate::error::Result;
use crate::host::{Waiting, command};
use crate::probe::Request;
use crate::process::Process;
use crate::project::Unit;
use crate::report::Live;

const PID_VARIABLE: &str = "BUMP_RELOAD_PID";

/// A reload or restart command of the user's, for one process.
pub fn user_command(
    script: &str,
    consumers: &Consumers,
    unit: &Unit,
    process: &Process,
) -> Command {
    let mut command = command::shell(script, &consumers.selection.folder);
    command.arg(&unit.root).args(&unit.entries).env(PID_VARIABLE, process.pid.to_string());
    command
}

pub fn send(consumers: &mut Consumers, actions: &[Action], live: &Live) -> Result<()> {
    // Whatever has been written up to here is no answer to us.
    consumers.refresh();
    let mut batches: Vec<(&HostReload, Option<Process>, Vec<usize>)> = Vec::new();
    for (index, action) in actions.iter().enumerate() {
        begin(consumers, index, action);
        let consumer = &consumers.list[index];
        let Some(reload) = action.host.as_ref().filter(|_| consumer.sent.is_some()) else {
            continue;
        };
        let target = match reload {
            // A command that does not ask which process is meant reloads them all.
            HostReload::Command(script) if !script.contains(PID_VARIABLE) => None,
            HostReload::Command(_) | HostReload::Signal(..) => {
                Some(consumer.named.clone().unwrap_or(consumer.process.clone()))
            }
            _ => Some(consumer.process.clone()),
        };
        match batches.iter_mut().find(|(known, to, _)| *known == reload && *to == target) {
            Some((.., members)) => members.push(index),
            None => batches.push((reload, target, vec![index])),
        }
    }
    // Commands block, so all else goes out before them.
    batches.sort_by_key(|(reload, ..)| {
        matches!(reload, HostReload::Command(_) | HostReload::Control(_))
    });
    for (reload, _, members) in batches {
        reload_host(consumers, reload, &members, live)?;
    }
    Ok(())
}

/// Notes where the evidence stands, and sends what goes to this consumer's probe alone.
fn begin(consumers: &mut Consumers, index: usize, action: &Action) {
    let journal = consumers.probe(&consumers.list[index]).map(|probe| &probe.journal);
    let former = |file: &PathBuf| Some((file.clone(), journal?.stamps.get(file).cloned()));
    let former = action.stamps.keys().filter_map(former).collect();
    let consumer = &mut consumers.list[index];
    consumer.obstacle = action.obstacle.clone();
    let Some(what) = action.describe(consumer) else { return };
    let is_typed = action.host == Some(HostReload::Typed);
    consumer.sent = Some(Sent { what, at: Instant::now(), took: None, is_typed, former });
    match &mut consumer.witness {
        Witness::Probe { index, asked_at, .. } => {
            let probe = &consumers.registry.probes[*index];
            *asked_at = Some(probe.journal.position);
            let stamps = (!action.stamps.is_empty()).then_some(&action.stamps);
            let mut handles =
                action.handles.iter().map(|&handle| Request::Reload { handle, stamps });
            let for_host = stamps.filter(|_| action.host.is_some());
            let sent = for_host.map_or(Ok(()), |stamps| probe.add_stamps(stamps));
            let sent =
                sent.and_then(|()| handles.try_for_each(|request| probe.socket.send(&request)));
            if let Err(cause) = sent {
                not_sent(consumer, &cause.to_string());
            }
        }
        Witness::Files { state_file, before_signal, .. } => before_signal.clone_from(state_file),
        Witness::Host { .. } => {}
    }
}

/// The old code serves on after a failed load, and its `import()` calls must not get the new.
pub fn restore_stamps(consumers: &Consumers, failed: &[usize]) {
    for consumer in failed.iter().map(|&index| &consumers.list[index]) {
        let Some((sent, probe)) = consumer.sent.as_ref().zip(consumers.probe(consumer)) else {
            continue;
        };
        let mut former = sent.former.clone();
        // Another unit may have taken up the new stamps of what they share.
        for (index, other) in consumers.list.iter().enumerate() {
            let is_beside =
                other.probe_index() == consumer.probe_index() && !failed.contains(&index);
            if let Some(sent) = other.sent.as_ref().filter(|_| is_beside) {
                former.retain(|file, _| !sent.former.contains_key(file));
            }
        }
        if !former.is_empty() {
            // If this fails, the next run finds that the stamps lead elsewhere.
            let _ = probe.socket.send(&Request::Restore { former: &former });
        }
    }
}

fn not_sent(consumer: &mut Consumer, cause: &str) {
    let what = consumer.sent.take().map(|sent| sent.what).unwrap_or_default();
    consumer.obstacle = Some((format!("sending {what} failed: {cause}"), "restart it".into()));
}

fn reload_host(
    consumers: &mut Consumers,
    reload: &HostReload,
    members: &[usize],
    live: &Live,
) -> Result<()> {
    let first = &consumers.list[members[0]];
    let unit = consumers.unit(first);
    let waiting = Waiting::new(&unit.reload, live);
    let (mut sent, mut failure) = (Ok(()), None);
    match reload {
        HostReload::Signal(process, signal) => sent = process.send(*signal),
        HostReload::Session => {
            let probe = consumers.probe(first).expect("a session has a probe");
            sent = probe.socket.send(&Request::ReloadHost).map_err(|cause| cause.to_string());
        }
        HostReload::Typed if first.is_ancestor() => {}
        HostReload::Typed => live.tell(&format!("type /reload in {}", first.process)),
        HostReload::Command(script) => {
            let process = first.named.as_ref().unwrap_or(&first.process);
            let mut command = user_command(script, consumers, unit, process);
            let on_wait = || live.show(&format!("running `{script}`"));
            failure = command::run(&mut command, waiting.limit, on_wait)?;
        }
        HostReload::Control(_) => failure = reload_by_control(consumers, members, &waiting)?,
    }
    for &index in members {
        consumers.list[index].failure.clone_from(&failure);
        if let Err(cause) = &sent {
            not_sent(&mut consumers.list[index], cause);
        }
    }
    Ok(())
}

/// Has the host reload, and then asks it again.
fn reload_by_control(
    consumers: &mut Consumers,
    members: &[usize],
    waiting: &Waiting,
) -> Result<Option<command::Failure>> {
    let asked = members.iter().filter_map(|&index| match &consumers.list[index].witness {
        Witness::Host { control, account: Ok(account), .. } => Some((control, account.id.as_str())),
        _ => None,
    });
    let (controls, ids): (Vec<_>, Vec<_>) = asked.unzip();
    let began = SystemTime::now();
    let failure = controls[0].reload(&ids, waiting)?;
    for &index in members {
        let unit = &consumers.selection.units[consumers.list[index].unit];
        let Witness::Host { control, account, record } = &mut consumers.list[index].witness else {
            continue;
        };
        let generation = |account: &std::result::Result<crate::host::Account, String>| {
            account.as_ref().ok().and_then(|account| account.generation)
        };
        let before = generation(account);
        let now = control.account(unit, waiting).map_err(|error| error.message).transpose();
        *account = now.unwrap_or_else(|| Err("it no longer lists this unit".into()));
        if failure.is_none() && generation(account) > before {
            record.reloaded = Some(began);
        }
    }
    Ok(failure)
}
