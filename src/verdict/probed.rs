//! How a consumer with the probe stands.

use std::path::PathBuf;
use std::time::SystemTime;

use super::conclude::MAIN_FILE;
use super::walk::{Findings, Walk};
use super::{Assessment, Expected, OldCode, Roots, Standing, hosted};
use crate::graph::{Link, ReferenceKind, Treatment};
use crate::probe::{Extension, Handle, HandleState, Import, Install, Journal, ModuleUrl};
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

    if let Some(file) = evidence.changed_install(expected) {
        return Standing::Frozen(vec![(file, hosted::HOST_INSTALL)]).into();
    }
    if roots.is_empty() {
        let error = "its host no longer lists it".into();
        return Standing::Threw { error, old_code: OldCode::Dropped }.into();
    }

    let mut walk = Walk::new(journal, expected, unit, evidence.started);
    if expected.plan.is_forced() && expected.graph.is_loader_stamped(unit) {
        let asked_at = evidence.asked_at.unwrap_or(0);
        walk.distrusted_until = if expected.is_force_due() { usize::MAX } else { asked_at };
    }
    let mut handles = Vec::new();
    for (id, handle) in &roots.handles {
        let Some(serving) = &handle.serving else { continue };
        if walk.visit_root(serving, None, None) || handle.is_half_swapped || handle.is_swapping {
            walk.findings.behind.push(serving.file.clone());
            handles.push(*id);
        }
    }
    let mut needs_host = false;
    for extension in &roots.extensions {
        needs_host |= visit_extension(&mut walk, extension);
    }
    for import in &roots.imports {
        needs_host |= walk.visit_root(&import.to, None, Some(import));
    }
    for url in &roots.fixed {
        let is_main = Some(&url.file) == journal.main.as_ref();
        let why = if is_main { MAIN_FILE } else { "imported by the host itself" };
        needs_host |= walk.visit_root(url, Some(why), None);
    }

    let renew = walk.renew(&roots.extensions);
    let findings = walk.findings;
    let (questions, has_responded) =
        (evidence.questions(&findings), evidence.has_responded(&findings));
    let also_behind = expected.in_order(findings.behind.clone());
    match standing(evidence, findings, expected, unit) {
        // No reload: half of the new code on top of half of the old could be worse than either.
        standing @ Standing::Frozen(_) => Assessment { also_behind, ..standing.into() },
        standing @ Standing::Elsewhere { .. } => standing.into(),
        standing => {
            Assessment { handles, renew, needs_host, questions, has_responded, ..standing.into() }
        }
    }
}

/// Returns whether a reload of the session would bring something new.
fn visit_extension<'a>(walk: &mut Walk<'a>, extension: &'a Extension) -> bool {
    let (journal, expected, file) = (walk.journal, walk.expected, &extension.url.file);
    let session = journal.session.as_ref().expect("only a session has extensions");
    let instance = journal.instance(&extension.url);
    let before = walk.findings.behind.len();
    if let Some(since) = session.all_read_since {
        walk.findings.behind.extend(hosted::changes(expected, walk.unit, file, since));
        walk.findings.frozen.extend(hosted::addons(&walk.findings.behind));
    } else {
        walk.visit_root(&extension.url, None, None);
    }
    // On Bun, a session that an extension opens loads the entry again under the same URL.
    let is_replaced = instance.is_some_and(|one| one.position > session.served);
    let is_behind = walk.findings.behind.len() > before || !walk.findings.unfinished.is_empty();
    if extension.error.is_some() || is_replaced && !session.is_loading && !is_behind {
        walk.findings.behind.push(file.clone());
    }
    is_behind || walk.findings.behind.len() > before
}

impl Evidence<'_> {
    /// A host that is half upgraded cannot be trusted with a reload.
    fn changed_install(&self, expected: &Expected) -> Option<PathBuf> {
        let Install { file, hash } = self.journal.install.as_ref()?;
        let has_changed = match hash {
            Some(hash) => expected.disk.hash(file).as_ref() != Some(hash),
            None => expected.has_changed_since(file, self.started),
        };
        has_changed.then(|| file.clone())
    }

    fn is_since_request(&self, position: usize) -> bool {
        self.asked_at.is_some_and(|asked| position > asked)
    }

    fn has_responded(&self, findings: &Findings) -> bool {
        if let Some(session) =
            self.journal.session.as_ref().filter(|_| !self.roots.extensions.is_empty())
        {
            return !session.is_loading && self.is_since_request(session.began);
        }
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
        let open = findings
            .unfinished
            .iter()
            .filter(|(import, one)| !one.was_asked && !one.is_transpiled && is_dynamic(import));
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

    let is_loading = journal.session.as_ref().is_some_and(|session| session.is_loading);
    let dropped = roots.extensions.iter().find_map(|one| Some((one.error.clone()?, one.is_loaded)));

    if let Some(extension) = roots.extensions.first().filter(|_| is_loading) {
        Standing::Loading(extension.url.file.clone())
    } else if let Some(import) = roots.imports.iter().find(is_unread) {
        Standing::Loading(import.to.file.clone())
    } else if let Some((running, expected)) = findings.elsewhere {
        Standing::Elsewhere { running, expected }
    } else if !findings.frozen.is_empty() {
        Standing::Frozen(findings.frozen)
    } else if let Some(standing) = by_handle {
        standing
    } else if let Some((error, is_loaded)) = dropped.filter(|_| is_up_to_date) {
        Standing::Threw {
            error,
            old_code: if is_loaded { OldCode::Replaced } else { OldCode::Dropped },
        }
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
        Standing::Current(headline(evidence, expected, unit))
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
fn headline(
    Evidence { journal, roots, .. }: &Evidence,
    expected: &Expected,
    unit: &Unit,
) -> String {
    let by_hot = roots.handles.iter().filter_map(|(_, handle)| handle.serving.as_ref());
    let mut urls = (by_hot.chain(roots.extensions.iter().map(|extension| &extension.url)))
        .chain(roots.imports.iter().rev().map(|import| &import.to))
        .chain(&roots.fixed);
    let Some(url @ ModuleUrl { file, .. }) = urls.next() else { return String::new() };
    let (graph, instance) = (expected.graph, journal.instance(url));
    if journal.session.is_some() && instance.is_none() {
        return format!("has loaded {} since the last change", unit.show(file));
    }
    let below = graph.id_of(file).and_then(|id| {
        let module = &graph.modules[id];
        let is_static = |link: &&_| module.reference(link).kind == ReferenceKind::Static;
        let stamp = |link: &Link| match link.treatment {
            Treatment::Hook => instance?.imports.get(&module.reference(link).specifier)?.to.stamp(),
            _ => expected.plan.stamp(link.to),
        };
        let mut links: Vec<_> = module.stamped_links().filter(is_static).collect();
        links.sort_by_key(|link| !expected.plan.is_restamped(link.to));
        let (link, stamp) = links.iter().find_map(|link| Some((link, stamp(link)?)))?;
        Some(format!(" with {}?v={stamp}", unit.show(graph.path(link.to))))
    });
    format!("evaluated {}{}", unit.show(file), below.unwrap_or_default())
}
