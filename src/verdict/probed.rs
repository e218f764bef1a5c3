//! How a consumer with the probe stands.

use std::time::SystemTime;

use super::walk::{Findings, Walk};
use super::{Assessment, Expected, OldCode, Roots, Standing};
use crate::graph::ReferenceKind;
use crate::probe::{Handle, HandleState, Import, Journal, ModuleUrl};
use crate::project::Unit;

pub struct Evidence<'a> {
    pub journal: &'a Journal,
    pub roots: Roots<'a>,
    pub started: SystemTime,
    /// The journal's position when we asked for a reload.
    pub asked_at: Option<usize>,
}

pub fn assess(evidence: &Evidence, expected: &Expected, unit: &Unit) -> Assessment {
    let Evidence { journal, roots, .. } = evidence;
    if let Some(why) = journal.damage.clone() {
        let next = "write the probe anew with `bump-reload probe`, and restart the process";
        return Standing::Unprovable { files: Vec::new(), why, next }.into();
    }
    if let Some((running, expected)) = roots.copy.clone() {
        return Standing::Elsewhere { running, expected }.into();
    }

    let mut walk = Walk::new(journal, expected, unit, evidence.started);
    let mut handles = Vec::new();
    for (id, handle) in &roots.handles {
        let Some(serving) = &handle.serving else { continue };
        if walk.visit_root(serving, None, None) || handle.is_half_swapped || handle.is_swapping {
            walk.findings.behind.push(serving.file.clone());
            handles.push(*id);
        }
    }
    let mut needs_host = false;
    for import in &roots.imports {
        needs_host |= walk.visit_root(&import.to, None, Some(import));
    }
    for url in &roots.fixed {
        let is_main = Some(&url.file) == journal.main.as_ref();
        let why = if is_main { "the process's main file" } else { "imported by the host itself" };
        needs_host |= walk.visit_root(url, Some(why), None);
    }

    let findings = walk.findings;
    let (questions, has_responded) =
        (evidence.questions(&findings), evidence.has_responded(&findings));
    match standing(evidence, findings, expected, unit) {
        // No reload: half of the new code on top of half of the old could be worse than either.
        standing @ (Standing::Elsewhere { .. } | Standing::Frozen(_)) => standing.into(),
        standing => Assessment { standing, handles, needs_host, questions, has_responded },
    }
}

impl Evidence<'_> {
    fn is_since_request(&self, position: usize) -> bool {
        self.asked_at.is_some_and(|asked| position > asked)
    }

    fn has_responded(&self, findings: &Findings) -> bool {
        let by_hot = self.roots.handles.iter().map(|(_, handle)| handle.position);
        let read =
            self.roots.imports.iter().filter(|import| self.journal.instance(&import.to).is_some());
        let imports = read.chain(findings.unfinished.iter().map(|(import, _)| *import));
        by_hot.chain(imports.map(|import| import.position)).any(|at| self.is_since_request(at))
    }

    /// Only a dynamic import is safe to repeat: a static one might be evaluated out of its turn.
    fn questions(&self, findings: &Findings) -> Vec<String> {
        let is_dynamic = |import: &Import| {
            self.is_since_request(import.position)
                || self.journal.instances_of(&import.to.file).nth(1).is_some()
                || self.roots.imports.iter().all(|root| root.position != import.position)
        };
        let open =
            findings.unfinished.iter().filter(|(import, one)| !one.was_asked && is_dynamic(import));
        open.map(|(import, _)| import.url.clone()).collect()
    }
}

fn standing(evidence: &Evidence, findings: Findings, expected: &Expected, unit: &Unit) -> Standing {
    let Evidence { journal, roots, .. } = evidence;
    let is_unread =
        |import: &&Import| journal.has_seen_main() && journal.instance(&import.to).is_none();
    let by_handle = (roots.handles.iter())
        .filter(|(_, handle)| {
            handle.serving.is_none() || evidence.is_since_request(handle.position)
        })
        .find_map(|(_, handle)| attempt_standing(handle));
    // Until it responds, an earlier failure says nothing about our request.
    let is_up_to_date = evidence.asked_at.is_none() || evidence.has_responded(&findings);

    if let Some(import) = roots.imports.iter().find(is_unread) {
        Standing::Loading(import.to.file.clone())
    } else if let Some((running, expected)) = findings.elsewhere {
        Standing::Elsewhere { running, expected }
    } else if !findings.frozen.is_empty() {
        Standing::Frozen(findings.frozen)
    } else if let Some(standing) = by_handle {
        standing
    } else if let Some((import, instance)) = findings.unfinished.first().filter(|_| is_up_to_date) {
        match instance.error.clone() {
            Some(error) => Standing::Threw { error, old_code: OldCode::UpToHost },
            None => Standing::Loading(import.to.file.clone()),
        }
    } else if !findings.behind.is_empty() || !findings.unfinished.is_empty() {
        let unfinished = findings.unfinished.iter().map(|(import, _)| import.to.file.clone());
        let files = expected.in_order(findings.behind.into_iter().chain(unfinished).collect());
        Standing::Behind { files, is_reported: true }
    } else if !findings.unseen.is_empty() {
        let why = "may hold changed files in a worker or behind a computed `require`".into();
        Standing::Unprovable { files: findings.unseen, why, next: "restart the process" }
    } else {
        Standing::Current(format!("evaluated {}", headline(roots, expected, unit)))
    }
}

fn attempt_standing(handle: &Handle) -> Option<Standing> {
    let old_code = match handle.state {
        HandleState::Serving => return None,
        HandleState::Loading | HandleState::Swapping if handle.is_swapping => {
            return Some(Standing::Swapping);
        }
        HandleState::Loading => return Some(Standing::Loading(handle.attempt.file.clone())),
        _ if handle.serving.is_none() => OldCode::None,
        _ if handle.is_half_swapped => OldCode::MayBeStopped,
        _ => OldCode::Serves,
    };
    Some(Standing::Threw { error: handle.message.clone(), old_code })
}

/// The file by which the process enters the unit, and the first stamp below it.
fn headline(roots: &Roots, expected: &Expected, unit: &Unit) -> String {
    let by_hot = roots.handles.iter().filter_map(|(_, handle)| handle.serving.as_ref());
    let mut urls =
        by_hot.chain(roots.imports.iter().rev().map(|import| &import.to)).chain(&roots.fixed);
    let Some(ModuleUrl { file, .. }) = urls.next() else { return String::new() };
    let graph = expected.graph;
    let below = graph.id_of(file).and_then(|id| {
        let module = &graph.modules[id];
        let is_static = |link: &&_| module.reference(link).kind == ReferenceKind::Static;
        let mut links: Vec<_> = module.stamped_links().filter(is_static).collect();
        links.sort_by_key(|link| !expected.plan.is_restamped(link.to));
        let link = links.first()?;
        Some(format!(
            " with {}?v={}",
            unit.show(graph.path(link.to)),
            expected.plan.stamp(link.to)?
        ))
    });
    unit.show(file) + &below.unwrap_or_default()
}
