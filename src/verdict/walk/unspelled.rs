//! Imports that only the journal knows of: computed ones, and those of an earlier text.

use std::borrow::Cow;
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
        spelled: &HashSet<String>,
    ) {
        let (source, journal) = (&module.source, self.journal);
        let linked: HashSet<_> =
            module.links.iter().map(|link| self.expected.graph.path(link.to).as_os_str()).collect();
        let is_unspelled = |import: &Import| !spelled.contains(&*import.specifier);
        let is_loaded = |import: &Import| journal.instance(&import.to).is_some();
        // Here one spelling leads to different URLs over time, so only its own imports count.
        let own =
            instance.filter(|own| own.is_transpiled || self.is_hooked && journal.takes_stamps);
        let made = own.iter().flat_map(|own| own.imports.values());
        let mut imports = latest(made.filter(|one| is_unspelled(one) && is_loaded(one)));
        // A later instance may have failed, and left this one serving. A `require` names its importer
        // without the query, and on Bun a computed import is put down to the newest instance.
        let is_exact = own.is_some() || journal.takes_stamps && source.computed.is_empty();
        let may_be_by = |this: &Instance, import: &Import| {
            let is_others = |(tail, other): (&String, &Instance)| {
                (other.position > this.position
                    || other.position < this.position && !tail.is_empty())
                    && other.imports.get(&import.specifier).is_some()
            };
            import.position > this.position
                && (!is_exact
                    || this.imports.get(&import.specifier).is_some() && own.is_none()
                    || !this.is_transpiled && !journal.instances_of(&source.path).any(is_others))
        };
        imports.extend(journal.latest_imports(&source.path, |import| {
            let is_by_this_instance =
                instance.map_or(progress == Progress::Run, |this| may_be_by(this, import));
            if !is_by_this_instance && source.computed.is_empty() || !is_unspelled(import) {
                return false;
            }
            let is_linked = linked.contains(import.to.file.as_os_str());
            let is_stamped = import.to.stamp().or(specifier::stamp(&import.specifier)).is_some();
            if is_linked && (is_stamped || !is_loaded(import)) {
                false
            } else if is_by_this_instance {
                is_loaded(import) || !source.computed.is_empty()
            } else {
                !self.is_hooked && self.may_come_again(source, import, is_linked)
            }
        }));
        for import in imports {
            let is_entry = self.unit.is_entry(&import.to.file);
            let frozen = (import.to.tail.is_empty() && !is_entry).then_some(COMPUTED);
            let awaited_by = is_entry.then_some(import);
            let url = Cow::Borrowed(&import.to);
            self.pending.push(Step { url, progress: Progress::Run, frozen, awaited_by });
        }
        if self.is_hooked && !source.computed.is_empty() {
            // What an earlier instance imported is still cached, for this one to get.
            let earlier = |one: &Import| is_unspelled(one) && is_in_scope(source, &one.to.file);
            for import in journal.latest_imports(&source.path, earlier) {
                let url = journal.url_for(&import.to.file, &import.specifier);
                let exists = self.expected.disk.changed_at(&url.file).is_some();
                let step = Step {
                    url: Cow::Owned(url),
                    progress: Progress::Lazy,
                    frozen: Some(COMPUTED),
                    awaited_by: None,
                };
                self.pending.extend(exists.then_some(step));
            }
        }
        let is_unseen = |computed: &&Computed| match computed.kind {
            ReferenceKind::Worker => true,
            ReferenceKind::Require => {
                progress == Progress::Run && instance.is_none_or(|own| !own.is_traced)
            }
            _ => false,
        };
        for computed in source.computed.iter().filter(is_unseen) {
            self.findings.unseen.extend(self.expected.changes_behind(
                computed,
                self.unit,
                self.started,
            ));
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
