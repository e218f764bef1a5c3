//! Hosts and supervisors, one file each, and running other programs on a unit's behalf.

pub mod command;
pub mod compile;
mod launchd;
mod openclaw;
mod pi;
mod pm2;
mod respawn;
mod supervisor;
mod systemd;

use std::path::{Path, PathBuf};
use std::str::FromStr;

pub use respawn::can_respawn;
pub use supervisor::{Job, JobName, JobState, Waiting, job_around};

use self::command::Failure;
use self::supervisor::Supervisor;
use crate::error::Result;
use crate::process::Process;
use crate::project::Unit;

pub const HOSTS: [&dyn Host; 4] = [&pi::PI, &pi::OMO, &pi::SENPI, &openclaw::OpenClaw];

const SUPERVISORS: [&dyn Supervisor; 5] =
    [&pm2::Pm2, &systemd::USER, &systemd::SYSTEM, &launchd::Launchd, &respawn::Respawn];

/// A program that loads extensions.
pub trait Host: Sync {
    fn name(&self) -> &'static str;

    /// The key in `package.json` under which its `extensions` are listed.
    fn manifest_key(&self) -> &'static str;

    /// Whether the unit's files, or their place, show that it is meant for this host.
    fn recognises(&self, unit: &Unit) -> bool;

    /// Whether stamps in the source are known to load there, and to help.
    fn needs_stamps(&self) -> bool;

    /// Its processes that may have loaded the unit, and that no probe would reveal.
    fn processes(&self, unit: &Unit) -> Vec<Process>;

    /// Whether this is one of its processes, set up to load the unit.
    fn would_load(&self, _process: &Process, _unit: &Unit) -> bool {
        false
    }

    /// Whether this is one of its processes, and SIGUSR1 would do more than open the inspector.
    fn uses_usr1(&self, _process: &Process) -> bool {
        false
    }

    /// The folders in which it looks for the user's extensions.
    fn extension_folders(&self) -> Vec<PathBuf>;

    /// The local paths in its settings: the file, the path as it is written, and where that leads.
    fn listed_paths(&self) -> Vec<(PathBuf, String, PathBuf)>;

    /// Why this process of its own takes no signal, and what to do about that.
    fn refusal(&self, _process: &Process) -> Option<(String, String)> {
        None
    }

    /// A way to ask this process of its own about the unit, and to have it reloaded.
    fn control(&self, _process: &Process, _unit: &Unit) -> Option<Box<dyn Control>> {
        None
    }

    /// The files by which it is set up to load something, or would load `root`.
    fn entries(&self, root: &Path) -> Vec<PathBuf>;

    /// What `init` adds for it.
    fn setup(&self) -> Setup;
}

/// A running host's own commands.
pub trait Control {
    /// What it says about the unit. `None` where it does not load it.
    fn account(&self, unit: &Unit, waiting: &Waiting) -> Result<Option<Account>>;

    /// The command that `reload` runs, for reports.
    fn reload_name(&self) -> &'static str;

    fn reload(&self, ids: &[&str], waiting: &Waiting) -> Result<Option<Failure>>;

    /// Its own restart, for where no supervisor has it.
    fn job(&self) -> Box<dyn Job>;
}

#[derive(Clone)]
pub struct Account {
    /// The host's name for the unit.
    pub id: String,
    pub entry: PathBuf,
    /// Why it is not serving.
    pub error: Option<String>,
    /// Changes with each reload. A host that cannot reload has none.
    pub generation: Option<u64>,
    /// A file that changes when the host is upgraded.
    pub install: Option<PathBuf>,
}

#[derive(Default)]
pub struct Setup {
    pub files: Vec<(PathBuf, &'static str)>,
    /// A JSON settings file, and a path to put first in its `extensions`.
    pub first_extension: Option<(PathBuf, String)>,
    /// Its lock, where a run could not find that by itself.
    pub pid_file: Option<PathBuf>,
    pub advice: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct HostName(usize);

impl HostName {
    pub fn host(self) -> &'static dyn Host {
        HOSTS[self.0]
    }
}

impl FromStr for HostName {
    type Err = String;

    fn from_str(name: &str) -> std::result::Result<Self, String> {
        let index = HOSTS.iter().position(|host| host.name().eq_ignore_ascii_case(name.trim()));
        index.map(Self).ok_or_else(|| {
            format!("`{name}` is not a known host; use {}", HOSTS.map(Host::name).join(", "))
        })
    }
}

/// Why the process takes no signal, if it is a host's that does not, and what to do about that.
pub fn refusal(process: &Process) -> Option<(String, String)> {
    HOSTS.iter().find_map(|host| host.refusal(process))
}

/// A path from a host's settings or variables, which may begin with `~`.
fn expand(path: &str, home: &Path, base: &Path) -> PathBuf {
    match path.strip_prefix("~/") {
        Some(rest) => home.join(rest),
        None if path == "~" => home.to_owned(),
        None => base.join(path),
    }
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

pub fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

/// `Null` where the file is missing or is not JSON. Comments and bare keys are allowed.
pub fn read_json(file: &Path) -> serde_json::Value {
    let text = crate::tree::disk::read_text(file).unwrap_or_default();
    let parsed = jsonc_parser::cst::CstRootNode::parse(&text, &Default::default());
    parsed.ok().and_then(|root| root.to_serde_value()).unwrap_or_default()
}
