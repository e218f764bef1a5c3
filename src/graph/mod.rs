//! The modules that a set of units reaches, and what a stamp can do for each import.

mod addresses;
mod classify;
mod delivery;
mod exports;
mod language;
mod limits;
mod lines;
mod link;
mod load;
mod parse;
mod problem;
mod references;
mod resolve;
mod source;
mod test_side;
mod web;

use std::path::Path;
use std::sync::Arc;

pub use language::{SCRIPT_EXTENSIONS, is_page, is_script, is_source, is_test, is_typescript};
pub use link::is_inside;
pub use load::Loader;
pub use problem::{Code, Place, Problem, Severity};
pub use resolve::{file_named_by, package_folder};
pub use source::{Computed, Format, Reference, ReferenceKind, Source, Target};
pub use web::stray_stamps;

use crate::project::Unit;
use crate::tree::ByFile;

pub type ModuleId = usize;

#[derive(Default)]
pub struct Graph {
    pub modules: Vec<Module>,
    /// What the units' own modules have wrong. Tests add nothing to it.
    pub problems: Vec<Problem>,
    ids: ByFile<ModuleId>,
}

pub struct Module {
    pub source: Arc<Source>,
    /// One for each reference to a local module, in source order.
    pub links: Vec<Link>,
    pub role: Role,
    /// Its unit has loader stamps, so its text is left alone.
    pub is_loader_stamped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Entry,
    Stampable,
    RestartOnly(Reason),
    /// A test or its helper, which no entry reaches.
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    Pinned,
    Probe,
    CommonJs,
    NotAModule,
    OutsideRoot,
    /// Some importer names it in a way that cannot carry a query.
    Unstampable,
    ImportedByRestartOnly,
}

impl Reason {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Pinned => "pinned",
            Self::Probe => "the probe",
            Self::CommonJs => "CommonJS",
            Self::NotAModule => "not an ES module",
            Self::OutsideRoot => "outside the unit's folder",
            Self::Unstampable => "imported in a way that takes no stamp",
            Self::ImportedByRestartOnly => "imported by a restart-only file",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Link {
    /// Index into the importer's `Source::references`.
    pub reference: usize,
    pub to: ModuleId,
    pub treatment: Treatment,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Treatment {
    /// Carries its target's stamp.
    Stamp,
    /// Gets its target's stamp from the probe.
    Hook,
    /// Must carry none, so that the target stays one instance.
    Bare,
    /// Is not ours to change.
    Leave,
}

impl Graph {
    pub fn id_of(&self, path: &Path) -> Option<ModuleId> {
        self.ids.get(path).copied()
    }

    /// The module at `path`, unless only tests reach it.
    pub fn unit_module(&self, path: &Path) -> Option<ModuleId> {
        self.id_of(path).filter(|&id| self.modules[id].role != Role::Test)
    }

    pub fn path(&self, id: ModuleId) -> &Path {
        &self.modules[id].source.path
    }

    pub fn is_loader_stamped(&self, unit: &Unit) -> bool {
        self.id_of(&unit.entries[0]).is_some_and(|id| self.modules[id].is_loader_stamped)
    }

    pub fn has_errors(&self) -> bool {
        self.problems.iter().any(Problem::is_error)
    }

    /// Marks the modules that `from` reaches over the links that `follow` accepts, `from` included.
    pub fn reach(
        &self,
        from: impl IntoIterator<Item = ModuleId>,
        follow: impl Fn(&Module, &Link) -> bool,
    ) -> Vec<bool> {
        let mut reached = vec![false; self.modules.len()];
        let mut pending: Vec<_> = from.into_iter().collect();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut reached[id], true) {
                let module = &self.modules[id];
                let links = module.links.iter().filter(|link| follow(module, link));
                pending.extend(links.map(|link| link.to));
            }
        }
        reached
    }

    /// All that `entries` reach.
    pub fn reach_of(&self, entries: &[impl AsRef<Path>]) -> Vec<bool> {
        self.reach(entries.iter().filter_map(|entry| self.id_of(entry.as_ref())), |_, _| true)
    }

    /// The modules grouped by cycle over the links that `follow` accepts, dependencies first.
    pub fn cycles(&self, follow: impl Fn(&Link) -> bool) -> Vec<Vec<ModuleId>> {
        let mut edges = petgraph::Graph::<(), ()>::new();
        let nodes: Vec<_> = self.modules.iter().map(|_| edges.add_node(())).collect();
        for (module, node) in self.modules.iter().zip(&nodes) {
            for link in module.links.iter().filter(|link| follow(link)) {
                edges.add_edge(*node, nodes[link.to], ());
            }
        }
        let groups = petgraph::algo::kosaraju_scc(&edges);
        groups.iter().map(|group| group.iter().map(|node| node.index()).collect()).collect()
    }
}

impl Module {
    pub fn reference(&self, link: &Link) -> &Reference {
        &self.source.references[link.reference]
    }

    pub fn stamped_links(&self) -> impl Iterator<Item = &Link> {
        self.links.iter().filter(|link| link.is_stamped())
    }

    /// Whether a reload can give a process a new instance of it.
    pub fn is_refreshable(&self) -> bool {
        matches!(self.role, Role::Entry | Role::Stampable)
    }
}

impl Link {
    pub fn is_stamped(&self) -> bool {
        matches!(self.treatment, Treatment::Stamp | Treatment::Hook)
    }

    /// Whether its text is ours to keep right.
    pub fn is_written(&self) -> bool {
        matches!(self.treatment, Treatment::Stamp | Treatment::Bare)
    }
}

/// The ids that a mask from `Graph::reach` marks.
pub fn marked(mask: &[bool]) -> impl Iterator<Item = ModuleId> {
    (0..mask.len()).filter(|&id| mask[id])
}
