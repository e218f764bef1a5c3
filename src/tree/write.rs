//! The atomic write: stage everything, swap it in, and look at what was displaced.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::sys::signal::{SigSet, Signal};

use super::staged::{self, Look};
use super::{Shelf, disk, os};
use crate::error::{Context, Error, Result};

/// Files staged before each sync, well within the default limit on open files.
const BATCH: usize = 128;
/// How long displaced files are kept where the system cannot show their writers.
const GRACE: Duration = Duration::from_millis(100);

pub struct Change<'a> {
    pub path: &'a Path,
    pub read: &'a [u8],
    pub new: &'a [u8],
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Written,
    /// Someone was saving this file. Their save stands, and all of ours is undone.
    Raced(PathBuf),
}

/// Writes all `changes` in their order, or none. `record` is the last step that can undo them.
pub fn write(
    changes: &[Change],
    shelf: &Shelf,
    record: impl FnOnce() -> Result<()>,
) -> Result<Outcome> {
    let interrupts = interrupts();
    let _ = interrupts.thread_block();
    let mut slots = Vec::new();
    let result =
        stage(changes, &mut slots).and_then(|()| swap(&mut slots)).and_then(|()| Ok(record()?));
    let outcome = match result {
        Ok(()) => {
            slots.iter().try_for_each(|slot| shelf.take(&slot.beside)).map(|()| Outcome::Written)
        }
        Err(stop) => undo(&slots).and(match stop {
            Stop::Raced(path) => Ok(Outcome::Raced(path)),
            Stop::Failed(error) => Err(error),
        }),
    };
    let _ = interrupts.thread_unblock();
    outcome
}

/// The signals that wait until a write is undone, or through. Other threads must keep them blocked.
pub fn interrupts() -> SigSet {
    Signal::SIGINT | Signal::SIGTERM | Signal::SIGHUP
}

/// A run that lives on after the signal, because it ignores it, starts over as after a race.
fn unless_interrupted(path: &Path) -> Step {
    let pending = os::pending_signals();
    match interrupts().iter().any(|signal| pending.contains(signal)) {
        true => Err(Stop::Raced(path.into())),
        false => Ok(()),
    }
}

enum Stop {
    Raced(PathBuf),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

type Step<T = ()> = std::result::Result<T, Stop>;

struct Slot<'a> {
    change: &'a Change<'a>,
    beside: PathBuf,
    is_swapped: bool,
}

fn stage<'a>(changes: &'a [Change], slots: &mut Vec<Slot<'a>>) -> Step {
    for batch in changes.chunks(BATCH) {
        let mut files = Vec::new();
        for change in batch {
            let (original, metadata) = unless_gone(disk::open(change.path), change.path)?;
            if metadata.permissions().readonly() {
                let error = Error::new(format!("{} is read-only", change.path.display()));
                return Err(error.help("make it writable; nothing was changed").into());
            }
            let beside = staged::path_for(change.path, change.read, change.new);
            let mut file = staged::create(&beside).cannot("write beside", change.path)?;
            slots.push(Slot { change, beside, is_swapped: false });
            staged::fill(&mut file, change.new, &original, &metadata)
                .cannot("write", change.path)?;
            files.push(file);
        }
        os::sync_all(&files).cannot("write", batch[0].path)?;
        unless_interrupted(batch[0].path)?;
    }
    Ok(())
}

fn swap(slots: &mut [Slot]) -> Step {
    for slot in slots.iter_mut() {
        // Looking first keeps a save in progress from ever being displaced for long.
        let target = slot.change.path;
        let look = slot.expect_as_read(target)?;
        unless_gone(os::exchange(&slot.beside, target), target)?;
        slot.is_swapped = true;
        // The sooner a displaced save is back, the less likely a second one crosses it.
        if !look.is_still(&slot.beside) {
            return Err(Stop::Raced(target.into()));
        }
    }
    let folders: BTreeSet<_> = slots.iter().map(|slot| disk::folder_of(slot.change.path)).collect();
    // The wait also lets an `open` that found the old file just before the swap come to light.
    for folder in folders {
        File::open(folder).and_then(|open| open.sync_all()).cannot("sync", folder)?;
    }
    if !look_at_displaced(slots)? {
        std::thread::sleep(GRACE);
        look_at_displaced(slots)?;
    }
    slots.first().map_or(Ok(()), |slot| unless_interrupted(slot.change.path))
}

/// Returns whether the system confirmed that no displaced file has a writer.
fn look_at_displaced(slots: &[Slot]) -> Step<bool> {
    slots.iter().try_fold(true, |all, slot| {
        Ok(slot.expect_as_read(&slot.beside)?.has_writer.is_some() && all)
    })
}

