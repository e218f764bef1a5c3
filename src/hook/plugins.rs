//! Claude Code's installed plugins, and how each differs from what a session has loaded.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Event;
use super::notice::Notice;
use super::session::Session;
use crate::error::{Context, Result};
use crate::host::{home, read_json, variable};
use crate::tree::disk::{self, folder_of};
use crate::tree::short_hash;

const MANIFEST: &str = ".claude-plugin/plugin.json";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plugin {
    /// As in `name@market`.
    #[serde(skip)]
    pub name: String,
    pub scope: String,
    pub project_path: Option<PathBuf>,
    /// This, and not a version or a commit, is what moves with an update.
    #[serde(rename = "installPath")]
    pub folder: PathBuf,
}

/// What a session lacks of one plugin.
#[derive(Default)]
pub struct Changes {
    /// Instructions, by their new paths.
    pub to_read: Vec<PathBuf>,
    pub removed: Vec<PathBuf>,
    /// The kinds of parts that only the host can load.
    pub to_reload: BTreeSet<&'static str>,
}

impl Plugin {
    pub fn key(&self) -> String {
        format!(
            "{} {} {}",
            self.name,
            self.scope,
            self.project_path.clone().unwrap_or_default().display()
        )
    }
}

pub fn config_folder() -> PathBuf {
    variable("CLAUDE_CONFIG_DIR").map_or_else(|| home().join(".claude"), PathBuf::from)
}

/// With `here`, only those that a session in that folder has.
pub fn installed(here: Option<&Path>) -> Result<Vec<Plugin>> {
    #[derive(Deserialize)]
    struct Record {
        plugins: BTreeMap<String, Vec<Plugin>>,
    }
    let folder = variable("CLAUDE_CODE_PLUGIN_CACHE_DIR")
        .map_or_else(|| config_folder().join("plugins"), PathBuf::from);
    let file = folder.join("installed_plugins.json");
    let record: Record = match disk::read_text(&file) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        text => serde_json::from_str(&text.cannot("read", &file)?).cannot("understand", &file)?,
    };
    let named = |(name, installs): (String, Vec<Plugin>)| {
        installs.into_iter().map(move |one| Plugin { name: name.clone(), ..one })
    };
    let applies = |one: &Plugin| {
        one.project_path.as_ref().zip(here).is_none_or(|(project, here)| here.starts_with(project))
    };
    Ok(record.plugins.into_iter().flat_map(named).filter(applies).collect())
}

pub(super) fn add_news(
    notice: &mut Notice,
    session: &mut Session,
    event: &Event,
    installed: &[Plugin],
) {
    follow_own_plugin(session, installed);
    let read = event.file().filter(|_| event.tool_name == "Read");
    let is_whole = event.tool_input["offset"].is_null() && event.tool_input["limit"].is_null();
    for plugin in installed {
        let loaded = session.marker.loaded[&plugin.key()].clone();
        if loaded == plugin.folder {
            continue;
        }
        let newly_read = read.as_ref().filter(|file| is_whole && file.starts_with(&plugin.folder));
        session.marker.read.extend(newly_read.and_then(|file| contents(file)));
        // To use the old text is worth a reminder, until the new one has been read.
        let skill = event.tool_input["skill"].as_str().and_then(|name| name.split_once(':'));
        let skill = skill.filter(|(owner, _)| plugin.name.split('@').next() == Some(owner));
        let old_file = read.as_ref().and_then(|file| file.strip_prefix(&loaded).ok());
        let is_used = |file: &PathBuf| {
            old_file.is_some_and(|old| *file == plugin.folder.join(old))
                || skill.is_some_and(|(_, name)| {
                    file.with_extension("").iter().any(|part| part == name)
                })
        };
        let is_news = session.is_news(&format!("{} {}", plugin.key(), plugin.folder.display()));
        if !is_news && skill.is_none() && old_file.is_none() || is_disabled(plugin) {
            continue;
        }
        let mut changes = compare(&loaded, &plugin.folder);
        changes
            .to_read
            .retain(|file| contents(file).is_none_or(|hash| !session.marker.read.contains(&hash)));
        if !is_news {
            changes = Changes {
                to_read: changes.to_read.into_iter().filter(is_used).collect(),
                ..Changes::default()
            };
        }
        notice.add_plugin(&plugin.name, &changes);
    }
}

/// Run from within a plugin, the hook is told which version of that one is loaded. When that moves
/// on to the installed one, the session has reloaded them all.
fn follow_own_plugin(session: &mut Session, installed: &[Plugin]) {
    let Some(root) = variable("CLAUDE_PLUGIN_ROOT").map(PathBuf::from) else { return };
    let Some(own) = installed.iter().find(|one| folder_of(&one.folder) == folder_of(&root)) else {
        return;
    };
    let loaded = &mut session.marker.loaded;
    if loaded.insert(own.key(), root.clone()) != Some(root.clone()) && root == own.folder {
        loaded.extend(installed.iter().map(|one| (one.key(), one.folder.clone())));
    }
}

fn is_disabled(plugin: &Plugin) -> bool {
    plugin.scope == "user"
        && read_json(&config_folder().join("settings.json"))["enabledPlugins"][&plugin.name]
            == false
}

fn contents(file: &Path) -> Option<String> {
    disk::read(file).ok().map(|bytes| short_hash(&bytes))
}

fn compare(old: &Path, new: &Path) -> Changes {
    let files = |folder: &Path| {
        let all = disk::files_below(folder)
            .chain([".mcp.json", ".lsp.json"].map(|name| folder.join(name)));
        all.filter_map(|file| Some(file.strip_prefix(folder).ok()?.to_owned()))
            .collect::<BTreeSet<_>>()
    };
    let mut changes = Changes::default();
    for name in files(old).union(&files(new)) {
        let (before, after) = (disk::read(&old.join(name)).ok(), disk::read(&new.join(name)).ok());
        let top = name.iter().next().and_then(|top| top.to_str()).unwrap_or_default();
        let is_text = name.extension().is_some_and(|end| end == "md");
        let (is_read, kind) = match top {
            _ if before == after => continue,
            "skills" | "references" => (true, None),
            "commands" => (true, Some("commands")),
            "agents" => (false, Some("agents")),
            "hooks" | "scripts" => (false, Some("hooks")),
            ".mcp.json" | ".lsp.json" | "servers" => (false, Some("servers")),
            _ if is_text => (!["README.md", "CHANGELOG.md"].contains(&top), None),
            _ => (false, crate::graph::is_script(name).then_some("programs")),
        };
        changes.to_reload.extend(kind);
        match after {
            Some(_) if is_read => changes.to_read.push(new.join(name)),
            None if is_read => changes.removed.push(old.join(name)),
            _ => {}
        }
    }
    let [before, after] = [old, new].map(|folder| read_json(&folder.join(MANIFEST)));
    let declared = [
        ("hooks", "hooks"),
        ("commands", "commands"),
        ("mcpServers", "servers"),
        ("lspServers", "servers"),
    ];
    changes
        .to_reload
        .extend(declared.iter().filter(|(key, _)| before[key] != after[key]).map(|(_, kind)| kind));
    changes
}
