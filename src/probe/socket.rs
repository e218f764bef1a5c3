//! Requests to a probe: one line of JSON each way, on a connection of its own.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, UnixAddr};
use serde::{Deserialize, Serialize};

use super::PROTOCOL;
use crate::tree::disk::{folder_of, name_of};

/// Connecting blocks only when a stuck process has let its whole backlog fill.
const CONNECT_LIMIT: Duration = Duration::from_millis(100);
const MAX_ANSWER: usize = 4096;

#[derive(Serialize)]
#[serde(tag = "request", rename_all = "kebab-case")]
pub enum Request<'a> {
    Ping,
    Reload {
        handle: u32,
        /// As with `Stamp`, to save a connection.
        #[serde(skip_serializing_if = "Option::is_none")]
        stamps: Option<&'a BTreeMap<PathBuf, String>>,
    },
    /// Have the companion reload its host.
    ReloadHost,
    /// From now on, load each of these files under its stamp.
    Stamp {
        stamps: &'a BTreeMap<PathBuf, String>,
    },
    /// Go back to these stamps, or to none.
    Restore {
        former: &'a BTreeMap<PathBuf, Option<String>>,
    },
    /// Record how the host's import of this URL ended.
    Outcome {
        url: &'a str,
    },
}

#[derive(Deserialize)]
pub struct Answer {
    /// No event was lost.
    pub complete: bool,
}

pub struct Socket {
    pub path: PathBuf,
    /// Whether it may hold a connection between calls, which saves time and takes a descriptor.
    may_hold: bool,
    next: Cell<Option<UnixStream>>,
    /// Closing it at once would cost the process an error, just as it begins to reload.
    last: Cell<Option<UnixStream>>,
}

impl Socket {
    pub fn new(path: PathBuf, may_hold: bool) -> Self {
        Self { path, may_hold, next: Cell::default(), last: Cell::default() }
    }

    pub fn connect(&self) -> io::Result<UnixStream> {
        let descriptor =
            socket::socket(AddressFamily::Unix, SockType::Stream, SockFlag::empty(), None)?;
        fcntl(&descriptor, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        let stream = UnixStream::from(descriptor);
        stream.set_write_timeout(Some(CONNECT_LIMIT))?;
        // A socket's path is short. On Linux an open folder has a short name, whatever its own.
        let folder = std::fs::File::open(folder_of(&self.path))?;
        let short = format!("/proc/self/fd/{}/{}", folder.as_raw_fd(), name_of(&self.path));
        let address = UnixAddr::new(&self.path).or_else(|_| UnixAddr::new(short.as_str()))?;
        socket::connect(stream.as_raw_fd(), &address)?;
        Ok(stream)
    }

    /// Lets the process accept the next request's connection while we work out the request.
    pub fn connect_ahead(&self) {
        if self.may_hold {
            self.next.set(self.next.take().or_else(|| self.connect().ok()));
        }
    }

    /// The request waits in the socket until the process is free, even after we have gone.
    pub fn send(&self, request: &Request) -> io::Result<()> {
        self.write(request).map(|stream| self.last.set(self.may_hold.then_some(stream)))
    }

    pub fn ask(&self, request: &Request, limit: Duration) -> io::Result<Answer> {
        let stream = self.write(request)?;
        let deadline = Instant::now() + limit;
        let (mut answer, mut length) = ([0; MAX_ANSWER], 0);
        // The limit is for the whole answer, however slowly it comes.
        while !answer[..length].contains(&b'\n') {
            let left =
                deadline.checked_duration_since(Instant::now()).filter(|left| !left.is_zero());
            stream.set_read_timeout(Some(left.ok_or(io::ErrorKind::WouldBlock)?))?;
            match (&stream).read(&mut answer[length..])? {
                0 => break,
                count => length += count,
            }
        }
        Ok(serde_json::from_slice(&answer[..length])?)
    }

    fn write(&self, request: &Request) -> io::Result<UnixStream> {
        let mut json = serde_json::to_value(request)?;
        json["protocol"] = PROTOCOL.into();
        let mut stream = self.next.take().map_or_else(|| self.connect(), Ok)?;
        stream.write_all(format!("{json}\n").as_bytes())?;
        Ok(stream)
    }
}
