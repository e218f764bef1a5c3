//! pm2. Each worker is a job of its own, so that they restart one at a time.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;

use super::command::{self, Failure};
use super::supervisor::{Job, JobName, JobState, Supervisor, Waiting};
use crate::error::Result;
use crate::process::{Process, pid_file};

pub struct Pm2;

struct Worker {
    home: PathBuf,
    app: App,
    main: Process,
}

#[derive(Deserialize)]
struct App {
    name: String,
    pm_id: u64,
    pid: Option<i32>,
    pm2_env: Environment,
}

#[derive(Deserialize)]
struct Environment {
    status: String,
    #[serde(default)]
    restart_time: u64,
    pm_err_log_path: Option<PathBuf>,
}

fn pm2(home: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("pm2");
    command.args(arguments).env("PM2_HOME", home);
    command
}

fn own_home() -> PathBuf {
    super::variable("PM2_HOME").map_or_else(|| super::home().join(".pm2"), PathBuf::from)
}

fn daemon(home: &Path) -> Option<Process> {
    pid_file::owner(&home.join("pm2.pid")).ok()?.ok()
}

/// Any pm2 command would start a daemon where none runs.
fn apps(home: &Path) -> Vec<App> {
    let answer = daemon(home).and_then(|_| command::ask(&mut pm2(home, &["jlist"])));
    // Notices, such as one about an outdated daemon, come before the list.
    let list = answer.as_deref().and_then(|answer| answer.lines().rfind(|l| l.starts_with('[')));
    list.and_then(|list| serde_json::from_str(list).ok()).unwrap_or_default()
}

impl Supervisor for Pm2 {
    fn kind(&self) -> &'static str {
        "pm2"
    }

    fn job_around(&self, process: &Process, name: Option<&str>) -> Option<Box<dyn Job>> {
        let theirs = process.details().variable("PM2_HOME").map(PathBuf::from);
        let is_above = |home: &PathBuf| daemon(home).is_some_and(|one| process.descends_from(&one));
        let home = theirs.into_iter().chain([own_home()]).find(is_above)?;
        let mut apps = apps(&home);
        apps.retain(|app| name.is_none_or(|name| app.name == name));
        let (index, main) = process.lineage().find_map(|above| {
            Some((apps.iter().position(|app| app.pid == Some(above.pid))?, above))
        })?;
        Some(Box::new(Worker { home, app: apps.swap_remove(index), main }))
    }

    fn mains(&self, name: &str) -> Vec<Process> {
        let apps = apps(&own_home()).into_iter().filter(|app| app.name == name);
        apps.filter_map(|app| Process::find(app.pid?)).collect()
    }
}

impl Job for Worker {
    fn name(&self) -> Option<JobName> {
        Some(JobName { kind: Pm2.kind(), name: self.app.name.clone() })
    }

    fn describe(&self) -> String {
        format!("pm2 ({}, id {})", self.app.name, self.app.pm_id)
    }

    fn main(&self) -> &Process {
        &self.main
    }

    /// Its exit code says nothing about the app: it prints a tick over a syntax error.
    fn restart(&self, waiting: &Waiting) -> Result<Option<Failure>> {
        let mut restart = pm2(&self.home, &["restart", &self.app.pm_id.to_string()]);
        Ok(waiting.run(&mut restart, &format!("pm2 is restarting {}", self.app.name))?.1)
    }

    fn state(&self) -> JobState {
        let now = apps(&self.home).into_iter().find(|app| app.pm_id == self.app.pm_id);
        let Some(App { pid, pm2_env: now, .. }) = now else { return JobState::Waiting };
        let crashes = now.restart_time.saturating_sub(self.app.pm2_env.restart_time + 1);
        if crashes > 0 {
            JobState::Crashed(format!("restart {crashes} of a crash loop"))
        } else if matches!(now.status.as_str(), "errored" | "stopped" | "waiting restart") {
            JobState::Crashed(now.status)
        } else {
            pid.and_then(Process::find).map_or(JobState::Waiting, JobState::Running)
        }
    }

    fn log(&self) -> String {
        self.app.pm2_env.pm_err_log_path.as_deref().map(command::tail).unwrap_or_default()
    }

    fn start_command(&self) -> Option<String> {
        Some(format!("pm2 restart {}", self.app.pm_id))
    }
}
