//! From the paths on the command line to the units that they belong to.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::manifest::Manifest;
use super::{Project, Unit, config, discover};
use crate::error::{Context, Error, Result};
use crate::graph::{Graph, Loader, Source, is_page, is_script, is_test, marked};
use crate::host::HOSTS;
use crate::tree::disk::{folder_of, name_of};

const STICKY: u32 = 0o1000;

/// Units that are stamped together, because they share modules.
#[derive(Clone)]
pub struct Selection {
    pub folder: PathBuf,
    pub units: Vec<Unit>,
    /// Which of `units` the user asked for. Only their consumers are reloaded.
    pub is_chosen: Vec<bool>,
}

impl Selection {
    pub fn graph(&self, loader: &mut Loader) -> Result<Graph> {
        Graph::of_units(loader, &self.units.iter().collect::<Vec<_>>(), &self.folder)
    }

    pub fn chosen(&self) -> impl Iterator<Item = &Unit> {
        self.units.iter().zip(&self.is_chosen).filter_map(|(unit, chosen)| chosen.then_some(unit))
    }
}

type Choice = (Project, Vec<bool>);

pub fn select(
    paths: &[PathBuf],
    entries: &[PathBuf],
    loader: &mut Loader,
) -> Result<Vec<Selection>> {
    let real =
        |paths: &[PathBuf]| -> Result<Vec<_>> { paths.iter().map(|path| existing(path)).collect() };
    let (paths, entries) = (real(paths)?, real(entries)?);
    let here = std::env::current_dir().cannot("find", Path::new("."))?;
    let mut choices: Vec<Choice> = Vec::new();
    for path in &paths {
        let choice = match entries.is_empty() {
            true => find(path, &here, loader)?,
            false => with_entries(path, &here, &entries, loader)?,
        };
        let Some((project, chosen)) = choice else { continue };
        match choices.iter_mut().find(|(known, _)| is_same(known, &project)) {
            Some((_, known)) => known.iter_mut().zip(chosen).for_each(|(was, now)| *was |= now),
            None => choices.push((project, chosen)),
        }
    }
    let mut selections = Vec::new();
    for (project, chosen) in choices {
        selections.extend(group(&project, &chosen, loader)?);
    }
    for unit in selections.iter().flat_map(|selection| &selection.units) {
        validate(unit)?;
    }
    Ok(selections)
}

fn existing(path: &Path) -> Result<PathBuf> {
    let is_a_word = !path.to_string_lossy().contains(['/', '.']);
    let help = is_a_word
        .then(|| "a command comes before any flag; `bump-reload --help` lists them".into());
    fs::canonicalize(path).cannot("find", path).map_err(|error| Error { help, ..error })
}

fn is_same(a: &Project, b: &Project) -> bool {
    a.folder == b.folder
        && a.units.iter().map(|u| &u.entries).eq(b.units.iter().map(|u| &u.entries))
}

fn validate(unit: &Unit) -> Result<()> {
    match unit.entries.iter().find(|entry| !(is_script(entry) || is_page(entry)) || entry.is_dir())
    {
        Some(entry) => Err(Error::new(format!(
            "the entry {} is not a JavaScript, TypeScript or HTML file",
            entry.display()
        ))),
        None if unit.entries.is_empty() => Err(no_entry(&unit.root)),
        None if unit.is_web() && unit.entries.iter().any(|entry| is_script(entry)) => {
            Err(Error::new(format!("{} has both pages and scripts as entries", unit.name))
                .help("name only the pages; the scripts that they load are found"))
        }
        None if unit.is_web() && unit.delivery() == Some(super::Delivery::Loader) => {
            Err(Error::new("a browser has no loader that could add stamps")
                .help("use `stamps = \"source\"`"))
        }
        None => Ok(()),
    }
}

fn no_entry(folder: &Path) -> Error {
    let error = Error::new(format!("found no entry in {}", folder.display()));
    Error { is_no_unit: true, ..error }.help(
        "looked for index.*, extension.mjs and what package.json names; \
         name one with `--entry FILE`, or with `entries` in bump-reload.toml",
    )
}

