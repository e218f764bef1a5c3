//! What one round hands on to the next about the probes, since a journal grows with each reload.

use std::collections::HashMap;

use super::changes::changed_file;
use crate::graph::Graph;
use crate::probe::{Interest, Registry};
use crate::project::Selection;
use crate::state::State;

pub struct Probes {
    pub(super) registry: Registry,
    pub(super) main_graphs: HashMap<usize, Option<Graph>>,
}

impl Probes {
    /// Reads on from `earlier`, unless a probe has ended or the lines passed over may now matter.
    pub fn of(selection: &Selection, state: &State, earlier: Option<Self>) -> Self {
        let mut interest = Interest::default();
        if let Some(mut earlier) = earlier {
            let registry = &mut earlier.registry;
            if !registry.interest.add_units(&selection.units) && registry.is_intact() {
                registry.refresh();
                earlier.main_graphs.retain(|_, graph| graph.as_ref().is_some_and(is_as_read));
                return earlier;
            }
            interest = earlier.registry.interest;
        }
        interest.add_units(&selection.units);
        Self { registry: Registry::new(state.probes(), interest), main_graphs: HashMap::new() }
    }
}

fn is_as_read(graph: &Graph) -> bool {
    graph.modules.iter().all(|module| module.source.problems.is_empty())
        && changed_file(graph, None).is_none()
}
