//! Processes that a symlink has left behind. A runtime keeps to what the link led to at its start,
//! however old the files of the new target.

use std::path::{Path, PathBuf};

use super::consumer::Consumer;
use super::consumers::Consumers;
use crate::process::{Details, Process};
use crate::project::Unit;
use crate::verdict::{Disk, Likeness};

/// A path of the process, or of our command line, that has been pointed into the unit since its start.
pub fn relinked(
    process: &Process,
    details: &Details,
    unit: &Unit,
    disk: &dyn Disk,
) -> Option<PathBuf> {
    let theirs = details.paths().chain(details.variable("PWD").map(PathBuf::from));
    let mut paths = theirs.chain(unit.reload.paths.iter().cloned());
    paths.find(|path| leads_here_anew(path, process, unit, disk))
}

fn leads_here_anew(path: &Path, process: &Process, unit: &Unit, disk: &dyn Disk) -> bool {
    disk.is_relinked_since(path, process.started())
        && disk.real_path(path).is_some_and(|real| real.starts_with(&unit.root))
}

/// A journal has no symlinks in it, since `import.meta.url` has none.
impl Consumers<'_> {
    /// Whether the probe's process may run the former target of a link to the unit. One that was
    /// started in the link's folder by a supervisor shows only by running a neighbouring release.
    pub(super) fn may_be_left_behind(&self, unit: &Unit, index: usize) -> bool {
        let probe = &self.registry.probes[index];
        self.root_of_copy(unit, index).is_some_and(|former| {
            self.came_by_link(unit, index, &former)
                || former.parent() == unit.root.parent()
                    && relinked(&probe.process, probe.details(), unit, &self.files).is_some()
        })
    }

    /// Whether it is sure enough for a restart: its own paths say so, or the user has named it.
    pub(super) fn is_left_behind(&self, consumer: &Consumer) -> bool {
        let unit = self.unit(consumer);
        consumer.probe_index().is_some_and(|index| match consumer.named {
            Some(_) => self.may_be_left_behind(unit, index),
            None => self
                .root_of_copy(unit, index)
                .is_some_and(|former| self.came_by_link(unit, index, &former)),
        })
    }

    fn came_by_link(&self, unit: &Unit, index: usize, former: &Path) -> bool {
        let probe = &self.registry.probes[index];
        let details = probe.details();
        let is_there =
            |real: &Option<PathBuf>| real.as_ref().is_some_and(|r| r.starts_with(former));
        let arguments = details.paths().filter(|_| is_there(&probe.journal.main));
        let folder = details.variable("PWD").filter(|_| is_there(&details.folder));
        let mut paths = arguments.chain(folder.map(PathBuf::from));
        paths.any(|path| leads_here_anew(&path, &probe.process, unit, &self.files))
    }

    /// The folder in which it has loaded a file of an entry's name.
    fn root_of_copy(&self, unit: &Unit, index: usize) -> Option<PathBuf> {
        let (file, entry) = self.roots(index, unit, Some(Likeness::SameFileName)).copy?;
        let depth = entry.strip_prefix(&unit.root).ok()?.components().count();
        file.ancestors().nth(depth).map(Path::to_owned)
    }
}
