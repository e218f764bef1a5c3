//! Following references from the entries until the graph is whole.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Graph, Link, Loader, Module, Role, Source, Target, Treatment};
use super::{classify, delivery, exports, package_folder, test_side, web};
use crate::error::{Error, Result};
use crate::project::Unit;
use crate::tree::disk::is_within;

const MAX_MODULES: usize = 200_000;

impl Graph {
    /// One graph for `units`, sorted and checked, with the tests below `folder` that import them.
    pub fn of_units(loader: &mut Loader, units: &[&Unit], folder: &Path) -> Result<Self> {
        let roots: Vec<_> = units.iter().map(|unit| unit.root.as_path()).collect();
        let mut graph = Self::reached_by(loader, units)?;
        delivery::mark(&mut graph, units)?;
        for Module { source, is_loader_stamped, .. } in &graph.modules {
            let guesses = source.guesses.iter().filter(|_| !is_loader_stamped);
            graph.problems.extend(source.problems.iter().chain(guesses).cloned());
        }
        classify::classify(&mut graph, units);
        graph.problems.extend(exports::missing(&graph));
        test_side::add(&mut graph, loader, folder, &roots)?;
        Ok(graph)
    }

    /// What the entries of `units` reach, with nothing sorted or checked.
    pub fn reached_by(loader: &mut Loader, units: &[&Unit]) -> Result<Self> {
        let roots: Vec<_> = units.iter().map(|unit| unit.root.as_path()).collect();
        let mut files: Vec<_> = units.iter().flat_map(|unit| unit.entries.clone()).collect();
        let Some(pages) = units.iter().find(|unit| unit.is_web()) else {
            return Self::from_files(loader, &files, &roots);
        };
        if let Some(other) = units.iter().find(|unit| !unit.is_web()) {
            let message = format!("the pages of {} share modules with {}", pages.name, other.name);
            return Err(Error::new(message)
                .help("a module can be stamped for pages or for a process, not both"));
        }
        let (served, mut graph) = (web::sources(loader, units)?, Self::default());
        files.extend(served.keys().cloned());
        graph.grow(&files, &roots, Role::Stampable, |paths| {
            Ok(paths.iter().filter_map(|path| served.get(path).cloned()).collect())
        })?;
        Ok(graph)
    }

    /// What `files` reach, with nothing sorted or checked.
    pub fn from_files(loader: &mut Loader, files: &[PathBuf], roots: &[&Path]) -> Result<Self> {
        let mut graph = Self::default();
        graph.grow(files, roots, Role::Stampable, |paths| {
            loader.load(paths).into_iter().collect()
        })?;
        Ok(graph)
    }

    /// Adds `files` and all that they reach, level by level, as far as `load` yields sources.
    pub(super) fn grow(
        &mut self,
        files: &[PathBuf],
        roots: &[&Path],
        role: Role,
        mut load: impl FnMut(&[PathBuf]) -> Result<Vec<Arc<Source>>>,
    ) -> Result<()> {
        let first_new = self.modules.len();
        let mut level = self.unknown(files.iter().map(PathBuf::as_path));
        while !level.is_empty() {
            if self.modules.len() + level.len() > MAX_MODULES {
                return Err(Error::new(format!("the entries reach over {MAX_MODULES} modules")));
            }
            let sources = load(&level)?;
            for source in &sources {
                self.ids.insert(&source.path, self.modules.len());
                let (source, links) = (Arc::clone(source), Vec::new());
                self.modules.push(Module { source, links, role, is_loader_stamped: false });
            }
            let references = sources.iter().flat_map(|source| &source.references);
            level = self.unknown(references.filter_map(|r| local_file(&r.target, roots)));
        }
        for id in first_new..self.modules.len() {
            let references = self.modules[id].source.references.iter().enumerate();
            let links = references.filter_map(|(reference, found)| {
                let to = self.id_of(local_file(&found.target, roots)?)?;
                Some(Link { reference, to, treatment: Treatment::Leave })
            });
            self.modules[id].links = links.collect();
        }
        Ok(())
    }

    fn unknown<'a>(&self, paths: impl Iterator<Item = &'a Path>) -> Vec<PathBuf> {
        let mut listed = foldhash::HashSet::default();
        paths
            .filter(|path| self.id_of(path).is_none() && listed.insert(path.as_os_str()))
            .map(Path::to_owned)
            .collect()
    }
}

fn local_file<'a>(target: &'a Target, roots: &[&Path]) -> Option<&'a Path> {
    match target {
        Target::File(file) | Target::Alias(file) | Target::Guessed(file) => Some(file),
        // A unit that imports itself by name must not get a second instance through a stamp.
        Target::Package { file, .. } => is_inside(file, roots).then_some(file),
        Target::None => None,
    }
}

/// Whether `file` is below one of `roots`, and not in a package installed there.
pub fn is_inside(file: &Path, roots: &[&Path]) -> bool {
    let package = package_folder(file);
    roots.iter().any(|root| is_within(file, root) && package.is_none_or(|p| root.starts_with(p)))
}
