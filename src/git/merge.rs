//! Merging three texts, and giving a merge commit another tree.

use std::io;
use std::process::Command;

use super::{Repository, run};

impl Repository {
    /// Git's own merge of `[ours, base, theirs]`, and whether it is free of conflicts.
    pub fn merge_texts(texts: [&[u8]; 3], marker_size: u32) -> io::Result<(Vec<u8>, bool)> {
        let folder = tempfile::tempdir()?;
        let mut command = Command::new("git");
        command.args(["merge-file", "--stdout", &format!("--marker-size={marker_size}")]);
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
