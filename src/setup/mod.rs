//! `init`: finding what a project needs, adding it, and taking it out again.

mod addition;
mod block;
mod change;
pub mod claude;
mod config_text;
pub mod git;
mod json_list;
mod ledger;
mod survey;

use std::path::{Path, PathBuf};

pub use addition::Addition;
pub use change::Change;
pub use ledger::Ledger;
pub use survey::{Given, survey};

use crate::error::{Context, Result};
use crate::project::{CONFIG_FILE, Unit};
use crate::state::State;

/// What a run of `init` is to do. Nothing is written before `carry_out`.
pub struct Proposal {
    project: PathBuf,
    ledger: Ledger,
    pub changes: Vec<Change>,
    /// What was found, or left alone.
    pub notes: Vec<String>,
    /// What is left for the user to do.
    pub advice: Vec<String>,
}

impl Proposal {
    pub fn new(project: &Path, state: &State) -> Result<Self> {
        let (changes, notes, advice) = Default::default();
        Ok(Self {
            project: project.to_owned(),
            ledger: Ledger::open(state)?,
            changes,
            notes,
            advice,
        })
    }

    /// Proposes the configuration. `configured` is what the present file says, if there is one.
    pub fn add_config(&mut self, units: &[Unit], configured: Option<&[Unit]>) -> Result<()> {
        let text = config_text::render(units, &self.project);
        let before = configured.map(|units| config_text::render(units, &self.project));
        let path = self.project.join(CONFIG_FILE);
        let is_ours = self.ledger.has_written(&path);
        match before {
            Some(before)
                if !is_ours && crate::tree::disk::read_text(&path).ok() != Some(text.clone()) =>
            {
                let is_new =
                    |line: &&str| line.contains(" = ") && !before.lines().any(|old| old == *line);
                let lines = text.lines().filter(is_new);
                self.advice.extend(
                    lines.map(|line| format!("add `{line}` to {CONFIG_FILE}, which is yours")),
                );
                Ok(())
            }
            _ => self.add(Addition::file(path, &text), Some(&text)),
        }
    }

    /// Proposes what the unit's host needs, or else the probe.
    pub fn add_for(&mut self, unit: &Unit, needs_probe: bool) -> Result<()> {
        let Some(host) = unit.host else {
            let (path, text) = (unit.root.join(crate::probe::FILE_NAME), crate::probe::SOURCE);
            if needs_probe || self.ledger.has_written(&path) {
                self.add(Addition::file(path, text), Some(text))?;
            }
            if needs_probe {
                self.advice.push(
                    "load the extension with `hot()` from ./bump-reload.mjs, or start its host \
                     with `--import ./bump-reload.mjs`"
                        .into(),
                );
            }
            return Ok(());
        };
        let setup = host.setup();
        let is_new = setup.files.iter().any(|(file, _)| !file.exists());
        for (path, text) in setup.files {
            self.add(Addition::file(path, text), Some(text))?;
        }
        if let Some((file, path)) = setup.first_extension {
            self.add(Addition::first_in_list(file, &["extensions"], path.into()), None)?;
        }
        self.advice.extend(setup.advice.filter(|_| is_new));
        Ok(())
    }

    /// `text` is the content of a whole file, or what a new file for a block begins with.
    pub fn add(&mut self, mut addition: Addition, text: Option<&str>) -> Result<()> {
        let path = addition.path().to_owned();
        let may_replace = self.ledger.has_written(&path);
        let outdated = self.ledger.outdated_by(&addition);
        let change = self.change_to(&path)?;
        let now = change
            .after
            .clone()
            .map(|now| outdated.and_then(|old| old.withdraw(&now)).unwrap_or(now));
        match addition.apply(now.as_deref(), text, may_replace) {
            Ok(after) => {
                change.after = Some(after);
                self.ledger.note(addition, &self.project);
            }
            Err(why) => self.notes.push(format!("{} is left as it is: {why}", path.display())),
        }
        Ok(())
    }

    /// Proposes taking out all that was added for this project, and that no other one uses.
    pub fn remove_all(&mut self) -> Result<()> {
        let (released, shared) = self.ledger.release(&self.project);
        for addition in released.iter().rev() {
            let change = self.change_to(addition.path())?;
            match change.after.as_deref().map_or(Ok(None), |now| addition.undo(now)) {
                Ok(after) => change.after = after,
                Err(why) => self.notes.push(format!("{} stays: {why}", addition.path().display())),
            }
        }
        self.notes
            .extend(shared.iter().map(|other| format!("what {} uses too stays", other.display())));
        Ok(())
    }

    fn change_to(&mut self, path: &Path) -> Result<&mut Change> {
        let index = self.changes.iter().position(|change| change.path == path);
        if index.is_none() {
            self.changes.push(Change::none_yet(path)?);
        }
        let last = self.changes.len() - 1;
        Ok(&mut self.changes[index.unwrap_or(last)])
    }

    pub fn pending(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| change.before != change.after)
    }

    pub fn carry_out(&mut self, state: &State) -> Result<()> {
        let shelf = state.shelf(&self.project)?;
        let changes = self.changes.iter().filter(|change| change.before != change.after);
        // The ledger leads when things are added and follows when they go, so it misses none.
        if changes.clone().any(|change| change.before.is_none()) {
            self.ledger.note_folders(changes.clone().map(|change| change.path.as_path()));
            self.ledger.save()?;
        }
        changes.clone().try_for_each(|change| change.carry_out(&shelf))?;
        self.ledger.remove_empty_folders();
        self.ledger.save()
    }
}

/// This very binary, so that a hook does not pay for a launcher.
fn own_program() -> Result<String> {
    Ok(std::env::current_exe().cannot("find", Path::new("bump-reload"))?.display().to_string())
}

/// As one word of a shell.
fn quote(text: &str) -> String {
    shlex::try_quote(text).expect("a path holds no NUL").into_owned()
}
