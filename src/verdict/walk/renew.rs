//! Which files need a new stamp from the probe.

use std::path::PathBuf;

use foldhash::{HashMap, HashSet};

use super::Walk;
use crate::probe::{Extension, ModuleUrl};

impl Walk<'_> {
    /// With loader stamps, that is each one that is behind and all that leads to it. A session's
    /// entries need one either way, since its host imports them under one URL.
    pub fn renew(&self, extensions: &[&Extension]) -> Vec<PathBuf> {
        let mut pending: Vec<_> = self.findings.behind.iter().chain(&self.spent).collect();
        let mut dragged_along: HashMap<_, Vec<_>> = HashMap::default();
        for [to, from] in self.edges.iter().filter(|_| !pending.is_empty()) {
            dragged_along.entry(to.file.as_os_str()).or_default().push(&from.file);
            if self.is_diverted(to) {
                dragged_along.entry(from.file.as_os_str()).or_default().push(&to.file);
            }
        }
        let mut renewed = HashSet::default();
        while let Some(file) = pending.pop() {
            let is_entry = || extensions.iter().any(|one| one.url.file == *file);
            let is_overridden = self.journal.stamps.contains(file);
            if (self.is_hooked || is_overridden || is_entry()) && renewed.insert(file) {
                pending.extend(dragged_along.get(file.as_os_str()).into_iter().flatten());
            }
        }
        renewed.into_iter().cloned().collect()
    }

    /// A reload that failed has left its stamp behind, so the next import would not get this instance.
    pub(super) fn is_diverted(&self, url: &ModuleUrl) -> bool {
        self.journal.stamps.get(&url.file).is_some_and(|stamp| url.stamp() != Some(stamp))
            && !self.journal.instance(url).is_some_and(|instance| instance.is_transpiled)
    }
}
