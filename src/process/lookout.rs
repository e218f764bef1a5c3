//! Looking for a program again and again, without asking the same bystanders each time.

use std::time::Duration;

use foldhash::HashSet;

use super::{Process, os};

/// By then a child has become the program that it was forked for, unless it is a shell.
const SETTLED: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Lookout {
    bystanders: HashSet<i32>,
}

impl Lookout {
    /// The processes whose executable has this name, which must be the same on each call.
    pub fn find(&mut self, name: &str) -> Vec<Process> {
        let known = std::mem::take(&mut self.bystanders);
        let may_change = |process: Process| process.is_shell() || process.age() < SETTLED;
        let mut found = Vec::new();
        for pid in os::pids() {
            if !known.contains(&pid) && os::executable_name(pid).is_some_and(|own| own == name) {
                found.extend(Process::find(pid));
            } else if known.contains(&pid) || !Process::find(pid).is_some_and(may_change) {
                self.bystanders.insert(pid);
            }
        }
        found
    }
}
