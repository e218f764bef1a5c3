//! The signals that may ask for a reload, and sending one.

use std::fmt;
use std::str::FromStr;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{Process, os};

/// A signal that neither Node nor Bun catches unless the program asks for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ReloadSignal(Signal);

impl FromStr for ReloadSignal {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let name = name.trim().to_uppercase();
        let name = name.strip_prefix("SIG").unwrap_or(&name);
        let why = match name {
            "HUP" => return Ok(Self(Signal::SIGHUP)),
            "USR2" => return Ok(Self(Signal::SIGUSR2)),
            "ALRM" => return Ok(Self(Signal::SIGALRM)),
            "WINCH" => return Ok(Self(Signal::SIGWINCH)),
            "TERM" | "INT" | "QUIT" | "KILL" => "ends a process",
            "USR1" => "opens Node's debugger",
            _ => "is not a reload signal",
        };
        Err(format!("`{name}` {why}; use HUP, USR2, ALRM or WINCH"))
    }
}

impl fmt::Display for ReloadSignal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.as_str())
    }
}

impl Process {
    pub fn handles(&self, signal: ReloadSignal) -> bool {
        self.catches(signal.0)
    }

    pub fn catches_usr1(&self) -> bool {
        self.catches(Signal::SIGUSR1)
    }

    fn catches(&self, signal: Signal) -> bool {
        os::caught_signals(self.pid).unwrap_or(0) >> (signal as u32 - 1) & 1 == 1
    }

    /// Only an approved inspection may call this.
    pub fn open_inspector(&self) -> Result<(), String> {
        self.send(ReloadSignal(Signal::SIGUSR1))
    }

    /// Sends `signal` only if this is still the same process and it still has a handler.
    pub fn send(&self, signal: ReloadSignal) -> Result<(), String> {
        if !self.handles(signal) || !self.is_alive() {
            return Err("it has ended, or has no handler".into());
        }
        kill(Pid::from_raw(self.pid), signal.0).map_err(|errno| errno.desc().to_owned())
    }

    /// Ends it by `signal`, unless it has ended already. Only an approved restart may call this.
    pub fn end(&self, signal: Signal) -> nix::Result<()> {
        if self.is_alive() { kill(Pid::from_raw(self.pid), signal) } else { Ok(()) }
    }
}
