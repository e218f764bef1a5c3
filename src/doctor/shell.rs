//! Paths in shell text that lead nowhere. Nothing is run, so what needs a variable is passed over.

use std::path::{Path, PathBuf};

use super::{dangling, in_home, locate, place_in};
use crate::graph::{Problem, is_script};
use crate::host::home;
use crate::setup::Addition;
use crate::tree::disk::{self, name_of};

const START_UP_FILES: [&str; 9] = [
    ".profile",
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".zshenv",
    ".zprofile",
    ".zshrc",
    ".zlogin",
    ".config/fish/config.fish",
];

/// After one of these, the next word is run or read.
const LEADERS: [&str; 10] = ["source", ".", "exec", "nohup", "&&", "||", ";", "then", "do", "|"];

pub fn start_up_files() -> Vec<Problem> {
    let mut files = in_home(&START_UP_FILES);
    files.extend(disk::children(&home().join(".config/fish/conf.d")));
    files
        .iter()
        .flat_map(|file| in_script(file, "remove the line, or guard it with `[ -f FILE ] &&`"))
        .collect()
}

/// What `init` has added and is gone, or names a program that is.
pub fn in_addition(addition: &Addition) -> Vec<Problem> {
    let (path, help) = (addition.path(), "run `bump-reload init` again in that project");
    if !path.exists() {
        return Vec::new();
    }
    let missing = addition.commands().into_iter().flat_map(|script| missing_in(&script, None));
    missing.map(|gone| dangling(&gone, locate(path, name_of(&gone)), help)).collect()
}

fn in_script(file: &Path, help: &str) -> Vec<Problem> {
    let text = String::from_utf8_lossy(&disk::read(file).unwrap_or_default()).into_owned();
    // For each open `if`, whether it asks if something is there.
    let mut conditions: Vec<bool> = Vec::new();
    let mut continues_guard = false;
    let mut findings = Vec::new();
    for (index, line) in disk::without_bom(&text).lines().enumerate() {
        let words: Vec<_> = line.split([' ', '\t', ';']).filter(|word| !word.is_empty()).collect();
        let is_guarded = has_guard(&words) || continues_guard;
        continues_guard =
            is_guarded && words.last().is_some_and(|last| ["\\", "&&"].contains(last));
        match words.first().copied() {
            Some("if") if !matches!(words.last().copied(), Some("fi" | "end")) => {
                conditions.push(is_guarded)
            }
            Some("elif") => {
                conditions.iter_mut().last().into_iter().for_each(|one| *one |= is_guarded)
            }
            Some("fi" | "end") => drop(conditions.pop()),
            _ => {}
        }
        if !is_guarded && !conditions.contains(&true) {
            let found = missing_in(line, None).into_iter();
            findings.extend(found.map(|path| {
                dangling(&path, Some(place_in(file, index, line, name_of(&path))), help)
            }));
        }
    }
    findings
}

fn has_guard(words: &[&str]) -> bool {
    let asks = |pair: &[&str]| {
        matches!(pair, ["[" | "[[" | "test" | "!", "-f" | "-e" | "-s" | "-r" | "-x" | "-d"])
            || matches!(
                pair,
                ["command" | "type", "-v" | "-q"] | ["||", "true" | ":"] | ["2>", "/dev/null"]
            )
    };
    words.windows(2).any(asks)
        || words.iter().any(|word| ["2>/dev/null", "&>/dev/null"].contains(word))
}

/// The programs and scripts that a command needs, and that are missing. `folder` is where it runs.
pub fn missing_in(command: &str, folder: Option<&Path>) -> Vec<PathBuf> {
    let words = shlex::split(command).unwrap_or_default();
    let mut missing = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let before = index.checked_sub(1).map(|at| words[at].as_str());
        if before.is_some_and(|before| before.ends_with('>')) || words[0] == "echo" {
            continue;
        }
        let (is_value, text) =
            word.split_once('=').map_or((false, word.as_str()), |(_, value)| (true, value));
        let text = text.trim_end_matches(';');
        let is_run =
            !is_value && before.is_none_or(|one| LEADERS.contains(&one) || one.ends_with(';'));
        let is_alias = is_value && words[0] == "alias";
        match expand(text, folder) {
            Some(path) if path.exists() => {}
            Some(path) if is_code(&path) && !text.contains(" -") || is_run => missing.push(path),
            // An alias, a substitution or NODE_OPTIONS holds a command of its own.
            _ if is_alias || text.contains(' ') && text.len() < command.len() => {
                missing.extend(missing_in(
                    text.trim_start_matches("$(").trim_end_matches(')'),
                    folder,
                ));
            }
            _ => {}
        }
    }
    missing
}

fn is_code(path: &Path) -> bool {
    is_script(path) || name_of(path).ends_with(".sh")
}

fn expand(text: &str, folder: Option<&Path>) -> Option<PathBuf> {
    let text = text.trim_start_matches("file://");
    let in_home =
        ["~/", "$HOME/", "${HOME}/", "%h/"].iter().find_map(|start| text.strip_prefix(start));
    let rest = in_home.unwrap_or(text);
    match in_home {
        _ if rest.contains(['$', '*', '?', '`', '%', '{', '(', ')', ':', '|']) => None,
        Some(rest) => Some(home().join(rest)),
        None if text.starts_with('/') => Some(text.into()),
        None => Some(folder?.join(text.strip_prefix("./")?)),
    }
}

/// A path that a setting gives whole, if it is missing.
pub fn missing_path(text: &str) -> Option<PathBuf> {
    expand(text, None).filter(|path| !path.exists())
}
