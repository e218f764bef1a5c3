//! The private per-user state folder. Its layout is in `docs/reference.md`.

mod history;
mod labels;
mod lock;
mod record;

use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

pub use history::{EntryText, History};
pub use record::{Held, Record};

use crate::error::{Context, Error, Result};
use crate::tree::{Shelf, key_of};

const OVERRIDE: &str = "BUMP_RELOAD_STATE_DIR";

pub struct State {
    folder: PathBuf,
}

impl State {
    /// The probe works out the same path, from nothing that a service manager leaves unset.
    pub fn open() -> Result<Self> {
        let help = format!("set {OVERRIDE} to a folder of your own, here and for the consumers");
        let folder =
            (std::env::var_os(OVERRIDE).filter(|name| !name.is_empty()).map(PathBuf::from))
                .or_else(|| Some(std::env::home_dir()?.join(".local/state/bump-reload")))
                .ok_or_else(|| Error::new("cannot find the home folder").help(&help))?;
        let state = Self { folder };
        for folder in [state.folder.clone(), state.probes(), state.folder.join("projects")] {
            make_private(&folder)
                .map_err(|error| Error { help: error.help.or(Some(help.clone())), ..error })?;
        }
        Ok(state)
    }

    pub fn probes(&self) -> PathBuf {
        self.folder.join("probes")
    }

    pub fn hook_folder(&self) -> Result<PathBuf> {
        let folder = self.folder.join("hook");
        make_private(&folder).map(|()| folder)
    }

    pub fn ledger(&self) -> PathBuf {
        self.folder.join("added.json")
    }

    pub fn shelf(&self, project: &Path) -> Result<Shelf> {
        let folder = self.project_file(project, "displaced");
        make_private(&folder).map(|()| Shelf(folder))
    }

    fn project_file(&self, project: &Path, extension: &str) -> PathBuf {
        self.folder.join("projects").join(key_of(project)).with_extension(extension)
    }
}

/// Whoever can write here can forge evidence, and so choose what gets signalled.
fn make_private(folder: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).cannot("create", folder)?;
    let metadata = folder.metadata().cannot("read", folder)?;
    let shown = folder.display();
    if metadata.uid() != nix::unistd::geteuid().as_raw() {
        return Err(Error::new(format!("the state folder {shown} belongs to another user")));
    }
    if metadata.mode() & 0o022 != 0 {
        let error = Error::new(format!("other users can write to the state folder {shown}"));
        return Err(error.help("give it mode 700, then restart the consumers"));
    }
    Ok(())
}
