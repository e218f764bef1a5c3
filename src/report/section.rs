//! Filling in the part of a report that one selection of units yields.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use similar::TextDiff;

use super::status::FileRow;
use super::{Applied, Checked, Stamped, UnitReport, tree};
use crate::graph::{Graph, Problem, Role, marked};
use crate::project::{Selection, Unit};
use crate::stamp::Plan;
use crate::stamp::value::ContentStamp;
use crate::verdict::{Disk, Judgement, Verdict};

pub struct Section {
    /// One for each chosen unit.
    pub(super) units: Vec<UnitReport>,
    pub(super) problems: Vec<Problem>,
    /// A file that changed meanwhile, so that another round is due.
    pub unsettled: Option<PathBuf>,
}

impl Section {
    pub fn new(selection: &Selection, graph: &Graph) -> Self {
        let units = selection.chosen().map(|unit| UnitReport {
            name: unit.name.clone(),
            root: unit.root.display().to_string(),
            entries: unit.entries.iter().map(|entry| unit.show(entry)).collect(),
            checked: checked(unit, graph),
            stamped: None,
            applied: None,
            files: None,
            notes: Vec::new(),
            tree: None,
        });
        let mut section = Self { units: units.collect(), problems: Vec::new(), unsettled: None };
        section.add_problems(graph.problems.iter().cloned());
        section
    }

    pub fn add_problems(&mut self, problems: impl IntoIterator<Item = Problem>) {
        self.problems.extend(problems);
        let ok = !self.has_errors();
        self.units.iter_mut().for_each(|unit| unit.checked.ok = ok);
    }

    pub fn has_errors(&self) -> bool {
        self.problems.iter().any(Problem::is_error)
    }

    pub fn set_checks_passed(&mut self, selection: &Selection) {
        for (report, unit) in self.units.iter_mut().zip(selection.chosen()) {
            report.checked.commands.clone_from(&unit.checks);
        }
    }

    /// Tests, and files of units that only share modules, are listed with the first unit.
    pub fn set_stamped(
        &mut self,
        selection: &Selection,
        graph: &Graph,
        plan: &Plan,
        with_diff: bool,
    ) {
        let reaches: Vec<_> =
            selection.chosen().map(|unit| graph.reach_of(&unit.entries)).collect();
        for (index, (report, unit)) in self.units.iter_mut().zip(selection.chosen()).enumerate() {
            let first_to_reach =
                |id: usize| reaches.iter().position(|reach| reach[id]).unwrap_or(0);
            let by_loader = graph.is_loader_stamped(unit) && !plan.is_strip();
            let mut stamped =
                Stamped { diff: with_diff.then(String::new), by_loader, ..Stamped::default() };
            for &id in plan.order.iter().filter(|&&id| plan.is_restamped(id) || plan.is_edited(id))
            {
                if !reaches[index][id] && first_to_reach(id) != index {
                    continue;
                }
                let name = unit.show(graph.path(id));
                if plan.is_restamped(id) {
                    stamped.stamps.insert(name.clone(), plan.stamp(id).map(str::to_owned));
                }
                if plan.is_edited(id) {
                    stamped.written.push(name.clone());
                    if let Some(diff) =
                        stamped.diff.as_mut().filter(|_| first_to_reach(id) == index)
                    {
                        *diff += &unified(
                            [&format!("a/{name}"), &format!("b/{name}")],
                            &graph.modules[id].source.text,
                            plan.text(graph, id),
                        );
                    }
                }
                stamped.chain.push(name);
            }
            report.stamped = Some(stamped);
        }
    }

    /// `verdicts` and `notes` go by the index of a unit in `selection`.
    pub fn set_applied(
        &mut self,
        selection: &Selection,
        mut verdicts: Vec<(usize, Applied)>,
        notes: &[Vec<String>],
    ) {
        for (report, index) in self.units.iter_mut().zip(marked(&selection.is_chosen)) {
            let unit = &selection.units[index];
            if unit.is_web() && notes[index].is_empty() {
                report.notes.push("a page has no process to reload; browsers get these stamps on their next visit".into());
                continue;
            }
            let own = verdicts.extract_if(.., |(of, _)| *of == index);
            let mut applied: Vec<_> = own.map(|(_, one)| one).collect();
            let absent = |why: &str, next: &str| {
                Applied::new(Judgement::new(Verdict::Absent, why).next(next), unit)
            };
            let next = match unit.is_web() {
                true => "to reload it, name its own entry with `--entry`",
                false => "start the process, or name the right one",
            };
            // A stale lock beside living consumers is no news, but a `--pid` that is not there is.
            if applied.is_empty() || !unit.reload.pids.is_empty() {
                applied.extend(notes[index].iter().map(|note| absent(note, next)));
            }
            if applied.is_empty() {
                let next = match unit.hosts().first() {
                    Some(host) if host.setup().files.iter().all(|(file, _)| file.exists()) => format!("start {}, or have it load this", host.name()),
 Some(host) => format!("run `bump-reload init`, then start {} or reload it once", host.name()),
                    None => "start it with the probe (`bump-reload init`), or name it with `--pid` or `--pid-file`".into(),
                };
                applied.push(absent("no process is known to have loaded this unit", &next));
            }
            report.applied = Some(applied);
        }
    }

