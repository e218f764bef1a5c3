//! The plan: which stamp each module gets, and the new text of each file that changes.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use std::path::PathBuf;

use super::digest::{Digests, rewrite};
use super::specifier;
use super::value::ContentStamp;
use crate::error::{Error, Result};
use crate::graph::{Graph, Link, ModuleId, Role, Treatment};

#[derive(Clone, Debug)]
pub enum Mode {
    Content {
        force: bool,
    },
    Label(String),
    Strip,
    /// Change nothing. A stamp that is spent, or above one that is, counts as none.
    Keep,
    /// Content stamps, with the suffixes of these where they are of the same digest.
    Prefer(HashMap<PathBuf, String>),
    /// These stamps, right or wrong. With `keeps_right`, a stamp that is right stays.
    Mirror {
        stamps: HashMap<PathBuf, String>,
        keeps_right: bool,
    },
}

/// A URL that the plan might use, with the text that it would serve.
pub struct Candidate<'a> {
    pub module: ModuleId,
    pub stamp: &'a str,
    pub text: &'a str,
    /// The imports spell this stamp already.
    pub is_in_place: bool,
    /// It is the digest of other code.
    pub is_outdated: bool,
}

/// Whether some consumer may have seen a URL, so that importing it would not evaluate that text.
pub type IsSpent<'a> = &'a dyn Fn(&Candidate) -> bool;

pub struct Plan {
    /// Every module, dependencies first, then entries, then tests.
    pub order: Vec<ModuleId>,
    stamps: Vec<Option<String>>,
    /// The stamps that the imports of each module spell now.
    present: Vec<Vec<Option<String>>>,
    texts: Vec<Option<String>>,
    /// Modules whose importers put `v` in different places, which would make different URLs.
    misaligned: Vec<bool>,
    mode: Mode,
}

impl Plan {
    pub fn new(graph: &Graph, mode: &Mode, is_spent: IsSpent) -> Result<Self> {
        let digests = Digests::of(graph);
        let count = graph.modules.len();
        let mut plan = Self {
            order: write_order(graph, &digests),
            stamps: vec![None; count],
            present: present_stamps(graph),
            texts: vec![None; count],
            misaligned: misaligned(graph),
            mode: mode.clone(),
        };
        let is_right = |stamp: &str, id: ModuleId| {
            ContentStamp::parse(stamp).is_some_and(|one| one.is_of(&digests.of_module[id]))
        };
        let mut has_new_suffix = vec![false; count];
        for group in digests.groups.iter() {
            if graph.modules[group[0]].is_loader_stamped {
                plan.propose(group, mode, &digests);
                continue;
            }
            if group.iter().all(|&id| plan.present[id].is_empty()) {
                continue;
            }
            match mode {
                Mode::Strip => {}
                Mode::Prefer(stamps) => {
                    plan.give_digest(graph, group, &digests, false, is_spent);
                    let preferred =
                        stamps.get(graph.path(group[0])).filter(|one| is_right(one, group[0]));
                    preferred.map(|stamp| plan.try_stamp(graph, group, stamp, is_spent));
                }
                Mode::Mirror { stamps, keeps_right } => {
                    for &id in group {
                        let own = plan.present[id].iter().flatten().map(String::as_str);
                        let right = own.clone().filter(|one| *keeps_right && is_right(one, id));
                        let given = stamps.get(graph.path(id)).map(String::as_str);
                        let mut choices = right
                            .clone()
                            .filter(|one| Some(*one) == given)
                            .chain(right)
                            .chain(given)
                            .chain(own);
                        plan.stamps[id] = choices.next().map(str::to_owned);
                    }
                }
                Mode::Keep => plan.keep(graph, group, &digests, is_spent),
                Mode::Label(label) => plan.give_label(graph, group, label, is_spent)?,
                Mode::Content { force } => {
                    let mut imports =
                        group.iter().flat_map(|&id| graph.modules[id].stamped_links());
                    let renew = *force || imports.any(|link| has_new_suffix[link.to]);
                    let is_new = plan.give_digest(graph, group, &digests, renew, is_spent);
                    group.iter().for_each(|&id| has_new_suffix[id] = is_new);
                }
            }
        }
        for id in 0..count {
            if let Cow::Owned(text) = plan.render(graph, id) {
                plan.texts[id] = Some(text);
            }
        }
        Ok(plan)
    }

