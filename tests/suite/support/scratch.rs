use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{Run, Runtime};

/// `cargo xtask stress` names the release build.
pub fn tool_path() -> PathBuf {
    std::env::var_os("BUMP_RELOAD_TESTED")
        .unwrap_or(env!("CARGO_BIN_EXE_bump-reload").into())
        .into()
}

/// A folder with a unit, the hosts, a home and a state folder, all of one test's own.
pub struct Scratch {
    pub top: PathBuf,
    pub unit: PathBuf,
    /// Set for every command.
    pub variables: Vec<(&'static str, OsString)>,
    _folder: tempfile::TempDir,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Host {
    /// Calls `hot()`.
    Hot,
    /// Reloads on SIGHUP, with the probe given to `--import`.
    Preloaded,
    /// Reloads on SIGHUP, with no probe.
    Plain,
}

impl Scratch {
    /// Each file of `fixture` begins with a line `--- PATH`.
    pub fn new(fixture: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let scratch = Self { unit: top.join("unit"), top, variables: Vec::new(), _folder: folder };
        for name in ["unit", "home", ".git"] {
            fs::create_dir(scratch.top.join(name)).unwrap();
        }
        xtask::copy_folder(&xtask::repository().join("test-fixtures/hosts"), &scratch.top).unwrap();
        fs::write(scratch.probe(), scratch.tool(&["probe"]).output().unwrap().stdout).unwrap();
        scratch.add(fixture);
        scratch
    }

    pub fn add(&self, fixture: &str) {
        for file in format!("\n{fixture}").split("\n--- ").skip(1) {
            let (name, text) = file.split_once('\n').unwrap_or((file, ""));
            self.write(name, format!("{}\n", text.trim_end()));
        }
    }

    pub fn home(&self) -> PathBuf {
        self.top.join("home")
    }

    pub fn probe(&self) -> PathBuf {
        self.top.join("hosts/bump-reload.mjs")
    }

    pub fn state(&self) -> PathBuf {
        self.home().join(".local/state/bump-reload")
    }

    /// The `journal` or the `sock` of a process's probe.
    pub fn probe_file(&self, bot: &Bot, ending: &str) -> PathBuf {
        self.state().join(format!("probes/{}-0.{ending}", bot.pid()))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.unit.join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, name: &str, from: &str, to: &str) {
        let text = self.read(name);
        assert!(text.contains(from), "no {from:?} in {name}");
        self.write(name, text.replace(from, to));
    }

    /// The stamp with which `importer` imports the file whose name ends in `target`.
    #[track_caller]
    pub fn stamp(&self, importer: &str, target: &str) -> String {
        let text = self.read(importer);
        let rest = text.split_once(&format!("{target}?v=")).expect("no such stamp").1;
        rest[..rest.find(['"', '\'', '`', '&', '#']).unwrap()].to_owned()
    }

    /// Every file of the unit, hidden ones too.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let files = walkdir::WalkDir::new(&self.unit).into_iter().flatten();
        let files =
            files.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path());
        files
            .map(|path| (path.strip_prefix(&self.unit).unwrap().into(), fs::read(path).unwrap()))
            .collect()
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.top.join("home")).env("TOOL", tool_path()).current_dir(&self.unit);
        command.envs(self.variables.iter().cloned());
        command
    }

    pub fn put_first_on_path(&mut self, folder: &Path) {
        let set =
            self.variables.iter().rfind(|(name, _)| *name == "PATH").map(|(_, path)| path.clone());
        self.variables.push(("PATH", xtask::path_with_first(folder, set).unwrap()));
    }

    pub fn tool(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(tool_path());
        command.args(arguments);
        command
    }

    /// `line` is split at spaces.
    pub fn run(&self, line: &str) -> Run {
        println!("$ bump-reload {line}");
        self.tool(&line.split_whitespace().collect::<Vec<_>>()).output().unwrap().into()
    }

    pub fn status(&self, flags: &str) -> Run {
        self.run(&format!("status --json {flags}"))
    }

    /// The main job as JSON, with no watch for a crash unless `flags` ask for one.
    pub fn apply(&self, flags: &str) -> Run {
        let settle = if flags.contains("--settle") { "" } else { "--settle 0" };
        self.run(&format!("--json {settle} {flags}"))
    }

    pub fn bump(&self) -> Run {
        self.run("bump --json").exits(0)
    }

    /// What a fresh Node prints for an ES module's source.
    pub fn node(&self, source: &str) -> String {
        let mut node = self.command("node");
        let run = Run::from(node.args(["--input-type=module", "-e", source]).output().unwrap());
        run.exits(0).stdout.trim_end().to_owned()
    }

    pub fn git(&self, line: &str) {
        let mut git = self.command("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"]);
        Run::from(git.args(line.split_whitespace()).output().unwrap()).exits(0);
    }

    pub fn host(&self, runtime: &Runtime, host: Host) -> Command {
        let mut command = self.command(&runtime.program);
        if host == Host::Preloaded {
            command.arg("--import").arg(self.probe());
        }
        command.arg(self.top.join(if host == Host::Hot {
            "hosts/hot.mjs"
        } else {
            "hosts/reloading.mjs"
        }));
        command
    }

    /// Starts a host on `extension.mjs`.
    pub fn start(&self, runtime: &Runtime, host: Host) -> Bot {
        Bot::start(self.host(runtime, host).arg("extension.mjs"))
    }

    /// A stamped unit, and a host that runs it.
    pub fn running(fixture: &str, runtime: &Runtime, host: Host) -> (Self, Bot) {
        let scratch = Self::new(fixture);
        scratch.bump();
        let bot = scratch.start(runtime, host);
        (scratch, bot)
    }
}

pub struct Bot(pub xtask::bot::Bot);

impl Bot {
    pub fn start(command: &mut Command) -> Self {
        Self(xtask::bot::Bot::start(command).unwrap())
    }

    pub fn ask(&mut self, expression: &str) -> String {
        self.0.ask(expression).unwrap()
    }

    pub fn value(&mut self) -> String {
        self.ask("ext.value")
    }

    pub fn pid(&self) -> u32 {
        self.0.pid()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid() as i32), signal).unwrap();
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.end_services();
        // What the probes had recorded is the first thing to look at when a test fails.
        let journals = fs::read_dir(self.state().join("probes"));
        for file in journals.into_iter().flatten().flatten().filter(|_| std::thread::panicking()) {
            let journal = fs::read_to_string(file.path()).unwrap_or_default();
            println!("{}", journal.replace(self.top.to_str().unwrap(), ""));
        }
    }
}
