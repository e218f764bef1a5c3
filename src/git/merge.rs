//! Merging three texts, and giving a merge commit another tree.

use std::io;
use std::path::Path;
use std::process::Command;

use super::{Repository, git, run};
use crate::process::Process;

impl Repository {
    /// Git's own merge of `[ours, base, theirs]`, and whether it is free of conflicts.
    pub fn merge_texts(texts: [&[u8]; 3], marker_size: u32) -> io::Result<(Vec<u8>, bool)> {
        let folder = tempfile::tempdir()?;
        let mut command = Command::new("git");
        command.args(["merge-file", "--stdout", &format!("--marker-size={marker_size}")]);
        command.args(favoured_side().map(|side| format!("--{side}")));
        let names = ["ours", "base", "theirs"];
        command.args(names.iter().flat_map(|name| ["-L", name]));
        for (name, text) in names.iter().zip(texts) {
            std::fs::write(folder.path().join(name), text)?;
            command.arg(folder.path().join(name));
        }
        let output = command.output()?;
        // It exits with the number of conflicts, up to 127.
        match output.status.code() {
            Some(conflicts @ 0..=127) => Ok((output.stdout, conflicts == 0)),
            _ => Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned())),
        }
    }

    /// The `merge` attribute that the project itself gives to each of `files` that has one, as it
    /// is spelled in an attributes file. An empty git folder hides this clone's `info/attributes`.
    pub fn own_merge_rules(&self, files: &[&Path]) -> io::Result<Vec<(String, String)>> {
        let empty = tempfile::tempdir()?;
        run(git(empty.path()).args(["init", "--bare", "--template=", "."]), b"")?;
        let names = files.iter().filter_map(|file| file.strip_prefix(&self.top).ok()?.to_str());
        let input: String = names.map(|name| format!("{name}\0")).collect();
        let mut command = git(&self.top);
        command.env("GIT_DIR", empty.path()).env("GIT_WORK_TREE", &self.top);
        let output = run(command.args(["check-attr", "-z", "--stdin", "merge"]), input.as_bytes())?;
        let output = String::from_utf8_lossy(&output);
        let fields: Vec<_> = output.split('\0').collect();
        let rules = fields.as_chunks().0.iter().filter_map(|&[name, _, value]| {
            let rule = match value {
                "unspecified" => return None,
                "set" => "merge".into(),
                "unset" => "-merge".into(),
                driver => format!("merge={driver}"),
            };
            Some((name.to_owned(), rule))
        });
        Ok(rules.collect())
    }

    /// `HEAD`, if it is a merge commit that was made here just now, and nothing else is staged.
    /// One that came by a fast-forward is someone else's.
    pub fn fresh_merge(&self) -> Option<String> {
        let is_made_here = self.git_folder.join("MERGE_HEAD").exists()
            || self.ask(&["reflog", "-1", "--format=%gs"])?.contains(": Merge made by ");
        self.commit("HEAD^2").filter(|_| is_made_here)?;
        self.ask(&["diff-index", "--cached", "--quiet", "HEAD"])?;
        self.commit("HEAD")
    }

    /// Replaces that commit with one of the index's tree. `commit --amend` is refused at this point.
    pub fn amend(&self, commit: &str) -> io::Result<()> {
        let line = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).trim_end().to_owned();
        let tree = line(run(self.git().arg("write-tree"), b"")?);
        let object = run(self.git().args(["cat-file", "commit", commit]), b"")?;
        let split = memchr::memmem::find(&object, b"\n\n").unwrap_or(object.len());
        let headers = String::from_utf8_lossy(&object[..split]);
        if headers.starts_with(&format!("tree {tree}")) {
            return Ok(());
        }
        let mut command = self.git();
        command
            .args(["commit-tree", &tree])
            .args(headers.contains("\ngpgsig").then_some("--gpg-sign"));
        command.args(
            headers.lines().filter_map(|one| one.strip_prefix("parent ")).flat_map(|id| ["-p", id]),
        );
        let new = line(run(&mut command, object.get(split + 2..).unwrap_or_default())?);
        run(
            self.git().args([
                "update-ref",
                "-m",
                "bump-reload: stamp the merge",
                "HEAD",
                &new,
                commit,
            ]),
            b"",
        )
        .map(drop)
    }
}

/// The side of `-X ours` or `-X theirs`. Git does not tell a driver, so its command line is read.
fn favoured_side() -> Option<&'static str> {
    let mut above = Process::current().lineage().map(|one| one.details().arguments);
    let arguments =
        above.find(|all| all.first().is_some_and(|one| Path::new(one).ends_with("git")))?;
    arguments.windows(2).rev().find_map(|pair| {
        let value = match pair[0].as_str() {
            "-X" | "--strategy-option" => &pair[1],
            _ => pair[1].strip_prefix("-X").or(pair[1].strip_prefix("--strategy-option="))?,
        };
        ["ours", "theirs"].into_iter().find(|side| *side == value)
    })
}
