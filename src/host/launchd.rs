//! launchd. Only the three columns of `launchctl list` are read, since `print` has no stable format.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use super::command::{self, Failure};
use super::supervisor::{Job, JobName, JobState, Supervisor, Waiting};
use crate::error::Result;
use crate::process::Process;
use crate::tree::disk;

const DEFAULT_THROTTLE: u64 = 10;

pub struct Launchd;

struct Service {
    label: String,
    /// As in `gui/501/LABEL`.
    target: String,
    main: Process,
}

struct Row {
    main: Option<i32>,
    last_exit: String,
    label: String,
}

fn launchctl(arguments: &[&str]) -> Command {
    let mut command = Command::new("launchctl");
    command.args(arguments);
    command
}

fn list() -> Vec<Row> {
    let row = |line: &str| {
        let mut columns = line.splitn(3, '\t');
        let (pid, last_exit, label) = (columns.next()?, columns.next()?, columns.next()?);
        Some(Row { main: pid.parse().ok(), last_exit: last_exit.into(), label: label.into() })
    };
    command::ask(&mut launchctl(&["list"])).unwrap_or_default().lines().filter_map(row).collect()
}

impl Supervisor for Launchd {
    fn kind(&self) -> &'static str {
        "launchd"
    }

    fn job_around(&self, process: &Process, name: Option<&str>) -> Option<Box<dyn Job>> {
        let mut rows = list();
        // An application that the user opened is listed too, but is no service.
        rows.retain(|row| !row.label.starts_with("application."));
        rows.retain(|row| name.is_none_or(|name| row.label == name));
        let (label, main) = process.lineage().find_map(|above| {
            Some((rows.iter().find(|row| row.main == Some(above.pid))?.label.clone(), above))
        })?;
        // `list` shows root the system's jobs, and anyone else their own.
        let uid = nix::unistd::geteuid();
        let domains = match uid.is_root() {
            true => vec!["system".to_owned()],
            false => vec![format!("gui/{uid}"), format!("user/{uid}")],
        };
        let mut targets = domains.into_iter().map(|domain| format!("{domain}/{label}"));
        let target = targets.find(|one| command::ask(&mut launchctl(&["print", one])).is_some())?;
        Some(Box::new(Service { label, target, main }))
    }

    fn mains(&self, name: &str) -> Vec<Process> {
        list()
            .iter()
            .filter(|row| row.label == name)
            .filter_map(|row| Process::find(row.main?))
            .collect()
    }
}

impl Service {
    fn setting(&self, key: &str) -> Option<plist::Value> {
        let folders = ["/Library/LaunchAgents", "/Library/LaunchDaemons"].map(PathBuf::from);
        let folders = [super::home().join("Library/LaunchAgents")].into_iter().chain(folders);
        let files = folders.flat_map(|folder| disk::children(&folder));
        let mut jobs =
            files.filter_map(|file| plist::Value::from_file(file).ok()?.into_dictionary());
        let is_ours = |job: &plist::Dictionary| {
            job.get("Label").and_then(plist::Value::as_string) == Some(&self.label)
        };
        jobs.find(is_ours)?.remove(key)
    }
}

impl Job for Service {
    fn name(&self) -> Option<JobName> {
        Some(JobName { kind: Launchd.kind(), name: self.label.clone() })
    }

    fn describe(&self) -> String {
        format!("launchd ({})", self.label)
    }

    fn main(&self) -> &Process {
        &self.main
    }

    fn await_turn(&self, waiting: &Waiting) {
        let throttle = self.setting("ThrottleInterval").and_then(|one| one.as_unsigned_integer());
        let throttle = Duration::from_secs(throttle.unwrap_or(DEFAULT_THROTTLE));

        let doing =
            format!("launchd starts {} once in {} s; waiting", self.label, throttle.as_secs());
        waiting.until(waiting.limit, &doing, || self.main.age() > throttle);
    }

    /// Unlike a signal, `kickstart` also brings back a job whose `KeepAlive` would not.
    fn restart(&self, waiting: &Waiting) -> Result<Option<Failure>> {
        let doing = format!("launchd is restarting {}", self.label);
        Ok(waiting.run(&mut launchctl(&["kickstart", "-k", &self.target]), &doing)?.1)
    }

    fn state(&self) -> JobState {
        let Some(row) = list().into_iter().find(|row| row.label == self.label) else {
            return JobState::Waiting;
        };
        // `kickstart` returns once the new process has started.
        match row.main.and_then(Process::find) {
            Some(main) => JobState::Running(main),
            None if row.main.is_some() => JobState::Waiting,
            None => JobState::Crashed(format!("exit status {}", row.last_exit)),
        }
    }

    fn log(&self) -> String {
        let files = ["StandardErrorPath", "StandardOutPath"].into_iter();
        let files = files.filter_map(|key| self.setting(key)?.into_string());
        files
            .map(|file| command::tail(file.as_ref()))
            .find(|log| !log.is_empty())
            .unwrap_or_default()
    }

    fn start_command(&self) -> Option<String> {
        Some(format!("launchctl kickstart {}", self.target))
    }
}
