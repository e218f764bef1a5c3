//! Looking for a program again and again, without asking the same bystanders each time.

use foldhash::HashSet;

use super::{Process, os};

#[derive(Default)]
pub struct Lookout {
    bystanders: HashSet<i32>,
}

impl Lookout {
    /// The processes whose executable has this name, which must be the same on each call. One that
    /// turns into that program after it was first seen is found only once it has started a child.
    pub fn find(&mut self, name: &str) -> Vec<Process> {
        let known = std::mem::replace(&mut self.bystanders, HashSet::from_iter(os::pids()));
        let new = self.bystanders.difference(&known).filter_map(|&pid| Process::find(pid));
        let suspects: Vec<_> =
            new.flat_map(|process| [process.parent(), Some(process)]).flatten().collect();
        let is_it =
            |process: &Process| os::executable_name(process.pid).is_some_and(|own| own == name);
        let found: Vec<_> = suspects.into_iter().filter(is_it).collect();
        for process in &found {
            self.bystanders.remove(&process.pid);
        }
        found
    }
}
