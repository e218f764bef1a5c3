//! A running host from `test-fixtures/hosts`, which can be asked what it really runs.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};

pub struct Bot {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Bot {
    /// Returns once the host has loaded its extension.
    pub fn start(command: &mut Command) -> Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(child.stdout.take().expect("piped above"));
        let mut bot = Self { child, answers };
        bot.ask("'ready'")?;
        Ok(bot)
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The value of a JavaScript expression in which `ext` is the serving extension.
    pub fn ask(&mut self, expression: &str) -> Result<String> {
        writeln!(self.child.stdin.as_mut().expect("piped above"), "{expression}")?;
        let mut answer = String::new();
        ensure!(self.answers.read_line(&mut answer)? > 0, "the host ended");
        Ok(answer.trim_end().to_owned())
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }
}

/// The value of an expression in a process that answers on a socket in its `home`.
pub fn ask_socket(home: &Path, pid: u32, expression: &str) -> Result<String> {
    let mut socket = UnixStream::connect(home.join(format!("{pid}.ask")))?;
    socket.set_read_timeout(Some(Duration::from_secs(20)))?;
    socket.write_all(expression.as_bytes())?;
    Ok(std::io::read_to_string(socket)?)
}

impl Drop for Bot {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