fn find(path: &Path, here: &Path, loader: &mut Loader) -> Result<Option<Choice>> {
    if path.is_dir() {
        return find_from(path, path, loader)?.map(Some).ok_or_else(|| no_entry(path));
    }
    // An entry may lie outside its unit's folder; then only the working folder leads to the unit.
    let found = match find_from(folder_of(path), path, loader)? {
        None if !path.starts_with(here) => find_from(here, path, loader)?,
        found => found,
    };
    Ok(found.or_else(|| loaded_by_a_host(path, loader)))
}

/// An extension that is a single file among others has no folder of its own to be found by.
fn loaded_by_a_host(path: &Path, loader: &mut Loader) -> Option<Choice> {
    let entries =
        HOSTS.iter().filter(|_| is_script(path)).flat_map(|host| host.entries(folder_of(path)));
    let mut units = entries.filter(|entry| path.starts_with(folder_of(entry))).map(|entry| Unit {
        name: name_of(&entry).to_owned(),
        ..Unit::new(folder_of(&entry), vec![entry.clone()])
    });
    let unit = units.find(|unit| tie(path, unit, loader).is_ok_and(|tie| tie == Tie::Sure))?;
    Some((Project { folder: unit.root.clone(), units: vec![unit] }, vec![true]))
}

/// A configuration within the package has the only word. Without one, the outermost unit that
/// reaches `path` wins, since an `index.js` in a subfolder is often just a module of the unit above.
fn find_from(start: &Path, path: &Path, loader: &mut Loader) -> Result<Option<Choice>> {
    let mut folders = Vec::new();
    // What lies in a shared folder such as /tmp is not the outer part of anything.
    let is_shared = |folder: &Path| folder.metadata().is_ok_and(|m| m.mode() & STICKY != 0);
    for folder in start.ancestors().take_while(|folder| *folder == start || !is_shared(folder)) {
        folders.push(folder);
        if folder.join(".git").exists() || Manifest::read(folder)?.is_some_and(|m| m.is_package()) {
            break;
        }
    }
    if let Some(project) = configured(start, loader)? {
        let (tie, chosen) = choose(&project, path, loader)?;
        if tie != Tie::None || folders.contains(&project.folder.as_path()) {
            return Ok((tie != Tie::None).then_some((project, chosen)));
        }
    }
    let mut best = None;
    for folder in folders.into_iter().rev() {
        let entries = discover::entries(folder, loader)?;
        if entries.is_empty() {
            continue;
        }
        let project =
            Project { folder: folder.to_owned(), units: vec![Unit::new(folder, entries)] };
        match choose(&project, path, loader)? {
            (Tie::Sure, chosen) => return Ok(Some((project, chosen))),
            (Tie::Possible, chosen) => best = Some((project, chosen)),
            (Tie::None, _) => {}
        }
    }
    Ok(best)
}

fn configured(start: &Path, loader: &mut Loader) -> Result<Option<Project>> {
    for folder in start.ancestors() {
        let file = folder.join(config::FILE_NAME);
        let Ok(metadata) = fs::metadata(&file) else { continue };
        // It holds commands, and anyone can leave one in a shared folder such as /tmp.
        let owners =
            [0, nix::unistd::geteuid().as_raw(), start.metadata().cannot("read", start)?.uid()];
        if folder == start || owners.contains(&metadata.uid()) {
            return config::load(&file, loader).map(Some);
        }
    }
    Ok(None)
}

/// How surely a path belongs to a unit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tie {
    None,
    Possible,
    Sure,
}

/// The strongest tie between `path` and a unit of the project, and which units have it.
fn choose(project: &Project, path: &Path, loader: &mut Loader) -> Result<(Tie, Vec<bool>)> {
    let is_whole = path == project.folder || path == project.folder.join(config::FILE_NAME);
    let ties: Vec<_> = (project.units.iter())
        .map(|unit| if is_whole { Ok(Tie::Sure) } else { tie(path, unit, loader) })
        .collect::<Result<_>>()?;
    let strongest = ties.iter().copied().max().unwrap_or(Tie::None);
    Ok((strongest, ties.iter().map(|tie| *tie == strongest).collect()))
}

