//! Paths in systemd units and launchd property lists that lead nowhere.

use std::path::{Path, PathBuf};

use super::shell::{expand, missing_in, missing_path};
use super::{broken_link, dangling, in_home, locate, place_in};
use crate::graph::Problem;
use crate::host::JobName;
use crate::tree::disk::{self, name_of};

const HELP: &str = "the service cannot start: correct the path, or disable and remove it";

pub fn of_user() -> Vec<Problem> {
    let folders =
        in_home(&[".config/systemd/user", ".local/share/systemd/user", "Library/LaunchAgents"]);
    let files = folders
        .iter()
        .flat_map(|folder| walkdir::WalkDir::new(folder).max_depth(2).sort_by_file_name());
    files.flatten().flat_map(|entry| in_file(entry.path())).collect()
}

/// Of the system's own services, only the unit's is our business.
pub fn of_system(job: &JobName) -> Vec<Problem> {
    let file = match job.kind {
        "systemd" => {
            format!("/etc/systemd/system/{}.service", job.name.trim_end_matches(".service"))
        }
        "launchd" => format!("/Library/LaunchDaemons/{}.plist", job.name),
        _ => return Vec::new(),
    };
    in_file(file.as_ref())
}

fn in_file(file: &Path) -> Vec<Problem> {
    let is_enabled_copy = name_of(disk::folder_of(file)).ends_with(".wants");
    match name_of(file).rsplit_once('.').map(|(_, end)| end) {
        _ if !file.exists() => broken_link(file).into_iter().collect(),
        Some("service" | "conf") if !is_enabled_copy => in_unit(file),
        Some("plist") => in_plist(file),
        _ => Vec::new(),
    }
}

fn in_unit(file: &Path) -> Vec<Problem> {
    let text = disk::read_text(file).unwrap_or_default();
    let mut settings: Vec<(usize, &str, String)> = Vec::new();
    for (index, line) in
        text.lines().enumerate().filter(|(_, line)| !line.trim_start().starts_with(['#', ';']))
    {
        match settings.last_mut() {
            Some((.., setting)) if setting.ends_with('\\') => {
                *setting = setting.replace('\\', " ") + line
            }
            _ => settings.push((index, line, line.trim().to_owned())),
        }
    }
    let settings = settings.iter().filter_map(|(index, line, setting)| {
        setting.split_once('=').map(|(key, value)| (*index, *line, key.trim(), value.trim()))
    });
    let is_guard = |(.., key, value): (usize, &str, &str, &str)| {
        (key.starts_with("ConditionPath") || key.starts_with("ConditionFile"))
            && missing_path(value).is_some()
    };
    if settings.clone().any(is_guard) {
        return Vec::new();
    }
    let mut folders = settings.clone().filter(|(.., key, _)| *key == "WorkingDirectory");
    let folder =
        folders.next_back().and_then(|(.., value)| expand(value, None)).filter(|one| one.exists());
    // A drop-in replaces a command by first setting it to nothing.
    let drop_ins = disk::children(&file.with_added_extension("d"));
    let drop_ins: String = drop_ins.iter().flat_map(|one| disk::read_text(one)).collect();
    let settings = settings
        .filter(|(.., key, _)| !drop_ins.lines().any(|line| line.trim() == format!("{key}=")));
    let mut findings = Vec::new();
    // A leading dash says that the failure is expected.
    for (index, line, key, value) in settings.filter(|(.., value)| !value.starts_with('-')) {
        let missing = match key {
            "WorkingDirectory" | "EnvironmentFile" => missing_path(value).into_iter().collect(),
            "Environment" => missing_in(value, None),
            _ if key.starts_with("Exec") => {
                missing_in(value.trim_start_matches(['@', '+', '!', ':']), folder.as_deref())
            }
            _ => Vec::new(),
        };
        let finding = |path: PathBuf| {
            dangling(&path, Some(place_in(file, index, line, name_of(&path))), HELP)
        };
        findings.extend(missing.into_iter().map(finding));
    }
    findings
}

fn in_plist(file: &Path) -> Vec<Problem> {
    let job = plist::Value::from_file(file)
        .ok()
        .and_then(plist::Value::into_dictionary)
        .unwrap_or_default();
    let text = |key: &str| job.get(key).and_then(plist::Value::as_string);
    let arguments =
        job.get("ProgramArguments").and_then(plist::Value::as_array).into_iter().flatten();
    // With `Program`, the first argument is only the name that it is given.
    let arguments =
        arguments.filter_map(plist::Value::as_string).skip(text("Program").iter().len());
    let command = shlex::try_join(text("Program").into_iter().chain(arguments)).unwrap_or_default();
    let variables = job.get("EnvironmentVariables").and_then(plist::Value::as_dictionary);
    let options =
        variables.and_then(|all| all.get("NODE_OPTIONS")?.as_string()).unwrap_or_default();
    let missing = [missing_in(&command, None), missing_in(options, None)].concat().into_iter();
    let missing = missing.chain(text("WorkingDirectory").and_then(missing_path));
    let is_disabled = job.get("Disabled").and_then(plist::Value::as_boolean) == Some(true);
    missing
        .filter(|_| !is_disabled)
        .map(|path| dangling(&path, locate(file, name_of(&path)), HELP))
        .collect()
}
