//! A supervisor with no command of its own, which starts its child again when that ends.
//! Nothing shows that a parent will do so, so only the one that the user named counts.

use std::path::PathBuf;

use nix::sys::signal::Signal;

use super::command::{self, Failure};
use super::supervisor::{Job, JobName, JobState, Supervisor, Waiting};
use crate::error::Result;
use crate::process::Process;

pub struct Respawn;

struct Child {
    /// Part of the parent's command line.
    name: String,
    parent: Process,
    main: Process,
    siblings: Vec<Process>,
    log: Option<PathBuf>,
}

/// A shell at a prompt starts nothing again, whatever a setting says.
pub fn can_respawn(parent: &Process) -> bool {
    let has_script = || parent.details().arguments.iter().skip(1).any(|one| !one.starts_with('-'));
    parent.pid != 1 && (!parent.is_shell() || has_script())
}

fn children(parent: &Process) -> Vec<Process> {
    Process::all().into_iter().filter(|process| process.is_child_of(parent)).collect()
}

impl Supervisor for Respawn {
    fn kind(&self) -> &'static str {
        "respawn"
    }

    fn job_around(&self, process: &Process, name: Option<&str>) -> Option<Box<dyn Job>> {
        let name = name?.to_owned();
        let (main, parent) = process.lineage().find_map(|main| {
            let parent =
                main.parent().filter(|one| one.details().command_line().contains(&name))?;
            Some((main, parent))
        })?;
        let log = std::fs::read_link(format!("/proc/{}/fd/2", main.pid)).ok();
        let siblings = children(&parent);
        can_respawn(&parent)
            .then(|| Box::new(Child { name, parent, main, siblings, log }) as Box<dyn Job>)
    }

    fn mains(&self, _name: &str) -> Vec<Process> {
        Vec::new()
    }
}

impl Job for Child {
    fn name(&self) -> Option<JobName> {
        Some(JobName { kind: Respawn.kind(), name: self.name.clone() })
    }

    fn describe(&self) -> String {
        format!("its parent, {}", self.parent)
    }

    fn main(&self) -> &Process {
        &self.main
    }

    fn restart(&self, waiting: &Waiting) -> Result<Option<Failure>> {
        let failure = |how: String| Ok(Some(Failure { how, output: String::new() }));
        if !self.parent.is_alive() {
            return failure("was not begun, because the parent has ended".into());
        }
        let doing = format!("waiting for {} to end", self.main);
        let steps = match waiting.kill_after {
            Some(grace) => vec![(Signal::SIGTERM, grace), (Signal::SIGKILL, waiting.limit)],
            None => vec![(Signal::SIGTERM, waiting.limit)],
        };
        for (signal, time) in steps {
            if let Err(errno) = self.main.end(signal) {
                return failure(format!("failed ({})", errno.desc()));
            }
            if waiting.until(time, &doing, || !self.main.is_alive()) {
                return Ok(None);
            }
        }
        failure("did not end it with SIGTERM, and no `kill-after` is set".into())
    }

    fn state(&self) -> JobState {
        if !self.parent.is_alive() {
            return JobState::Crashed("the parent has ended".into());
        }
        // The parent may run other programs between starts, such as `sleep`.
        let is_new =
            |child: &Process| child.name == self.main.name && !self.siblings.contains(child);
        children(&self.parent).into_iter().find(is_new).map_or(JobState::Waiting, JobState::Running)
    }

    fn log(&self) -> String {
        self.log.as_deref().map(command::tail).unwrap_or_default()
    }
}