fn tie(path: &Path, unit: &Unit, loader: &mut Loader) -> Result<Tie> {
    let is_manifest = name_of(path) == "package.json" && folder_of(path) == unit.root;
    if unit.root.starts_with(path) || is_manifest {
        return Ok(Tie::Sure);
    }
    let graph = reach(unit, loader)?;
    let sources = || graph.modules.iter().map(|module| &module.source);
    if sources().any(|source| source.path.starts_with(path)) {
        return Ok(Tie::Sure);
    }
    // A broken importer, a computed import or a package may hide the file from the graph.
    let is_below_root = path.starts_with(&unit.root) && !path.is_dir();
    let may_hide = |source: &Arc<Source>| {
        let mut scopes =
            source.computed.iter().chain(&source.hot).map(|computed| computed.scope.as_ref());
        is_below_root && source.is_unparsed()
            || scopes.any(|scope| scope.map_or(is_below_root, |scope| path.starts_with(scope)))
            || source.packages().any(|folder| path.starts_with(folder))
    };
    let is_code = is_script(path) || name_of(path).ends_with(".json");
    let is_possible =
        is_below_root && is_test(path, &unit.root) || is_code && sources().any(may_hide);
    Ok(if is_possible { Tie::Possible } else { Tie::None })
}

fn reach(unit: &Unit, loader: &mut Loader) -> Result<Graph> {
    Graph::reached_by(loader, &[unit])
}

/// `--entry` replaces the entries of the folder's unit, and keeps its other settings.
fn with_entries(
    path: &Path,
    here: &Path,
    entries: &[PathBuf],
    loader: &mut Loader,
) -> Result<Option<Choice>> {
    let root = match path.is_dir() {
        true => path,
        false if path.starts_with(here) => here,
        false => folder_of(path),
    };
    let mut project = configured(root, loader)?
        .filter(|project| project.units.iter().any(|unit| unit.root == root))
        .unwrap_or_else(|| Project {
            folder: root.into(),
            units: vec![Unit::new(root, Vec::new())],
        });
    let by_entry = |unit: &Unit| entries.iter().any(|entry| unit.is_entry(entry));
    let index = (project.units.iter().position(by_entry))
        .or_else(|| project.units.iter().position(|unit| unit.root == root))
        .expect("one has that root");
    let unit = &mut project.units[index];
    unit.entries = entries.to_vec();
    validate(unit)?;
    if !reach(unit, loader)?.modules.iter().any(|module| module.source.path.starts_with(root)) {
        let error = Error::new(format!("the entries reach no file in {}", root.display()));
        return Err(error.help("pass the folder that holds the code as PATH"));
    }
    let chosen = (0..project.units.len()).map(|other| other == index).collect();
    Ok((tie(path, &project.units[index], loader)? != Tie::None).then_some((project, chosen)))
}

/// Splits a project into sets of units that share modules, and keeps those with a chosen unit.
fn group(project: &Project, chosen: &[bool], loader: &mut Loader) -> Result<Vec<Selection>> {
    let units = &project.units;
    let mut sets = petgraph::unionfind::UnionFind::<usize>::new(units.len());
    let mut first_user = std::collections::HashMap::new();
    for (index, unit) in units.iter().enumerate().filter(|_| units.len() > 1) {
        for module in reach(unit, loader)?.modules {
            sets.union(index, *first_user.entry(module.source.path.clone()).or_insert(index));
        }
    }
    let mut selections = Vec::new();
    for index in marked(chosen) {
        let members: Vec<_> = (0..units.len()).filter(|&other| sets.equiv(index, other)).collect();
        if members.iter().find(|&&member| chosen[member]) == Some(&index) {
            selections.push(Selection {
                folder: project.folder.clone(),
                units: members.iter().map(|&member| units[member].clone()).collect(),
                is_chosen: members.iter().map(|&member| chosen[member]).collect(),
            });
        }
    }
    Ok(selections)
}
