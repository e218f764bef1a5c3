//! Asking an unprepared Node process, through the V8 inspector, which sources it has compiled.

mod client;
mod closer;
mod ports;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use self::client::Client;
use crate::process::Process;
use crate::state::State;
use crate::tree::disk;
use crate::tree::write::interrupts;

const DEFAULT_PORT: u16 = 9229;

/// One generation of a file. It has been compiled, which does not show that it ran.
pub struct Script {
    pub file: PathBuf,
    pub text: String,
}

/// A process that may be inspected.
pub struct Target {
    process: Process,
    port: u16,
}

impl Target {
    /// Or else why it must be left alone. `mentions_signal` is a file of its own that names SIGUSR1.
    pub fn new(process: &Process, mentions_signal: Option<&Path>) -> Result<Self, String> {
        let details = process.details();
        let options = details.variable("NODE_OPTIONS").and_then(shlex::split).unwrap_or_default();
        let options = [options, details.arguments].concat();
        let (host, port) = configured_address(&options);
        let is_loopback = host == "localhost"
            || host
                .trim_matches(['[', ']'])
                .parse()
                .is_ok_and(|ip: std::net::IpAddr| ip.is_loopback());
        let why = if process.runtime_name().as_deref() != Some("node") {
            "it is not a Node process of yours".into()
        } else if let Some(host) = crate::host::HOSTS.iter().find(|host| host.uses_usr1(process)) {
            format!("{} takes SIGUSR1 for its own", host.name())
        } else if let Some(file) = mentions_signal {
            format!("{} mentions SIGUSR1, and may take it for its own", file.display())
        } else if !process.catches_usr1() || options.iter().any(|one| one == "--disable-sigusr1") {
            "its inspector is disabled".into()
        } else if !is_loopback {
            format!("its inspector is set to listen on {host}, beyond the loopback")
        } else if process.is_stopped || Process::current().descends_from(process) {
            "it is stopped or waiting for this command, so the port would open unattended".into()
        } else if !ports::shares_our_network(process) {
            "it is in another network namespace".into()
        } else {
            return Ok(Self { process: process.clone(), port });
        };
        Err(why)
    }

    /// Each generation of the files that `is_wanted` accepts, oldest first. The inspector is left as
    /// it was found; an interrupt waits for that.
    pub fn scripts(
        &self,
        is_wanted: &dyn Fn(&Path) -> bool,
        limit: Duration,
        state: &State,
    ) -> Result<Vec<Script>, String> {
        let _ = interrupts().thread_block();
        let scripts = self.inspect(is_wanted, limit, state);
        let _ = interrupts().thread_unblock();
        scripts
    }

    fn inspect(
        &self,
        is_wanted: &dyn Fn(&Path) -> bool,
        limit: Duration,
        state: &State,
    ) -> Result<Vec<Script>, String> {
        let before = ports::listening(&self.process);
        // It outlasts a run that is killed, so that the next one closes the port.
        let reminder = state.inspector_reminder(&self.process).map_err(|error| error.message)?;
        let remembered = disk::read_lossy(&reminder).parse().ok();
        let open =
            before.iter().find(|one| [Some(self.port), remembered].contains(&Some(one.port())));
        let address = match open {
            Some(address) => *address,
            None => {
                disk::replace(&reminder, b"").map_err(|cause| cause.to_string())?;
                let address = self.open(&before, limit)?;
                let _ = disk::replace(&reminder, address.port().to_string().as_bytes());
                address
            }
        };
        let connect = || Client::connect(address, &self.process, limit);
        let scripts = connect().and_then(|mut client| client.scripts(is_wanted));
        if reminder.exists() {
            let _ = connect().map(Client::close_inspector);
            let is_closed = || (!ports::listening(&self.process).contains(&address)).then_some(());
            let still_open =
                format!("its inspector is still open on {address}; run again to close it");
            poll(limit, is_closed).ok_or(still_open)?;
            let _ = std::fs::remove_file(reminder);
        }
        scripts.map_err(|cause| format!("its inspector failed: {cause}"))
    }

    fn open(&self, before: &[SocketAddr], limit: Duration) -> Result<SocketAddr, String> {
        self.process.open_inspector()?;
        let new = || {
            let mut now = ports::listening(&self.process);
            now.retain(|one| !before.contains(one));
            // A process that sets its title hides the port that its command line named.
            let port = now.iter().find(|one| one.port() == self.port).or(now.first()).copied();
            (port.is_some() || !self.process.is_alive()).then_some(port)
        };
        poll(limit, new).flatten().ok_or_else(|| {
            format!(
                "it opened no inspector: port {} may be taken, or it is blocked; should that open \
                 later, another run with `--inspect` closes it",
                self.port
            )
        })
    }
}

fn poll<T>(limit: Duration, look: impl Fn() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    loop {
        match look() {
            None if began.elapsed() < limit => std::thread::sleep(Duration::from_millis(5)),
            result => return result,
        }
    }
}

/// Where Node's options have it listen. Each gives `[HOST:]PORT` or a host alone, and the last wins.
fn configured_address(options: &[String]) -> (String, u16) {
    let (mut host, mut port) = ("127.0.0.1".to_owned(), DEFAULT_PORT);
    for (index, option) in options.iter().enumerate() {
        let value = match option.split_once('=') {
            Some(("--inspect" | "--inspect-brk" | "--inspect-wait", value)) => value,
            Some(("--inspect-port" | "--debug-port", value)) => value,
            None if option == "--inspect-port" => options.get(index + 1).map_or("", String::as_str),
            _ => continue,
        };
        let (before, after) = value.rsplit_once(':').unwrap_or(("", value));
        match after.parse() {
            Ok(number) if before.is_empty() => port = number,
            Ok(number) => (host, port) = (before.to_owned(), number),
            Err(_) => host = value.to_owned(),
        }
    }
    (host, port)
}
