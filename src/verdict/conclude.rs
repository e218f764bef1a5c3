//! From how a consumer stands, and what was done about it, to a verdict and a next step.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{OldCode, Standing, Verdict};
use crate::project::Unit;

const LISTED: usize = 4;
pub(super) const MAIN_FILE: &str = "the process's main file";
pub const RESTART: &str = "restart the process, or run again with `--restart`";
const NO_EFFECT: &str = "look in its log for a load error; see that the host imports a new URL on \
    each reload, and that the file which it imports is among the `entries`";

#[derive(Default)]
pub struct Situation<'a> {
    pub is_alive: bool,
    /// Its probe does not answer, or it has none and is waiting for this very command.
    pub is_busy: bool,
    pub is_ancestor: bool,
    /// What was sent to it.
    pub sent: Option<&'a str>,
    pub has_responded: bool,
    /// Why nothing could be sent, and what to do about that.
    pub obstacle: Option<&'a (String, String)>,
}

#[derive(Clone)]
pub struct Judgement {
    pub verdict: Verdict,
    /// Completes a sentence that begins with the process.
    pub detail: String,
    pub files: Vec<PathBuf>,
    pub next: Option<String>,
    pub old_code_serves: Option<bool>,
}

impl Judgement {
    pub fn new(verdict: Verdict, detail: impl Into<String>) -> Self {
        Self {
            verdict,
            detail: detail.into(),
            files: Vec::new(),
            next: None,
            old_code_serves: None,
        }
    }

    pub fn next(self, next: impl Into<String>) -> Self {
        Self { next: Some(next.into()), ..self }
    }

    pub fn about(self, files: &[PathBuf]) -> Self {
        Self { files: files.to_vec(), ..self }
    }
}

pub fn conclude(standing: &Standing, situation: &Situation, unit: &Unit) -> Judgement {
    if !situation.is_alive {
        let when =
            situation.sent.map_or("while it was watched".into(), |sent| format!("after {sent}"));
        let died = Judgement::new(Verdict::Failed, format!("died {when}; nothing serves"));
        return Judgement {
            old_code_serves: Some(false),
            ..died.next("read its log, and start it again")
        };
    }
    match standing {
        Standing::Current(_) if situation.is_busy && !situation.is_ancestor => {
            Judgement::new(Verdict::Unknown, "loaded the current code, but does not answer")
                .next("see whether it is stopped or hung, then run again")
        }
        Standing::Current(evidence) => Judgement::new(Verdict::Verified, evidence),
        Standing::Untouched => Judgement::new(Verdict::Inferred, "started after the last change")
            .next(give_evidence(unit)),
        Standing::Behind { files, is_reported } => {
            behind(files, *is_reported, situation, unit).about(files)
        }
        Standing::Frozen(reasons) => {
            let reasons: BTreeMap<_, _> = reasons.iter().cloned().collect();
            let names = reasons.iter().map(|(file, why)| format!("{} ({why})", unit.show(file)));
            let main = reasons.iter().find(|(file, why)| **why == MAIN_FILE && unit.is_entry(file));
            let or_entry = main.map(|(file, _)| {
                format!(
                    "; if {} reloads another file, name that one with `--entry`",
                    unit.show(file)
                )
            });
            Judgement::new(Verdict::Stale, format!("needs a restart for {}", list(names)))
                .about(&reasons.into_keys().collect::<Vec<_>>())
                .next(RESTART.to_owned() + &or_entry.unwrap_or_default())
        }
        Standing::Elsewhere { running, expected } => {
            let detail = format!("runs {}, not {}", running.display(), expected.display());
            Judgement::new(Verdict::Stale, detail)
                .about(&[running.clone(), expected.clone()])
                .next("restart it on this folder, or run bump-reload on the folder that it loads")
        }
        Standing::Loading(file) => Judgement::new(
            Verdict::Pending,
            format!("has not finished loading {}", unit.show(file)),
        )
        .next("run again, with a longer `--timeout` if it is slow"),
        Standing::Swapping => Judgement::new(Verdict::Pending, "has not returned from onSwap")
            .next("run again when it has; if it never will, restart the process"),
        Standing::Threw { error, old_code } => threw(error, *old_code),
        Standing::Unprovable { files, why, next } => {
            let detail = format!("{why}{}", named(": ", files, unit));
            Judgement::new(Verdict::Unknown, detail).about(files).next(*next)
        }
    }
}

