//! `?v=` text that is no reference, such as a service worker's precache list. It is never rewritten.

use std::collections::HashMap;
use std::path::Path;

use url::Url;

use super::context::Context;
use crate::graph::language::{extension, is_page};
use crate::graph::{Code, Graph, Problem, Severity, Source, is_inside, is_source};
use crate::project::Unit;
use crate::stamp::{Plan, specifier};
use crate::tree::disk;

/// Each place that names a file under another stamp than `plan` has for it.
pub fn stray_stamps(
    graph: &Graph,
    plan: &Plan,
    unit: &Unit,
    is_judged: &dyn Fn(&Path) -> bool,
) -> Vec<Problem> {
    let stamps: HashMap<_, _> = (0..graph.modules.len())
        .map(|id| (graph.path(id), plan.stamp(id).or(plan.present(id))))
        .collect();
    let is_text = |file: &Path| {
        is_source(file) || is_page(file) || ["css", "webmanifest"].contains(&extension(file))
    };
    let mut files: Vec<_> =
        disk::files_below(&unit.root).filter(|file| is_text(file) && is_judged(file)).collect();
    files.sort();
    let check = |path: &std::path::PathBuf| match graph.id_of(path) {
        Some(id) => in_source(&graph.modules[id].source, unit, &stamps),
        None => {
            let text = disk::read_text(path).unwrap_or_default();
            in_source(&Source { path: path.clone(), text, ..Source::default() }, unit, &stamps)
        }
    };
    files.iter().flat_map(check).collect()
}

fn in_source(source: &Source, unit: &Unit, stamps: &HashMap<&Path, Option<&str>>) -> Vec<Problem> {
    let (text, own) = (&source.text, Url::from_file_path(&source.path).ok());
    let is_edge = |c: char| c.is_ascii_whitespace() || "\"'`()<>,;=".contains(c);
    let judge = |at: usize| {
        let start = text[..at].rfind(is_edge).map_or(0, |edge| edge + 1);
        let end = text[at + 3..].find(is_edge).map_or(text.len(), |edge| at + 3 + edge);
        let spans = source.references.iter().map(|one| &one.span);
        let is_known = spans.chain(&source.page.comments).any(|span| span.contains(&at));
        let line = text[..start].rsplit('\n').next()?.trim_start();
        let found = specifier::stamp(&text[start..end])
            .filter(|one| !one.is_empty() && !one.contains('$'))?;
        if is_known || line.starts_with("//") {
            return None;
        }
        let context = Context::new(&unit.web_root, own.as_ref()?, None);
        let named = context.join(own.as_ref(), &text[start..end])?.to_file_path().ok()?;
        let file = std::fs::canonicalize(named).ok()?;
        let name =
            unit.show(Some(&file).filter(|file| file.is_file() && is_inside(file, &[&unit.root]))?);
        let (severity, message) = match stamps.get(file.as_path()).copied().flatten() {
            Some(right) if right == found => return None,
            Some(right) => {
                (Severity::Error, format!("{name} is loaded as `?v={right}`, and this differs"))
            }
            None => (Severity::Warning, format!("nothing keeps this stamp of {name} right")),
        };
        let problem =
            Problem::new(severity, Code::SplitStamp, message).at(source.place(&(start..end)));
        Some(problem.help("change it by hand; only references are rewritten"))
    };
    memchr::memmem::find_iter(text.as_bytes(), "?v=").filter_map(judge).collect()
}
