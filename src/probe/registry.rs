//! The living probes in the state folder: `PID-THREAD.journal`, each with its `.sock`.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Journal, Request, socket};
use crate::process::{self, Details, Process};
use crate::tree::disk::{self, name_of};

const READ_BYTES: usize = 64 << 10;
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
    file: BufReader<File>,
    partial_line: Vec<u8>,
    details: OnceCell<Details>,
}

impl Registry {
    pub fn new(folder: PathBuf) -> Self {
        let mut registry = Self { folder, known: HashSet::new(), probes: Vec::new() };
        registry.refresh();
        registry
    }

    pub fn is_intact(&self) -> bool {
        self.probes.iter().all(Probe::is_intact)
    }

    /// Takes in new probes and new events, and returns the probes that had any.
    pub fn refresh(&mut self) -> Vec<usize> {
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
        (0..self.probes.len()).filter(|&index| self.probes[index].catch_up()).collect()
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
        let (journal, partial_line, details) = Default::default();
        let file = BufReader::with_capacity(READ_BYTES, file);
        Some(Self { process, thread, is_confirmed, journal, socket, file, partial_line, details })
    }

    fn catch_up(&mut self) -> bool {
        let before = self.journal.position;
        loop {
            match self.file.read_until(b'\n', &mut self.partial_line) {
                Ok(_) if self.partial_line.ends_with(b"\n") => {
                    self.journal.add_line(&self.partial_line);
                    self.partial_line.clear();
                }
                Ok(_) => break,
                Err(cause) => {
                    self.journal.damage =
                        Some(format!("its probe's journal cannot be read: {cause}"));
                    break;
                }
            }
        }
        self.journal.position > before
    }

    /// Whether reading on gives what reading afresh would.
    fn is_intact(&self) -> bool {
        let mut file = self.file.get_ref();
        let facts = file.metadata().ok().zip(file.stream_position().ok());
        facts.is_some_and(|(metadata, read)| metadata.nlink() > 0 && metadata.len() >= read)
            && self.is_confirmed
            && self.is_alive()
    }

    pub fn details(&self) -> &Details {
        self.details.get_or_init(|| self.process.details())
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
