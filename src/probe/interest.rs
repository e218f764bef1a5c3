//! Which lines of a journal are worth parsing. Most journals are other projects', and megabytes long.

use std::path::Path;

use memchr::memmem::{self, Finder};

use super::Journal;
use crate::project::Unit;
use crate::tree::disk::name_of;

const LOAD: &[u8] = br#"{"load":{"url":""#;
/// How the lines begin of which there is one for each module or import.
const ROUTINE: [&[u8]; 3] = [br#"{"import":{"from":""#, LOAD, br#"{"evaluated":""#];

#[derive(Default)]
pub struct Interest {
    /// A journal that mentions one of these is needed whole.
    places: Vec<Finder<'static>>,
    /// Those of the entries. A line that has one may show a copy of a unit.
    names: Vec<Finder<'static>>,
    /// Where set, each line about a file without it is needed.
    packages: Option<Finder<'static>>,
}

pub(super) enum Need {
    Nothing,
    Line,
    WholeJournal,
}

impl Interest {
    /// What each process has loaded, other than packages.
    pub fn in_local_files() -> Self {
        Self { packages: Some(Finder::new("/node_modules/")), ..Self::default() }
    }

    /// Adds all that could make a process a consumer of `units`. Returns whether any of it is new.
    pub fn add_units(&mut self, units: &[Unit]) -> bool {
        let before = self.places.len() + self.names.len();
        for unit in units {
            add(&mut self.places, &unit.root);
            for entry in &unit.entries {
                add(&mut self.places, entry);
                add(&mut self.names, Path::new(name_of(entry)));
            }
        }
        self.places.len() + self.names.len() > before
    }

    /// `journal` holds the lines before this one.
    pub(super) fn need(&self, line: &[u8], journal: &Journal) -> Need {
        let is_in_line = |word: &Finder| word.find(line).is_some();
        let loads_main =
            |main: &Path| line.starts_with(LOAD) && memmem::find(line, plain_part(main)).is_some();
        if self.places.iter().any(is_in_line) {
            Need::WholeJournal
        } else if journal.position == 0
            || !is_routine(line)
            || self.names.iter().any(is_in_line)
            || self.packages.as_ref().is_some_and(|word| word.find(subject(line)).is_none())
            || journal.main.as_deref().is_some_and(loads_main)
        {
            Need::Line
        } else {
            Need::Nothing
        }
    }
}

fn add(words: &mut Vec<Finder<'static>>, path: &Path) {
    let word = plain_part(path);
    if !words.iter().any(|known| known.find(word).is_some()) {
        words.push(Finder::new(word).into_owned());
    }
}

/// A routine line without the importer, which may be a host that is installed as a package.
fn subject(line: &[u8]) -> &[u8] {
    &line[memmem::rfind(line, br#""url":""#).unwrap_or(0)..]
}

/// The longest part of a path that every runtime leaves as it is in a URL, and JSON in a string.
fn plain_part(path: &Path) -> &[u8] {
    let may_be_escaped = |byte: &u8| !byte.is_ascii_alphanumeric() && !b"/._-".contains(byte);
    let parts = path.as_os_str().as_encoded_bytes().split(may_be_escaped);
    parts.max_by_key(|part| part.len()).unwrap_or_default()
}

/// Damage must not pass for this, since it may have taken the place of the very lines that matter.
fn is_routine(line: &[u8]) -> bool {
    ROUTINE.iter().any(|start| line.starts_with(start))
        && line.ends_with(b"}\n")
        && memchr::memchr(0, line).is_none()
        && str::from_utf8(line).is_ok()
}
