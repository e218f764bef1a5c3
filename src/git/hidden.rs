//! Unstaged edits that a hook manager has put aside as a patch, to apply again after the hooks.
//! A line that we change under such a patch makes that fail, and strands the user's edits.

use std::collections::HashSet;
use std::path::PathBuf;

use super::Repository;
use crate::host::{home, variable};
use crate::process::Process;
use crate::tree::disk::{self, name_of, without_bom};

/// The lines that those patches expect to find.
pub fn expected_lines(repository: &Repository) -> HashSet<String> {
    let texts = patches(repository).into_iter().flat_map(|file| disk::read(&file));
    let mut lines = HashSet::new();
    for text in texts {
        let text = String::from_utf8_lossy(&text);
        let kept = text.lines().filter_map(|line| line.strip_prefix([' ', '-']));
        lines.extend(kept.map(|line| without_bom(line).to_owned()));
    }
    lines
}

/// lint-staged stages the whole of each file that its tasks change, unstaged edits included.
pub fn restages() -> bool {
    let is_its_script = |word: &String| name_of(word.as_ref()).starts_with("lint-staged");
    let mut above = Process::current().lineage().skip(1).take_while(|one| one.name != "git");
    above.any(|one| {
        one.runtime_name().is_some() && one.details().arguments.iter().take(2).any(is_its_script)
    })
}

fn patches(repository: &Repository) -> Vec<PathBuf> {
    let ancestors: Vec<_> = Process::current().lineage().skip(1).collect();
    let is_by = |file: &PathBuf, writer: &Process| {
        file.metadata().and_then(|one| one.modified()).is_ok_and(|time| writer.existed_at(time))
    };
    // pre-commit and prek end the name with their PID.
    let cache = variable("XDG_CACHE_HOME").map_or_else(|| home().join(".cache"), PathBuf::from);
    let folder = |name: &str, default: &str| {
        variable(name).map_or_else(|| cache.join(default), PathBuf::from)
    };
    let mut cached =
        [folder("PRE_COMMIT_HOME", "pre-commit"), folder("PREK_HOME", "prek").join("patches")]
            .map(|one| disk::children(&one))
            .concat();
    cached.retain(|file| {
        let pid = name_of(file)
            .trim_end_matches(".patch")
            .rsplit('-')
            .next()
            .and_then(|pid| pid.parse().ok());
        ancestors.iter().any(|one| Some(one.pid) == pid && is_by(file, one))
    });
    // lefthook and lint-staged keep theirs with the repository.
    let own = &repository.git_folder;
    let mut folders = disk::children(&own.join("lint-staged"));
    folders.extend([own.clone(), own.join("info"), repository.common_folder.join("info")]);
    let mut local: Vec<_> = folders.iter().flat_map(|one| disk::children(one)).collect();
    let commit = ancestors.iter().find(|one| one.name == "git");
    local.retain(|file| {
        name_of(file).ends_with("unstaged.patch") && commit.is_some_and(|git| is_by(file, git))
    });
    [cached, local].concat()
}
