//! The job that only looks: are the stamps right?

use crate::error::{Context, Error, Result};
use crate::graph::{Graph, Loader};
use crate::project::Selection;
use crate::report::Section;
use crate::stamp::audit::{self, Baseline};
use crate::tree::git::Revision;

pub fn run(selection: &Selection, base: Option<&str>, loader: &mut Loader) -> Result<Section> {
    let graph = selection.graph(loader)?;
    let mut section = Section::new(selection, &graph);
    if !graph.has_errors() {
        let is_needed = base.is_some() || audit::has_labels(&graph);
        let baseline = if is_needed { baseline(selection, &graph, base)? } else { None };
        let unit = &selection.units[0];
        section.add_problems(audit::audit(&graph, baseline.as_ref(), |file| unit.show(file)));
    }
    Ok(section)
}

fn baseline(selection: &Selection, graph: &Graph, base: Option<&str>) -> Result<Option<Baseline>> {
    let name = base.unwrap_or("HEAD");
    let revision = match Revision::find(&selection.folder, name) {
        Some(revision) => revision,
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
    let files = revision.read(&paths).cannot("read the history of", &selection.folder)?;
    let tracked = files.keys().cloned().collect();
    let then = selection.graph(&mut Loader::with_overlay(files))?;
    Ok(Some(Baseline::new(name, then, &tracked)))
}
