//! Judging the stamps that are in place, for `check`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::digest::{Digest, Digests};
use super::value::ContentStamp;
use super::{plan, specifier};
use crate::graph::{Code, Graph, Link, Module, ModuleId, Problem, Role, Severity, Treatment};

const BUMP: &str = "run `bump-reload bump`";

/// The same units in a git revision, against which labels are judged.
pub struct Baseline {
    name: String,
    graph: Graph,
    digests: Digests,
    /// Modules whose digest covers a file that the revision lacks.
    untracked: Vec<bool>,
}

impl Baseline {
    pub fn new(name: &str, graph: Graph, tracked: &HashSet<PathBuf>) -> Self {
        let digests = Digests::of(&graph);
        let mut untracked = vec![false; graph.modules.len()];
        for group in &digests.groups {
            let is_untracked = group.iter().any(|&id| {
                !tracked.contains(graph.path(id))
                    || graph.modules[id].stamped_links().any(|link| untracked[link.to])
            });
            group.iter().for_each(|&id| untracked[id] = is_untracked);
        }
        Self { name: name.to_owned(), graph, digests, untracked }
    }
}

type Import<'a> = (&'a Module, &'a Link);

pub fn has_labels(graph: &Graph) -> bool {
    let mut imports = imports_by_target(graph).into_iter().flatten();
    imports.any(|import| stamp_of(&import).is_some_and(|s| ContentStamp::parse(s).is_none()))
}

/// Whether some file is imported under two URLs.
pub fn has_split(graph: &Graph) -> bool {
    let misaligned = plan::misaligned(graph);
    imports_by_target(graph)
        .iter()
        .zip(misaligned)
        .any(|(imports, is_misaligned)| is_misaligned || differ(imports))
}

fn differ(imports: &[Import]) -> bool {
    imports.iter().any(|other| stamp_of(other) != stamp_of(&imports[0]))
}

/// `name` shows a file to the user.
pub fn audit(
    graph: &Graph,
    baseline: Option<&Baseline>,
    is_judged: &dyn Fn(&Path) -> bool,
    name: impl Fn(&Path) -> String,
) -> Vec<Problem> {
    let digests = Digests::of(graph);
    let misaligned = plan::misaligned(graph);
    let mut imports = imports_by_target(graph);
    imports.iter_mut().for_each(|all| all.retain(|(module, _)| is_judged(&module.source.path)));
    let baseline = baseline.map(|baseline| (baseline, imports_by_target(&baseline.graph)));
    let judge = |id: ModuleId| {
        let (first, digest) = (imports[id].first()?, &digests.of_module[id]);
        let file = || name(graph.path(id));
        let wrong =
            |code, what| Some(Problem::error(code, format!("{} {what}", file())).help(BUMP));
        if misaligned[id] || differ(&imports[id]) {
            return wrong(Code::SplitStamp, "is imported under two stamps, so it would load twice");
        }
        match (first.1.treatment, stamp_of(first).map(|s| (s, ContentStamp::parse(s)))) {
            (Treatment::Bare, None) => None,
            (Treatment::Bare, _) => wrong(Code::NeedlessStamp, "must stay one instance, unstamped"),
            (_, None) => wrong(Code::MissingStamp, "is imported without a stamp"),
            (_, Some((_, Some(stamp)))) if stamp.is_of(digest) => None,
            (_, Some((_, Some(_)))) => {
                wrong(Code::StaleStamp, "or something that it imports changed since it was stamped")
            }
            (_, Some((label, None))) => match &baseline {
                Some((base, imports)) => judge_label(base, imports, graph.path(id), label, digest),
                None => Some(unjudged("there is no git commit to compare with")),
            }
            .map(|problem| Problem {
                message: format!("{} {}", file(), problem.message),
                ..problem
            }),
        }
    };
    let ids = digests.groups.iter().flatten();
    ids.filter_map(|&id| {
        let place = |(module, link): &Import| module.source.place(&module.reference(link).span);
        let problem = judge(id)?;
        Some(Problem { places: imports[id].iter().map(place).collect(), ..problem })
    })
    .collect()
}

fn judge_label(
    base: &Baseline,
    imports: &[Vec<Import>],
    file: &Path,
    label: &str,
    digest: &Digest,
) -> Option<Problem> {
    let then = base.graph.unit_module(file)?;
    let mut labels_then = imports[then].iter().filter(|(module, _)| module.role != Role::Test);
    if !labels_then.any(|import| stamp_of(import) == Some(label)) {
        None
    } else if base.digests.of_module[then] != *digest {
        let name = &base.name;
        let what =
            format!("or something that it imports changed since {name}, under the same stamp");
        Some(Problem::error(Code::StaleStamp, what).help(BUMP))
    } else {
        base.untracked[then].then(|| unjudged(&format!("not all of it is in {}", base.name)))
    }
}

fn unjudged(why: &str) -> Problem {
    let message = format!("has a stamp that only git can judge, and {why}");
    let help = "commit the files, or run `bump-reload bump` for content stamps";
    Problem::new(Severity::Unproven, Code::UnjudgedStamp, message).help(help)
}

fn imports_by_target(graph: &Graph) -> Vec<Vec<Import<'_>>> {
    let mut imports = vec![Vec::new(); graph.modules.len()];
    for module in &graph.modules {
        for link in module.links.iter().filter(|link| link.is_written()) {
            imports[link.to].push((module, link));
        }
    }
    imports
}

fn stamp_of<'a>((module, link): &Import<'a>) -> Option<&'a str> {
    specifier::stamp(&module.reference(link).specifier)
}
