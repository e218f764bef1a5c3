//! The code that consumers should be running: the graph with the plan carried out.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::graph::{Computed, Format, Graph, ModuleId, ReferenceKind};
use crate::project::Unit;
use crate::stamp::Plan;

/// What verdicts need to know about files that the graph does not hold.
pub trait Disk {
    fn hash(&self, file: &Path) -> Option<String>;
    fn changed_at(&self, file: &Path) -> Option<SystemTime>;
    fn is_module(&self, file: &Path) -> bool;
    fn real_path(&self, path: &Path) -> Option<PathBuf>;
    /// Whether a symlink on the way to `path` was made after `time`.
    fn is_relinked_since(&self, path: &Path, time: SystemTime) -> bool;
    /// A file of the package, or of one that it depends on, that changed after `time`.
    fn package_change(&self, folder: &Path, time: SystemTime) -> Option<PathBuf>;
    /// The code in `scope`, a file or a folder, and all the local files that it imports.
    fn code_behind(&self, scope: &Path) -> Vec<PathBuf>;
}

pub struct Expected<'a> {
    pub graph: &'a Graph,
    pub plan: &'a Plan,
    pub disk: &'a dyn Disk,
    is_written: bool,
    /// Of the files that the plan changes.
    hashes: Vec<OnceCell<String>>,
}

impl<'a> Expected<'a> {
    pub fn new(graph: &'a Graph, plan: &'a Plan, disk: &'a dyn Disk, is_written: bool) -> Self {
        Self { graph, plan, disk, is_written, hashes: vec![OnceCell::new(); graph.modules.len()] }
    }

    /// Whether `--force` has yet to take effect, where no file will show it.
    pub fn is_force_due(&self) -> bool {
        self.plan.is_forced() && !self.is_written
    }

    pub fn hash(&self, file: &Path) -> Option<Cow<'_, str>> {
        match self
            .graph
            .id_of(file)
            .filter(|&id| self.graph.modules[id].source.format != Format::Opaque)
        {
            Some(id) => {
                let hash = || self.graph.modules[id].source.hash_of(self.plan.text(self.graph, id));
                let kept = || self.hashes[id].get_or_init(|| hash().into()).into();
                Some(if self.plan.is_edited(id) { kept() } else { hash() })
            }
            None => self.disk.hash(file).map(Cow::Owned),
        }
    }

    /// A file that is gone, or about to be written, has changed too.
    pub fn has_changed_since(&self, file: &Path, time: SystemTime) -> bool {
        let is_edited = |id: ModuleId| !self.is_written && self.plan.is_edited(id);
        self.graph.id_of(file).is_some_and(is_edited)
            || self.disk.changed_at(file).is_none_or(|changed| changed > time)
    }

    /// The files that a computed import might have loaded, and that changed after `time`.
    pub fn changes_behind(
        &self,
        computed: &Computed,
        unit: &Unit,
        time: SystemTime,
    ) -> Vec<PathBuf> {
        let is_refreshable = |file: &Path| {
            self.graph.id_of(file).is_some_and(|id| self.graph.modules[id].is_refreshable())
        };
        let state_file = unit.reload.state_file.as_ref().and_then(|file| self.disk.real_path(file));
        let mut files = self.disk.code_behind(computed.scope.as_deref().unwrap_or(&unit.root));
        files.retain(|file| {
            let is_out_of_reach = computed.kind == ReferenceKind::Require && is_refreshable(file);
            !is_out_of_reach
                && Some(file) != state_file.as_ref()
                && self.has_changed_since(file, time)
        });
        files
    }

    /// Sorts `files` as reports list them, dependencies first.
    pub fn in_order(&self, mut files: Vec<PathBuf>) -> Vec<PathBuf> {
        let mut rank = vec![0; self.graph.modules.len()];
        self.plan.order.iter().enumerate().for_each(|(position, &id)| rank[id] = position);
        files.sort_by_cached_key(|file| (self.graph.id_of(file).map(|id| rank[id]), file.clone()));
        files.dedup();
        files
    }
}
