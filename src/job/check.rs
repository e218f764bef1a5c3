//! The job that only looks: are the stamps right?

use std::path::Path;

use crate::error::{Context, Error, Result};
use crate::git::Repository;
use crate::graph::{Graph, Loader, Problem, stray_stamps};
use crate::project::Selection;
use crate::report::Section;
use crate::stamp::audit::{self, Baseline};
use crate::stamp::{Mode, Plan};

pub fn run(selection: &Selection, base: Option<&str>, loader: &mut Loader) -> Result<Section> {
    let graph = selection.graph(loader)?;
    let mut section = Section::new(selection, &graph);
    section.add_problems(audit(selection, &graph, base, &|_| true)?);
    section.add_problems(strays(selection, &graph, None, &|_| true)?);
    Ok(section)
}

/// The wrong stamps in those importers that `is_judged` accepts. Broken code has none to judge.
pub fn audit(
    selection: &Selection,
    graph: &Graph,
    base: Option<&str>,
    is_judged: &dyn Fn(&Path) -> bool,
) -> Result<Vec<Problem>> {
    let Some(unit) = selection.units.first().filter(|_| !graph.has_errors()) else {
        return Ok(Vec::new());
    };
    let baseline = baseline(selection, graph, base)?;
    Ok(audit::audit(graph, baseline.as_ref(), is_judged, |file| unit.show(file)))
}

/// The `?v=` text in a site that is no reference, and disagrees with `plan` or else with the files.
pub fn strays(
    selection: &Selection,
    graph: &Graph,
    plan: Option<&Plan>,
    is_judged: &dyn Fn(&Path) -> bool,
) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    for unit in selection.chosen().filter(|unit| unit.is_web() && !graph.has_errors()) {
        problems.extend(match plan {
            Some(plan) => stray_stamps(graph, plan, unit, is_judged),
            None => {
                stray_stamps(graph, &Plan::new(graph, &Mode::Keep, &|_| false)?, unit, is_judged)
            }
        });
    }
    Ok(problems)
}

/// Only labels need one, but a `base` that git does not know is always an error.
fn baseline(selection: &Selection, graph: &Graph, base: Option<&str>) -> Result<Option<Baseline>> {
    let has_labels = audit::has_labels(graph);
    if !has_labels && base.is_none() {
        return Ok(None);
    }
    let name = base.unwrap_or("HEAD");
    let found = Repository::find(&selection.folder).and_then(|one| Some((one.commit(name)?, one)));
    let (commit, repository) = match found {
        Some(found) if has_labels => found,
        Some(_) => return Ok(None),
        None if base.is_none() => return Ok(None),
        None => {
            let error = Error::new(format!(
                "git knows no commit `{name}` in {}",
                selection.folder.display()
            ));
            return Err(error.help("a shallow clone may have to fetch it first"));
        }
    };
    let paths: Vec<_> = graph.modules.iter().map(|module| module.source.path.as_path()).collect();
    let files =
        repository.read_commit(&commit, &paths).cannot("read the history of", &selection.folder)?;
    let tracked = files.keys().cloned().collect();
    let mut loader = Loader::with_overlay(files);
    loader.adopt(graph);
    let then = selection.graph(&mut loader)?;
    Ok(Some(Baseline::new(name, then, &tracked)))
}
