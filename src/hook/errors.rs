//! The hook may not fail, so it keeps each part's last error where `doctor` shows it.

use std::fs;

use crate::error::Result;
use crate::state::State;
use crate::tree::disk::{self, name_of};

/// A success clears the error that this part had before.
pub fn keep<T>(state: &State, part: &str, result: Result<T>) -> Option<T> {
    let file = state.hook_folder().ok()?.join(part).with_extension("error");
    let _ = match &result {
        Ok(_) => fs::remove_file(file),
        Err(error) => disk::replace(&file, error.message.as_bytes()),
    };
    result.ok()
}

pub fn kept(state: &State) -> Vec<String> {
    let files = state.hook_folder().map(|folder| disk::children(&folder)).unwrap_or_default();
    files
        .iter()
        .filter(|file| name_of(file).ends_with(".error"))
        .flat_map(|file| disk::read_text(file))
        .collect()
}
