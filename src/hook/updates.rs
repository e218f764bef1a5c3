//! Running Claude Code's own update commands, one at a time across all sessions.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use super::{SWITCH, plugins};
use crate::error::{Context, Error, Result};
use crate::host::{command, home};
use crate::state::State;

const LIMIT: Duration = Duration::from_secs(300);

/// It is locked during an update. Once it is not empty, its time is that of the last attempt.
fn open_record(state: &State) -> Result<File> {
    let path = state.hook_folder()?.join("updates");
    crate::tree::disk::open_to_lock(&path).cannot("open", &path)
}

fn note_attempt(record: &File) -> Result<()> {
    record
        .set_len(1)
        .and_then(|()| record.set_modified(SystemTime::now()))
        .cannot("record", Path::new("the update"))
}

pub fn start_if_due(state: &State, interval: Duration) -> Result<()> {
    let record = open_record(state)?;
    let is_recent = || {
        let last =
            record.metadata().ok().filter(|one| one.len() > 0).and_then(|one| one.modified().ok());
        last.and_then(|time| time.elapsed().ok()).is_some_and(|age| age < interval)
    };
    if record.try_lock().is_err() || is_recent() {
        return Ok(());
    }
    note_attempt(&record)?;
    let program = std::env::current_exe().cannot("find", Path::new("bump-reload"))?;
    let mut update = Command::new(&program);
    // The host waits for whatever holds the hook's pipes, and may end its process group.
    update
        .args(["hook", "--update-now"])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    update.process_group(0).spawn().map(drop).cannot("start", &program)
}

/// Goes on after a failure, and returns the first.
pub fn run(state: &State) -> Result<()> {
    let record = open_record(state)?;
    record.lock().cannot("lock", Path::new("the updates"))?;
    note_attempt(&record)?;
    let mut outcome = claude(&["plugin", "marketplace", "update"], &home());
    for plugin in plugins::installed(None)?.iter().filter(|plugin| !plugin.name.starts_with('-')) {
        let folder = plugin.project_path.clone().unwrap_or_else(home);
        if folder.exists() {
            outcome = outcome.and(claude(
                &["plugin", "update", &plugin.name, "--scope", &plugin.scope],
                &folder,
            ));
        }
    }
    outcome
}

fn claude(arguments: &[&str], folder: &Path) -> Result<()> {
    let mut claude = Command::new("claude");
    claude.args(arguments).current_dir(folder).env(SWITCH, "off").stdin(Stdio::null());
    command::run(&mut claude, LIMIT, || {})?.map_or(Ok(()), |failure| {
        Err(Error::new(format!(
            "`claude {}` {}: {}",
            arguments.join(" "),
            failure.how,
            failure.last_lines()
        )))
    })
}
