//! What the inspector's list of compiled scripts shows. Old generations stay on it, and a script may
//! be compiled without having run. So it can prove that code is old, but never that new code serves.

use std::path::PathBuf;

use crate::graph::{Format, Graph, ReferenceKind, Source, is_typescript, marked};
use crate::inspector::Script;
use crate::project::Unit;
use crate::tree::disk::without_bom;

/// What the probe appends to a module.
const MARKER: &str = "\nexport{};globalThis[Symbol.for(\"bump-reload\")]";

#[derive(Default)]
pub struct Listing {
    /// It has compiled these files, and never their present text. Each has its newest text.
    pub old: Vec<(PathBuf, String)>,
    /// It has compiled both their present text and another.
    pub mixed: Vec<PathBuf>,
    /// A loader has changed their text, or they are not scripts, or it has not loaded them.
    pub unseen: Vec<PathBuf>,
    pub current: usize,
}

/// `text_of` gives a module's text as it should be running.
pub fn compare<'a>(
    scripts: &[Script],
    graph: &'a Graph,
    unit: &Unit,
    text_of: impl Fn(usize) -> &'a str,
) -> Listing {
    let entries = unit.entries.iter().filter_map(|entry| graph.id_of(entry));
    let is_loaded = |&id: &usize| scripts.iter().any(|script| script.file == graph.path(id));
    let eager = graph.reach(entries.filter(is_loaded), |module, link| {
        module.reference(link).kind == ReferenceKind::Static
    });
    let mut generations = std::collections::HashMap::<_, Vec<_>>::new();
    for script in scripts {
        let text = script.text.split(MARKER).next().unwrap_or_default();
        generations.entry(&script.file).or_default().push(without_bom(text));
    }
    let mut listing = Listing::default();
    for id in marked(&graph.reach_of(&unit.entries)) {
        let source = &graph.modules[id].source;
        let (file, now) = (source.path.clone(), without_bom(text_of(id)));
        let texts = generations.remove(&source.path).unwrap_or_default();
        let same = texts.iter().filter(|text| **text == now).count();
        match texts.last() {
            None if !eager[id] && source.format != Format::Json => {}
            Some(_) if same == texts.len() => listing.current += 1,
            Some(_) if same > 0 => listing.mixed.push(file),
            Some(newest) if is_verbatim(source, newest) => {
                listing.old.push((file, (*newest).to_owned()))
            }
            _ => listing.unseen.push(file),
        }
    }
    listing
}

/// Whether the runtime compiles such a file as it is written. A transpiler leaves its marks.
fn is_verbatim(source: &Source, compiled: &str) -> bool {
    let has_new = |mark: &str| compiled.contains(mark) && !source.text.contains(mark);
    !is_typescript(&source.path)
        && !["jitiImport", "//# sourceMappingURL=", "//# sourceURL="].into_iter().any(has_new)
}
