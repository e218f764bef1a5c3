//! Sorting modules into stampable and restart-only, and warning of what no stamp reaches.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::path::Path;

use super::source::Span;
use super::{Code, Format, Graph, Module, ModuleId, Problem, Reason, Reference, ReferenceKind};
use super::{Role, Severity, Source, Target, Treatment};
use super::{is_inside, is_script};
use crate::project::Unit;
use crate::stamp::specifier;

/// On the line of an import or the one above, this silences the warning about it.
const OPT_OUT: &str = "bump-reload-ignore";

pub fn classify(graph: &mut Graph, units: &[&Unit]) {
    let roots: Vec<_> = units.iter().map(|unit| unit.root.as_path()).collect();
    for module in &mut graph.modules {
        module.role = own_role(&module.source, units, &roots);
    }
    spread_restart_only(graph);
    let single_entries = entries_that_take_no_stamp(graph);
    for id in 0..graph.modules.len() {
        for index in 0..graph.modules[id].links.len() {
            let treatment = treatment(graph, id, index, &roots, &single_entries);
            graph.modules[id].links[index].treatment = treatment;
        }
    }
    let warnings = graph.modules.iter().flat_map(|module| out_of_reach(graph, module));
    let warnings: Vec<_> = warnings.collect();
    graph.problems.extend(warnings);
}

/// Whether the import can be given a query, and would then resolve.
pub fn can_carry_stamp(module: &Module, reference: &Reference) -> bool {
    let raw = &module.source.text[reference.span.clone()];
    let file = match &reference.target {
        // A URL parser drops a blank at the end, but not one before a query.
        _ if reference.specifier.ends_with(|last| last <= ' ') && !module.is_loader_stamped => {
            return false;
        }
        Target::File(file) if reference.kind == ReferenceKind::Attribute => file,
        Target::File(file) if specifier::tail(raw) == specifier::tail(&reference.specifier) => file,
        // The probe adds its query to the URL, however the file was named.
        Target::File(file)
        | Target::Alias(file)
        | Target::Guessed(file)
        | Target::Package { file, .. }
            if module.is_loader_stamped =>
        {
            file
        }
        _ => return false,
    };
    // With an attribute, a script is imported as text or the like.
    reference.kind != ReferenceKind::Require && !(reference.has_attributes && is_script(file))
}

/// Node fails on such an import, so it loads no second instance.
fn is_unresolved(module: &Module, reference: &Reference) -> bool {
    matches!(reference.target, Target::Guessed(_)) && !module.is_loader_stamped
}

fn own_role(source: &Source, units: &[&Unit], roots: &[&Path]) -> Role {
    let path = &source.path;
    Role::RestartOnly(match source.format {
        Format::Probe => Reason::Probe,
        _ if units.iter().any(|unit| unit.pins.is_match(path)) => Reason::Pinned,
        _ if units.iter().any(|unit| unit.is_entry(path)) => return Role::Entry,
        _ if !is_inside(path, roots) => Reason::OutsideRoot,
        Format::CommonJs => Reason::CommonJs,
        Format::Opaque if !source.is_unparsed() => Reason::NotAModule,
        _ => return Role::Stampable,
    })
}

/// A module that anyone reaches without a stamp must have none anywhere, or it would load twice.
fn spread_restart_only(graph: &mut Graph) {
    let mut pending: Vec<(ModuleId, Reason)> = Vec::new();
    for module in &graph.modules {
        for link in module.links.iter().filter(|l| !is_unresolved(module, module.reference(l))) {
            if !module.is_refreshable() {
                pending.push((link.to, Reason::ImportedByRestartOnly));
            } else if !can_carry_stamp(module, module.reference(link)) {
                pending.push((link.to, Reason::Unstampable));
            }
        }
    }
    while let Some((id, reason)) = pending.pop() {
        let module = &mut graph.modules[id];
        if module.role == Role::Stampable {
            module.role = Role::RestartOnly(reason);
            pending.extend(module.links.iter().map(|l| (l.to, Reason::ImportedByRestartOnly)));
        }
    }
}

