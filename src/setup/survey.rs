//! Finding a folder's hosts, entries, lock file and supervisor, and asking for the rest.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::Proposal;
use crate::error::{Context, Error, Result};
use crate::graph::{Graph, Loader, is_inside};
use crate::host::{HOSTS, Host, HostName, JobName, can_respawn, job_around};
use crate::job::{Owner, owners};
use crate::process::{Process, pid_file};
use crate::project::{self, CONFIG_FILE, Delivery, Reload, Unit};
use crate::report::Live;
use crate::state::State;
use crate::tree::disk::{self, name_of};

/// What the command line says.
pub struct Given {
    pub host: Option<HostName>,
    pub entries: Vec<PathBuf>,
    pub stamps: Option<Delivery>,
    pub reload: Reload,
    /// Ask nothing.
    pub is_yes: bool,
}

struct Survey<'a> {
    root: &'a Path,
    given: &'a Given,
    live: &'a Live,
    loader: Loader,
    notes: Vec<String>,
}

/// Adds to `proposal` all that the code in `root` needs.
pub fn survey(
    root: &Path,
    given: &Given,
    proposal: &mut Proposal,
    state: &State,
    live: &Live,
) -> Result<()> {
    let mut survey = Survey { root, given, live, loader: Loader::default(), notes: Vec::new() };
    let config = root.join(CONFIG_FILE);
    let configured = config.exists().then(|| project::load(&config, &mut survey.loader));
    let configured = configured.transpose()?.map(|project| project.units);
    let mut units = configured.clone().map_or_else(|| survey.units(), Ok)?;
    let mut needs_probe = Vec::new();
    for unit in &mut units {
        survey.complete(unit, configured.is_none())?;
        let owners = owners(unit, root, state, &mut survey.loader, live)?;
        survey.ask_about(unit, &owners)?;
        needs_probe
            .push(unit.reload.state_file.is_none() && !owners.iter().any(|one| one.has_probe));
    }
    proposal.notes.append(&mut survey.notes);
    proposal.add_config(&units, configured.as_deref())?;
    units.iter().zip(needs_probe).try_for_each(|(unit, needs)| proposal.add_for(unit, needs))
}

