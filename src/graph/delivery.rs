//! Which modules get their stamps from the probe, and not from their importers' text.

use super::{Graph, marked};
use crate::error::{Error, Result};
use crate::project::{Delivery, Unit};

/// Units that share a module must agree, or one process could load it under two URLs.
pub fn mark(graph: &mut Graph, units: &[&Unit]) -> Result<()> {
    let has_guesses = graph.modules.iter().any(|module| !module.source.guesses.is_empty());
    if !has_guesses && units.iter().all(|unit| unit.delivery() != Some(Delivery::Loader)) {
        return Ok(());
    }
    let mut left: Vec<_> = units.iter().map(|unit| (unit, graph.reach_of(&unit.entries))).collect();
    loop {
        let needs_loader = |(unit, reach): &(&&Unit, Vec<bool>)| {
            let modules = || marked(reach).map(|id| &graph.modules[id]);
            let is_guessed = || modules().any(|module| !module.source.guesses.is_empty());
            unit.delivery() == Some(Delivery::Loader)
                || modules().any(|module| module.is_loader_stamped)
                || unit.delivery().is_none() && is_guessed() && !unit.hosts().is_empty()
        };
        let Some(index) = left.iter().position(needs_loader) else { return Ok(()) };
        let (unit, reach) = left.swap_remove(index);
        if unit.delivery() == Some(Delivery::Source) {
            let message =
                format!("{} shares modules with a unit that has loader stamps", unit.name);
            return Err(Error::new(message).help("give both the same `stamps`"));
        }
        marked(&reach).for_each(|id| graph.modules[id].is_loader_stamped = true);
    }
}
