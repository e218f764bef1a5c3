//! A label names one version of the code, for good.

use crate::error::{Error, Result};
use crate::graph::{Code, Graph, Role};
use crate::project::Selection;
use crate::stamp::{Plan, digest};
use crate::state::State;

/// A hash of all of the code, its stamps aside.
pub fn version_of(graph: &Graph) -> String {
    let code = graph.modules.iter().filter(|module| module.role != Role::Test);
    let mut hashes: Vec<_> = code.map(digest::of_contents).collect();
    hashes.sort_unstable();
    crate::tree::hash(hashes.as_flattened())
}

/// The state folder remembers the labels that were used here, and git the one that was committed.
pub fn refuse_reuse(
    label: &str,
    selection: &Selection,
    graph: &Graph,
    plan: &Plan,
    state: &State,
) -> Result<()> {
    let is_in_place = plan.order.iter().any(|&id| plan.present(id) == Some(label));
    let by_git = || {
        let problems = super::check::audit(selection, graph, None, &|_| true)?;
        let has_label = |place: &crate::graph::Place| {
            crate::stamp::specifier::stamp(&place.excerpt[place.highlight.clone()]) == Some(label)
        };
        Ok(problems
            .iter()
            .any(|one| one.code == Code::StaleStamp && one.places.iter().any(has_label)))
    };
    let is_reused = match state.version_of_label(&selection.units[0], label) {
        Some(version) => version != version_of(graph),
        None => is_in_place && by_git()?,
    };
    let error = || {
        Error::new(format!("the label `{label}` has been used for other code"))
            .help("choose a new label")
    };
    (!is_reused).then_some(()).ok_or_else(error)
}
