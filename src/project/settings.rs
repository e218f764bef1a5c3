//! How a unit's consumers are found, reloaded and restarted. A flag overrides its setting.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use crate::host::JobName;
use crate::process::ReloadSignal;

#[derive(Clone, Default)]
pub struct Reload {
    /// The paths as the user gave them, symlinks and all.
    pub paths: Vec<PathBuf>,
    pub pids: Vec<i32>,
    pub pid_file: Option<PathBuf>,
    pub state_file: Option<PathBuf>,
    /// What only new code writes into the state file, and into its log.
    pub state_field: Option<String>,
    pub log_file: Option<PathBuf>,
    pub log_line: Option<String>,
    pub signal: Option<ReloadSignal>,
    pub reload_command: Option<String>,
    pub timeout: Option<Duration>,
    pub settle: Option<Duration>,
    pub restart: Option<Restart>,
    pub restart_command: Option<String>,
    pub supervisor: Option<JobName>,
    /// The job's main process only starts the consumer.
    pub is_wrapped: bool,
    pub kill_after: Option<Duration>,
}

/// Whether a run may go on to a restart.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Restart {
    #[default]
    Never,
    Ask,
    Always,
}

/// Who puts the stamps into the URLs.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Delivery {
    Source,
    Loader,
}

impl Reload {
    pub fn or(self, other: Self) -> Self {
        // A way of reloading that is named on the command line replaces the configured one.
        let has_way = self.signal.is_some() || self.reload_command.is_some();
        Self {
            paths: self.paths,
            pids: self.pids,
            pid_file: self.pid_file.or(other.pid_file),
            state_file: self.state_file.or(other.state_file),
            signal: if has_way { self.signal } else { other.signal },
            reload_command: if has_way { self.reload_command } else { other.reload_command },
            timeout: self.timeout.or(other.timeout),
            settle: self.settle.or(other.settle),
            restart: self.restart.max(other.restart),
            restart_command: self.restart_command.or(other.restart_command),
            supervisor: self.supervisor.or(other.supervisor),
            is_wrapped: self.is_wrapped || other.is_wrapped,
            ..other
        }
    }

    /// How long a consumer has to show the new code.
    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(10))
    }

    /// The same for what is slow by nature: a restart, a host's own command, a person.
    pub fn patience(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(120))
    }

    /// How long a consumer is watched for a crash.
    pub fn settle(&self) -> Duration {
        self.settle.unwrap_or(Duration::from_secs(1))
    }

    pub fn restart(&self) -> Restart {
        self.restart.unwrap_or_default()
    }
}

impl FromStr for Restart {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        one_of(word)
    }
}

impl FromStr for Delivery {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        one_of(word)
    }
}

fn one_of<T: clap::ValueEnum>(word: &str) -> Result<T, String> {
    T::from_str(word.trim(), true).map_err(|_| {
        let values = T::value_variants().iter().filter_map(T::to_possible_value);
        let names: Vec<_> = values.map(|value| format!("\"{}\"", value.get_name())).collect();
        format!("expected one of {}", names.join(", "))
    })
}

pub fn seconds(count: f64) -> Result<Duration, &'static str> {
    let is_in_range = (0.0..=86_400.0).contains(&count);
    is_in_range
        .then(|| Duration::from_secs_f64(count))
        .ok_or("expected seconds, as a number from 0 to 86400")
}
