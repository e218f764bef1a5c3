//! Files as they were in a git revision, read with the `git` program.

use std::collections::HashMap;
use std::io::{BufRead, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub struct Revision {
    top: PathBuf,
    commit: String,
}

impl Revision {
    /// `None` without git, outside a repository, and where `name` is no commit.
    pub fn find(folder: &Path, name: &str) -> Option<Self> {
        let output = git(folder)
            .args(["rev-parse", "--show-toplevel", "--verify", "--end-of-options"])
            .arg(format!("{name}^{{commit}}"))
            .output()
            .ok()
            .filter(|output| output.status.success())?;
        let text = String::from_utf8(output.stdout).ok()?;
        let (top, commit) = text.trim_end().rsplit_once('\n')?;
        Some(Self { top: top.into(), commit: commit.into() })
    }

    /// The contents of those `paths` that the revision has.
    pub fn read(&self, paths: &[&Path]) -> std::io::Result<HashMap<PathBuf, Vec<u8>>> {
        let names: Vec<(&Path, &str)> = paths
            .iter()
            .filter_map(|path| Some((*path, path.strip_prefix(&self.top).ok()?.to_str()?)))
            .filter(|(_, name)| !name.contains('\n'))
            .collect();
        let requests: String =
            names.iter().map(|(_, name)| format!("{}:{name}\n", self.commit)).collect();
        let mut child = git(&self.top)
            .args(["cat-file", "--batch=%(objectsize)", "--buffer"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut input = child.stdin.take().expect("piped above");
        let output = std::thread::scope(|scope| {
            scope.spawn(move || input.write_all(requests.as_bytes()));
            child.wait_with_output()
        })?;

        let mut rest = output.stdout.as_slice();
        let mut files = HashMap::new();
        for (path, _) in names {
            let mut header = String::new();
            rest.read_line(&mut header)?;
            // Any other header says that the object is missing.
            if let Ok(size) = header.trim_end().parse::<usize>() {
                let object = rest.split_off(..size + 1).ok_or(std::io::ErrorKind::UnexpectedEof)?;
                files.insert(path.to_owned(), object[..size].to_vec());
            }
        }
        Ok(files)
    }
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(folder).stderr(Stdio::null());
    command
}
