//! One thing that `init` puts somewhere, as a change to a file's text that can be undone.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{block, json_list};
use crate::tree::hash;

/// It is stored in the ledger.
#[derive(Clone, Deserialize, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Addition {
    File {
        path: PathBuf,
        hash: String,
    },
    /// The first item of a list in someone else's JSON file.
    Item {
        path: PathBuf,
        keys: Vec<String>,
        value: Value,
        /// How many of `keys` were there before; `None` if the file was not.
        existing: Option<usize>,
    },
    /// Marked lines in someone else's text file.
    Block {
        path: PathBuf,
        id: String,
        lines: String,
        /// What the file was begun with, if it was not there.
        head: Option<String>,
    },
}

type Outcome<T> = Result<T, String>;

impl Addition {
    pub fn file(path: PathBuf, text: &str) -> Self {
        Self::File { path, hash: hash(text.as_bytes()) }
    }

    pub fn first_in_list(path: PathBuf, keys: &[&str], value: Value) -> Self {
        Self::Item {
            path,
            keys: keys.iter().map(|&key| key.into()).collect(),
            value,
            existing: None,
        }
    }

    pub fn block(path: PathBuf, id: &str, lines: &str) -> Self {
        Self::Block { path, id: id.into(), lines: lines.into(), head: None }
    }

    /// What is known of the file as it was before the first run stays.
    pub fn replace(&mut self, newer: Self) {
        match (self, newer) {
            (Self::Block { lines, .. }, Self::Block { lines: new, .. }) => *lines = new,
            (Self::Item { value, .. }, Self::Item { value: new, .. }) => *value = new,
            (own, newer) => *own = newer,
        }
    }

    pub fn path(&self) -> &Path {
        let (Self::File { path, .. } | Self::Item { path, .. } | Self::Block { path, .. }) = self;
        path
    }

    /// The shell commands that it has others run.
    pub fn commands(&self) -> Vec<String> {
        match self {
            Self::File { .. } => Vec::new(),
            Self::Block { lines, .. } => lines
                .lines()
                .filter_map(|line| line.trim().strip_prefix("program = ").map(str::to_owned))
                .collect(),
            Self::Item { value, .. } => {
                let hooks = value["hooks"].as_array().into_iter().flatten();
                hooks.filter_map(|hook| hook["command"].as_str().map(str::to_owned)).collect()
            }
        }
    }

    /// Whether both stand for the same place, so that the newer replaces the older.
    pub fn is_like(&self, other: &Self) -> bool {
        self.path() == other.path()
            && match (self, other) {
                (Self::Item { keys, value, .. }, Self::Item { keys: others, value: other, .. }) => {
                    keys == others && (value == other || value["hooks"].is_array())
                }
                (Self::Block { id, .. }, Self::Block { id: other, .. }) => id == other,
                _ => true,
            }
    }

    /// The file's new text, or why it must stay as it is `now`.
    pub fn apply(
        &mut self,
        now: Option<&str>,
        text: Option<&str>,
        may_replace: bool,
    ) -> Outcome<String> {
        match self {
            Self::File { .. } if now.is_none() || now == text || may_replace => {
                Ok(text.unwrap_or_default().to_owned())
            }
            Self::File { .. } => {
                Err("it is not as `init` wrote it; remove it to get a new one".into())
            }
            Self::Block { id, lines, head, .. } => {
                *head = now.is_none().then(|| text.unwrap_or_default().to_owned());
                Ok(block::insert(now.or(text).unwrap_or_default(), id, lines))
            }
            Self::Item { keys, value, existing, .. } => {
                let (after, depth) = json_list::insert(now.unwrap_or("{}\n"), keys, value)?;
                *existing = now.map(|_| depth);
                Ok(after)
            }
        }
    }

    /// Makes room for another item in its place.
    pub fn withdraw(&self, now: &str) -> Option<String> {
        let Self::Item { keys, value, .. } = self else { return None };
        json_list::remove(now, keys, value, keys.len()).ok()
    }

    /// The file's text without it; `None` where nothing of the file is left.
    pub fn undo(&self, now: &str) -> Outcome<Option<String>> {
        match self {
            Self::File { hash: written, .. } if hash(now.as_bytes()) == *written => Ok(None),
            Self::File { .. } => Err("it has been edited".into()),
            Self::Block { id, lines, head, .. } => {
                Ok(Some(block::remove(now, id, lines)?)
                    .filter(|after| Some(after) != head.as_ref()))
            }
            Self::Item { keys, value, existing, .. } => {
                let after = json_list::remove(now, keys, value, existing.unwrap_or(0))?;
                let is_empty = after.split_whitespace().collect::<String>() == "{}";
                Ok(Some(after).filter(|_| existing.is_some() || !is_empty))
            }
        }
    }
}
