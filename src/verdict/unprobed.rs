//! How a consumer without the probe stands, by its state file, its start time and our records.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::state_file::{Mention, StateFile};
use super::{Assessment, Disk, Expected, Standing};
use crate::graph::{Graph, Module, ModuleId, ReferenceKind, Role, file_named_by, marked};
use crate::project::Unit;
use crate::stamp::Candidate;
use crate::state::{EntryText, Held, History, Record};

/// A checkout writes a module and its importers within this time of each other.
const ONE_CHECKOUT: Duration = Duration::from_secs(2);
const USE_THE_PROBE: &str = "restart the process, or load the probe, which sees every module";

pub struct Evidence<'a> {
    pub pid: i32,
    pub started: SystemTime,
    /// A symlink through which it was started, and that has been pointed at the unit since.
    pub relinked: Option<&'a PathBuf>,
    pub record: &'a Record,
    pub history: &'a History,
    pub state_file: Option<&'a StateFile>,
    /// Set once we have signalled it: the state file as it was just before.
    pub before_signal: Option<Option<&'a StateFile>>,
    pub is_descendant: Box<dyn Fn(i32) -> bool + 'a>,
}

impl Evidence<'_> {
    /// Whether it may have seen this URL with other bytes, or have moved on from it.
    pub fn is_spent(
        &self,
        candidate: &Candidate,
        graph: &Graph,
        importers: &[ModuleId],
        disk: &dyn Disk,
    ) -> bool {
        let Candidate { module, stamp, text, is_in_place, .. } = *candidate;
        let (record, file) = (self.record, graph.path(module));
        if record.spent.contains(stamp)
            || self.history.retired.get(stamp).is_some_and(|at| *at > self.started)
        {
            return true;
        }
        let changed_at = disk.changed_at(file).unwrap_or(SystemTime::UNIX_EPOCH);
        let is_held = record.held_file(file).is_some_and(|held| {
            held.stamp.as_deref() == Some(stamp)
                && held.changed_at.is_none_or(|at| at == changed_at)
                && held.hash == crate::tree::hash(text.as_bytes())
        });
        if !is_in_place || is_held {
            return false;
        }
        // A change after the stamp was placed may have been read under it, and undone since.
        let by_checkout = || {
            let written =
                importers.iter().filter_map(|&id| disk.changed_at(graph.path(id))).min()?;
            (written > self.started).then_some(written + ONE_CHECKOUT)
        };
        let placed = self.history.placed.get(stamp).copied().or_else(by_checkout);
        text != graph.modules[module].source.text
            || changed_at > placed.unwrap_or(self.started).max(self.started)
    }

    /// Stamps to replace before another signal: those that may have failed to load, and those in
    /// the state file already, since only a new one there can show that the entry ran again.
    pub fn doubted_stamps(&self, expected: &Expected) -> BTreeSet<String> {
        let held: BTreeSet<_> = self.record.held_stamps().collect();
        let unproven = self.record.offered.iter().filter(|stamp| !held.contains(stamp)).cloned();
        let written = mentions(self.state_file, expected).into_iter().map(|m| m.stamp.to_owned());
        unproven.chain(written).collect()
    }

    /// Whether the entry's text, stamps aside, is one that it started with or has proven.
    fn has_run_entry(&self, entry: &Module) -> bool {
        let hash = own_hash(entry);
        let was_there = |text: &EntryText| text.hash == hash && text.during.contains(&self.started);
        self.record.entries.contains(&hash) || self.history.entries.iter().any(was_there)
    }

    fn is_answer(&self, mention: &Mention) -> bool {
        let is_ours = |pid: &i32| *pid == self.pid || (self.is_descendant)(*pid);
        self.before_signal.is_some_and(|before| before != self.state_file)
            && mention.declared_pids().iter().all(is_ours)
    }

    fn counts(&self, mention: &Mention) -> bool {
        let is_in_lifetime = self.state_file.is_some_and(|file| file.written >= self.started);
        is_in_lifetime && mention.is_by(self.pid) || self.is_answer(mention)
    }
}

