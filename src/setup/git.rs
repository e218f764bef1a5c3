//! `init --git`: the commit hook, the merge driver, and the hook that stamps a merge commit.

use std::path::{Path, PathBuf};

use super::{Addition, Proposal, own_program, quote};
use crate::error::{Context, Result};
use crate::git::Index;
use crate::graph::SCRIPT_EXTENSIONS;
use crate::job::staged::repository;
use crate::tree::disk::{self, folder_of, name_of};

/// A hook that one of these has written is written anew by it.
const MANAGERS: [(&str, &str); 3] =
    [("pre-commit.com", "pre-commit"), ("lefthook", "lefthook"), ("by prek", "prek")];

pub fn add(proposal: &mut Proposal, root: &Path) -> Result<()> {
    let repository = repository(root)?;
    let folder = root.strip_prefix(&repository.top).unwrap_or(root).display().to_string();
    let folder = if folder.is_empty() { ".".to_owned() } else { format!("./{folder}") };
    let program = own_program()?;

    // Without the program, git's own merge still leaves conflicts that can be seen.
    let run = quote(&program).replace('%', "%%");
    let driver = format!(
        "test -x {run} && exec {run} merge --marker-size %L -- %O %A %B %P; git merge-file %A %O %B"
    );
    let value = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    let config = format!(
        "[bump-reload]\n\tprogram = {}\n[merge \"bump-reload\"]\n\tdriver = {}\n",
        value(&program),
        value(&driver)
    );
    proposal.add(Addition::block(repository.common_folder.join("config"), "", &config), None)?;

    let below = globset::escape(folder.trim_start_matches('.'));
    let line =
        |end: &&str| format!("{} merge=bump-reload\n", value(&format!("{below}/**/*.{end}")));
    let mut attributes: String = SCRIPT_EXTENSIONS.iter().chain(&["html"]).map(line).collect();
    // This file outranks the project's `.gitattributes`, whose rules must go on holding.
    let index = Index::read(&repository).cannot("read the index of", &repository.top)?;
    let is_covered = |file: &&Path| {
        file.starts_with(root)
            && file
                .extension()
                .is_some_and(|end| end == "html" || SCRIPT_EXTENSIONS.iter().any(|one| end == *one))
    };
    let mut files: Vec<_> = index.files().filter(is_covered).collect();
    files.sort();
    for (name, rule) in repository.own_merge_rules(&files).cannot("read the attributes of", root)? {
        attributes += &format!("{} {rule}\n", value(&format!("/{}", globset::escape(&name))));
    }
    proposal.add(
        Addition::block(repository.common_folder.join("info/attributes"), &folder, &attributes),
        None,
    )?;

    let path = quote(&folder);
    for (hook, arguments) in [
        ("pre-commit", format!("bump --staged --quiet {path}")),
        ("post-merge", format!("merge --amend {path}")),
    ] {
        let file = hook_file(&repository.hooks, hook);
        let text = disk::read(&file)
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
            .unwrap_or_default();
        let shebang = text.lines().next().filter(|line| line.starts_with("#!"));
        let is_shell = !text.contains('\0')
            && shebang.is_none_or(|line| {
                line.split(['/', ' ']).any(|word| ["sh", "bash", "dash", "zsh"].contains(&word))
            });
        let manager = MANAGERS.iter().find(|(mark, _)| text.contains(mark)).map(|(_, name)| *name);
        match manager.or((!is_shell).then_some("another program")) {
            Some(owner) => proposal.advice.push(format!(
                "{} belongs to {owner}; have that run `bump-reload {arguments}`",
                file.display()
            )),
            None => proposal.add(
                Addition::block(file, &folder, &script(&path, &arguments)),
                Some("#!/bin/sh\n"),
            )?,
        }
    }
    Ok(())
}

/// husky keeps its own scripts in `_`, and the user's beside that.
fn hook_file(hooks: &Path, name: &str) -> PathBuf {
    let is_husky = name_of(hooks) == "_" && hooks.join("h").exists();
    if is_husky { folder_of(hooks) } else { hooks }.join(name)
}

/// It keeps the status of what ran before it. The hooks folder may be shared, with teammates or with
/// other repositories, so the program comes from this repository's own settings.
fn script(path: &str, arguments: &str) -> String {
    format!(
        "bump_reload_status=$?\n\
         if [ -e {path} ] && bump_reload=$(git config bump-reload.program); then\n\
         \t\"$bump_reload\" {arguments} || exit\n\
         fi\n\
         (exit $bump_reload_status)\n"
    )
}
