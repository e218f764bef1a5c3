//! pi, and its forks omo and senpi. A companion extension speaks for each session (`src/probe`);
//! this finds the places from which they load, and the sessions that have no companion yet.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Host, Setup, expand, home, read_json, variable};
use crate::graph::is_script;
use crate::probe::{PI_COMPANION_FOLDER as COMPANION, is_companion};
use crate::process::Process;
use crate::project::{Manifest, Unit, extensions_in};
use crate::tree::disk::{self, name_of};

pub const PI: Pi = Pi { name: "pi", folder: ".pi", variable: "PI_CODING_AGENT_DIR" };
pub const OMO: Pi = Pi { name: "omo", folder: ".omo", variable: "OMO_CODING_AGENT_DIR" };
pub const SENPI: Pi = Pi { name: "senpi", folder: ".senpi", variable: "SENPI_CODING_AGENT_DIR" };

pub struct Pi {
    name: &'static str,
    /// Its folder in a home or a project.
    folder: &'static str,
    variable: &'static str,
}

impl Pi {
    fn agent_folder(&self, home: &Path, setting: Option<&str>) -> PathBuf {
        let by_default = || home.join(self.folder).join("agent");
        setting.map_or_else(by_default, |path| expand(path, home, Path::new("")))
    }

    fn own_agent_folder(&self) -> PathBuf {
        self.agent_folder(&home(), variable(self.variable).as_deref())
    }

    /// Its title is its name. Where the runtime cannot set one, its script shows what it is.
    fn is_session(&self, process: &Process) -> bool {
        let is_its_script = |script: &String| {
            let package = if self.name == "pi" { "pi-coding-agent" } else { self.name };
            name_of(script.as_ref()) == self.name || script.contains(&format!("/{package}/dist/"))
        };
        process.name == self.name
            || ["node", "bun", "bun.exe"].contains(&process.name.as_str())
                && process.details().arguments.iter().take(3).any(is_its_script)
    }

    /// The agent folder of a session that is set up to load the unit.
    fn loading(&self, process: &Process, unit: &Unit) -> Option<PathBuf> {
        let details = self.is_session(process).then(|| process.details())?;
        let home = Path::new(details.variable("HOME")?);
        let agent = self.agent_folder(home, details.variable(self.variable));
        let project = details.folder.iter().map(|folder| folder.join(self.folder));
        let mut entries = project.chain([agent.clone()]).flat_map(|place| entries_of(&place, home));
        entries.any(|entry| unit.is_entry(&entry)).then_some(agent)
    }

    /// The user's settings folder, and the working folder's.
    fn own_places(&self) -> Vec<PathBuf> {
        let here = std::env::current_dir().unwrap_or_default();
        vec![here.join(self.folder), self.own_agent_folder()]
    }
}

impl Host for Pi {
    fn name(&self) -> &'static str {
        self.name
    }

    fn manifest_key(&self) -> &'static str {
        PI.name
    }

    fn recognises(&self, unit: &Unit) -> bool {
        let is_in_place = |entry: &PathBuf| {
            entry.iter().any(|part| part == self.folder)
                || entry.starts_with(self.own_agent_folder())
        };
        unit.entries.iter().any(is_in_place)
            || self.name == "pi" && read_json(&unit.root.join("package.json"))["pi"].is_object()
    }

    /// On Bun, the forks' own importer fails on a query.
    fn needs_stamps(&self) -> bool {
        self.name == "pi"
    }

    fn processes(&self, unit: &Unit) -> Vec<Process> {
        let is_older_than_companion = |process: &Process| {
            self.loading(process, unit).is_some_and(|agent| {
                let installed = fs::metadata(agent.join(COMPANION).join("index.ts"));
                installed.map_or(true, |file| disk::changed_at(&file) > process.started())
            })
        };
        Process::runtimes().into_iter().filter(is_older_than_companion).collect()
    }

    fn would_load(&self, process: &Process, unit: &Unit) -> bool {
        self.loading(process, unit).is_some()
    }

    fn extension_folders(&self) -> Vec<PathBuf> {
        self.own_places().iter().map(|place| place.join("extensions")).collect()
    }

    fn listed_paths(&self) -> Vec<(PathBuf, String, PathBuf)> {
        let of = |place: &PathBuf| {
            let file = place.join("settings.json");
            listed(place, &home()).into_iter().map(move |(text, path)| (file.clone(), text, path))
        };
        self.own_places().iter().flat_map(of).collect()
    }

    /// Every signal that we could send ends the session.
    fn refusal(&self, process: &Process) -> Option<(String, String)> {
        self.is_session(process).then(|| {
            let next = match self.own_agent_folder().join(COMPANION).exists() {
                true => "type /reload in that session once, and run again",
                false => "run `bump-reload init`, type /reload in that session once, and run again",
            };
            ("the companion is not loaded in it".into(), next.into())
        })
    }

    fn entries(&self, root: &Path) -> Vec<PathBuf> {
        let places = root.ancestors().map(|one| one.join(self.folder)).chain(self.own_places());
        places.flat_map(|place| entries_of(&place, &home())).collect()
    }

    fn setup(&self) -> Setup {
        let agent = self.own_agent_folder();
        let files =
            crate::probe::PI_COMPANION.map(|(name, text)| (agent.join(COMPANION).join(name), text));
        // What the settings list loads before what is in the folder.
        let settings = agent.join("settings.json");
        let lists_any = read_json(&settings)["extensions"].get(0).is_some();
        Setup {
            files: files.into(),
            first_extension: lists_any.then(|| (settings, format!("./{COMPANION}/index.ts"))),
            advice: Some(format!(
                "type /reload once in each {} session that is open now; new sessions need nothing",
                self.name
            )),
            ..Setup::default()
        }
    }
}

/// What a project's or the user's settings folder makes it load, without symlinks.
fn entries_of(place: &Path, home: &Path) -> Vec<PathBuf> {
    let listed = listed(place, home).into_iter().map(|(_, path)| path);
    let is_visible = |path: &PathBuf| !name_of(path).starts_with('.');
    let is_found = |path: &PathBuf| {
        path.is_dir() || name_of(path).ends_with(".ts") || name_of(path).ends_with(".js")
    };
    let found = disk::children(&place.join("extensions")).into_iter().filter(is_visible);
    let entries = found.filter(is_found).chain(listed).flat_map(|path| entries_at(&path));
    let is_users = |file: &PathBuf| is_script(file) && !is_companion(file);
    entries.flat_map(fs::canonicalize).filter(is_users).collect()
}

/// The local paths in a settings file. The rest are packages, patterns and exclusions.
fn listed(place: &Path, home: &Path) -> Vec<(String, PathBuf)> {
    let settings = read_json(&place.join("settings.json"));
    let items =
        ["extensions", "packages"].map(|key| settings[key].as_array().into_iter().flatten());
    let texts =
        items.into_iter().flatten().filter_map(|one| one.as_str().or(one["source"].as_str()));
    let local =
        texts.filter(|text| !text.contains([':', '*', '?']) && !text.starts_with(['!', '-']));
    local.map(|text| (text.to_owned(), expand(text.trim_start_matches('+'), home, place))).collect()
}

fn entries_at(path: &Path) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.to_owned()];
    }
    let declared = Manifest::read(path).ok().flatten().and_then(|one| one.extensions("pi").ok());
    let by_convention = path.join("extensions");
    declared.filter(|entries| !entries.is_empty()).unwrap_or_else(|| {
        extensions_in(if by_convention.is_dir() { &by_convention } else { path })
    })
}
