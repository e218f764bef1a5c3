//! systemd, as the user's manager and as the system's.

use std::collections::HashMap;
use std::process::Command;
use std::time::Duration;

use super::command::{self, Failure};
use super::supervisor::{Job, JobName, JobState, Supervisor, Waiting};
use crate::error::Result;
use crate::process::Process;

pub const USER: Systemd = Systemd { kind: "systemd-user", flag: "--user" };
pub const SYSTEM: Systemd = Systemd { kind: "systemd", flag: "--system" };

/// Starts that are this far apart stay within the default limit of five in ten seconds.
const START_GAP: Duration = Duration::from_millis(2100);

#[derive(Clone, Copy)]
pub struct Systemd {
    kind: &'static str,
    flag: &'static str,
}

struct Service {
    manager: Systemd,
    unit: String,
    main: Process,
}

impl Systemd {
    fn systemctl(&self, verb: &[&str], unit: &str) -> Command {
        let mut command = Command::new("systemctl");
        command.args([self.flag, "--no-ask-password"]).args(verb).args(["--", unit]);
        // cron and editors may leave out the variable by which systemctl finds the user's manager.
        if super::variable("XDG_RUNTIME_DIR").is_none() {
            command.env("XDG_RUNTIME_DIR", format!("/run/user/{}", nix::unistd::geteuid()));
        }
        command
    }

    fn properties(&self, unit: &str) -> HashMap<String, String> {
        let wanted = "--property=Id,MainPID,ActiveState,SubState,Result,NRestarts";
        let answer = command::ask(&mut self.systemctl(&["show", wanted], unit)).unwrap_or_default();
        let pairs = answer.lines().filter_map(|line| line.split_once('='));
        pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    }
}

fn main_of(properties: &HashMap<String, String>) -> Option<Process> {
    Process::find(properties.get("MainPID")?.parse().ok()?)
}

/// The service whose control group holds the process, and whether a user's manager runs it.
fn service_of(process: &Process) -> Option<(String, bool)> {
    let groups = std::fs::read_to_string(format!("/proc/{}/cgroup", process.pid)).ok()?;
    let is_managed = |line: &&str| line.starts_with("0::") || line.contains(":name=systemd:");
    let path = groups.lines().find(is_managed)?.splitn(3, ':').nth(2)?;
    let mut units = path.rsplit('/').filter(|p| p.ends_with(".service") || p.ends_with(".scope"));
    // A user's manager is a service too, but never a consumer's wrapper.
    let unit =
        units.next().filter(|unit| unit.ends_with(".service") && !unit.starts_with("user@"))?;
    Some((unit.trim_start_matches('_').to_owned(), units.any(|above| above.starts_with("user@"))))
}

impl Supervisor for Systemd {
    fn kind(&self) -> &'static str {
        self.kind
    }

    fn job_around(&self, process: &Process, name: Option<&str>) -> Option<Box<dyn Job>> {
        let (unit, _) =
            service_of(process).filter(|(_, by_user)| *by_user == (self.flag == "--user"))?;
        let properties = self.properties(name.unwrap_or(&unit));
        let main = main_of(&properties).filter(|_| properties.get("Id") == Some(&unit))?;
        Some(Box::new(Service { manager: *self, unit, main }))
    }

    fn mains(&self, name: &str) -> Vec<Process> {
        main_of(&self.properties(name)).into_iter().collect()
    }
}

impl Job for Service {
    fn name(&self) -> Option<JobName> {
        Some(JobName { kind: self.manager.kind, name: self.unit.clone() })
    }

    fn describe(&self) -> String {
        format!("systemd ({})", self.unit)
    }

    fn main(&self) -> &Process {
        &self.main
    }

    /// systemd ends the whole control group, orphans included.
    fn holds_us(&self) -> bool {
        let us = Process::current();
        us.descends_from(&self.main) || service_of(&us) == service_of(&self.main)
    }

    fn await_turn(&self, waiting: &Waiting) {
        let doing = format!("keeping {} within its start limit", self.unit);
        waiting.until(START_GAP, &doing, || self.main.age() > START_GAP);
    }

    fn restart(&self, waiting: &Waiting) -> Result<Option<Failure>> {
        // Under a stricter limit the service would be stopped and then refused its start. This is
        // systemd's way to exempt a start that someone asked for.
        command::ask(&mut self.manager.systemctl(&["reset-failed"], &self.unit));
        let doing = format!("systemd is restarting {}", self.unit);
        Ok(waiting.run(&mut self.manager.systemctl(&["restart"], &self.unit), &doing)?.1)
    }

    fn state(&self) -> JobState {
        let properties = self.manager.properties(&self.unit);
        let get = |key: &str| properties.get(key).map_or("", String::as_str);
        let is_down = matches!(get("ActiveState"), "failed" | "inactive");
        if is_down || get("SubState").starts_with("auto-restart") {
            JobState::Crashed(format!("{}, result {}", get("SubState"), get("Result")))
        } else if !matches!(get("NRestarts"), "" | "0") {
            JobState::Crashed(format!("restart {} of a crash loop", get("NRestarts")))
        } else {
            main_of(&properties).map_or(JobState::Waiting, JobState::Running)
        }
    }

    fn log(&self) -> String {
        let unit = if self.manager.flag == "--user" { "--user-unit" } else { "--unit" };
        let mut journalctl = Command::new("journalctl");
        journalctl.args(["--lines=20", "--output=cat", "--no-pager", "--quiet"]);
        command::ask(journalctl.arg(format!("{unit}={}", self.unit))).unwrap_or_default()
    }

    fn start_command(&self) -> Option<String> {
        let flag = if self.manager.flag == "--user" { " --user" } else { "" };
        Some(format!("systemctl{flag} restart {}", self.unit))
    }
}
