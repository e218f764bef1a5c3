//! `graph`: a unit's imports as a tree, or the chain that leads to one file.

use std::collections::VecDeque;

use serde::Serialize;

use super::plain;
use crate::graph::{Graph, Link, ModuleId, ReferenceKind, Role, Target};
use crate::project::Unit;
use crate::stamp::specifier;

/// Deeper levels are numbered instead, so that a long chain does not cost its square.
const MAX_INDENT: usize = 24;

#[derive(Serialize)]
pub struct Node {
    pub file: String,
    pub depth: usize,
    pub stamp: Option<String>,
    /// The line of its import, in the nearest node above it with a lesser depth.
    pub line: Option<usize>,
    pub is_dynamic: bool,
    /// Its own imports stand with its first appearance.
    pub is_repeated: bool,
    pub restart_only: Option<&'static str>,
}

type Step<'a> = (ModuleId, Option<(ModuleId, &'a Link)>);

fn node(graph: &Graph, unit: &Unit, (id, via): Step, depth: usize) -> Node {
    let import =
        via.map(|(from, link)| (&graph.modules[from].source, graph.modules[from].reference(link)));
    Node {
        file: unit.show(graph.path(id)),
        depth,
        stamp: import
            .and_then(|(_, reference)| specifier::stamp(&reference.specifier))
            .map(str::to_owned),
        line: import.map(|(source, reference)| source.place(&reference.span).line),
        is_dynamic: import.is_some_and(|(_, reference)| reference.kind == ReferenceKind::Dynamic),
        is_repeated: false,
        restart_only: match graph.modules[id].role {
            Role::RestartOnly(reason) => Some(reason.describe()),
            _ => None,
        },
    }
}

fn entries<'a>(graph: &'a Graph, unit: &'a Unit) -> impl DoubleEndedIterator<Item = ModuleId> + 'a {
    unit.entries.iter().filter_map(|entry| graph.id_of(entry))
}

/// Depth first, in source order.
pub fn whole(graph: &Graph, unit: &Unit) -> Vec<Node> {
    let mut nodes = Vec::new();
    let mut is_shown = vec![false; graph.modules.len()];
    let mut pending: Vec<(Step, usize)> =
        entries(graph, unit).rev().map(|id| ((id, None), 0)).collect();
    while let Some((step @ (id, _), depth)) = pending.pop() {
        let (module, is_repeated) =
            (&graph.modules[id], std::mem::replace(&mut is_shown[id], true));
        nodes.push(Node { is_repeated, ..node(graph, unit, step, depth) });
        if is_repeated {
            continue;
        }
        for reference in &module.source.references {
            if matches!(&reference.target, Target::Package { file, .. } if graph.id_of(file).is_none())
            {
                let (file, line) =
                    (reference.specifier.clone(), Some(module.source.place(&reference.span).line));
                let is_dynamic = reference.kind == ReferenceKind::Dynamic;
                let restart_only = Some("a package");
                nodes.push(Node {
                    file,
                    depth: depth + 1,
                    stamp: None,
                    line,
                    is_dynamic,
                    is_repeated,
                    restart_only,
                });
            }
        }
        pending
            .extend(module.links.iter().rev().map(|link| ((link.to, Some((id, link))), depth + 1)));
    }
    nodes
}

/// The shortest chain from an entry; empty where none leads there.
pub fn chain(graph: &Graph, unit: &Unit, to: ModuleId) -> Vec<Node> {
    let mut steps: Vec<Option<Step>> = vec![None; graph.modules.len()];
    let mut pending: VecDeque<Step> = entries(graph, unit).map(|id| (id, None)).collect();
    while let Some(step @ (id, _)) = pending.pop_front() {
        if steps[id].is_none() {
            steps[id] = Some(step);
            pending.extend(graph.modules[id].links.iter().map(|link| (link.to, Some((id, link)))));
        }
    }
    let back: Vec<_> =
        std::iter::successors(steps[to], |(_, via)| steps[via.as_ref()?.0]).collect();
    back.into_iter().rev().enumerate().map(|(depth, step)| node(graph, unit, step, depth)).collect()
}

pub fn render(nodes: &[Node]) -> String {
    let line = |node: &Node| {
        let marks = [
            Some(node.line.map_or("entry".into(), |line| format!("line {line}"))),
            node.is_dynamic.then(|| "dynamic".into()),
            node.restart_only.map(|why| format!("restart-only: {why}")),
            node.is_repeated.then(|| "see above".into()),
        ];
        let marks: Vec<_> = marks.into_iter().flatten().collect();
        let level =
            if node.depth > MAX_INDENT { format!("[{}] ", node.depth) } else { String::new() };
        let stamp = node.stamp.as_ref().map(|stamp| format!("?v={stamp}")).unwrap_or_default();
        let indent = "  ".repeat(node.depth.min(MAX_INDENT) + 1);
        format!("{indent}{level}{}  ({})\n", plain(&(node.file.clone() + &stamp)), marks.join(", "))
    };
    nodes.iter().map(line).collect()
}
