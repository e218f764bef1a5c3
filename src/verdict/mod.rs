//! Evidence in, verdict out. No I/O: the disk is behind `Disk`.
//!
//! `probed` and `unprobed` find how a consumer stands; `conclude` adds what was done about it.

mod conclude;
mod expected;
pub mod hosted;
pub mod inspected;
pub mod probed;
mod roots;
pub mod state_file;
pub mod unprobed;
mod walk;

use std::path::PathBuf;

use serde::Serialize;

pub use conclude::{Judgement, RESTART, Situation, conclude, list_files};
pub use expected::{Disk, Expected};
pub use roots::{Likeness, Roots, reached_now};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Verified,
    Inferred,
    Pending,
    Stale,
    Failed,
    Unknown,
    Absent,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    /// It reported the current code. The text says what it reported.
    Current(String),
    /// It reported nothing, and nothing has changed since it started.
    Untouched,
    /// A reload can bring these files up to date. `is_reported` if its own evidence says so.
    Behind {
        files: Vec<PathBuf>,
        is_reported: bool,
    },
    /// Only a restart can, each for the reason given.
    Frozen(Vec<(PathBuf, &'static str)>),
    Elsewhere {
        running: PathBuf,
        expected: PathBuf,
    },
    Loading(PathBuf),
    /// `onSwap` has not returned.
    Swapping,
    Threw {
        error: String,
        old_code: OldCode,
    },
    Unprovable {
        files: Vec<PathBuf>,
        why: String,
        next: &'static str,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OldCode {
    Serves,
    /// `onSwap` got part of the way.
    MayBeStopped,
    UpToHost,
    /// The host has let go of it, and another reload may bring it back.
    Dropped,
    /// The new code is in its place, half started.
    Replaced,
    None,
}

/// How a consumer stands, and what could change that.
#[derive(Clone, Debug)]
pub struct Assessment {
    pub standing: Standing,
    /// What it lacks besides the files that need a restart.
    pub also_behind: Vec<PathBuf>,
    /// The `hot()` handles to reload.
    pub handles: Vec<u32>,
    /// The files for which the probe needs a new stamp.
    pub renew: Vec<PathBuf>,
    /// The host's own reload is needed.
    pub needs_host: bool,
    /// URLs of unfinished imports whose outcome the probe can safely fetch.
    pub questions: Vec<String>,
    /// It has acted on our request, so that more waiting will not help.
    pub has_responded: bool,
}

impl From<Standing> for Assessment {
    fn from(standing: Standing) -> Self {
        let needs_host = matches!(standing, Standing::Behind { .. });
        Self {
            standing,
            also_behind: Vec::new(),
            handles: Vec::new(),
            renew: Vec::new(),
            needs_host,
            questions: Vec::new(),
            has_responded: false,
        }
    }
}
