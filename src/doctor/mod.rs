//! `doctor`: what will make the next reload fail. It reads files, and runs none of them.

mod consumers;
mod services;
mod shell;

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::graph::{Code, Loader, Place, Problem, is_script};
use crate::host::{HOSTS, home};
use crate::job::Consumers;
use crate::project::{CONFIG_FILE, Selection};
use crate::report::{Live, Section};
use crate::setup::Ledger;
use crate::state::State;
use crate::tree::disk;

/// What is wrong outside any project.
pub fn machine() -> Vec<Problem> {
    let mut findings = [shell::start_up_files(), services::of_user()].concat();
    let mut loader = Loader::default();
    for host in HOSTS {
        for (settings, text, path) in
            host.listed_paths().into_iter().filter(|(.., path)| !path.exists())
        {
            findings.push(dangling(
                &path,
                locate(&settings, &text),
                "take it out of the list, or correct it",
            ));
        }
        findings
            .extend(host.extension_folders().iter().flat_map(|folder| shims(folder, &mut loader)));
    }
    match State::open().and_then(|state| Ok((Ledger::read(&state)?, state))) {
        Ok((added, state)) => {
            findings.extend(added.iter().flat_map(shell::in_addition));
            let failure =
                |cause| Problem::error(Code::BrokenSetup, format!("the Claude Code hook: {cause}"));
            findings.extend(
                crate::hook::errors::kept(&state)
                    .into_iter()
                    .map(|cause| failure(cause).help("this goes when it next succeeds")),
            );
        }
        Err(error) => findings
            .push(Problem { help: error.help, ..Problem::error(Code::BrokenSetup, error.message) }),
    }
    findings
}

pub fn project(selection: &Selection, loader: &mut Loader, live: &Live) -> Result<Section> {
    let graph = selection.graph(loader)?;
    let mut section = Section::new(selection, &graph);
    let config = selection.folder.join(CONFIG_FILE);
    for unit in selection.chosen() {
        let reload = &unit.reload;
        let commands = unit
            .checks
            .iter()
            .chain(&unit.verify)
            .chain(&reload.reload_command)
            .chain(&reload.restart_command);
        for path in commands.flat_map(|script| shell::missing_in(script, Some(&selection.folder))) {
            section.add_problems([dangling(
                &path,
                locate(&config, disk::name_of(&path)),
                "correct the command",
            )]);
        }
        section.add_problems(reload.supervisor.iter().flat_map(services::of_system));
    }
    if let Ok(state) = State::open() {
        let found = Consumers::find(selection, &graph, &state, Some(live));
        section.add_problems(consumers::findings(&found));
    }
    Ok(section)
}

/// Links that lead nowhere, and entries that import what is gone.
fn shims(folder: &Path, loader: &mut Loader) -> Vec<Problem> {
    let mut findings = Vec::new();
    for path in disk::children(folder) {
        findings.extend(broken_link(&path));
        let files = if path.is_dir() { crate::project::indexes(&path) } else { vec![path] };
        let files: Vec<_> =
            files.iter().filter(|file| is_script(file)).flat_map(fs::canonicalize).collect();
        for source in loader.load(&files).into_iter().flatten() {
            let missing = source
                .problems
                .iter()
                .filter(|one| one.code == Code::MissingFile && one.is_error());
            let help = "the host will fail to load this: correct the path, or remove the file";
            findings.extend(
                missing
                    .map(|one| Problem { code: Code::DanglingReference, ..one.clone().help(help) }),
            );
        }
    }
    findings
}

fn broken_link(link: &Path) -> Option<Problem> {
    let target = fs::read_link(link).ok().filter(|_| !link.exists())?;
    let message =
        format!("{} is a link to {}, which does not exist", link.display(), target.display());
    Some(
        Problem::error(Code::DanglingReference, message)
            .help("remove the link, or point it to the new place"),
    )
}

fn dangling(path: &Path, place: Option<Place>, help: &str) -> Problem {
    let problem =
        Problem::error(Code::DanglingReference, format!("{} does not exist", path.display()));
    Problem { places: place.into_iter().collect(), ..problem.help(help) }
}

/// Where `text` first stands in a file, or else the file's first line.
fn locate(file: &Path, text: &str) -> Option<Place> {
    let contents = String::from_utf8_lossy(&disk::read(file).ok()?).into_owned();
    let found = contents.lines().enumerate().find(|(_, line)| line.contains(text));
    let (index, line) = found.unwrap_or((0, ""));
    Some(place_in(file, index, line, text))
}

fn place_in(file: &Path, index: usize, line: &str, text: &str) -> Place {
    let span = line.find(text).map_or(0..line.len(), |start| start..start + text.len());
    Place::new(file, index + 1, line, span)
}

fn in_home(paths: &[&str]) -> Vec<PathBuf> {
    paths.iter().map(|path| home().join(path)).collect()
}
