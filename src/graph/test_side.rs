//! Keeping tests in step: a test must share each instance with the code that it tests.

use std::path::Path;

use petgraph::unionfind::UnionFind;

use super::classify::can_carry_stamp;
use super::link::is_inside;
use super::{Graph, Loader, ModuleId, Role, Treatment};
use crate::error::Result;
use crate::stamp::specifier;

/// Adds the tests below `folder` and their helpers. One that cannot be read is passed over.
pub fn add(graph: &mut Graph, loader: &mut Loader, folder: &Path, roots: &[&Path]) -> Result<()> {
    let mut folders = vec![folder];
    folders.extend(roots.iter().filter(|root| !root.starts_with(folder)));
    let mut tests: Vec<_> = folders
        .iter()
        .flat_map(|folder| loader.tests_below(folder, roots.contains(folder)).to_vec())
        .collect();
    tests.sort();

    let first_test = graph.modules.len();
    graph.grow(&tests, roots, Role::Test, |paths| {
        let ours: Vec<_> = paths.iter().filter(|path| is_inside(path, &folders)).cloned().collect();
        Ok(loader.load(&ours).into_iter().flatten().collect())
    })?;
    for group in groups(graph, first_test) {
        keep_in_step(graph, &group);
    }
    Ok(())
}

/// Tests that share a helper are treated alike, since the helper can spell an import only one way.
fn groups(graph: &Graph, first_test: ModuleId) -> Vec<Vec<ModuleId>> {
    let mut sets = UnionFind::<usize>::new(graph.modules.len() - first_test);
    for (index, module) in graph.modules[first_test..].iter().enumerate() {
        for link in module.links.iter().filter(|link| link.to >= first_test) {
            sets.union(index, link.to - first_test);
        }
    }
    let mut groups = vec![Vec::new(); sets.len()];
    for (index, group) in sets.into_labeling().into_iter().enumerate() {
        groups[group].push(first_test + index);
    }
    groups.retain(|group| !group.is_empty());
    groups
}

fn keep_in_step(graph: &mut Graph, group: &[ModuleId]) {
    let mut loaded_with_stamp = vec![false; graph.modules.len()];
    for id in super::marked(&graph.reach(group.iter().copied(), |_, _| true)) {
        let module = &graph.modules[id];
        for link in &module.links {
            let has_stamp = specifier::stamp(&module.reference(link).specifier).is_some();
            let is_stampable = graph.modules[link.to].role == Role::Stampable;
            loaded_with_stamp[link.to] |= link.is_stamped() || has_stamp && is_stampable;
        }
    }
    for &id in group {
        for index in 0..graph.modules[id].links.len() {
            let module = &graph.modules[id];
            let link = &module.links[index];
            let treatment = match graph.modules[link.to].role {
                _ if !can_carry_stamp(module, module.reference(link)) => Treatment::Leave,
                _ if graph.modules[link.to].is_loader_stamped => Treatment::Hook,
                _ if loaded_with_stamp[link.to] => Treatment::Stamp,
                Role::RestartOnly(reason) if reason != super::Reason::OutsideRoot => {
                    Treatment::Bare
                }
                _ => Treatment::Leave,
            };
            graph.modules[id].links[index].treatment = treatment;
        }
    }
}