pub fn assess(evidence: &Evidence, expected: &Expected, unit: &Unit) -> Assessment {
    let (graph, plan) = (expected.graph, expected.plan);
    let mentions = mentions(evidence.state_file, expected);
    let entries: Vec<_> = unit.entries.iter().filter_map(|entry| graph.id_of(entry)).collect();
    let imports_of = |entry: ModuleId| graph.modules[entry].stamped_links().map(|link| link.to);
    let witnesses: BTreeSet<_> = entries.iter().flat_map(|&entry| imports_of(entry)).collect();
    if let Some(standing) = runs_a_copy(evidence, &mentions, &witnesses, expected) {
        return standing.into();
    }
    let now = held(expected, unit);
    let is_as_held = |id: ModuleId| {
        let file = key(graph.path(id));
        evidence.record.held.get(&file).is_some_and(|then| Some(then) == now.get(&file))
    };
    // An earlier answer to our signal stands for as long as nothing changes.
    let is_standing = |id: ModuleId| evidence.record.is_proven && is_as_held(id);
    let reported: Vec<_> = (witnesses.iter().copied())
        .filter(|&id| {
            let mut current = mentions.iter().filter(|m| Some(m.stamp) == plan.stamp(id));
            current.any(|mention| evidence.counts(mention) || is_standing(id))
        })
        .collect();
    let is_reporting = |entry: &ModuleId| imports_of(*entry).any(|id| reported.contains(&id));
    let loaded = entries.iter().copied().filter(|entry| reported.is_empty() || is_reporting(entry));
    let reach = graph.reach(loaded, |_, _| true);
    let changed: Vec<_> = marked(&reach)
        .filter(|&id| {
            expected.has_changed_since(graph.path(id), evidence.started) && !is_as_held(id)
        })
        .collect();

    let frozen = frozen(evidence, expected, &reach, &changed);
    if !frozen.is_empty() {
        let changed = changed.iter().map(|&id| graph.path(id).to_owned());
        let also_behind =
            changed.filter(|file| frozen.iter().all(|(one, _)| one != file)).collect();
        return Assessment {
            also_behind: expected.in_order(also_behind),
            ..Standing::Frozen(frozen).into()
        };
    }
    let paths = |ids: &[ModuleId]| {
        expected.in_order(ids.iter().map(|&id| graph.path(id).to_owned()).collect())
    };
    let has_responded = mentions.iter().any(|m| evidence.is_answer(m)) && !reported.is_empty();
    let (Some(state_file), Some(&first)) = (evidence.state_file, reported.first()) else {
        let reports_other_code = mentions.iter().any(|mention| evidence.counts(mention));
        return match changed.is_empty() && !reports_other_code {
            true => {
                behind_computed(evidence, expected, unit, &reach).unwrap_or(Standing::Untouched)
            }
            false => Standing::Behind { files: paths(&changed), is_reported: !mentions.is_empty() },
        }
        .into();
    };

    let covered = graph.reach(reported.iter().copied(), |_, link| link.is_stamped());
    let (mut behind, mut uncovered) = (Vec::new(), Vec::new());
    for &id in &changed {
        let is_entry = !covered[id] && graph.modules[id].role == Role::Entry;
        let mut own_reports = imports_of(id).filter(|witness| reported.contains(witness));
        if expected.has_changed_since(graph.path(id), state_file.written)
            || is_entry
                && !own_reports.any(|witness| shows_entry_ran(evidence, expected, id, witness))
        {
            behind.push(id);
        } else if !covered[id] && !is_entry {
            uncovered.push(id);
        }
    }
    // A module reports before the entry's body runs, and a body that is new may then throw.
    let is_new_entry = |id: &ModuleId| {
        entries.contains(id) && !covered[*id] && !evidence.has_run_entry(&graph.modules[*id])
    };
    let new_entries: Vec<_> = changed.iter().copied().filter(is_new_entry).collect();
    let standing = if !behind.is_empty() {
        Standing::Behind { files: paths(&behind), is_reported: true }
    } else if !new_entries.is_empty() && unit.verify.is_none() {
        let why = "reported the current stamp, which does not cover the entry's own text".into();
        let next = "restart the process, load the probe, or give the unit a `verify` command";
        Standing::Unprovable { files: paths(&new_entries), why, next }
    } else if !uncovered.is_empty() {
        let why = "reported no stamp that covers every change".into();
        let next = "have each module that the entry imports write its `import.meta.url`, or load the probe";
        Standing::Unprovable { files: paths(&uncovered), why, next }
    } else {
        let stamp = plan.stamp(first).unwrap_or_default();
        let current =
            Standing::Current(format!("reported {}?v={stamp}", unit.show(graph.path(first))));
        behind_computed(evidence, expected, unit, &reach).unwrap_or(current)
    };
    Assessment { has_responded, ..standing.into() }
}

/// The entries as they are on disk now.
pub fn entry_texts(graph: &Graph, disk: &dyn Disk, now: SystemTime) -> Vec<EntryText> {
    let entries = graph.modules.iter().filter(|module| module.role == Role::Entry);
    let text = |entry: &Module| {
        Some(EntryText {
            hash: own_hash(entry),
            during: disk.changed_at(&entry.source.path)?..=now,
        })
    };
    entries.filter_map(text).collect()
}

fn own_hash(module: &Module) -> String {
    hex::encode(crate::stamp::digest::of_contents(module))
}

