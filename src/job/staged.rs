//! `--staged`: the stamps of what is about to be committed. The work tree is not trusted for that,
//! since it may hold unstaged edits, or a hook manager may have hidden some.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::check::{audit, strays};
use super::round::write_plan;
use crate::error::{Context, Error, Result};
use crate::git::{Index, Repository, hidden};
use crate::graph::{Code, Graph, Loader, Problem, Role, Source, is_inside, is_source};
use crate::project::Selection;
use crate::report::{Live, Section};
use crate::stamp::{Mode, Plan};
use crate::state::State;
use crate::tree::disk::{self, without_bom};
use crate::tree::write::Outcome;

const ATTEMPTS: usize = 5;

pub fn repository(folder: &Path) -> Result<Repository> {
    Repository::find(folder)
        .ok_or_else(|| Error::new(format!("{} is not in a git work tree", folder.display())))
}

pub fn check(selection: &Selection, base: Option<&str>, loader: &mut Loader) -> Result<Section> {
    let repository = repository(&selection.folder)?;
    let index = Index::read(&repository).cannot("read the index of", &repository.top)?;
    let (selection, graph) =
        staged_graph(selection, &selection.graph(loader)?, &index, &repository)?;
    let mut section = Section::new(&selection, &graph);
    section.add_problems(audit(&selection, &graph, base, &|file| index.has(file))?);
    section.add_problems(strays(&selection, &graph, None, &|file| index.has(file))?);
    Ok(section)
}

/// With a `mode`, that is applied though the stamps are right.
pub fn bump(
    whole: &Selection,
    mode: Option<&Mode>,
    is_dry_run: bool,
    loader: &mut Loader,
    live: &Live,
) -> Result<Section> {
    let repository = repository(&whole.folder)?;
    let state = State::open()?;
    let _lock = state.lock(&whole.folder, || live.show("waiting for another bump-reload"))?;
    let (index, work_tree) = side_by_side(|| Index::read(&repository), || whole.graph(loader));
    let (index, work_tree) = (index.cannot("read the index of", &repository.top)?, work_tree?);
    let (selection, graph) = staged_graph(whole, &work_tree, &index, &repository)?;
    let mut section = Section::new(&selection, &graph);
    if graph.has_errors() || selection.units.is_empty() {
        return Ok(section);
    }
    let is_right =
        !audit(&selection, &graph, None, &|file| index.has(file))?.iter().any(Problem::is_error);

    let chosen = match mode {
        Some(mode) => mode.clone(),
        None if is_right => Mode::Keep,
        None => {
            Mode::Prefer(stamps_of(&work_tree, &Plan::new(&work_tree, &Mode::Keep, &|_| false)?))
        }
    };
    let plan = Plan::new(&graph, &chosen, &|_| false)?;
    plan.refuse_broken_seals(&graph)?;
    let edits: Vec<_> = plan
        .edits()
        .map(|(id, text)| (graph.path(id), text))
        .filter(|(file, _)| index.has(file))
        .collect();
    if !edits.is_empty() && !is_dry_run {
        section.add_problems(under_hidden_edits(&repository, &graph, &plan));
        if section.has_errors() {
            return Ok(section);
        }
        let mirror = Mode::Mirror { stamps: stamps_of(&graph, &plan), keeps_right: mode.is_none() };
        let (blobs, in_step) = side_by_side(
            || index.store(&edits),
            || keep_in_step(whole, Some(work_tree), &mirror, &state, loader),
        );
        in_step?;
        blobs
            .and_then(|blobs| index.replace(&blobs))
            .cannot("write the index of", &repository.top)?;
    }
    section.set_stamped(&selection, &graph, &plan, is_dry_run);
    Ok(section)
}

/// Much of a hook's time is waiting for git, so our own work goes on meanwhile.
fn side_by_side<A: Send, B>(git: impl FnOnce() -> A + Send, ours: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let git = crate::workers::deaf_to_interrupts(|| Some(scope.spawn(git)))
            .expect("a mask can be set");
        let ours = ours();
        (git.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), ours)
    })
}

fn stamps_of(graph: &Graph, plan: &Plan) -> HashMap<PathBuf, String> {
    plan.order
        .iter()
        .filter_map(|&id| Some((graph.path(id).to_owned(), plan.stamp(id)?.to_owned())))
        .collect()
}

