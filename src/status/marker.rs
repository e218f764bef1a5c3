//! A field of the state file, or a line of a log, that only new code writes.
//!
//! It dates the code only to when the marker was added. So its absence shows old code, and its
//! presence proves nothing about a later edit, or about which copy runs.

use std::path::Path;

use serde_json::Value;

use crate::process::Process;
use crate::project::Unit;
use crate::report::Applied;
use crate::tree::disk;
use crate::verdict::state_file::is_by;
use crate::verdict::{Judgement, Verdict};

const MAX_LOG_BYTES: u64 = 16 << 20;

enum Sighting {
    /// With the process's PID beside it.
    Own,
    Unsigned,
    /// The process has written the file, and this is not in it.
    Missing,
    /// A log may have been rotated, and a file may be from another run.
    NotSeen,
}

pub fn add(applied: &mut Applied, unit: &Unit, process: &Process) {
    let reload = &unit.reload;
    let field = (reload.state_file.as_ref().zip(reload.state_field.as_ref()))
        .map(|(file, field)| ("state file", field, in_state_file(file, field, process)));
    let line = (reload.log_file.as_ref().zip(reload.log_line.as_ref()))
        .map(|(file, line)| ("log", line, in_log(file, line, process)));
    for (place, marker, sighting) in field.into_iter().chain(line) {
        let (said, judgement) = match sighting {
            Sighting::Missing => {
                let detail = format!("does not write `{marker}`, as new code does");
                let next = applied.next.clone().filter(|_| applied.verdict == Verdict::Stale);
                let next = next
                    .unwrap_or("run `bump-reload`, with `--restart` if it cannot reload".into());
                ("is missing", Some(Judgement::new(Verdict::Stale, detail).next(next)))
            }
            Sighting::Own => ("is there, with its PID; it says nothing of later edits", None),
            Sighting::Unsigned => ("is there, but without its PID", None),
            Sighting::NotSeen => ("has not been seen since it started", None),
        };
        applied.compared.push(format!("{place}: `{marker}` {said}"));
        if let Some(judgement) = judgement {
            let files = std::mem::take(&mut applied.files);
            applied.overrule(judgement, unit);
            (applied.files, applied.evidence) = (files, Some("marker"));
        }
    }
}

fn written_by(file: &Path, process: &Process) -> Option<String> {
    let (mut open, metadata) = disk::open(file).ok()?;
    let is_in_lifetime = metadata.modified().ok()? >= process.started();
    is_in_lifetime.then(|| disk::last_bytes(&mut open, MAX_LOG_BYTES).ok())?
}

/// `field` is `a.b`, or `a.b=VALUE`.
fn in_state_file(file: &Path, field: &str, process: &Process) -> Sighting {
    let Some(text) = written_by(file, process) else { return Sighting::NotSeen };
    let Ok(json) = serde_json::from_str::<Value>(disk::without_bom(&text)) else {
        return Sighting::NotSeen;
    };
    let (keys, wanted) =
        field.split_once('=').map_or((field, None), |(keys, value)| (keys, Some(value.trim())));
    let value = keys.trim().split('.').try_fold(&json, |object, key| object.get(key));
    let is_there = value.is_some_and(|value| {
        wanted.is_none_or(|wanted| {
            value == wanted || serde_json::from_str::<Value>(wanted).is_ok_and(|one| one == *value)
        })
    });
    match (is_there, is_by(&text, process.pid)) {
        (true, true) => Sighting::Own,
        (true, false) => Sighting::Unsigned,
        (false, false) if json.get("pid").is_some() => Sighting::NotSeen,
        (false, _) => Sighting::Missing,
    }
}

fn in_log(file: &Path, wanted: &str, process: &Process) -> Sighting {
    let text = written_by(file, process).unwrap_or_default();
    let mut lines = text.lines().filter(|line| line.contains(wanted));
    match lines.clone().next() {
        None => Sighting::NotSeen,
        Some(_) if lines.any(|line| is_by(line, process.pid)) => Sighting::Own,
        Some(_) => Sighting::Unsigned,
    }
}
