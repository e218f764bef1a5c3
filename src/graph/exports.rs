//! Imports of names that their module does not export.

use std::collections::{HashMap, HashSet};

use swc_atoms::Atom;

use super::{Code, Format, Graph, ModuleId, Problem, Reference, is_typescript};

pub fn missing(graph: &Graph) -> Vec<Problem> {
    let mut starred = HashMap::new();
    let mut problems = Vec::new();
    for module in &graph.modules {
        for link in &module.links {
            let reference = module.reference(link);
            let target = &graph.modules[link.to].source;
            for (name, span) in &reference.names {
                let is_missing = match target.format {
                    // Without the attribute only a lenient runtime loads it, and that allows names.
                    Format::Json => reference.has_attributes && name != "default",
                    Format::Esm if target.exports.contains(name) || reference.has_attributes => {
                        false
                    }
                    Format::Esm if name == "default" => true,
                    Format::Esm => starred
                        .entry(link.to)
                        .or_insert_with(|| all_names(graph, link.to))
                        .as_ref()
                        .is_some_and(|names| !names.contains(name)),
                    _ => false,
                };
                if is_missing {
                    let problem = problem(reference, name, &target.exports);
                    problems.push(problem.at(module.source.place(span)));
                }
            }
        }
    }
    problems
}

/// The names of a module and of all that it re-exports; `None` where some cannot be known.
fn all_names(graph: &Graph, id: ModuleId) -> Option<HashSet<&Atom>> {
    let mut names = HashSet::new();
    let mut visited = HashSet::from([id]);
    let mut pending = vec![id];
    while let Some(id) = pending.pop() {
        let module = &graph.modules[id];
        let source = &module.source;
        let stars: Vec<_> =
            module.links.iter().filter(|link| module.reference(link).reexports_all).collect();
        let is_open = source.format != Format::Esm
            || source.has_unknown_exports
            || stars.len() < source.references.iter().filter(|r| r.reexports_all).count()
            || is_typescript(&source.path) && source.text.contains("export type *");
        if is_open {
            return None;
        }
        names.extend(&source.exports);
        pending.extend(stars.iter().map(|link| link.to).filter(|&to| visited.insert(to)));
    }
    Some(names)
}

fn problem(reference: &Reference, name: &str, exports: &HashSet<Atom>) -> Problem {
    let file = crate::stamp::specifier::path(&reference.specifier);
    let problem = Problem::error(Code::MissingExport, format!("`{file}` does not export `{name}`"));
    match crate::project::closest(name, exports.iter().map(Atom::as_str)) {
        Some(close) => problem.help(format!("did you mean `{close}`?")),
        None => problem,
    }
}