fn undo(slots: &[Slot]) -> Result<()> {
    // One file that cannot be put back must not keep the others from it.
    let results: Vec<_> = slots.iter().rev().map(Slot::undo).collect();
    results.into_iter().collect()
}

/// A file that vanishes is being saved by an editor that moves the old one away first.
fn unless_gone<T>(result: io::Result<T>, path: &Path) -> Step<T> {
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Err(Stop::Raced(path.into())),
        other => Ok(other.cannot("replace", path)?),
    }
}

impl Slot<'_> {
    fn expect_as_read(&self, file: &Path) -> Step<Look> {
        let look = unless_gone(Look::at(file), self.change.path)?;
        if !look.holds(|bytes| bytes == self.change.read) {
            return Err(Stop::Raced(self.change.path.into()));
        }
        Ok(look)
    }

    fn undo(&self) -> Result<()> {
        if !self.is_swapped {
            return fs::remove_file(&self.beside).cannot("remove", &self.beside);
        }
        put_back(
            &self.beside,
            self.change.path,
            |bytes| bytes == self.change.read,
            |bytes| bytes == self.change.new,
        )
    }
}

/// Returns a displaced file to `target`, unless someone has saved there since the swap.
/// Only what is known to be what we read or what we staged is ever deleted.
pub(super) fn put_back(
    beside: &Path,
    target: &Path,
    is_read: impl Fn(&[u8]) -> bool,
    is_staged: impl Fn(&[u8]) -> bool,
) -> Result<()> {
    let holds = |path: &Path, is_expected: &dyn Fn(&[u8]) -> bool| {
        Look::at(path).is_ok_and(|look| look.holds(is_expected))
    };
    let remove = || fs::remove_file(beside).cannot("remove", beside);
    if holds(target, &is_staged) {
        os::exchange(beside, target).cannot("restore", target)?;
        if holds(beside, &is_staged) {
            return remove();
        }
        // A save reached our version in that instant, and it is the newest.
        os::exchange(beside, target).cannot("restore", target)?;
    }
    if holds(beside, &is_read) {
        return remove();
    }
    Err(Error::new(format!(
        "two saves of {} crossed a write; the earlier one is kept as {}",
        target.display(),
        beside.display()
    ))
    .help("compare the two files, then delete the hidden one"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stages `a` and `b`, lets `race` loose on `b` at the given point, and returns the folder.
    fn write_racing(after_swap: bool, race: impl FnOnce(&Path, &Path)) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        let paths = ["a", "b"].map(|name| folder.path().join(name));
        let changes = paths.each_ref().map(|path| {
            fs::write(path, "old").unwrap();
            Change { path, read: b"old", new: b"new" }
        });
        let mut slots = Vec::new();
        assert!(stage(&changes, &mut slots).is_ok());
        assert!(!after_swap || swap(&mut slots).is_ok());
        race(&paths[1], &slots[1].beside);
        let noticed =
            if after_swap { look_at_displaced(&slots).map(drop) } else { swap(&mut slots) };
        assert!(matches!(noticed, Err(Stop::Raced(path)) if path == paths[1]));
        let _ = undo(&slots);
        disk::children(folder.path()).iter().map(|path| fs::read_to_string(path).unwrap()).collect()
    }

    #[test]
    fn a_save_after_staging_stands_and_the_rest_is_undone() {
        let files = write_racing(false, |target, _| fs::write(target, "saved").unwrap());
        assert_eq!(files, ["old", "saved"]);
    }

    #[test]
    fn a_save_into_the_displaced_file_is_put_back() {
        let files = write_racing(true, |_, displaced| fs::write(displaced, "saved").unwrap());
        assert_eq!(files, ["old", "saved"]);
    }

    #[test]
    fn of_two_saves_around_the_swap_both_are_kept() {
        let files = write_racing(true, |target, displaced| {
            fs::write(displaced, "first").unwrap();
            fs::write(target, "second").unwrap();
        });
        assert_eq!(files, ["first", "old", "second"]);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_file_that_is_open_for_writing_is_left_in_place() {
        use std::io::Write;

        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a");
        let mut editor = File::create(&path).unwrap();
        let outcome = write(
            &[Change { path: &path, read: b"", new: b"new" }],
            &Shelf(folder.path().into()),
            || Ok(()),
        )
        .unwrap();
        editor.write_all(b"saved").unwrap();
        assert_eq!(outcome, Outcome::Raced(path.clone()));
        assert_eq!(fs::read(&path).unwrap(), b"saved");
    }
}
