//! The living probes in the state folder: `PID-THREAD.journal`, each with its `.sock`.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::reader::Reader;
use super::socket::Socket;
use super::{Interest, Journal, Request};
use crate::process::{self, Details, Process};
use crate::tree::disk::{self, name_of};

/// A probe writes this file when it finds its own deleted. The others look within two seconds.
const RESTORED: &str = "restored";
const RESTORING: Duration = Duration::from_millis(2500);
const STAMPS_LIMIT: Duration = Duration::from_millis(200);
/// macOS allows a program only 256 descriptors by default, and each journal takes one.
const MAX_HOLDING_SOCKETS: usize = 8;

pub struct Registry {
    folder: PathBuf,
    pub interest: Interest,
    known: HashSet<String>,
    /// Only ever added to, so that an index names a probe.
    pub probes: Vec<Probe>,
}

pub struct Probe {
    pub process: Process,
    /// 0 for the main thread.
    pub thread: u32,
    /// The socket's owner is `process`, by the kernel's word.
    pub is_confirmed: bool,
    /// It has only the lines of interest, unless it was read whole.
    pub journal: Journal,
    pub socket: Socket,
    /// `None` once it has failed.
    reader: Option<Reader>,
    details: OnceCell<Details>,
}

impl Registry {
    pub fn new(folder: PathBuf, interest: Interest) -> Self {
        let mut registry = Self { folder, interest, known: HashSet::new(), probes: Vec::new() };
        registry.refresh();
        registry
    }

    pub fn is_intact(&self) -> bool {
        self.probes.iter().all(Probe::is_intact)
    }

    /// Takes in new probes and new events, and returns the probes that had any.
    pub fn refresh(&mut self) -> Vec<usize> {
        if self.add_new() && self.await_restoring() {
            self.add_new();
        }
        (0..self.probes.len())
            .filter(|&index| self.probes[index].catch_up(&self.interest))
            .collect()
    }

    pub fn read_whole(&mut self, index: usize) {
        let probe = &mut self.probes[index];
        match probe.reader.as_mut().map(|reader| reader.stop_skimming(&mut probe.journal)) {
            Some(Err(cause)) => probe.fail(cause),
            _ if probe.journal.position == 0 => drop(probe.catch_up(&self.interest)),
            _ => {}
        }
    }

    /// Returns whether there were any.
    fn add_new(&mut self) -> bool {
        let before = self.probes.len();
        let files = disk::children(&self.folder);
        let mut names: Vec<_> = files.iter().filter_map(|file| parse_name(file)).collect();
        names.dedup();
        for (pid, thread) in names {
            let path = self.folder.join(format!("{pid}-{thread}.journal"));
            let Some(process) = Process::find(pid) else {
                let _ = (fs::remove_file(path.with_extension("sock")), fs::remove_file(&path));
                continue;
            };
            let key = format!("{}-{thread}", process.key());
            let may_hold = self.probes.len() < MAX_HOLDING_SOCKETS;
            let socket = Socket::new(path.with_extension("sock"), may_hold);
            if !self.known.contains(&key)
                && let Some(probe) = Probe::open(&path, socket, process, thread)
            {
                self.known.insert(key);
                self.probes.push(probe);
            }
        }
        self.probes.len() > before
    }

    /// The first probe to come back must not pass for the only one. Returns whether it waited.
    fn await_restoring(&self) -> bool {
        let restored = fs::metadata(self.folder.join(RESTORED)).and_then(|file| file.modified());
        let left =
            restored.ok().and_then(|at| RESTORING.checked_sub(at.elapsed().unwrap_or_default()));
        left.map(std::thread::sleep).is_some()
    }
}

fn parse_name(path: &Path) -> Option<(i32, u32)> {
    let (name, ending) = name_of(path).split_once('.')?;
    let (pid, thread) = name.split_once('-').filter(|_| ["journal", "sock"].contains(&ending))?;
    Some((pid.parse().ok()?, thread.parse().ok()?))
}

impl Probe {
    fn open(path: &Path, socket: Socket, process: Process, thread: u32) -> Option<Self> {
        let is_confirmed = match socket.connect() {
            Ok(stream) if process::peer_pid(&stream) == Some(process.pid) => true,
            Ok(_) => return None,
            // A worker thread that has ended leaves its files in a process that lives on.
            Err(_)
                if thread != 0 || !process.existed_at(path.metadata().ok()?.modified().ok()?) =>
            {
                return None;
            }
            Err(_) => false,
        };
        let (journal, details) = Default::default();
        let mut probe =
            Self { process, thread, is_confirmed, journal, socket, reader: None, details };
        probe.reader = Reader::open(path).map_err(|cause| probe.fail(cause)).ok();
        Some(probe)
    }

    fn fail(&mut self, cause: io::Error) {
        self.journal.damage = Some(format!("its probe's journal cannot be read: {cause}"));
        self.reader = None;
    }

    /// Returns whether there is anything new.
    fn catch_up(&mut self, interest: &Interest) -> bool {
        let before = self.journal.position;
        match self.reader.as_mut().map(|reader| reader.catch_up(&mut self.journal, interest)) {
            Some(Err(cause)) => self.fail(cause),
            // It writes its first line before it listens.
            Some(Ok(())) if self.is_confirmed && self.journal.position == 0 => {
                self.fail(io::Error::other("it is empty"))
            }
            _ => return self.journal.position > before || self.reader.is_none(),
        }
        true
    }

    /// Whether reading on gives what reading afresh would.
    fn is_intact(&self) -> bool {
        self.reader
            .as_ref()
            .is_some_and(|reader| reader.is_at(&self.socket.path.with_extension("journal")))
            && self.is_confirmed
            && self.is_alive()
    }

    pub fn details(&self) -> &Details {
        self.details.get_or_init(|| self.process.details())
    }

    pub fn is_alive(&self) -> bool {
        self.process.is_alive() && (self.thread == 0 || self.socket.connect().is_ok())
    }

    /// Requests on separate connections may overtake each other, so this waits for the answer.
    /// A process that is too busy to give one reads them in the order in which they came.
    pub fn add_stamps(&self, stamps: &BTreeMap<PathBuf, String>) -> io::Result<()> {
        match self.socket.ask(&Request::Stamp { stamps }, STAMPS_LIMIT) {
            Err(cause) if cause.kind() != io::ErrorKind::WouldBlock => Err(cause),
            _ => Ok(()),
        }
    }

    /// Whether the process answers within `limit`.
    pub fn ping(&mut self, limit: Duration) -> bool {
        let answer = self.socket.ask(&Request::Ping, limit);
        if answer.as_ref().is_ok_and(|answer| !answer.complete) {
            self.journal.damage = Some("a part of its probe's journal is missing".into());
        }
        answer.is_ok()
    }
}
