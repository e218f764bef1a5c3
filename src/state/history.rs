//! When each stamp of a project was put in place and taken out.
//! It shows which URLs a consumer without the probe may have seen.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::State;
use crate::error::{Context, Result};
use crate::tree::disk;

/// Past this size the older half is dropped.
const MAX_BYTES: u64 = 8 << 20;

#[derive(Default)]
pub struct History {
    pub placed: HashMap<String, SystemTime>,
    pub retired: HashMap<String, SystemTime>,
    pub entries: Vec<EntryText>,
}

/// An entry's own text, and a period in which it is known to have been on disk.
#[derive(Clone, Deserialize, Serialize)]
pub struct EntryText {
    pub hash: String,
    pub during: RangeInclusive<SystemTime>,
}

#[derive(Deserialize, Serialize)]
struct Line {
    at: SystemTime,
    placed: Vec<String>,
    retired: Vec<String>,
    entries: Vec<EntryText>,
}

impl State {
    /// A line that a kill cut short is passed over.
    pub fn history(&self, project: &Path) -> History {
        let text = disk::read_lossy(&self.project_file(project, "history"));
        let mut history = History::default();
        for Line { at, placed, retired, entries } in text.lines().flat_map(serde_json::from_str) {
            history.entries.extend(entries);
            history.placed.extend(placed.into_iter().map(|stamp| (stamp, at)));
            history.retired.extend(retired.into_iter().map(|stamp| (stamp, at)));
        }
        history
    }

    pub fn add_history(
        &self,
        project: &Path,
        (placed, retired): (Vec<String>, Vec<String>),
        entries: Vec<EntryText>,
    ) -> Result<()> {
        let path = self.project_file(project, "history");
        let append = || {
            let line =
                serde_json::to_string(&Line { at: SystemTime::now(), placed, retired, entries })?;
            disk::append(&path, format!("\n{line}").as_bytes())?;
            if path.metadata()?.len() > MAX_BYTES {
                let bytes = disk::read(&path)?;
                disk::replace(&path, &bytes[bytes.len() / 2..])?;
            }
            std::io::Result::Ok(())
        };
        append().cannot("write", &path)
    }
}
