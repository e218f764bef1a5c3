//! pi, and its forks omo and senpi. A companion extension speaks for each session (`src/probe`);
//! this finds the places from which they load, and the sessions that have no companion yet.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Host, Setup, expand, home, read_json, variable};
use crate::graph::is_script;
use crate::process::{Details, Process};
use crate::project::{Manifest, Unit, extensions_in};
use crate::tree::disk::{self, name_of};

pub const PI: Pi = Pi { name: "pi", folder: ".pi", variable: "PI_CODING_AGENT_DIR" };
pub const OMO: Pi = Pi { name: "omo", folder: ".omo", variable: "OMO_CODING_AGENT_DIR" };
pub const SENPI: Pi = Pi { name: "senpi", folder: ".senpi", variable: "SENPI_CODING_AGENT_DIR" };

/// The name sorts first, because jiti drops the stamps of whatever loads before it.
const COMPANION: &str = "extensions/00-bump-reload";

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

    /// Whether a session began before the companion was there, in a place that loads the unit.
    fn lacks_companion(&self, process: &Process, details: &Details, unit: &Unit) -> Option<bool> {
        let home = Path::new(details.variable("HOME")?);
        let agent = self.agent_folder(home, details.variable(self.variable));
        let installed = fs::metadata(agent.join(COMPANION).join("index.ts"));
        let project = details.folder.iter().map(|folder| folder.join(self.folder));
        let mut entries = project.chain([agent]).flat_map(|place| entries_of(&place, home));
        let is_older = installed.map_or(true, |file| disk::changed_at(&file) > process.started());
        Some(is_older && entries.any(|entry| unit.is_entry(&entry)))
    }
}

impl Host for Pi {
    fn name(&self) -> &'static str {
        self.name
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
        let sessions = Process::all().into_iter().filter(|process| self.is_session(process));
        sessions
            .filter(|one| self.lacks_companion(one, &one.details(), unit) == Some(true))
            .collect()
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
        let here = std::env::current_dir().unwrap_or_default();
        let projects = root.ancestors().chain([here.as_path()]).map(|one| one.join(self.folder));
        let places = projects.chain([self.own_agent_folder()]);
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
    let settings = read_json(&place.join("settings.json"));
    let listed =
        ["extensions", "packages"].map(|key| settings[key].as_array().into_iter().flatten());
    let listed =
        listed.into_iter().flatten().filter_map(|one| one.as_str().or(one["source"].as_str()));
    let listed = listed.map(|path| expand(path.trim_start_matches('+'), home, place));
    let is_visible = |path: &PathBuf| !name_of(path).starts_with('.');
    let is_found = |path: &PathBuf| {
        path.is_dir() || name_of(path).ends_with(".ts") || name_of(path).ends_with(".js")
    };
    let found = disk::children(&place.join("extensions")).into_iter().filter(is_visible);
    let entries = found.filter(is_found).chain(listed).flat_map(|path| entries_at(&path));
    entries.flat_map(fs::canonicalize).filter(|file| is_script(file)).collect()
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
