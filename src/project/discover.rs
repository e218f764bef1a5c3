//! Finding a folder's entries with no configuration.

use std::fs;
use std::path::{Path, PathBuf};

use super::manifest::Manifest;
use crate::error::Result;
use crate::graph::{
    Graph, Loader, ModuleId, SCRIPT_EXTENSIONS, Target, is_inside, is_script, is_test, marked,
};
use crate::host::Host;
use crate::tree::disk;

pub(super) const EXTENSION: &str = "extension.mjs";

pub fn entries(folder: &Path, loader: &mut Loader) -> Result<Vec<PathBuf>> {
    let scripts = scripts(folder, loader)?;
    Ok(super::site::pages(folder, &scripts, loader)?.unwrap_or(scripts))
}

fn scripts(folder: &Path, loader: &mut Loader) -> Result<Vec<PathBuf>> {
    let mut named =
        Manifest::read(folder)?.map_or(Ok(Vec::new()), |manifest| manifest.entries())?;
    named.extend(indexes(folder));
    let extension = folder.join(EXTENSION);
    if extension.exists() {
        named.push(extension.clone());
        named.extend(shims(&extension, &disk::children(folder), loader));
    }
    let mut candidates = Vec::new();
    let mut graph = Graph::default();
    loop {
        let known = candidates.len();
        for file in named.iter().filter(|file| is_script(file) && !is_test(file, folder)) {
            let real = fs::canonicalize(file).ok();
            candidates.extend(real.filter(|real| !candidates.contains(real)));
        }
        if candidates.len() == known {
            return Ok(not_imported(&graph, &candidates));
        }
        graph = Graph::from_files(loader, &candidates, &[folder])?;
        let hosted = graph.modules.iter().flat_map(|module| module.source.hosted());
        named = hosted.filter(|file| is_inside(file, &[folder])).map(Path::to_owned).collect();
    }
}

/// What the host loads from `root` today. Where it is not installed, the manifest or the folder decides.
pub fn entries_for(host: &dyn Host, root: &Path, loader: &mut Loader) -> Result<Vec<PathBuf>> {
    let declared =
        Manifest::read(root)?.map(|one| one.extensions(host.manifest_key())).transpose()?;
    let declared = declared.into_iter().flatten().flat_map(fs::canonicalize);
    let mut found = Vec::new();
    for file in declared.chain(host.entries(root)).filter(|file| is_inside(file, &[root])) {
        found.extend(Some(file).filter(|file| !found.contains(file)));
    }
    if found.is_empty() { entries(root, loader) } else { Ok(found) }
}

pub fn indexes(folder: &Path) -> Vec<PathBuf> {
    let candidates =
        SCRIPT_EXTENSIONS.iter().map(|extension| folder.join(format!("index.{extension}")));
    candidates.filter(|file| file.exists()).collect()
}

/// The scripts beside `extension` that import it. One that cannot be parsed counts if it looks as
/// if it would, so that its error is reported and the unit does not change shape meanwhile.
fn shims(extension: &Path, beside: &[PathBuf], loader: &mut Loader) -> Vec<PathBuf> {
    let Ok(target) = fs::canonicalize(extension).map(Target::File) else { return Vec::new() };
    let mentions = |file: &&PathBuf| {
        let find = |bytes: Vec<u8>| memchr::memmem::find(&bytes, EXTENSION.as_bytes()).is_some();
        is_script(file) && *file != extension && disk::read(file).is_ok_and(find)
    };
    let likely: Vec<_> = beside.iter().filter(mentions).flat_map(fs::canonicalize).collect();
    let sources = loader.load(&likely).into_iter().flatten();
    sources
        .filter(|source| {
            source.references.iter().any(|reference| reference.target == target)
                || source.is_unparsed() && source.text.contains("./extension.mjs")
        })
        .map(|source| source.path.clone())
        .collect()
}

/// Drops each candidate that another one reaches. Of those in one cycle, the first stays.
fn not_imported(graph: &Graph, candidates: &[PathBuf]) -> Vec<PathBuf> {
    let is_candidate = |id: &ModuleId| *id < candidates.len();
    let mut covered = vec![false; graph.modules.len()];
    let mut kept = vec![false; candidates.len()];
    for cycle in graph.cycles(|_| true).iter().rev() {
        let first = cycle.iter().copied().filter(is_candidate).min();
        if let Some(first) = first.filter(|_| !cycle.iter().any(|&id| covered[id])) {
            kept[first] = true;
        }
        for link in cycle.iter().flat_map(|&id| &graph.modules[id].links) {
            covered[link.to] = true;
        }
    }
    marked(&kept).map(|id| graph.path(id).to_owned()).collect()
}
