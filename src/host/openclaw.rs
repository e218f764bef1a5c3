//! OpenClaw. Only the gateway's own answers count: its CLI calls a plugin `loaded` whatever runs,
//! and says `ok` to a restart that keeps the old code.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use serde_json::Value;

use super::command::Failure;
use super::{Account, Control, Host, Job, JobName, JobState, Setup, Waiting};
use super::{expand, home, read_json, variable};
use crate::error::{Error, Result};
use crate::process::{Process, pid_file};
use crate::project::{Manifest, Unit, extensions_in};
use crate::tree::disk::{folder_of, name_of};

const PROGRAM: &str = "openclaw";
const MANIFEST: &str = "openclaw.plugin.json";

pub struct OpenClaw;

#[derive(Clone)]
struct Gateway {
    process: Process,
    lock_file: PathBuf,
    lock: Lock,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Lock {
    /// New after each restart, also one in place.
    owner_id: Option<String>,
    config_path: PathBuf,
    state_dir: PathBuf,
    port: u16,
}

fn lock_in(state: &Path) -> PathBuf {
    state.join(format!("tmp/openclaw-{}/gateway.state.lock", nix::unistd::geteuid()))
}

fn own_lock() -> PathBuf {
    lock_in(&own_state())
}

fn own_state() -> PathBuf {
    let path = |text: String, home: &Path| expand(&text, home, Path::new(""));
    let home = variable("OPENCLAW_HOME").map_or_else(home, |text| path(text, &home()));
    let profile = variable("OPENCLAW_PROFILE").filter(|name| name != "default");
    let folder = profile.map_or(".openclaw".into(), |name| format!(".openclaw-{name}"));
    variable("OPENCLAW_STATE_DIR").map_or(home.join(folder), |text| path(text, &home))
}

impl Gateway {
    fn of(lock_file: PathBuf) -> Option<Self> {
        let process = pid_file::owner(&lock_file).ok()?.ok()?;
        Some(Self { process, lock: serde_json::from_value(read_json(&lock_file)).ok()?, lock_file })
    }

    /// Runs the CLI against this gateway, whichever our own environment would select.
    fn cli(&self, arguments: &[&str], waiting: &Waiting) -> Result<(Value, Option<Failure>)> {
        let mut command = Command::new(PROGRAM);
        command.args(arguments).arg("--json").env_remove("OPENCLAW_GATEWAY_URL");
        command.env("OPENCLAW_STATE_DIR", &self.lock.state_dir);
        command.env("OPENCLAW_CONFIG_PATH", &self.lock.config_path);
        command.env("OPENCLAW_GATEWAY_PORT", self.lock.port.to_string());
        let doing = format!("running `{PROGRAM} {}`", arguments.join(" "));
        let (printed, failure) = waiting.run(&mut command, &doing)?;
        let json: Value = serde_json::from_str(&printed).unwrap_or_default();
        let message = json["error"]["message"].as_str().map(str::to_owned);
        let failure = failure.map(|one| Failure { output: message.unwrap_or(one.output), ..one });
        Ok((json, failure))
    }

    fn ask(&self, arguments: &[&str], waiting: &Waiting) -> Result<Value> {
        match self.cli(arguments, waiting)? {
            (json, None) if json.is_object() => Ok(json),
            (_, failure) => {
                let cause = failure.map_or("gave no JSON".into(), |failure| {
                    format!(
                        "{}: {}",
                        failure.how,
                        failure.output.lines().next().unwrap_or_default()
                    )
                });
                Err(Error::new(format!("`{PROGRAM} {}` {cause}", arguments.join(" "))))
            }
        }
    }

    fn call(&self, method: &str, waiting: &Waiting) -> Result<Value> {
        self.ask(&["gateway", "call", method, "--port", &self.lock.port.to_string()], waiting)
    }
}

impl Host for OpenClaw {
    fn name(&self) -> &'static str {
        PROGRAM
    }

    fn manifest_key(&self) -> &'static str {
        PROGRAM
    }

    fn recognises(&self, unit: &Unit) -> bool {
        unit.root.join(MANIFEST).exists()
    }

    /// Its reload reads a fresh copy, and without one no stamp helps.
    fn needs_stamps(&self) -> bool {
        false
    }

    fn processes(&self, unit: &Unit) -> Vec<Process> {
        let gateway = Gateway::of(own_lock()).filter(|_| unit.reload.pid_file.is_none());
        gateway.map(|gateway| gateway.process).into_iter().collect()
    }

    /// Up to 2026.9.4 it restarts on that signal.
    fn uses_usr1(&self, process: &Process) -> bool {
        process
            .details()
            .arguments
            .iter()
            .take(2)
            .any(|one| name_of(one.as_ref()).starts_with(PROGRAM))
    }

    fn extension_folders(&self) -> Vec<PathBuf> {
        vec![own_state().join("extensions")]
    }

    fn listed_paths(&self) -> Vec<(PathBuf, String, PathBuf)> {
        let by_default = || own_state().join("openclaw.json");
        let file = variable("OPENCLAW_CONFIG_PATH")
            .map_or_else(by_default, |text| expand(&text, &home(), "".as_ref()));
        let settings = read_json(&file);
        let texts = settings["plugins"]["load"]["paths"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        // Where any other path leads depends on the gateway's folder and variables.
        let texts = texts.filter(|text| text.starts_with(['/', '~']) && !text.contains('$'));
        texts
            .map(|text| (file.clone(), text.to_owned(), expand(text, &home(), "".as_ref())))
            .collect()
    }

    fn control(&self, process: &Process, unit: &Unit) -> Option<Box<dyn Control>> {
        let locks = unit.reload.pid_file.iter().cloned().chain([own_lock()]);
        let gateway = locks.filter_map(Gateway::of).find(|gateway| gateway.process == *process)?;
        Some(Box::new(gateway))
    }

    fn entries(&self, root: &Path) -> Vec<PathBuf> {
        if !root.join(MANIFEST).exists() {
            return Vec::new();
        }
        let declared =
            Manifest::read(root).ok().flatten().and_then(|one| one.extensions(PROGRAM).ok());
        let entries = declared.filter(|all| !all.is_empty()).unwrap_or_else(|| extensions_in(root));
        entries.into_iter().flat_map(fs::canonicalize).collect()
    }

    fn setup(&self) -> Setup {
        let is_elsewhere = own_lock() != lock_in(&home().join(".openclaw"));
        Setup { pid_file: is_elsewhere.then(own_lock), ..Setup::default() }
    }
}

