//! Imports that only the journal knows of: computed ones, and those of an earlier text.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::path::Path;

use foldhash::HashSet;

use super::{COMPUTED, Progress, Step, Walk};
use crate::graph::{Computed, Module, ReferenceKind, Source};
use crate::probe::{Import, Instance, latest};
use crate::stamp::specifier;

impl<'a> Walk<'a> {
    /// Follows what the file loaded under names that its text does not spell.
    pub(super) fn follow_unspelled(
        &mut self,
        module: &Module,
        instance: Option<&'a Instance>,
        progress: Progress,
        spellings: &HashSet<Cow<str>>,
    ) {
        let source = &module.source;
        let is_unspelled = |import: &&Import| !spellings.contains(&*import.specifier);
        let unspelled: Vec<_> =
            self.journal.imports_of(&source.path).filter(is_unspelled).collect();
        if !unspelled.is_empty() {
            let own = instance.filter(|own| self.has_own_urls(own));
            let made = own.iter().flat_map(|own| own.imports.values()).filter(is_unspelled);
            let mut imports = latest(made.filter(|import| self.is_loaded(import)));
            imports.extend(self.still_in_use(module, instance, progress, &unspelled));
            imports.into_iter().for_each(|import| self.follow_made(import));
            if self.is_hooked {
                self.follow_cached(source, &unspelled);
            }
        }
        self.note_unseen(source, instance, progress);
    }

    /// Here one spelling leads to different URLs over time, so only its own imports count.
    fn has_own_urls(&self, instance: &Instance) -> bool {
        instance.is_transpiled || self.is_hooked && self.journal.takes_stamps
    }

    fn is_loaded(&self, import: &Import) -> bool {
        self.journal.instance(&import.to).is_some()
    }

    /// Of the imports that any generation has made, those whose instances this one holds or can get.
    fn still_in_use(
        &self,
        module: &Module,
        instance: Option<&Instance>,
        progress: Progress,
        unspelled: &[&'a Import],
    ) -> Vec<&'a Import> {
        let (source, graph) = (&module.source, self.expected.graph);
        let linked = LazyCell::new(|| {
            HashSet::from_iter(module.links.iter().map(|link| graph.path(link.to).as_os_str()))
        });
        latest(unspelled.iter().copied().filter(|import| {
            let is_by_this_instance = instance
                .map_or(progress == Progress::Run, |this| self.may_be_by(this, source, import));
            if !is_by_this_instance && source.computed.is_empty() {
                return false;
            }
            let is_linked = linked.contains(import.to.file.as_os_str());
            let is_stamped = import.to.stamp().or(specifier::stamp(&import.specifier)).is_some();
            if is_linked && (is_stamped || !self.is_loaded(import)) {
                false
            } else if is_by_this_instance {
                self.is_loaded(import) || !source.computed.is_empty()
            } else {
                !self.is_hooked && self.may_come_again(source, import, is_linked)
            }
        }))
    }

    /// A later instance may have failed, and left this one serving. A `require` names its importer
    /// without the query, and on Bun a computed import is put down to the newest instance.
    fn may_be_by(&self, this: &Instance, source: &Source, import: &Import) -> bool {
        let has_own_urls = self.has_own_urls(this);
        let is_exact = has_own_urls || self.journal.takes_stamps && source.computed.is_empty();
        let has_made_it = |instance: &Instance| instance.imports.get(&import.specifier).is_some();
        let is_rival = |(tail, other): (&String, &Instance)| {
            (other.position > this.position || other.position < this.position && !tail.is_empty())
                && has_made_it(other)
        };
        import.position > this.position
            && (!is_exact
                || has_made_it(this) && !has_own_urls
                || !this.is_transpiled && !self.journal.instances_of(&source.path).any(is_rival))
    }

    fn follow_made(&mut self, import: &'a Import) {
        let is_entry = self.unit.is_entry(&import.to.file);
        let frozen = (import.to.tail.is_empty() && !is_entry).then_some(COMPUTED);
        let (url, awaited_by) = (Cow::Borrowed(&import.to), is_entry.then_some(import));
        self.pending.push(Step { url, progress: Progress::Run, frozen, awaited_by });
    }

    /// What an earlier instance imported is still cached, for a computed import of this one to get.
    fn follow_cached(&mut self, source: &Source, unspelled: &[&Import]) {
        let in_scope = unspelled.iter().copied().filter(|one| is_in_scope(source, &one.to.file));
        for import in latest(in_scope) {
            let url = Cow::Owned(self.journal.url_for(&import.to.file, &import.specifier));
            let step =
                Step { url, progress: Progress::Lazy, frozen: Some(COMPUTED), awaited_by: None };
            let exists = self.expected.disk.changed_at(&import.to.file).is_some();
            self.pending.extend(exists.then_some(step));
        }
    }

    /// Notes the changes behind a worker, or behind a `require` that the probe did not see.
    fn note_unseen(&mut self, source: &Source, instance: Option<&Instance>, progress: Progress) {
        let is_unseen = |computed: &&Computed| match computed.kind {
            ReferenceKind::Worker => true,
            ReferenceKind::Require => {
                progress == Progress::Run && instance.is_none_or(|own| !own.is_traced)
            }
            _ => false,
        };
        for computed in source.computed.iter().filter(is_unseen) {
            let changes = self.expected.changes_behind(computed, self.unit, self.started);
            self.findings.unseen.extend(changes);
        }
    }

    /// Whether an earlier generation's import left an instance that a computed one can still get.
    fn may_come_again(&self, source: &Source, import: &Import, is_linked: bool) -> bool {
        let file = &import.to.file;
        // Before the first stamps, the text's own imports had none either.
        let came_after_stamps = || {
            self.journal
                .instances_of(file)
                .any(|(tail, one)| !tail.is_empty() && one.position < import.position)
        };
        import.to.tail.is_empty()
            && is_in_scope(source, file)
            && self.expected.disk.changed_at(file).is_some()
            && (!is_linked || came_after_stamps())
    }
}

/// Whether a computed import in `source` could name `file`.
fn is_in_scope(source: &Source, file: &Path) -> bool {
    source.computed.iter().any(|one| one.scope.as_ref().is_none_or(|scope| file.starts_with(scope)))
}
