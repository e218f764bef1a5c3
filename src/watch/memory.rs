//! Telling, now and then, what the reloads have cost: a runtime never frees an old module.

use std::collections::HashMap;

use crate::process::Process;
use crate::report::Report;

pub struct Memory {
    every: u32,
    /// By process: its reloads, and its resident bytes when it was first seen.
    seen: HashMap<String, (u32, u64)>,
}

impl Memory {
    pub fn new(every: u32) -> Self {
        Self { every, seen: HashMap::new() }
    }

    /// Returns the notices that are due.
    pub fn count(&mut self, report: &Report) -> Vec<String> {
        let applied = report.units.iter().flat_map(|unit| unit.applied.iter().flatten());
        let reloaded: HashMap<_, _> =
            applied.filter_map(|one| Some((one.pid?, one.action.is_some()))).collect();
        let mut notices = Vec::new();
        for (process, is_reloaded) in
            reloaded.into_iter().filter_map(|(pid, is)| Some((Process::find(pid)?, is)))
        {
            let (reloads, first) =
                self.seen.entry(process.key()).or_insert_with(|| (0, process.details().memory));
            *reloads += u32::from(is_reloaded && !report.dry_run);
            if is_reloaded && *reloads > 0 && self.every > 0 && reloads.is_multiple_of(self.every) {
                let grown = process.details().memory.saturating_sub(*first) as f64 / 1e6;
                notices.push(format!(
                    "{process} has grown by {grown:.1} MB over {reloads} reloads: old generations hold up to that much, \
                     until a restart"
                ));
            }
        }
        notices
    }
}
