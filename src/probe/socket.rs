//! Requests to a probe: one line of JSON each way, on a connection of its own.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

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

pub fn connect(path: &Path) -> io::Result<UnixStream> {
    let descriptor =
        socket::socket(AddressFamily::Unix, SockType::Stream, SockFlag::empty(), None)?;
    let stream = UnixStream::from(descriptor);
    stream.set_write_timeout(Some(CONNECT_LIMIT))?;
    // A socket's path is short. On Linux an open folder has a short name, whatever its own.
    let folder = std::fs::File::open(folder_of(path))?;
    let short = format!("/proc/self/fd/{}/{}", folder.as_raw_fd(), name_of(path));
    let address = UnixAddr::new(path).or_else(|_| UnixAddr::new(short.as_str()))?;
    socket::connect(stream.as_raw_fd(), &address)?;
    Ok(stream)
}

/// The request waits in the socket until the process is free, even after we have gone.
pub fn send(path: &Path, request: &Request) -> io::Result<UnixStream> {
    let mut json = serde_json::to_value(request)?;
    json["protocol"] = PROTOCOL.into();
    let mut stream = connect(path)?;
    stream.write_all(format!("{json}\n").as_bytes())?;
    Ok(stream)
}

pub fn ask(path: &Path, request: &Request, limit: Duration) -> io::Result<Answer> {
    let stream = send(path, request)?;
    let deadline = Instant::now() + limit;
    let (mut answer, mut length) = ([0; MAX_ANSWER], 0);
    // The limit is for the whole answer, however slowly it comes.
    while !answer[..length].contains(&b'\n') {
        let left = deadline.checked_duration_since(Instant::now()).filter(|left| !left.is_zero());
        stream.set_read_timeout(Some(left.ok_or(io::ErrorKind::WouldBlock)?))?;
        match (&stream).read(&mut answer[length..])? {
            0 => break,
            count => length += count,
        }
    }
    Ok(serde_json::from_slice(&answer[..length])?)
}