fn behind(files: &[PathBuf], is_reported: bool, situation: &Situation, unit: &Unit) -> Judgement {
    let lacks = match is_reported || files.is_empty() {
        true => format!(
            "has not loaded the current {}",
            if files.is_empty() { "code".into() } else { named("", files, unit) }
        ),
        false => format!("started before the last change to {}", named("", files, unit)),
    };
    match (situation.sent, situation.obstacle) {
        (Some(sent), _) if situation.is_busy && !situation.has_responded => {
            let why = if situation.is_ancestor { "is waiting for this command" } else { "is busy" };
            Judgement::new(Verdict::Pending, format!("{why}; {sent} is queued"))
                .next("it reloads when it is free; run again then for the proof")
        }
        (_, Some((why, next))) => {
            Judgement::new(Verdict::Stale, format!("{lacks}; {why}")).next(next)
        }
        (Some(sent), None) if is_reported => {
            Judgement::new(Verdict::Stale, format!("{lacks} after {sent}")).next(NO_EFFECT)
        }
        (Some(sent), None) => Judgement::new(
            Verdict::Unknown,
            format!("was sent {sent}, and nothing shows the result"),
        )
        .next(give_evidence(unit)),
        (None, None) => Judgement::new(Verdict::Stale, lacks).next("run bump-reload again"),
    }
}

fn give_evidence(unit: &Unit) -> String {
    match &unit.reload.state_file {
        Some(file) => {
            format!("{} is missing, or lacks its PID or stamp; have it write both", file.display())
        }
        None => {
            "for proof, load the probe (`bump-reload probe`), or give it a `--state-file`".into()
        }
    }
}

fn threw(error: &str, old_code: OldCode) -> Judgement {
    const MEND: &str = "mend the cause and run again";
    let (what, rest, serves, next) = match old_code {
        OldCode::Serves => {
            ("could not load the new code", "the old code still serves", Some(true), MEND)
        }
        OldCode::MayBeStopped => {
            ("threw in onSwap", "the old code is still current, but may be stopped", None, MEND)
        }
        OldCode::UpToHost => (
            "could not load the new code",
            "the old code serves only if the host kept it",
            None,
            MEND,
        ),
        OldCode::Dropped => ("could not load the code", "nothing serves", Some(false), MEND),
        OldCode::Replaced => (
            "could not start the new code",
            "what it had registered by then serves",
            Some(false),
            MEND,
        ),
        OldCode::None => (
            "could not load the code",
            "nothing serves",
            Some(false),
            "mend the cause and restart it",
        ),
    };
    let judgement = Judgement::new(Verdict::Failed, format!("{what}: {error}; {rest}")).next(next);
    Judgement { old_code_serves: serves, ..judgement }
}

fn named(lead: &str, files: &[PathBuf], unit: &Unit) -> String {
    let lead = if files.is_empty() { "" } else { lead };
    format!("{lead}{}", list_files(files, unit))
}

pub fn list_files(files: &[PathBuf], unit: &Unit) -> String {
    list(files.iter().map(|file| unit.show(file)))
}

fn list(names: impl ExactSizeIterator<Item = String>) -> String {
    let rest = names.len().saturating_sub(LISTED);
    let listed = names.take(LISTED).collect::<Vec<_>>().join(", ");
    if rest == 0 { listed } else { format!("{listed} and {rest} more") }
}
