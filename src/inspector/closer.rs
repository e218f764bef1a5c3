//! Node can crash when its inspector's connection is reset, as it would be if we were killed or gave
//! up waiting. So a second process shares the connection, and closes it properly once we let go.

use std::io;
use std::net::TcpStream;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// Waits for the end of its input, sends a WebSocket close frame, and reads what is still to come.
const SCRIPT: &str = r"read _; printf '\210\200\0\0\0\0'; command -p cat <&1 >/dev/null";

pub struct Closer(Child);

impl Closer {
    pub fn of(stream: &TcpStream) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT]).process_group(0).stdin(Stdio::piped()).stderr(Stdio::null());
        shell.stdout(OwnedFd::from(stream.try_clone()?)).spawn().map(Self)
    }
}

impl Drop for Closer {
    /// Waiting ends its input.
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}
