//! What is wrong with a unit's lock, its probe and its processes.

use std::path::{Path, PathBuf};

use super::locate;
use crate::graph::{Code, Format, Problem, marked};
use crate::host::{job_around, refusal};
use crate::job::{Consumer, Consumers, Witness, pid_file_of};
use crate::probe::{self, is_probe};
use crate::process::{Process, pid_file};
use crate::project::Unit;
use crate::tree::disk;

const KEEPERS: [&str; 5] = ["tmux", "screen", "SCREEN", "zellij", "mosh-server"];

pub fn findings(consumers: &Consumers) -> Vec<Problem> {
    let mut findings = Vec::new();
    for unit in consumers.selection.chosen() {
        findings.extend(stale_lock(unit));
        findings.extend(probe_files(consumers, unit));
    }
    for consumer in consumers.list.iter().filter(|one| consumers.selection.is_chosen[one.unit]) {
        findings.extend(without_proof(consumers, consumer));
        findings.extend(at_the_mercy_of_ssh(&consumer.process, consumers.unit(consumer)));
    }
    findings
}

fn at_start_of(file: &Path, problem: Problem) -> Problem {
    Problem { places: locate(file, "").into_iter().collect(), ..problem }
}

fn stale_lock(unit: &Unit) -> Option<Problem> {
    let file = pid_file_of(unit).filter(|file| file.exists())?;
    let why = pid_file::owner(&file).map_or_else(|error| Some(error.message), Result::err)?;
    Some(at_start_of(
        &file,
        Problem::error(Code::StaleLock, why).help("start the process, or delete the file"),
    ))
}

fn probe_files(consumers: &Consumers, unit: &Unit) -> Vec<Problem> {
    let graph = consumers.graph;
    let reach = graph.reach_of(&unit.entries);
    let copies = marked(&reach).map(|id| &graph.modules[id].source);
    let copies =
        copies.filter(|source| source.format == Format::Probe).map(|source| source.path.clone());
    let mut copies: Vec<PathBuf> = copies.chain([unit.root.join(probe::FILE_NAME)]).collect();
    copies.dedup();
    let is_same = |file: &Path, text: &str| {
        disk::read_text(file).is_ok_and(|now| now.replace("\r\n", "\n").contains(text))
    };
    let is_outdated = |file: &PathBuf| {
        disk::read_text(file).is_ok_and(|text| is_probe(&text)) && !is_same(file, probe::SOURCE)
    };
    let outdated = |file: &PathBuf, help| {
        at_start_of(
            file,
            Problem::error(Code::OutdatedProbe, "this is another version's probe").help(help),
        )
    };
    let help = "write it anew with `bump-reload probe`, and restart the process";
    let mut findings: Vec<_> =
        copies.iter().filter(|file| is_outdated(file)).map(|file| outdated(file, help)).collect();
    for host in unit.hosts() {
        match host.setup().files.iter().find(|(file, text)| !is_same(file, text)) {
            Some((file, _)) if file.exists() => {
                findings.push(outdated(file, "run `bump-reload init`"))
            }
            Some((file, _)) => {
                let message = format!(
                    "{} is missing, so {} will ignore the stamps",
                    file.display(),
                    host.name()
                );
                findings.push(
                    Problem::error(Code::MissingProbe, message).help("run `bump-reload init`"),
                );
            }
            None => {}
        }
    }
    findings
}

fn without_proof(consumers: &Consumers, consumer: &Consumer) -> Option<Problem> {
    let (unit, process) = (consumers.unit(consumer), &consumer.process);
    let is_loader = consumers.graph.is_loader_stamped(unit);
    let finding = |code, what: &str, help: &str| {
        Some(Problem::error(code, format!("{process} {what}")).help(help))
    };
    let add_probe = "run `bump-reload init`, and restart it with the probe";
    match &consumer.witness {
        Witness::Probe { index, .. } => {
            let (journal, roots) =
                (&consumers.registry.probes[*index].journal, consumers.roots(*index, unit, None));
            let is_bare = |import: &&crate::probe::Import| import.to.tail.is_empty() && !is_loader;
            if journal.damage.is_some() || !journal.takes_stamps {
                finding(
                    Code::OutdatedProbe,
                    "runs an outdated probe",
                    "write it anew with `bump-reload probe`, and restart it",
                )
            } else if journal.session.as_ref().is_some_and(|one| one.all_read_since.is_some())
                && !is_loader
            {
                finding(
                    Code::NoEffect,
                    "cannot import a file that has a stamp",
                    "set `stamps = \"loader\"`, and run `bump-reload strip`",
                )
            } else if let Some(url) = roots
                .imports
                .iter()
                .find(is_bare)
                .map(|one| &one.to)
                .or(roots.fixed.first())
                .filter(|_| roots.handles.is_empty())
            {
                let what = format!(
                    "imports {} without a query, so no stamp has an effect",
                    unit.show(&url.file)
                );
                finding(
                    Code::NoEffect,
                    &what,
                    "load it with `hot()`, or under a new URL on each reload",
                )
            } else {
                None
            }
        }
        Witness::Host { account: Ok(account), .. } if account.generation.is_none() => finding(
            Code::NoEffect,
            "cannot reload a plugin, with or without stamps",
            "upgrade it, or run it under a supervisor and use `--restart`",
        ),
        Witness::Host { account: Err(why), .. } => finding(
            Code::BrokenSetup,
            &format!("could not be asked: {why}"),
            "put its command on PATH",
        ),
        Witness::Host { .. } => None,
        Witness::Files { .. } => match refusal(process) {
            Some((why, next)) => {
                finding(Code::NoEffect, &format!("will ignore the stamps: {why}"), &next)
            }
            None if is_loader => {
                finding(Code::NoEffect, "has no probe to add loader stamps", add_probe)
            }
            None if unit.reload.state_file.is_none() && !unit.accept_inferred => finding(
                Code::MissingProbe,
                "has no probe and no state file, so no reload can be proven",
                add_probe,
            ),
            None => None,
        },
    }
}

fn at_the_mercy_of_ssh(process: &Process, unit: &Unit) -> Option<Problem> {
    let terminal = process.terminal().filter(|_| process.is_in_foreground)?;
    let details = process.details();
    let is_named = |names: &[&str]| {
        process.lineage().any(|above| names.iter().any(|name| above.name.starts_with(name)))
    };
    // A multiplexer hands the variable on to terminals of its own.
    let is_ssh = details
        .variable("SSH_TTY")
        .map_or(is_named(&["sshd"]), |name| name == format!("/dev/{terminal}"));
    let is_supervised = || {
        job_around(process, unit.reload.supervisor.as_ref())
            .is_some_and(|job| job.main() == process || unit.reload.is_wrapped)
    };
    if !is_ssh || is_named(&KEEPERS) || is_supervised() {
        return None;
    }
    let folder =
        details.folder.iter().map(|folder| folder.display().to_string()).collect::<Vec<_>>();
    let words = ["tmux", "new-session", "-c"]
        .into_iter()
        .chain(folder.iter().chain(&details.arguments).map(String::as_str));
    let command = shlex::try_join(words.filter(|word| !word.is_empty())).ok()?;
    let message = format!(
        "{process} runs in the foreground of the SSH terminal {terminal}, and the next disconnect will end it"
    );
    Some(
        Problem::error(Code::SshForeground, message)
            .help(format!("end it, and type in your own terminal: {command}")),
    )
}