/// The unit's files as a record holds them.
pub fn held(expected: &Expected, unit: &Unit) -> BTreeMap<String, Held> {
    let graph = expected.graph;
    let entries = unit.entries.iter().filter_map(|entry| graph.id_of(entry));
    let eager =
        graph.reach(entries, |module, link| module.reference(link).kind == ReferenceKind::Static);
    let reach = graph.reach_of(&unit.entries);
    let held = marked(&reach).filter_map(|id| {
        let file = graph.path(id);
        let may_be_read_again = !eager[id] || graph.modules[id].role == Role::Entry;
        let changed_at = may_be_read_again.then(|| expected.disk.changed_at(file)).flatten();
        let stamp = expected.plan.stamp(id).map(str::to_owned);
        Some((key(file), Held { hash: expected.hash(file)?.into(), stamp, changed_at }))
    });
    held.collect()
}

fn key(file: &Path) -> String {
    file.to_string_lossy().into_owned()
}

fn mentions<'a>(state_file: Option<&'a StateFile>, expected: &Expected) -> Vec<Mention<'a>> {
    let stamps: BTreeSet<_> =
        expected.plan.order.iter().filter_map(|&id| expected.plan.stamp(id)).collect();
    state_file.map(|file| file.mentions(|word| stamps.contains(word))).unwrap_or_default()
}

fn runs_a_copy(
    evidence: &Evidence,
    mentions: &[Mention],
    witnesses: &BTreeSet<ModuleId>,
    expected: &Expected,
) -> Option<Standing> {
    let running = mentions.iter().rfind(|mention| evidence.counts(mention))?.file.as_ref()?;
    let real = expected.disk.real_path(running);
    if real.is_some_and(|real| expected.graph.id_of(&real).is_some()) {
        return None;
    }
    let mut files = witnesses.iter().map(|&id| expected.graph.path(id));
    let ours = files.find(|file| file.file_name() == running.file_name())?;
    Some(Standing::Elsewhere { running: running.clone(), expected: ours.to_owned() })
}

/// No stamp covers an entry's own bytes. But a stamp that no earlier text of the entry held can
/// only have been read from this one.
fn shows_entry_ran(
    evidence: &Evidence,
    expected: &Expected,
    entry: ModuleId,
    witness: ModuleId,
) -> bool {
    let Some(stamp) = expected.plan.stamp(witness) else { return false };
    let is_new_since_signal = evidence.before_signal.is_some_and(|before| {
        mentions(before, expected).iter().all(|mention| mention.stamp != stamp)
    });
    let placed = evidence.history.placed.get(stamp);
    is_new_since_signal
        || placed.is_some_and(|at| !expected.has_changed_since(expected.graph.path(entry), *at))
}

fn frozen(
    evidence: &Evidence,
    expected: &Expected,
    reach: &[bool],
    changed: &[ModuleId],
) -> Vec<(PathBuf, &'static str)> {
    let (graph, disk) = (expected.graph, expected.disk);
    let modules = || marked(reach).map(|id| &graph.modules[id]);
    let links = modules().flat_map(|module| &module.links);
    let into_entries =
        links.filter(|link| !link.is_stamped() && graph.modules[link.to].role == Role::Entry);
    let behind_cycle = graph.reach(into_entries.map(|link| link.to), |_, _| true);

    let relinked =
        evidence.relinked.map(|link| (link.clone(), "it runs this symlink's former target"));
    let mut frozen = Vec::from_iter(relinked);
    for &id in changed {
        match graph.modules[id].role {
            Role::RestartOnly(reason) => {
                frozen.push((graph.path(id).to_owned(), reason.describe()))
            }
            _ if behind_cycle[id] => {
                frozen.push((graph.path(id).to_owned(), "behind a cycle into the entry"))
            }
            _ => {}
        }
    }
    let packages: BTreeSet<_> = modules().flat_map(|module| module.source.packages()).collect();
    let changes =
        packages.into_iter().filter_map(|folder| disk.package_change(folder, evidence.started));
    frozen.extend(changes.map(|file| (file, "in a package")));
    for module in modules() {
        for link in &module.links {
            let named = file_named_by(&module.source.path, &module.reference(link).specifier);
            let is_relinked = |named: &PathBuf| {
                named != graph.path(link.to) && disk.is_relinked_since(named, evidence.started)
            };
            frozen.extend(named.filter(is_relinked).map(|named| (named, "behind a new symlink")));
        }
    }
    frozen
}

fn behind_computed(
    evidence: &Evidence,
    expected: &Expected,
    unit: &Unit,
    reach: &[bool],
) -> Option<Standing> {
    let computed = marked(reach).flat_map(|id| &expected.graph.modules[id].source.computed);
    let files: Vec<_> =
        computed.flat_map(|one| expected.changes_behind(one, unit, evidence.started)).collect();
    let why = "may hold changed files in a worker or behind a computed import".into();
    (!files.is_empty()).then(|| Standing::Unprovable {
        files: expected.in_order(files),
        why,
        next: USE_THE_PROBE,
    })
}