fn plugins(listing: &Value) -> impl Iterator<Item = &Value> {
    listing["plugins"].as_array().into_iter().flatten()
}

impl Control for Gateway {
    fn account(&self, unit: &Unit, waiting: &Waiting) -> Result<Option<Account>> {
        // The gateway does not tell where a plugin lies. Its configuration does, through the CLI.
        let configured = self.ask(&["plugins", "list"], waiting)?;
        let entry_of = |plugin: &Value| fs::canonicalize(plugin["source"].as_str()?).ok();
        let own_id = &read_json(&unit.root.join(MANIFEST))["id"];
        let plugin = plugins(&configured)
            .find(|plugin| entry_of(plugin).is_some_and(|entry| unit.is_entry(&entry)))
            .or_else(|| plugins(&configured).find(|plugin| plugin["id"] == *own_id));
        let Some((id, entry)) = plugin.and_then(|one| one["id"].as_str().zip(entry_of(one))) else {
            return Ok(None);
        };

        let running = self.call("plugins.list", waiting)?;
        let Some(plugin) = plugins(&running).find(|one| one["id"] == id && one["enabled"] == true)
        else {
            return Ok(None);
        };
        let (is_active, error) = match plugin["runtime"]["state"].as_str() {
            Some(state) => (state == "active", plugin["runtime"]["error"].clone()),
            // Versions that cannot reload a plugin list no state either.
            None => {
                let health = &self.call("health", waiting)?["plugins"];
                let error =
                    health["errors"].as_array().into_iter().flatten().find(|e| e["id"] == id);
                let is_loaded =
                    health["loaded"].as_array().is_some_and(|all| all.contains(&id.into()));
                (
                    is_loaded && error.is_none(),
                    error.map_or(Value::Null, |one| one["error"].clone()),
                )
            }
        };
        let program = which::which(PROGRAM).ok().and_then(|link| fs::canonicalize(link).ok());
        Ok(Some(Account {
            id: id.to_owned(),
            entry,
            error: (!is_active).then(|| error.as_str().unwrap_or("it is not loaded").to_owned()),
            generation: running["generation"].as_u64(),
            install: program
                .map(|one| folder_of(&one).join("package.json"))
                .filter(|one| one.exists()),
        }))
    }

    fn reload_name(&self) -> &'static str {
        "`openclaw plugins reload`"
    }

    fn reload(&self, ids: &[&str], waiting: &Waiting) -> Result<Option<Failure>> {
        if let Some(id) = ids.iter().find(|id| id.starts_with('-')) {
            return Err(Error::new(format!("`{id}` would be taken for a flag, not for a plugin")));
        }
        let (receipt, failure) = self.cli(&[&["plugins", "reload"], ids].concat(), waiting)?;
        // A digest is there only for a plugin that the gateway has read anew.
        let is_read = |id: &&str| receipt["runtime"]["sourceDigests"][id].is_string();
        let unread = || Failure { how: "did not read it anew".into(), output: receipt.to_string() };
        Ok(failure.or_else(|| (!ids.iter().all(is_read)).then(unread)))
    }

    fn job(&self) -> Box<dyn Job> {
        Box::new(self.clone())
    }
}

impl Job for Gateway {
    fn name(&self) -> Option<JobName> {
        None
    }

    fn describe(&self) -> String {
        "`openclaw gateway restart`".into()
    }

    fn main(&self) -> &Process {
        &self.process
    }

    /// With `--safe` the request goes to this gateway, and not to a service that may be another.
    fn restart(&self, waiting: &Waiting) -> Result<Option<Failure>> {
        Ok(self.cli(&["gateway", "restart", "--safe"], waiting)?.1)
    }

    fn state(&self) -> JobState {
        match Self::of(self.lock_file.clone()) {
            Some(now) if now.process != self.process => JobState::Running(now.process),
            Some(now) if now.lock.owner_id != self.lock.owner_id => JobState::InPlace,
            _ => JobState::Waiting,
        }
    }
}