    /// A browser would refuse a file whose text no longer fits its `integrity` hash.
    pub fn refuse_broken_seals(&self, graph: &Graph) -> Result<()> {
        let sealed = self
            .edits()
            .find_map(|(id, _)| Some((id, graph.modules[id].source.sealed_at.as_ref()?)));
        let Some((id, at)) = sealed else { return Ok(()) };
        let (file, page) = (graph.path(id).display(), at.file.display());
        let message =
            format!("new stamps in {file} would break its `integrity` hash at {page}:{}", at.line);
        Err(Error::new(message).help("remove the hash, run again, and then compute it anew"))
    }

    pub fn stamp(&self, id: ModuleId) -> Option<&str> {
        self.stamps[id].as_deref()
    }

    /// The stamps that the plan puts in place for the first time, and those that it takes out.
    pub fn turnover(&self) -> (Vec<String>, Vec<String>) {
        let before: BTreeSet<_> = self.present.iter().flatten().flatten().collect();
        let after: BTreeSet<_> = self.stamps.iter().flatten().collect();
        let placed = after.difference(&before).copied().cloned().collect();
        (placed, before.difference(&after).copied().cloned().collect())
    }

    pub fn label(&self) -> Option<&str> {
        if let Mode::Label(label) = &self.mode { Some(label) } else { None }
    }

    pub fn is_strip(&self) -> bool {
        matches!(self.mode, Mode::Strip)
    }

    pub fn is_forced(&self) -> bool {
        matches!(self.mode, Mode::Content { force: true })
    }

    pub fn is_restamped(&self, id: ModuleId) -> bool {
        !matches!(self.mode, Mode::Keep)
            && self.present[id].iter().any(|present| *present != self.stamps[id])
    }

    pub fn is_edited(&self, id: ModuleId) -> bool {
        self.texts[id].is_some()
    }

    /// The files to write and their new texts, in the order to write them.
    pub fn edits(&self) -> impl Iterator<Item = (ModuleId, &str)> {
        self.order.iter().filter_map(|&id| Some((id, self.texts[id].as_deref()?)))
    }

    /// The module's text once the plan is carried out.
    pub fn text<'a>(&'a self, graph: &'a Graph, id: ModuleId) -> &'a str {
        self.texts[id].as_deref().unwrap_or(&graph.modules[id].source.text)
    }