/// Entries that lead back to themselves, or that someone imports without a stamp.
fn entries_that_take_no_stamp(graph: &Graph) -> Vec<ModuleId> {
    let into_entries: Vec<_> = (graph.modules.iter().enumerate())
        .flat_map(|(id, module)| module.links.iter().map(move |link| (id, module, link)))
        .filter(|(_, _, link)| graph.modules[link.to].role == Role::Entry)
        .collect();
    if into_entries.is_empty() {
        return Vec::new();
    }
    let mut cycle_of = vec![0; graph.modules.len()];
    for (cycle, members) in graph.cycles(|_| true).iter().enumerate() {
        members.iter().for_each(|&id| cycle_of[id] = cycle);
    }
    let blocked = into_entries.into_iter().filter(|(id, module, link)| {
        cycle_of[*id] == cycle_of[link.to]
            || !module.is_refreshable()
            || !can_carry_stamp(module, module.reference(link))
    });
    let mut entries: Vec<_> = blocked.map(|(_, _, link)| link.to).collect();
    entries.sort_unstable();
    entries.dedup();
    entries
}

fn treatment(
    graph: &Graph,
    importer: ModuleId,
    index: usize,
    roots: &[&Path],
    single_entries: &[ModuleId],
) -> Treatment {
    let module = &graph.modules[importer];
    let link = &module.links[index];
    let is_ours = |m: &Module| m.is_refreshable() || is_inside(&m.source.path, roots);
    let target = &graph.modules[link.to];
    if !can_carry_stamp(module, module.reference(link)) || !is_ours(module) || !is_ours(target) {
        Treatment::Leave
    } else if target.is_refreshable() && single_entries.binary_search(&link.to).is_err() {
        if module.is_loader_stamped { Treatment::Hook } else { Treatment::Stamp }
    } else if module.is_loader_stamped {
        Treatment::Leave
    } else {
        Treatment::Bare
    }
}

fn out_of_reach(graph: &Graph, module: &Module) -> Vec<Problem> {
    let source = &module.source;
    let mut warnings = Vec::new();
    let opt_outs = LazyCell::new(|| {
        let found = source.text.match_indices(OPT_OUT);
        HashSet::<_>::from_iter(found.map(|(at, _)| source.lines().number(at)))
    });
    let mut warn = |span: &Span, code, message: &str, help: &str| {
        let mut lines = source.lines().number(span.start) - 1..=source.lines().number(span.end);
        if !lines.any(|line| opt_outs.contains(&line)) {
            let warning = Problem::new(Severity::Warning, code, message).at(source.place(span));
            warnings.push(warning.help(format!("{help}, or accept it with `// {OPT_OUT}`")));
        }
    };
    for link in module.links.iter().filter(|link| !link.is_stamped()) {
        let reference = module.reference(link);
        if graph.modules[link.to].role == Role::Entry {
            let message = "this import leads back into an entry, which keeps its first instance";
            let help = "move what both files need into a module of its own";
            warn(&reference.span, Code::CycleIntoEntry, message, help);
        } else if module.is_refreshable()
            && reference.kind != ReferenceKind::Require
            && !can_carry_stamp(module, reference)
            && !is_unresolved(module, reference)
        {
            let message = "this import cannot carry a stamp, so a change behind it needs a restart";
            warn(&reference.span, Code::UnstampableImport, message, "import the file by its path");
        }
    }
    for computed in source
        .computed
        .iter()
        .filter(|one| module.is_refreshable() && one.kind != ReferenceKind::Worker)
        .filter(|one| !module.is_loader_stamped || one.kind == ReferenceKind::Require)
    {
        let message = "no stamp reaches what this computed specifier loads";
        warn(&computed.span, Code::ComputedImport, message, "name the file in a plain string");
    }
    warnings
}
