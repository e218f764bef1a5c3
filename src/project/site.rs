//! Finding a site's pages with no configuration.

use std::path::{Path, PathBuf};

use super::discover::EXTENSION;
use super::{CONFIG_FILE, Manifest, Unit};
use crate::error::Result;
use crate::graph::{Code, Graph, Loader, Problem, is_page, is_script};
use crate::tree::disk::{self, folder_of};

/// `None` unless the folder is a site. Taking a program for one would leave its process on old code.
pub fn pages(
    folder: &Path,
    scripts: &[PathBuf],
    loader: &mut Loader,
) -> Result<Option<Vec<PathBuf>>> {
    if !folder.join("index.html").is_file() || is_program(folder)? {
        return Ok(None);
    }
    let mut reach =
        |pages: &[PathBuf]| Graph::reached_by(loader, &[&Unit::new(folder, pages.into())]);
    let all = disk::files_below(folder).filter(|file| is_page(file));
    let (mut pages, below): (Vec<_>, Vec<_>) = all.partition(|page| folder_of(page) == folder);
    let site = reach(&pages)?;
    if scripts.iter().any(|script| site.id_of(script).is_none()) {
        return Ok(None);
    }
    let mut has_work = loads_something(&site);
    for page in below {
        let own = reach(std::slice::from_ref(&page))?;
        let shares = own.modules.iter().any(|one| site.id_of(&one.source.path).is_some());
        if shares || loads_something(&own) && !is_of_another_site(&page, folder, &own) {
            has_work = true;
            pages.push(page);
        }
    }
    pages.sort();
    Ok(has_work.then_some(pages))
}

fn is_program(folder: &Path) -> Result<bool> {
    let named = Manifest::read(folder)?.map_or(Ok(Vec::new()), |one| one.entries())?;
    Ok(folder.join(EXTENSION).exists() || named.iter().any(|one| is_script(one) && one.exists()))
}

fn loads_something(graph: &Graph) -> bool {
    let mut modules = graph.modules.iter();
    modules.any(|one| !one.links.is_empty() || !one.source.problems.is_empty())
}

/// A build's output has another web root, so what it names is not found, and it has no stamps.
fn is_of_another_site(page: &Path, folder: &Path, own: &Graph) -> bool {
    let mut between = folder_of(page).ancestors().take_while(|above| *above != folder);
    let source = &own.modules[0].source;
    let marks = ["package.json", EXTENSION, CONFIG_FILE];
    let is_missing = |one: &Problem| one.code == Code::MissingFile && one.is_error();
    between.any(|above| marks.iter().any(|name| above.join(name).exists()))
        || source.problems.iter().any(is_missing) && !source.text.contains("?v=")
}
