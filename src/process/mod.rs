//! Process identity, liveness, signals and ancestry, on Linux and macOS.

mod details;
mod lookout;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod os;
pub mod pid_file;
mod signal;

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

pub use details::Details;
pub use lookout::Lookout;
pub use os::peer_pid;
pub use signal::ReloadSignal;

use crate::tree::disk;

/// The coarsest step of the clocks that date processes and files.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Debug)]
pub struct Process {
    pub pid: i32,
    pub name: String,
    /// The start time as the kernel keeps it, which tells two users of one PID apart.
    birth: u64,
    /// Up to one `TICK` early.
    started: SystemTime,
    parent: i32,
    /// The device number of its controlling terminal.
    terminal: Option<u64>,
    pub is_in_foreground: bool,
    pub is_stopped: bool,
}

impl PartialEq for Process {
    fn eq(&self, other: &Self) -> bool {
        (self.pid, self.birth) == (other.pid, other.birth)
    }
}

impl std::fmt::Display for Process {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "pid {} ({})", self.pid, self.name)
    }
}

impl Process {
    /// `None` where no living process has this PID.
    pub fn find(pid: i32) -> Option<Self> {
        (pid > 0).then(|| os::find(pid)).flatten()
    }

    pub fn current() -> Self {
        Self::find(std::process::id() as i32).expect("this process exists")
    }

    /// A name for this process that no other has during this boot.
    pub fn key(&self) -> String {
        format!("{}-{}", self.pid, self.birth)
    }

    pub fn from_key(key: &str) -> Option<Self> {
        Self::find(key.split_once('-')?.0.parse().ok()?).filter(|found| found.key() == key)
    }

    pub fn is_alive(&self) -> bool {
        Self::find(self.pid).as_ref() == Some(self)
    }

    /// Whether it could have written a file with this time.
    pub fn existed_at(&self, time: SystemTime) -> bool {
        self.started <= time + TICK
    }

    /// A file changed up to this time was read, if at all, in its present state.
    pub fn started(&self) -> SystemTime {
        self.started + TICK
    }

    pub fn age(&self) -> Duration {
        self.started.elapsed().unwrap_or_default()
    }

    pub fn parent(&self) -> Option<Self> {
        Self::find(self.parent).filter(|parent| parent.birth <= self.birth)
    }

    /// Itself, and then its ancestors.
    pub fn lineage(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), Self::parent).take(1000)
    }

    pub fn descends_from(&self, ancestor: &Self) -> bool {
        self.lineage().skip(1).any(|found| found == *ancestor)
    }

    pub fn is_shell(&self) -> bool {
        ["sh", "bash", "dash", "zsh", "fish", "ksh", "tcsh", "csh", "nu"]
            .contains(&self.name.as_str())
    }

    pub fn is_child_of(&self, parent: &Self) -> bool {
        self.parent == parent.pid
    }

    /// As in `pts/3`.
    pub fn terminal(&self) -> Option<String> {
        let device = self.terminal?;
        let mut devices =
            ["/dev/pts", "/dev"].into_iter().flat_map(|folder| disk::children(folder.as_ref()));
        let is_it = |path: &PathBuf| {
            path.symlink_metadata()
                .is_ok_and(|one| one.file_type().is_char_device() && one.rdev() == device)
        };
        Some(devices.find(is_it)?.strip_prefix("/dev").ok()?.display().to_string())
    }

    /// `node` or `bun`, if that is its executable and it runs as our user.
    pub fn runtime_name(&self) -> Option<String> {
        runtime_named(&self.own_executable()?.1).map(str::to_owned)
    }

    /// Our user's Node and Bun processes, and the hosts that are compiled with one.
    pub fn runtimes() -> Vec<Self> {
        let is_wanted =
            |name: &str| runtime_named(name).is_some() || ["pi", "omo", "senpi"].contains(&name);
        let pids = os::pids()
            .into_iter()
            .filter(|&pid| os::executable_name(pid).is_some_and(|name| is_wanted(&name)));
        pids.filter_map(Self::find).filter(|process| process.own_executable().is_some()).collect()
    }

    /// Its executable and that file's name, if it runs as our user and so is safe for us to run.
    pub fn own_executable(&self) -> Option<(PathBuf, String)> {
        os::own_executable(self.pid)
    }
}

fn runtime_named(executable: &str) -> Option<&'static str> {
    match executable.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-') {
        "node" | "nodejs" => Some("node"),
        "bun" | "bun.exe" => Some("bun"),
        _ => None,
    }
}