    /// How `link` is spelled once the plan is carried out, given how it is spelled now.
    pub fn spell<'a>(&self, link: &Link, now: &'a str) -> Cow<'a, str> {
        match link.treatment {
            _ if matches!(self.mode, Mode::Keep) => now.into(),
            Treatment::Hook if !self.is_strip() => now.into(),
            Treatment::Leave => now.into(),
            Treatment::Bare | Treatment::Hook => specifier::with_stamp(now, None),
            Treatment::Stamp if self.misaligned[link.to] => {
                let bare = specifier::with_stamp(now, None);
                specifier::with_stamp(&bare, self.stamp(link.to)).into_owned().into()
            }
            Treatment::Stamp => specifier::with_stamp(now, self.stamp(link.to)),
        }
    }

    fn render<'a>(&self, graph: &'a Graph, id: ModuleId) -> Cow<'a, str> {
        rewrite(&graph.modules[id], |link, raw| self.spell(link, raw))
    }

    fn keep(&mut self, graph: &Graph, group: &[ModuleId], digests: &Digests, is_spent: IsSpent) {
        let sound = |&module: &ModuleId| {
            let [Some(stamp)] = self.present[module].as_slice() else { return None };
            let is_outdated = ContentStamp::parse(stamp)
                .is_some_and(|one| !one.is_of(&digests.of_module[module]));
            let text = &graph.modules[module].source.text;
            let mut below = graph.modules[module]
                .stamped_links()
                .filter(|link| digests.of_module[link.to] != digests.of_module[module]);
            let is_sound = below.all(|link| self.stamps[link.to].is_some())
                && !is_spent(&Candidate { module, stamp, text, is_in_place: true, is_outdated });
            is_sound.then(|| stamp.clone())
        };
        let stamps: Option<Vec<_>> = group.iter().map(sound).collect();
        group
            .iter()
            .zip(stamps.unwrap_or_default())
            .for_each(|(&id, stamp)| self.stamps[id] = Some(stamp));
    }

    /// The stamp that its importers spell now, if they agree.
    pub fn present(&self, id: ModuleId) -> Option<&str> {
        <&[_; 1]>::try_from(self.present[id].as_slice()).ok()?[0].as_deref()
    }

    /// Loader stamps get their suffixes for each consumer, by what that one has seen.
    fn propose(&mut self, group: &[ModuleId], mode: &Mode, digests: &Digests) {
        let stamp = match mode {
            Mode::Strip | Mode::Keep | Mode::Prefer(_) | Mode::Mirror { .. } => None,
            Mode::Label(label) => Some(label.clone()),
            Mode::Content { .. } => {
                Some(ContentStamp::new(&digests.of_module[group[0]]).to_string())
            }
        };
        group.iter().for_each(|&id| self.stamps[id].clone_from(&stamp));
    }

    /// Gives `stamp` to the group, and returns a member for which it is spent.
    fn try_stamp(
        &mut self,
        graph: &Graph,
        group: &[ModuleId],
        stamp: &str,
        is_spent: IsSpent,
    ) -> Option<ModuleId> {
        group.iter().for_each(|&id| self.stamps[id] = Some(stamp.to_owned()));
        group.iter().copied().find(|&module| {
            let is_in_place = self.present[module].iter().flatten().any(|now| now == stamp);
            let text = &self.render(graph, module);
            is_spent(&Candidate { module, stamp, text, is_in_place, is_outdated: false })
        })
    }

    fn give_label(
        &mut self,
        graph: &Graph,
        group: &[ModuleId],
        label: &str,
        is_spent: IsSpent,
    ) -> Result<()> {
        self.try_stamp(graph, group, label, is_spent).map_or(Ok(()), |id| {
            let file = graph.path(id).display();
            Err(Error::new(format!(
                "a running process may have loaded {file} as `?v={label}` already, and would not load it again"
            ))
            .help("choose a new label"))
        })
    }

    /// Returns whether the group got a suffix that it did not have.
    fn give_digest(
        &mut self,
        graph: &Graph,
        group: &[ModuleId],
        digests: &Digests,
        renew: bool,
        is_spent: IsSpent,
    ) -> bool {
        let digest = &digests.of_module[group[0]];
        let present = group.iter().flat_map(|&id| self.present[id].iter().flatten());
        let kept = (present.filter_map(|stamp| ContentStamp::parse(stamp)))
            .filter(|stamp| stamp.is_of(digest))
            .max_by_key(|stamp| stamp.suffix)
            .unwrap_or(ContentStamp::new(digest));
        let mut stamp = kept;
        stamp.suffix += u64::from(renew);
        while self.try_stamp(graph, group, &stamp.to_string(), is_spent).is_some() {
            stamp.suffix += 1;
        }
        stamp != kept
    }
}

fn write_order(graph: &Graph, digests: &Digests) -> Vec<ModuleId> {
    let mut order = digests.groups.concat();
    order.sort_by_key(|&id| graph.modules[id].role == Role::Entry);
    order.extend((0..graph.modules.len()).filter(|&id| graph.modules[id].role == Role::Test));
    order
}

fn stamped_imports(graph: &Graph) -> impl Iterator<Item = (Role, ModuleId, &str)> {
    graph.modules.iter().flat_map(|module| {
        let specifier = |link| module.reference(link).specifier.as_str();
        let links = module.links.iter().filter(|link| link.treatment == Treatment::Stamp);
        links.map(move |link| (module.role, link.to, specifier(link)))
    })
}

fn present_stamps(graph: &Graph) -> Vec<Vec<Option<String>>> {
    let mut present: Vec<Vec<Option<String>>> = vec![Vec::new(); graph.modules.len()];
    for (_, to, specifier) in stamped_imports(graph).filter(|(role, ..)| *role != Role::Test) {
        let stamp = specifier::stamp(specifier);
        if present[to].last().is_none_or(|last| last.as_deref() != stamp) {
            present[to].push(stamp.map(str::to_owned));
        }
    }
    present
}

pub(super) fn misaligned(graph: &Graph) -> Vec<bool> {
    let mut misaligned = vec![false; graph.modules.len()];
    let mut positions = HashMap::new();
    for (_, to, spelled) in stamped_imports(graph) {
        let tail = specifier::tail(spelled);
        if tail.contains('&') || tail.starts_with('?') && specifier::stamp(tail).is_none() {
            let position = specifier::stamp_position(tail);
            let first =
                positions.entry((to, specifier::with_stamp(tail, None))).or_insert(position);
            misaligned[to] |= *first != position;
        }
    }
    misaligned
}