    /// `due` is what `bump` would do. `notes` has a list for each chosen unit.
    pub fn set_files(
        &mut self,
        selection: &Selection,
        graph: &Graph,
        due: &Plan,
        disk: &dyn Disk,
        notes: Vec<Vec<String>>,
    ) {
        for ((report, unit), notes) in self.units.iter_mut().zip(selection.chosen()).zip(notes) {
            let reach = graph.reach_of(&unit.entries);
            let row = |&id: &usize| {
                let (module, stamp) = (&graph.modules[id], due.present(id));
                let stamp_is = match (module.role, stamp) {
                    (Role::RestartOnly(_), _) => "restart-only",
                    (Role::Entry, None) => "entry",
                    _ if module.is_loader_stamped => "loader",
                    (_, None) => "missing",
                    (_, Some(stamp)) if ContentStamp::parse(stamp).is_none() => "label",
                    _ if due.is_restamped(id) => "outdated",
                    _ => "current",
                };
                let changed = disk.changed_at(graph.path(id)).unwrap_or(SystemTime::UNIX_EPOCH);
                FileRow {
                    name: unit.show(graph.path(id)),
                    changed,
                    stamp: stamp.map(str::to_owned),
                    stamp_is,
                }
            };
            report.files = Some(due.order.iter().filter(|&&id| reach[id]).map(row).collect());
            report.notes = notes;
        }
    }

    /// With `why`, only the chain to that file.
    pub fn set_trees(&mut self, selection: &Selection, graph: &Graph, why: Option<&Path>) {
        for (report, unit) in self.units.iter_mut().zip(selection.chosen()) {
            let chain =
                |file| graph.id_of(file).map(|id| tree::chain(graph, unit, id)).unwrap_or_default();
            let nodes = why.map_or_else(|| tree::whole(graph, unit), chain);
            let unreached = why.filter(|_| nodes.is_empty());
            report
                .notes
                .extend(unreached.map(|file| format!("no entry leads to {}", unit.show(file))));
            report.tree = Some(nodes);
        }
    }

    pub fn into_stamped(self) -> Vec<Option<Stamped>> {
        self.units.into_iter().map(|unit| unit.stamped).collect()
    }

    /// Folds in what an earlier round of the same job wrote.
    pub fn add_earlier(&mut self, earlier: Vec<Option<Stamped>>) {
        for (report, then) in self.units.iter_mut().zip(earlier) {
            let Some(mut all) = then else { continue };
            let now = report.stamped.take().unwrap_or_default();
            for (list, added) in [(&mut all.chain, now.chain), (&mut all.written, now.written)] {
                let is_again: std::collections::HashSet<_> = added.iter().collect();
                list.retain(|name| !is_again.contains(name));
                list.extend(added);
            }
            all.stamps.extend(now.stamps);
            report.stamped = Some(all);
        }
    }
}

fn checked(unit: &Unit, graph: &Graph) -> Checked {
    let reach = graph.reach_of(&unit.entries);
    let modules = || marked(&reach).map(|id| &graph.modules[id]);
    let restart_only = modules().filter(|module| !module.is_refreshable());
    Checked {
        ok: true,
        modules: modules().count(),
        imports: modules().map(|module| module.links.len()).sum(),
        restart_only: restart_only.map(|module| unit.show(&module.source.path)).collect(),
        commands: Vec::new(),
    }
}

pub fn unified(names: [&str; 2], old: &str, new: &str) -> String {
    let diff = TextDiff::from_lines(old, new);
    diff.unified_diff().context_radius(1).header(names[0], names[1]).to_string()
}
