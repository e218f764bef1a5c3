//! One process that has loaded one unit, and what this run has done to it.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::act::Obstacle;
use crate::host::command::Failure;
use crate::host::{Account, Control};
use crate::process::Process;
use crate::state::Record;
use crate::verdict::Likeness;
use crate::verdict::state_file::StateFile;

pub struct Consumer {
    /// Index into the selection's units.
    pub unit: usize,
    pub process: Process,
    pub witness: Witness,
    /// The process that the user named for it: itself, or the host that started it.
    pub named: Option<Process>,
    pub sent: Option<Sent>,
    pub obstacle: Option<Obstacle>,
    /// How the command that was to reload it went wrong.
    pub failure: Option<Failure>,
    /// It was found only after the reloads went out.
    pub is_newcomer: bool,
    pub(super) is_ancestor: OnceCell<bool>,
}

pub enum Witness {
    Probe {
        /// Index into the registry.
        index: usize,
        /// Set where it runs a copy of the unit.
        copy: Option<Likeness>,
        /// The journal's position when we asked for a reload.
        asked_at: Option<usize>,
    },
    Files {
        record: Record,
        state_file: Option<StateFile>,
        before_signal: Option<StateFile>,
        relinked: Option<PathBuf>,
    },
    Host {
        control: Box<dyn Control>,
        /// Or why it could not be had.
        account: Result<Account, String>,
        record: Record,
    },
}

pub struct Sent {
    pub what: String,
    pub at: Instant,
    /// How long the new code took to show.
    pub took: Option<Duration>,
    /// It is the user who was asked.
    pub is_typed: bool,
    /// The loader stamps that it replaced.
    pub former: BTreeMap<PathBuf, Option<String>>,
}

impl Consumer {
    pub fn probe_index(&self) -> Option<usize> {
        match self.witness {
            Witness::Probe { index, .. } => Some(index),
            Witness::Files { .. } | Witness::Host { .. } => None,
        }
    }

    /// The named process, where that is not the consumer itself.
    pub fn host(&self) -> Option<&Process> {
        self.named.as_ref().filter(|named| **named != self.process)
    }

    /// It started this command, and may be unable to do anything until the command ends.
    pub fn is_ancestor(&self) -> bool {
        *self.is_ancestor.get_or_init(|| Process::current().descends_from(&self.process))
    }
}
