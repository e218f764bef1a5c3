//! Paths in shell text that lead nowhere. Nothing is run, so what needs a variable is passed over.

use std::path::{Path, PathBuf};

use super::{dangling, in_home, locate, place_in};
use crate::graph::{Problem, is_script};
use crate::host::home;
use crate::setup::Addition;
use crate::tree::disk::{self, name_of};

const START_UP_FILES: [&str; 10] = [
    ".bash_aliases",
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
const LEADERS: [&str; 12] =
    ["eval", "and", "source", ".", "exec", "nohup", "&&", "||", ";", "then", "do", "|"];

const RUNNERS: [&str; 9] =
    ["node", "bun", "tsx", "sh", "bash", "--import", "--require", "-r", "--preload"];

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
    // For each open block, whether it depends on what this machine has.
    let mut blocks: Vec<bool> = Vec::new();
    let (mut was_guard, mut continues) = (false, false);
    let mut findings = Vec::new();
    for (index, line) in disk::without_bom(&text).lines().enumerate() {
        let words = line.split([' ', '\t', ';']).filter(|word| !word.is_empty());
        let words: Vec<_> = words.take_while(|word| !word.starts_with('#')).collect();
        let (Some(&first), Some(&last)) = (words.first(), words.last()) else { continue };
        let is_guarded = has_guard(&words) || was_guard && (continues || first == "and");
        (was_guard, continues) = (is_guarded, ["\\", "&&"].contains(&last));
        let is_fish = file.extension().is_some_and(|end| end == "fish");
        let opens = ["if", "case"].contains(&first) && !(is_fish && first == "case")
            || is_fish && ["for", "while", "function", "switch", "begin"].contains(&first)
            || last.ends_with(['{', '(']);
        let closes = |word| ["fi", "esac", "end", "}", ")"].contains(&word);
        match first {
            // The items of a list are not run.
            _ if opens && !closes(last) => blocks.push(is_guarded || last.ends_with("=(")),
            "elif" => blocks.iter_mut().last().into_iter().for_each(|one| *one |= is_guarded),
            _ if closes(first) => drop(blocks.pop()),
            _ => {}
        }
        if !is_guarded && !blocks.contains(&true) {
            let found = missing_in(line, None).into_iter();
            findings.extend(found.map(|path| {
                dangling(&path, Some(place_in(file, index, line, name_of(&path))), help)
            }));
        }
    }
    findings
}

fn has_guard(words: &[&str]) -> bool {
    let has = |all: &[&str]| {
        words.iter().any(|word| all.iter().any(|one| word.trim_start_matches(['(', '"']) == *one))
    };
    let is_quiet = |pair: &[&str]| {
        matches!(pair, ["||", "true" | ":"]) || pair[0] == "2>" && pair[1].starts_with("/dev/null")
    };
    has(&["[", "[[", "test"]) && has(&["-f", "-e", "-s", "-r", "-x", "-d"])
        || has(&["command", "which", "type", "hash"])
        || words.windows(2).any(is_quiet)
        || words.iter().any(|word| {
            ["2>/dev/null", "&>/dev/null", "OSTYPE", "uname"].iter().any(|one| word.contains(one))
        })
}

/// The programs and scripts that a command needs, and that are missing. `folder` is where it runs.
pub fn missing_in(command: &str, folder: Option<&Path>) -> Vec<PathBuf> {
    let words = shlex::split(command).unwrap_or_default();
    let mut missing = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let before = index.checked_sub(1).map(|at| words[at].as_str());
        let (key, text) = word
            .rsplit_once('=')
            .filter(|_| !word.contains(' '))
            .or(word.split_once('='))
            .unwrap_or(("", word));
        let is_substituted = text.starts_with("$(") || text.starts_with("<(");
        let text = text.trim_end_matches(';');
        let text = if is_substituted { text[2..].trim_end_matches(')') } else { text };
        let starts_command = |one: &str| LEADERS.contains(&one) || one.ends_with(';');
        let is_run = key.is_empty() && (is_substituted || before.is_none_or(starts_command));
        let command_word =
            words[..index].iter().rfind(|one| !one.starts_with('-')).map(String::as_str);
        let is_runner =
            |one: &str| RUNNERS.contains(&name_of(one.rsplit('=').next().unwrap_or(one).as_ref()));
        let is_loaded = if key.is_empty() {
            before.into_iter().chain(command_word).any(is_runner)
        } else {
            is_runner(key)
        };
        // An alias, a substitution or NODE_OPTIONS holds a command of its own.
        let holds_command = is_substituted && text.contains(' ')
            || key == "NODE_OPTIONS"
            || words[0] == "alias" && !key.is_empty();
        let path = expand(text, folder)
            .or_else(|| Some(folder?.join(text)).filter(|path| is_loaded && is_script(path)));
        match path.filter(|path| !path.exists()) {
            _ if holds_command && text.len() < command.len() => {
                missing.extend(missing_in(text, folder))
            }
            Some(path) if is_run || is_loaded && is_code(&path) => missing.push(path),
            _ => {}
        }
    }
    missing
}

fn is_code(path: &Path) -> bool {
    is_script(path) || name_of(path).ends_with(".sh")
}

pub fn expand(text: &str, folder: Option<&Path>) -> Option<PathBuf> {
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
