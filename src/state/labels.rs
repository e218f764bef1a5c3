//! Which version of a unit's code each of its labels stands for: a line of each for a label.

use super::State;
use crate::error::{Context, Result};
use crate::project::Unit;
use crate::tree::disk;

impl State {
    pub fn version_of_label(&self, unit: &Unit, label: &str) -> Option<String> {
        let text = disk::read_lossy(&self.project_file(&unit.entries[0], "labels"));
        text.lines().find_map(|line| line.strip_prefix(label)?.strip_prefix(' ').map(str::to_owned))
    }

    pub fn add_label(&self, unit: &Unit, label: &str, version: &str) -> Result<()> {
        if self.version_of_label(unit, label).is_some() {
            return Ok(());
        }
        let path = self.project_file(&unit.entries[0], "labels");
        disk::append(&path, format!("\n{label} {version}").as_bytes()).cannot("write", &path)
    }
}
