//! Git, through the `git` program, which honours the index that a hook is given.

pub mod hidden;
mod index;
mod merge;

use std::collections::HashMap;
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use index::Index;

use crate::process::{Lookout, Process};

/// What a `git` process is in the middle of while the work tree cannot be trusted.
const BUSY_COMMANDS: [&str; 12] = [
    "commit",
    "merge",
    "rebase",
    "pull",
    "cherry-pick",
    "revert",
    "am",
    "stash",
    "checkout",
    "switch",
    "reset",
    "restore",
];
const BUSY_FILES: [&str; 5] =
    ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];

pub struct Repository {
    pub top: PathBuf,
    /// This work tree's own.
    pub git_folder: PathBuf,
    /// The one that all work trees share.
    pub common_folder: PathBuf,
    pub hooks: PathBuf,
}

impl Repository {
    /// `None` without git, and outside a work tree.
    pub fn find(folder: &Path) -> Option<Self> {
        let asked = ["--show-toplevel", "--git-dir", "--git-common-dir", "--git-path", "hooks"];
        let answer =
            run(git(folder).args(["rev-parse", "--path-format=absolute"]).args(asked), b"").ok()?;
        let paths: Vec<PathBuf> =
            String::from_utf8(answer).ok()?.lines().map(PathBuf::from).collect();
        let [top, git_folder, common_folder, hooks] = paths.try_into().ok()?;
        Some(Self { top, git_folder, common_folder, hooks })
    }

    fn git(&self) -> Command {
        let mut command = git(&self.top);
        // A hook's index is that of the repository in which the hook runs, never a submodule's.
        if !std::env::current_dir().is_ok_and(|here| here.starts_with(&self.top)) {
            command.env_remove("GIT_INDEX_FILE");
        }
        command
    }

    /// The one line that git answers with; `None` if it fails.
    fn ask(&self, arguments: &[&str]) -> Option<String> {
        let answer = run(self.git().args(arguments), b"").ok()?;
        Some(String::from_utf8_lossy(&answer).trim_end().to_owned())
    }

    pub fn commit(&self, name: &str) -> Option<String> {
        self.ask(&["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")])
    }

    /// The contents of those `paths` that the commit has.
    pub fn read_commit(
        &self,
        commit: &str,
        paths: &[&Path],
    ) -> io::Result<HashMap<PathBuf, Vec<u8>>> {
        let name = |path: &Path| {
            Some(format!("{commit}:{}", path.strip_prefix(&self.top).ok()?.to_str()?))
        };
        self.read_objects(paths.iter().filter_map(|path| Some((*path, name(path)?))).collect())
    }

    fn read_objects(
        &self,
        mut names: Vec<(&Path, String)>,
    ) -> io::Result<HashMap<PathBuf, Vec<u8>>> {
        names.retain(|(_, name)| !name.contains('\n'));
        if names.is_empty() {
            return Ok(HashMap::new());
        }
        let requests: String = names.iter().map(|(_, name)| format!("{name}\n")).collect();
        let output = run(
            self.git().args(["cat-file", "--batch=%(objectsize)", "--buffer"]),
            requests.as_bytes(),
        )?;
        let mut rest = output.as_slice();
        let mut files = HashMap::new();
        for (path, _) in names {
            let mut header = String::new();
            rest.read_line(&mut header)?;
            // Any other header says that the object is missing.
            if let Ok(size) = header.trim_end().parse::<usize>() {
                let object = rest.split_off(..size + 1).ok_or(io::ErrorKind::UnexpectedEof)?;
                files.insert(path.to_owned(), object[..size].to_vec());
            }
        }
        Ok(files)
    }

    pub fn is_ignored(&self, file: &Path) -> bool {
        run(self.git().args(["check-ignore", "--quiet", "--"]).arg(file), b"").is_ok()
    }

    /// Whether a commit, merge, rebase or the like is under way. A plain commit leaves no lock
    /// while its hooks run, so the processes are looked at too.
    pub fn is_busy(&self, lookout: &mut Lookout) -> bool {
        let is_at_work = |git: &Process| {
            let details = git.details();
            details.folder.is_some_and(|folder| folder == self.top)
                && details.arguments.iter().any(|one| BUSY_COMMANDS.contains(&one.as_str()))
        };
        // Git shows that it is at work by its lock, or by the child that it waits for.
        if self.git_folder.join("index.lock").exists() {
            *lookout = Lookout::default();
        }
        BUSY_FILES.iter().any(|name| self.git_folder.join(name).exists())
            || lookout.find("git").iter().any(is_at_work)
    }
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    // A hook in a linked work tree gets this one alone, and git would then take `folder` for the top.
    if std::env::var_os("GIT_WORK_TREE").is_none() {
        command.env_remove("GIT_DIR");
    }
    command.current_dir(folder);
    command
}

/// Its standard output. A failure is an error with git's own words.
fn run(command: &mut Command, input: &[u8]) -> io::Result<Vec<u8>> {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let mut pipe = child.stdin.take().expect("piped above");
    let output = std::thread::scope(|scope| {
        scope.spawn(move || pipe.write_all(input));
        child.wait_with_output()
    })?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned())),
    }
}