impl Survey<'_> {
    /// One unit for each host that loads the folder.
    fn units(&mut self) -> Result<Vec<Unit>> {
        let hosts = self.given.host.map_or(HOSTS.to_vec(), |name| vec![name.host()]);
        let mut units: Vec<_> = hosts.into_iter().filter_map(|host| self.loaded_by(host)).collect();
        if units.is_empty() || !self.given.entries.is_empty() {
            let mut unit = Unit::new(self.root, self.entries()?);
            unit.host =
                self.given.host.map(HostName::host).or(units.first().and_then(|one| one.host));
            unit.host = unit.host.or(unit.hosts().first().copied());
            if unit.host.is_none() {
                let names = HOSTS.map(Host::name).join(", ");
                let question =
                    format!("Which host loads it: {names}? (Enter for your own program)");
                unit.host = self.ask::<HostName>(&question).map(HostName::host);
            }
            units = vec![unit];
        }
        if units.len() > 1 {
            for unit in &mut units {
                unit.name = format!("{} ({})", unit.name, unit.host.map_or("", Host::name));
            }
        }
        Ok(units)
    }

    fn loaded_by(&mut self, host: &'static dyn Host) -> Option<Unit> {
        let mut entries = Vec::new();
        for entry in host.entries(self.root) {
            let graph =
                Graph::from_files(&mut self.loader, std::slice::from_ref(&entry), &[self.root]);
            let sources: Vec<_> =
                graph.iter().flat_map(|graph| &graph.modules).map(|m| &m.source).collect();
            // A shim may load the folder as a host does, under a query of its own.
            let hosted = sources.iter().flat_map(|source| source.hosted());
            let hosted: Vec<_> = hosted.filter(|file| is_inside(file, &[self.root])).collect();
            let leads_here = sources.iter().any(|source| is_inside(&source.path, &[self.root]));
            if leads_here || !hosted.is_empty() {
                for file in [entry.as_path()].into_iter().chain(hosted) {
                    entries.extend(Some(file.to_owned()).filter(|file| !entries.contains(file)));
                }
            }
        }
        (!entries.is_empty()).then(|| Unit { host: Some(host), ..Unit::new(self.root, entries) })
    }

    fn entries(&mut self) -> Result<Vec<PathBuf>> {
        let mut entries = self.given.entries.clone();
        if entries.is_empty() {
            entries = project::entries(self.root, &mut self.loader)?;
        }
        if entries.is_empty() {
            entries.extend(self.ask::<PathBuf>("Which file does the host load?"));
        }
        if entries.is_empty() {
            let error = Error::new(format!("found no entry in {}", self.root.display()));
            return Err(error.help("name the file that the host loads with `--entry FILE`"));
        }
        entries.iter().map(|entry| entry.canonicalize().cannot("find", entry)).collect()
    }

    /// Fills in what the flags say, and what the files show.
    fn complete(&mut self, unit: &mut Unit, is_new: bool) -> Result<()> {
        unit.host =
            self.given.host.map(HostName::host).or(unit.host).or(unit.hosts().first().copied());
        unit.reload = self.given.reload.clone().or(unit.reload.clone());
        unit.stamps = self.given.stamps.or(unit.stamps);
        for file in [&mut unit.reload.pid_file, &mut unit.reload.state_file].into_iter().flatten() {
            *file = std::path::absolute(&*file).cannot("find", file)?;
        }
        let is_type_checked =
            ["tsconfig.json", "jsconfig.json"].iter().any(|name| unit.root.join(name).exists());
        if is_new && is_type_checked && unit.delivery().is_none() {
            self.notes
                .push("it is type-checked, and TypeScript fails on a stamp in the source".into());
            unit.stamps = Some(Delivery::Loader);
        }
        if unit.reload.pid_file.is_none() {
            unit.reload.pid_file =
                unit.host.map_or_else(|| lock_in(&unit.root), |host| host.setup().pid_file);
        }
        Ok(())
    }

    fn ask_about(&mut self, unit: &mut Unit, owners: &[Owner]) -> Result<()> {
        self.notes
            .extend(owners.iter().map(|owner| format!("{} runs {}", owner.process, unit.name)));
        let reload = &mut unit.reload;
        if reload.supervisor.is_none() && reload.restart_command.is_none() {
            for Owner { process, .. } in owners {
                if let Some((job, is_wrapped)) = self.supervisor(process, unit.host.is_none()) {
                    (reload.supervisor, reload.is_wrapped) = (Some(job), is_wrapped);
                    break;
                }
            }
        }
        if unit.host.is_some() {
            return Ok(());
        }
        if owners.is_empty() && reload.pid_file.is_none() {
            let file = self.ask::<PathBuf>("Which file holds its PID? (Enter for none)");
            reload.pid_file =
                file.map(|file| std::path::absolute(&file).cannot("find", &file)).transpose()?;
        }
        if !owners.iter().any(|one| one.calls_hot)
            && reload.signal.is_none()
            && reload.reload_command.is_none()
        {
            reload.signal = self.ask("On which signal does it reload? (Enter for none)");
        }
        if reload.supervisor.is_none() && reload.restart_command.is_none() {
            reload.restart_command = self.ask("Which command restarts it? (Enter for none)");
        }
        Ok(())
    }

    /// The job that brings the process back, and whether its main process is a wrapper.
    fn supervisor(&mut self, process: &Process, may_be_respawned: bool) -> Option<(JobName, bool)> {
        if let Some((job, name)) =
            job_around(process, None).and_then(|job| job.name().map(|name| (job, name)))
        {
            let main = job.main();
            let question = format!(
                "{main} is the main process of {}. Does it only wrap {process}?",
                job.describe()
            );
            if main == process || self.confirm(&question) {
                return Some((name, main != process));
            }
            self.notes.push(format!(
                "if {main} only wraps {process}, add `--supervisor {name} --wrapper`"
            ));
        }
        let parent = process.parent().filter(|parent| may_be_respawned && can_respawn(parent))?;
        let line = parent.details().command_line();
        let question = format!("Does {parent}, `{line}`, start {process} again when that ends?");
        self.confirm(&question)
            .then(|| format!("respawn:{line}").parse().ok())
            .flatten()
            .zip(Some(false))
    }

    /// `--yes` approves the writing. It is no answer to a question of fact.
    fn confirm(&self, question: &str) -> bool {
        !self.given.is_yes && self.live.confirm(&[], question) == Some(true)
    }

    fn ask<T: FromStr<Err: std::fmt::Display>>(&self, question: &str) -> Option<T> {
        loop {
            let answer = (!self.given.is_yes).then(|| self.live.ask(question))??;
            match Some(answer).filter(|answer| !answer.is_empty())?.parse() {
                Ok(value) => return Some(value),
                Err(error) => self.live.tell(&error.to_string()),
            }
        }
    }
}

/// The one lock or PID file in the folder, or one below it, that names a living process.
fn lock_in(root: &Path) -> Option<PathBuf> {
    let is_lock = |file: &PathBuf| [".pid", ".lock"].iter().any(|end| name_of(file).ends_with(end));
    let is_own = |folder: &&PathBuf| !["node_modules", ".git"].contains(&name_of(folder));
    let top = disk::children(root);
    let below: Vec<_> =
        top.iter().filter(is_own).flat_map(|folder| disk::children(folder)).collect();
    let locks = top.into_iter().chain(below).filter(is_lock);
    let locks: Vec<_> = locks.filter(|file| matches!(pid_file::owner(file), Ok(Ok(_)))).collect();
    <[PathBuf; 1]>::try_from(locks).ok().map(|[lock]| lock)
}