fn keep_in_step(
    selection: &Selection,
    mut known: Option<Graph>,
    mode: &Mode,
    state: &State,
    loader: &mut Loader,
) -> Result<()> {
    let shelf = state.shelf(&selection.folder)?;
    for _ in 0..ATTEMPTS {
        let graph = known.take().map_or_else(|| selection.graph(loader), Ok)?;
        let plan = Plan::new(&graph, mode, &|_| false)?;
        let _clearing = super::round::recover(&graph, &shelf)?;
        if write_plan(&graph, &plan, selection, state, &shelf)? == Outcome::Written {
            return Ok(());
        }
        *loader = Loader::default();
    }
    Err(Error::new("the files keep changing")
        .help("commit again when the save is done; none of it was lost"))
}

fn under_hidden_edits(repository: &Repository, graph: &Graph, plan: &Plan) -> Option<Problem> {
    let expected = hidden::expected_lines(repository);
    let restages = hidden::restages();
    let (id, _) = plan.edits().find(|&(id, new)| {
        let staged = &graph.modules[id].source;
        let mut changed = without_bom(&staged.text)
            .lines()
            .zip(without_bom(new).lines())
            .filter(|(old, new)| old != new);
        let has_unstaged = || {
            disk::read_text(&staged.path)
                .is_ok_and(|now| now.lines().ne(without_bom(&staged.text).lines()))
        };
        changed.any(|(old, _)| expected.contains(old)) || restages && has_unstaged()
    })?;
    let message = format!(
        "{} needs a new stamp, and under this hook manager that would put its unstaged edits at risk",
        graph.path(id).display()
    );
    Some(
        Problem::error(Code::StaleStamp, message)
            .help("run `bump-reload bump --staged` yourself, and commit again"),
    )
}

/// The units as far as the index has them. What lies outside the repository, or is ignored, is
/// read from the disk.
fn staged_graph(
    whole: &Selection,
    work_tree: &Graph,
    index: &Index,
    repository: &Repository,
) -> Result<(Selection, Graph)> {
    let mut selection = whole.clone();
    selection.units.iter_mut().for_each(|unit| unit.entries.retain(|entry| !index.lacks(entry)));
    let units = selection.units.into_iter().zip(selection.is_chosen);
    (selection.units, selection.is_chosen) =
        units.filter(|(unit, _)| !unit.entries.is_empty()).unzip();

    let read = |files: &[&Path]| index.contents(files).cannot("read the index of", &repository.top);
    let is_ours = |file: &&Path| {
        is_source(file) && selection.units.iter().any(|unit| is_inside(file, &[&unit.root]))
    };
    let differs = |source: &Source| {
        source.was_read()
            && index.has(&source.path)
            && !index.holds(&source.path, source.text.as_bytes())
    };
    // A file that is gone from the work tree must be found all the same.
    let is_hidden = |file: &&Path| match work_tree.id_of(file) {
        Some(id) => differs(&work_tree.modules[id].source),
        None if disk::name_of(file) == "package.json" => {
            !disk::read(file).is_ok_and(|now| index.holds(file, &now))
        }
        None => !file.exists(),
    };
    let mut wanted: Vec<_> =
        index.files().filter(is_ours).filter(is_hidden).map(Path::to_owned).collect();
    let mut overlay = HashMap::new();
    loop {
        overlay.extend(read(&wanted.iter().map(PathBuf::as_path).collect::<Vec<_>>())?);
        let mut loader = Loader::with_overlay(overlay.clone());
        loader.adopt(work_tree);
        let mut graph = selection.graph(&mut loader)?;
        let sources = graph.modules.iter().map(|module| &module.source);
        wanted = sources
            .filter(|one| !overlay.contains_key(&one.path) && differs(one))
            .map(|one| one.path.clone())
            .collect();
        if wanted.is_empty() {
            graph.problems.extend(unstaged_imports(&graph, index));
            return Ok((selection, graph));
        }
    }
}

fn unstaged_imports(graph: &Graph, index: &Index) -> Vec<Problem> {
    let staged =
        graph.modules.iter().filter(|one| one.role != Role::Test && index.has(&one.source.path));
    let imports = staged.flat_map(|module| module.links.iter().map(move |link| (module, link)));
    let missing = imports.filter(|(module, link)| {
        !module.reference(link).is_optional && index.lacks(graph.path(link.to))
    });
    let problem = |(module, link): (&crate::graph::Module, _)| {
        let reference = module.reference(link);
        let message = format!(
            "`{}` is not staged, so the commit would lack it",
            crate::stamp::specifier::path(&reference.specifier)
        );
        Problem::error(Code::MissingFile, message)
            .at(module.source.place(&reference.span))
            .help("`git add` it")
    };
    missing.map(problem).collect()
}
