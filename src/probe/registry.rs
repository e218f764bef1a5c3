//! The living probes in the state folder: `PID-THREAD.journal`, each with its `.sock`.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Journal, Request, socket};
use crate::process::{self, Process};
use crate::tree::disk::{self, name_of};

const STAMPS_LIMIT: Duration = Duration::from_millis(200);

pub struct Registry {
    folder: PathBuf,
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
    pub journal: Journal,
    socket: PathBuf,
    file: File,
    partial_line: Vec<u8>,
}

impl Registry {
    pub fn new(folder: PathBuf) -> Self {
        let mut registry = Self { folder, known: HashSet::new(), probes: Vec::new() };
        registry.refresh();
        registry
    }

    /// Takes in new probes and new events, and returns whether there were any.
    pub fn refresh(&mut self) -> bool {
        for path in disk::children(&self.folder) {
            let Some((pid, thread)) = parse_name(&path) else { continue };
            let Some(process) = Process::find(pid) else {
                let _ = (fs::remove_file(path.with_extension("sock")), fs::remove_file(&path));
                continue;
            };
            let key = format!("{}-{thread}", process.key());
            if !self.known.contains(&key)
                && let Some(probe) = Probe::open(&path, process, thread)
            {
                self.known.insert(key);
                self.probes.push(probe);
            }
        }
        self.probes.iter_mut().map(Probe::catch_up).filter(|grew| *grew).count() > 0
    }
}

fn parse_name(path: &Path) -> Option<(i32, u32)> {
    let (pid, thread) = name_of(path).strip_suffix(".journal")?.split_once('-')?;
    Some((pid.parse().ok()?, thread.parse().ok()?))
}

impl Probe {
    fn open(path: &Path, process: Process, thread: u32) -> Option<Self> {
        let (file, metadata) = disk::open(path).ok()?;
        let socket = path.with_extension("sock");
        let is_confirmed = match socket::connect(&socket) {
            Ok(stream) if process::peer_pid(&stream) == Some(process.pid) => true,
            Ok(_) => return None,
            // A worker thread that has ended leaves its files in a process that lives on.
            Err(_) if thread != 0 || !process.existed_at(metadata.modified().ok()?) => return None,
            Err(_) => false,
        };
        let (journal, partial_line) = Default::default();
        Some(Self { process, thread, is_confirmed, journal, socket, file, partial_line })
    }

    fn catch_up(&mut self) -> bool {
        let before = self.journal.position;
        if let Err(cause) = self.file.read_to_end(&mut self.partial_line) {
            self.journal.damage = Some(format!("its probe's journal cannot be read: {cause}"));
        }
        let whole = memchr::memrchr(b'\n', &self.partial_line).map_or(0, |end| end + 1);
        let lines = self.partial_line[..whole].split_inclusive(|&byte| byte == b'\n');
        lines.for_each(|line| self.journal.add_line(line));
        self.partial_line.drain(..whole);
        self.journal.position > before
    }

    pub fn is_alive(&self) -> bool {
        self.process.is_alive() && (self.thread == 0 || socket::connect(&self.socket).is_ok())
    }

    pub fn send(&self, request: &Request) -> io::Result<()> {
        socket::send(&self.socket, request).map(drop)
    }

    /// Requests on separate connections may overtake each other, so this waits for the answer.
    /// A process that is too busy to give one reads them in the order in which they came.
    pub fn add_stamps(&self, stamps: &BTreeMap<PathBuf, String>) -> io::Result<()> {
        match socket::ask(&self.socket, &Request::Stamp { stamps }, STAMPS_LIMIT) {
            Err(cause) if cause.kind() != io::ErrorKind::WouldBlock => Err(cause),
            _ => Ok(()),
        }
    }

    /// Whether the process answers within `limit`.
    pub fn ping(&mut self, limit: Duration) -> bool {
        let answer = socket::ask(&self.socket, &Request::Ping, limit);
        if answer.as_ref().is_ok_and(|answer| !answer.complete) {
            self.journal.damage = Some("its probe could not write all of its journal".into());
        }
        answer.is_ok()
    }
}
