//! Running a program under a time limit, with its output kept for a report.

use std::fs::File;

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::{Duration, Instant};

use nix::libc;
use nix::sys::signal::{SigHandler, Signal, killpg, signal};
use nix::unistd::Pid;

use crate::error::{Context, Result};
use crate::tree::disk::{self, last_bytes};
use crate::tree::write::interrupts;

const KEPT_BYTES: u64 = 64 << 10;
const MAX_ANSWER: u64 = 64 << 20;
const QUESTION_LIMIT: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(2);

/// The process group of the running command, which a terminal's Ctrl-C does not reach.
static GROUP: AtomicI32 = AtomicI32::new(0);

#[derive(Clone)]
pub struct Failure {
    /// Completes a sentence that begins with the command.
    pub how: String,
    pub output: String,
}

impl Failure {
    pub fn last_lines(&self) -> String {
        last_lines(&self.output)
    }
}

/// A command from the configuration. Nothing is ever spliced into its text: further arguments
/// reach it as `"$@"`.
pub fn shell(script: &str, folder: &Path) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "bump-reload"]).current_dir(folder).stdin(Stdio::null());
    command
}

/// Calls `on_wait` while it runs. At the limit, the command and all that it started are killed.
pub fn run(command: &mut Command, limit: Duration, on_wait: impl Fn()) -> Result<Option<Failure>> {
    run_into(command, None, limit, on_wait)
}

/// As `run`, and returns what it printed on its standard output.
pub fn capture(
    command: &mut Command,
    limit: Duration,
    on_wait: impl Fn(),
) -> Result<(String, Option<Failure>)> {
    let program = Path::new(command.get_program()).to_owned();
    let mut printed = tempfile::tempfile().cannot("run", &program)?;
    let failure = run_into(command.stdin(Stdio::null()), Some(&printed), limit, on_wait)?;
    Ok((last_bytes(&mut printed, MAX_ANSWER).cannot("run", &program)?, failure))
}

/// The output of a question to a supervisor, unless that is missing or fails.
pub fn ask(command: &mut Command) -> Option<String> {
    let (answer, failure) = capture(command, QUESTION_LIMIT, || {}).ok()?;
    failure.is_none().then_some(answer)
}

/// The end of a log file.
pub fn tail(file: &Path) -> String {
    let read = disk::open(file).and_then(|(mut log, _)| last_bytes(&mut log, KEPT_BYTES));
    last_lines(&read.unwrap_or_default())
}

pub fn last_lines(text: &str) -> String {
    let lines: Vec<_> = text.trim_end().lines().collect();
    lines[lines.len().saturating_sub(20)..].join("\n")
}

fn run_into(
    command: &mut Command,
    stdout: Option<&File>,
    limit: Duration,
    on_wait: impl Fn(),
) -> Result<Option<Failure>> {
    let program = Path::new(command.get_program()).to_owned();
    let mut run = || {
        let mut log = tempfile::tempfile()?;
        command
            .stdout(stdout.unwrap_or(&log).try_clone()?)
            .stderr(log.try_clone()?)
            .process_group(0);
        let mut child = command.spawn()?;
        let _forwarding = Forwarding::to(child.id() as i32);
        let started = Instant::now();
        let how = loop {
            match child.try_wait()? {
                Some(status) if status.success() => return Ok(None),
                Some(status) => break format!("failed ({status})"),
                None if started.elapsed() > limit => {
                    killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL)?;
                    child.wait()?;
                    break format!("did not finish in {} s", limit.as_secs_f64());
                }
                None => on_wait(),
            }
            std::thread::sleep(POLL);
        };
        std::io::Result::Ok(Some(Failure { how, output: last_bytes(&mut log, KEPT_BYTES)? }))
    };
    run().cannot("run", &program)
}

/// While it lives, a signal that ends us ends the command too.
struct Forwarding(Vec<(Signal, SigHandler)>);

impl Forwarding {
    fn to(group: i32) -> Self {
        GROUP.store(group, Ordering::SeqCst);
        let previous = |one| {
            let previous = set_handler(one, SigHandler::Handler(forward))?;
            // Under `nohup`, an ignored signal stays ignored.
            if matches!(previous, SigHandler::SigIgn) {
                set_handler(one, previous);
            }
            Some((one, previous))
        };
        Self(interrupts().iter().filter_map(previous).collect())
    }
}

impl Drop for Forwarding {
    fn drop(&mut self) {
        for (one, previous) in &self.0 {
            set_handler(*one, *previous);
        }
    }
}

fn set_handler(one: Signal, handler: SigHandler) -> Option<SigHandler> {
    // SAFETY: the only handler that this program installs is `forward`.
    unsafe { signal(one, handler) }.ok()
}

extern "C" fn forward(number: libc::c_int) {
    // SAFETY: all three calls are async-signal-safe, and `GROUP` is our own child's group.
    unsafe {
        libc::kill(-GROUP.load(Ordering::SeqCst), number);
        libc::signal(number, libc::SIG_DFL);
        libc::raise(number);
    }
}
