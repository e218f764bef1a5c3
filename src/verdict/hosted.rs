//! How a consumer stands whose host reads the whole unit anew on each reload, and says so itself.
//! What it holds is then all that was on disk when its last load began.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Assessment, Expected, OldCode, Standing};
use crate::graph::marked;
use crate::host::Account;
use crate::project::Unit;
use crate::state::Record;

pub const HOST_INSTALL: &str = "the host's own install";

pub struct Evidence<'a> {
    /// Or why it could not be had.
    pub account: &'a Result<Account, String>,
    pub started: SystemTime,
    pub record: &'a Record,
}

pub fn assess(evidence: &Evidence, expected: &Expected, unit: &Unit) -> Assessment {
    let Evidence { record, started, .. } = *evidence;
    let account = match evidence.account {
        Ok(account) => account,
        Err(cause) => {
            let why = format!("could not be asked: {cause}");
            let next = "put the host's command on PATH, and run again once it answers";
            return Standing::Unprovable { files: Vec::new(), why, next }.into();
        }
    };
    if !unit.is_entry(&account.entry) {
        let (running, expected) = (account.entry.clone(), unit.entries[0].clone());
        return Standing::Elsewhere { running, expected }.into();
    }
    if let Some(file) = account.install.as_ref().filter(|f| expected.has_changed_since(f, started))
    {
        return Standing::Frozen(vec![(file.clone(), HOST_INSTALL)]).into();
    }
    let mut changed = changes(expected, unit, &account.entry, record.reloaded.unwrap_or(started));
    // A save that changed nothing, unless someone else has had it reloaded in between.
    let is_as_held = |file: &PathBuf| {
        record
            .held_file(file)
            .is_some_and(|held| expected.hash(file).as_deref() == Some(&held.hash))
    };
    changed.retain(|file| record.generation != account.generation || !is_as_held(file));

    changed.extend(expected.is_force_due().then(|| account.entry.clone()));

    let can_reload = account.generation.is_some();
    let standing = match &account.error {
        _ if !can_reload && !changed.is_empty() => {
            let why = "this version of the host cannot reload it";
            Standing::Frozen(changed.into_iter().map(|file| (file, why)).collect())
        }
        Some(error) if changed.is_empty() => {
            let old_code = if can_reload { OldCode::Dropped } else { OldCode::None };
            let standing = Standing::Threw { error: error.clone(), old_code };
            return Assessment { needs_host: can_reload, ..standing.into() };
        }
        _ if !addons(&changed).is_empty() => Standing::Frozen(addons(&changed)),
        _ if !changed.is_empty() => Standing::Behind { files: changed, is_reported: true },
        _ => Standing::Current(format!(
            "has loaded {} since the last change",
            unit.show(&account.entry)
        )),
    };
    standing.into()
}

/// The files that `entry` may have loaded, and that changed after `time`.
pub fn changes(expected: &Expected, unit: &Unit, entry: &Path, time: SystemTime) -> Vec<PathBuf> {
    let graph = expected.graph;
    let mut changed = Vec::new();
    for source in marked(&graph.reach_of(&[entry])).map(|id| &graph.modules[id].source) {
        changed.extend(Some(source.path.clone()).filter(|f| expected.has_changed_since(f, time)));
        changed.extend(source.packages().filter_map(|one| expected.disk.package_change(one, time)));
        changed.extend(source.computed.iter().flat_map(|c| expected.changes_behind(c, unit, time)));
    }
    expected.in_order(changed)
}

/// A process can load a native addon only once.
pub fn addons(changed: &[PathBuf]) -> Vec<(PathBuf, &'static str)> {
    let addons = changed.iter().filter(|file| file.extension().is_some_and(|end| end == "node"));
    addons.map(|file| (file.clone(), "a native addon")).collect()
}
