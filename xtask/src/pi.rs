//! Real pi, offline, in a scratch home.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::terminal::Terminal;
use crate::{repository, tools};

/// A version of pi, and what runs it.
#[derive(Clone)]
pub struct Pi {
    pub name: String,
    runtime: PathBuf,
    script: PathBuf,
}

/// A session at a terminal. `test-fixtures/pi/ask.ts` answers for it.
pub struct Session {
    pub terminal: Terminal,
    home: PathBuf,
}

impl Pi {
    pub fn current(runtime: &tools::Runtime) -> Result<Self> {
        Self::of("1.11.0", "@earendil-works/pi-coding-agent/dist/bundle/cli.js", runtime)
    }

    pub fn older(runtime: &tools::Runtime) -> Result<Self> {
        Self::of("0.73.1", "@mariozechner/pi-coding-agent/dist/cli.js", runtime)
    }

    fn of(version: &str, script: &str, runtime: &tools::Runtime) -> Result<Self> {
        let name = format!("pi {version} on {}", runtime.name);
        Ok(Self {
            name,
            runtime: runtime.program.clone(),
            script: tools::node_modules()?.join(script),
        })
    }

    /// `options` are the runtime's.
    pub fn command(&self, home: &Path, options: &[&str]) -> Result<Command> {
        let extensions = home.join(".pi/agent/extensions");
        fs::create_dir_all(&extensions)?;
        // Where Bun finds no such folder, it downloads the packages that an extension names.
        fs::create_dir_all(home.join("../node_modules"))?;
        if !extensions.join("zz-ask.ts").exists() {
            fs::copy(repository().join("test-fixtures/pi/ask.ts"), extensions.join("zz-ask.ts"))?;
        }
        let mut command = Command::new(&self.runtime);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command
            .env("HOME", home)
            .env("TMPDIR", home)
            .env("PI_OFFLINE", "1")
            .env("PI_TELEMETRY", "0");
        command.env("NODE_COMPILE_CACHE", repository().join("target/tmp/compile-cache"));
        command.args(options).arg(&self.script).arg("--no-session").current_dir(home);
        Ok(command)
    }
}

impl Session {
    pub fn start(command: Command, home: &Path) -> Result<Self> {
        let session = Self { terminal: Terminal::start(command)?, home: home.to_owned() };
        crate::wait_until(|| session.ask("starts").is_ok())
            .map_err(|error| error.context(session.terminal.screen()))?;
        Ok(session)
    }

    pub fn ask(&self, expression: &str) -> Result<String> {
        crate::bot::ask_socket(&self.home, self.terminal.pid(), expression)
    }

    /// What the extension under test has registered with the live session.
    pub fn value(&self) -> Result<String> {
        self.ask("pi.getCommands().find(({ name }) => name === 'value')?.description")
    }

    /// Types a line as a person would: the Enter key follows once the editor has the text.
    pub fn enter(&mut self, line: &str) -> Result<()> {
        self.draft(line)?;
        self.terminal.press("\r")
    }

    pub fn draft(&mut self, text: &str) -> Result<()> {
        self.terminal.press(&format!("\x1b[200~{text}\x1b[201~"))?;
        crate::wait_until(|| {
            self.ask("ctx.ui.getEditorText()").is_ok_and(|now| now == text.replace('\n', " "))
        })
    }

    /// Types `/reload`, and waits for its end.
    pub fn reload(&mut self) -> Result<()> {
        let before = self.ask("starts")?;
        self.enter("/reload")?;
        crate::wait_until(|| self.ask("starts").is_ok_and(|now| now != before))
    }
}
