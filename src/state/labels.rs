//! Which version of a unit's code each of its labels stands for: a line of each for a label.

use std::io::Write;

use super::State;
use crate::error::{Context, Result};
use crate::project::Unit;

impl State {
    pub fn version_of_label(&self, unit: &Unit, label: &str) -> Option<String> {
        let text = std::fs::read_to_string(self.project_file(&unit.entries[0], "labels")).ok()?;
        text.lines().find_map(|line| line.strip_prefix(label)?.strip_prefix(' ').map(str::to_owned))
    }

    pub fn add_label(&self, unit: &Unit, label: &str, version: &str) -> Result<()> {
        if self.version_of_label(unit, label).is_some() {
            return Ok(());
        }
        let path = self.project_file(&unit.entries[0], "labels");
        let file = std::fs::File::options().create(true).append(true).open(&path);
        file.and_then(|mut file| file.write_all(format!("{label} {version}\n").as_bytes()))
            .cannot("write", &path)
    }
}
