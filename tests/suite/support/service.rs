//! Bots that a supervisor runs: `test-fixtures/hosts/service.mjs`, found and asked by their sockets.

use std::path::Path;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{Scratch, wait_until};

/// An edit to `helper.cjs` needs a restart, and one to `words.mjs` only a reload.
pub const SERVICE: &str = r#"
--- extension.mjs
import helper from "./helper.cjs";
import { word } from "./words.mjs";
export const value = `${helper} ${word}`;
--- helper.cjs
module.exports = "old";
--- words.mjs
export const word = "one";
"#;

/// A supervisor that ends when its standard input does.
pub struct Keeper(Child);

impl Scratch {
    pub fn stamped(fixture: &str) -> Self {
        let scratch = Self::new(fixture);
        scratch.bump();
        scratch
    }

    /// The script and arguments of a bot that can be found `by` its `probe`, a `lock`, or `nothing`.
    pub fn service(&self, by: &str) -> [String; 3] {
        let text = |path: &Path| path.to_str().unwrap().to_owned();
        [text(&self.top.join("hosts/service.mjs")), text(&self.path("extension.mjs")), by.into()]
    }

    /// The bots that answer, each with its PID and its value.
    pub fn services(&self) -> Vec<(u32, String)> {
        let sockets = std::fs::read_dir(self.home()).unwrap().flatten();
        let pids =
            sockets.filter_map(|one| one.file_name().to_str()?.strip_suffix(".ask")?.parse().ok());
        let ask = |pid| xtask::bot::ask_socket(&self.home(), pid, "ext.value").ok();
        let mut all: Vec<_> =
            pids.filter_map(|pid| Some((pid, ask(pid).filter(|v| !v.is_empty())?))).collect();
        all.sort();
        all
    }

    pub fn values(&self) -> Vec<String> {
        self.services().into_iter().map(|(_, value)| value).collect()
    }

    pub fn await_services(&self, count: usize) -> Vec<u32> {
        wait_until(|| self.services().len() == count);
        self.services().into_iter().map(|(pid, _)| pid).collect()
    }

    pub fn keeper(&self, by: &str) -> Command {
        let mut command = self.command("node");
        command.arg(self.top.join("hosts/keeper.mjs")).arg("node").args(self.service(by));
        command.stdin(Stdio::piped()).stderr(std::fs::File::create(self.top.join("log")).unwrap());
        command
    }

    /// Ends the bots that this test's supervisors have left behind.
    pub(super) fn end_services(&self) {
        let is_service = |pid: &u32| {
            xtask::bot::ask_socket(&self.home(), *pid, "process.pid")
                .is_ok_and(|own| own == pid.to_string())
        };
        for pid in self.services().into_iter().map(|(pid, _)| pid).filter(is_service) {
            let _ = kill(Pid::from_raw(pid as i32), Signal::SIGKILL);
        }
    }
}

impl Keeper {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}
