//! Noticing a save that came after the graph was read.

use std::path::PathBuf;

use crate::graph::{Graph, ModuleId, Role, marked};
use crate::report::Live;
use crate::stamp::Plan;
use crate::tree::disk;

/// A module that no longer holds what was read, or what `written` put there.
pub fn changed_file(graph: &Graph, written: Option<&Plan>) -> Option<PathBuf> {
    let ids = Vec::from_iter(0..graph.modules.len());
    let changed = crate::workers::map(&ids, |&id| has_changed(graph, written, id));
    marked(&changed).next().map(|id| graph.path(id).to_owned())
}

/// The same, among the files of which `watch` has heard since this was last asked.
pub fn changed_by_news(graph: &Graph, written: &Plan, live: &Live) -> Option<PathBuf> {
    let is_changed =
        |file: &PathBuf| graph.id_of(file).is_some_and(|id| has_changed(graph, Some(written), id));
    live.take_news().into_iter().find(is_changed)
}

/// A file whose save has begun, which may have left it empty when it was read.
pub fn save_begun(graph: &Graph, live: &Live) -> Option<PathBuf> {
    live.take_news().into_iter().find(|file| graph.id_of(file).is_some())
}

fn has_changed(graph: &Graph, written: Option<&Plan>, id: ModuleId) -> bool {
    let module = &graph.modules[id];
    let text = written.map_or(module.source.text.as_str(), |plan| plan.text(graph, id));
    module.source.was_read()
        && module.role != Role::Test
        && !disk::read(&module.source.path).is_ok_and(|now| module.source.spells(&now, text))
}
