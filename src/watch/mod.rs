//! `watch`: the main job on every save.

mod events;
mod memory;
mod saves;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use self::memory::Memory;
use self::saves::Saves;
use crate::error::Result;
use crate::git::Repository;
use crate::graph::Loader;
use crate::job::Job;
use crate::process::Lookout;
use crate::project::Selection;
use crate::report::{Exit, Live, Report, Style};
use crate::tree::disk::{self, folder_of};

const GIT_POLL: Duration = Duration::from_millis(50);

pub struct Watch<'a> {
    pub job: Job,
    pub select: &'a dyn Fn(&mut Loader) -> Result<Vec<Selection>>,
    pub style: Style,
    /// How often to look, where events do not come.
    pub poll: Option<Duration>,
    pub memory_every: u32,
}

impl Watch<'_> {
    /// Returns only if it cannot go on.
    pub fn run(&self) -> Result<()> {
        let mut loader = Loader::default();
        let mut selections = (self.select)(&mut loader)?;
        let Some(first) = selections.first() else {
            return Err(crate::error::Error::new("nothing to watch: not part of any unit"));
        };
        let repository = Repository::find(&first.folder);
        let mut lookout = Lookout::default();
        let mut saves = Saves::new(self.poll)?;
        let live = Live::new(self.style == Style::Text).with_news(saves.news.clone());
        let mut memory = Memory::new(self.memory_every);
        let (mut is_due, mut is_selected, mut may_retry) = (true, true, false);
        let mut unsettled = Vec::new();
        saves.follow(folders(&selections, &mut loader, true))?;
        loop {
            let batch = saves.next(!is_due, &loader);
            live.restart_clock();
            if repository.as_ref().is_some_and(|git| wait_for(git, &mut lookout, &live)) {
                (is_due, is_selected) = (true, false);
                continue;
            }
            // A change that came with no event may not be the only one.
            let is_all_heard = unsettled.drain(..).all(|file| batch.touched.contains(&file));
            // A process may have read a save that has been undone since, and have failed on that.
            let is_retry = may_retry && batch.touched.iter().any(|file| loader.has_read(file));
            let has_changed = loader.refresh(&match is_all_heard {
                true => Vec::from_iter(batch.touched),
                false => loader.paths().map(Path::to_owned).collect(),
            });
            if batch.is_structural || loader.paths().next().is_none() || !is_selected {
                loader = Loader::default();
                is_selected = false;
            } else if !has_changed && !is_due && !is_retry {
                continue;
            }
            let mut report = Report {
                is_compact: true,
                is_stream: true,
                dry_run: self.job.is_dry_run,
                ..Report::default()
            };
            let is_new = !is_selected;
            if is_new {
                // A configuration that is half written is reported, and the old folders stay watched.
                match (self.select)(&mut loader) {
                    Ok(found) => (selections, is_selected) = (found, true),
                    Err(error) => report.errors.push(error),
                }
            }
            if is_new {
                saves.follow(folders(&selections, &mut loader, true))?;
            }
            for selection in selections.iter().filter(|_| is_selected) {
                match self.job.run(selection, &mut loader, &live) {
                    Ok(section) => {
                        unsettled.extend(section.unsettled.clone());
                        report.add(section);
                    }
                    Err(error) => report.errors.push(error),
                }
            }
            // Only once, since a check may write its files again each time.
            may_retry = report.exit() != Exit::Proven && (has_changed || is_due || is_new);
            is_due = !unsettled.is_empty();
            live.erase();
            if !is_due || report.units.iter().any(|unit| unit.applied.is_some()) {
                report.print(self.style);
            }
            memory.count(&report).iter().for_each(|notice| live.tell(notice));
            if !is_due {
                saves.follow(folders(&selections, &mut loader, false))?;
            }
        }
    }
}

/// Returns whether git was busy.
fn wait_for(repository: &Repository, lookout: &mut Lookout, live: &Live) -> bool {
    let mut was_busy = false;
    while repository.is_busy(lookout) {
        if !std::mem::replace(&mut was_busy, true) {
            live.tell("holding still while git is at work");
        }
        std::thread::sleep(GIT_POLL);
    }
    was_busy
}

/// Those of the modules, and with `is_new` all that a new module or a setting could appear in.
fn folders(selections: &[Selection], loader: &mut Loader, is_new: bool) -> BTreeSet<PathBuf> {
    let mut folders = BTreeSet::new();
    for selection in selections.iter().filter(|_| is_new) {
        let _ = selection.graph(loader);
        folders.insert(selection.folder.clone());
        folders.extend(selection.units.iter().flat_map(|unit| disk::folders_below(&unit.root)));
    }
    let of_modules: BTreeSet<&Path> = loader.paths().map(folder_of).collect();
    folders.extend(of_modules.into_iter().map(Path::to_owned));
    folders
}
