//! What all supervisors have in common, and finding the job that a process belongs to.

use std::fmt;
use std::process::Command;
use std::str::FromStr;
use std::time::{Duration, Instant};

use super::SUPERVISORS;
use super::command::{self, Failure};
use crate::error::Result;
use crate::process::Process;
use crate::project::Reload;
use crate::report::Live;

/// A program that keeps processes running.
pub trait Supervisor: Sync {
    /// What stands before the colon in the `supervisor` setting.
    fn kind(&self) -> &'static str;

    /// The job whose main process is `process` or its nearest ancestor. `name` is the configured one.
    fn job_around(&self, process: &Process, name: Option<&str>) -> Option<Box<dyn Job>>;

    /// The main processes of the jobs with this name.
    fn mains(&self, name: &str) -> Vec<Process>;
}

/// One process that something will start again.
pub trait Job {
    /// `None` where the `supervisor` setting cannot name it.
    fn name(&self) -> Option<JobName>;

    /// Who brings it back, to follow the word "through".
    fn describe(&self) -> String;

    /// Its main process when it was found.
    fn main(&self) -> &Process;

    /// Whether restarting it would end this very command.
    fn holds_us(&self) -> bool {
        Process::current().descends_from(self.main())
    }

    /// Waits, while the old process still serves, until the supervisor would take another start.
    fn await_turn(&self, _waiting: &Waiting) {}

    fn restart(&self, waiting: &Waiting) -> Result<Option<Failure>>;

    /// How it stands after `restart`.
    fn state(&self) -> JobState;

    /// The end of its log.
    fn log(&self) -> String {
        String::new()
    }

    /// The command that starts it when it is down.
    fn start_command(&self) -> Option<String> {
        None
    }
}

pub enum JobState {
    /// Nothing has been started yet, or there is no telling.
    Waiting,
    Running(Process),
    /// The old process has restarted itself.
    InPlace,
    /// What was started has ended. The text gives the supervisor's word for it.
    Crashed(String),
}

/// A time limit, and the line that shows the wait.
pub struct Waiting<'a> {
    pub limit: Duration,
    /// How long a process has to end before it is killed, if it ever is.
    pub kill_after: Option<Duration>,
    live: &'a Live,
}

impl<'a> Waiting<'a> {
    pub fn new(reload: &Reload, live: &'a Live) -> Self {
        Self { limit: reload.patience(), kill_after: reload.kill_after, live }
    }

    /// Runs the command to its end or the limit, and returns its standard output.
    pub fn run(&self, command: &mut Command, doing: &str) -> Result<(String, Option<Failure>)> {
        command::capture(command, self.limit, || self.live.show(doing))
    }

    /// Waits for at most `time`, and returns whether `is_done` came true.
    pub fn until(&self, time: Duration, doing: &str, is_done: impl Fn() -> bool) -> bool {
        let began = Instant::now();
        while !is_done() {
            if began.elapsed() > time {
                return false;
            }
            self.live.show(doing);
            std::thread::sleep(Duration::from_millis(10));
        }
        true
    }
}

/// The `supervisor` setting, as in `systemd-user:bot.service`.
#[derive(Clone, PartialEq)]
pub struct JobName {
    pub kind: &'static str,
    pub name: String,
}

impl JobName {
    pub fn mains(&self) -> Vec<Process> {
        supervisors(Some(self)).flat_map(|supervisor| supervisor.mains(&self.name)).collect()
    }
}

impl FromStr for JobName {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let kinds = SUPERVISORS.map(Supervisor::kind);
        let (kind, name) = text.split_once(':').unwrap_or_default();
        let kind = kinds.into_iter().find(|known| known.eq_ignore_ascii_case(kind.trim()));
        let kind = kind.filter(|_| !name.trim().is_empty());
        kind.map(|kind| Self { kind, name: name.trim().to_owned() })
            .ok_or_else(|| format!("expected KIND:NAME, where KIND is one of {}", kinds.join(", ")))
    }
}

impl fmt::Display for JobName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.kind, self.name)
    }
}

/// The job that is nearest above `process`. Only the `configured` one counts, if there is one.
pub fn job_around(process: &Process, configured: Option<&JobName>) -> Option<Box<dyn Job>> {
    let name = configured.map(|job| job.name.as_str());
    let jobs = supervisors(configured).filter_map(|one| one.job_around(process, name));
    let distance = |job: &dyn Job| process.lineage().position(|above| above == *job.main());
    let ranked = jobs.filter_map(|job| Some((distance(&*job)?, job)));
    ranked.min_by_key(|(distance, _)| *distance).map(|(_, job)| job)
}

fn supervisors(configured: Option<&JobName>) -> impl Iterator<Item = &'static dyn Supervisor> {
    SUPERVISORS.into_iter().filter(move |one| configured.is_none_or(|job| job.kind == one.kind()))
}
