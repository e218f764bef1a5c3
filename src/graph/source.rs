//! One file as read and parsed, before it is part of any graph.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use swc_atoms::Atom;

use super::lines::Lines;
use super::web::page::Page;
use super::{Place, Problem};

pub type Span = Range<usize>;

#[derive(Default)]
pub struct Source {
    pub path: PathBuf,
    /// Empty for `Format::Opaque`, which is never read.
    pub text: String,
    pub format: Format,
    /// In source order.
    pub references: Vec<Reference>,
    pub computed: Vec<Computed>,
    /// Its calls of the probe's `hot()`.
    pub hot: Vec<Computed>,
    pub exports: HashSet<Atom>,
    pub problems: Vec<Problem>,
    /// Its imports that only a lenient loader can resolve. With loader stamps they are no fault.
    pub guesses: Vec<Problem>,
    /// Only a file that is read for a browser has these.
    pub addresses: Vec<Address>,
    pub page: Page,
    /// It re-exports all of a module that `references` may not list.
    pub has_unknown_exports: bool,
    /// Where a page has an `integrity` hash of it.
    pub sealed_at: Option<Place>,
    /// The digest of its text, once that is known to hold no stamp of ours.
    pub bare_digest: OnceLock<[u8; 32]>,
    pub(super) hash: OnceLock<String>,
    pub(super) lines: OnceLock<Lines>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Format {
    Esm,
    CommonJs,
    Json,
    Probe,
    Page,
    /// Any other file that a page loads. Its text stands for its bytes.
    Asset,
    /// A native addon, or any other file that we cannot parse.
    #[default]
    Opaque,
}

#[derive(Clone)]
pub struct Reference {
    /// The string's value, with escapes undone.
    pub specifier: String,
    /// The raw text between the quotes.
    pub span: Span,
    pub kind: ReferenceKind,
    /// The exports that it asks for by name.
    pub names: Vec<(Atom, Span)>,
    pub reexports_all: bool,
    pub has_attributes: bool,
    /// The code handles a failure to load it.
    pub is_optional: bool,
    pub target: Target,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReferenceKind {
    Static,
    Dynamic,
    Require,
    /// `new Worker(new URL(…))`. It has a cache of its own, so it is only ever `Computed`.
    Worker,
    /// A URL in an HTML attribute, which may have character references.
    Attribute,
}

/// A URL that no import map applies to.
pub struct Address {
    pub reference: Reference,
    pub usage: Use,
    /// It is relative to the page or worker, and not to the file that spells it.
    pub is_by_document: bool,
    pub has_integrity: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Module,
    Worker,
    /// Its URL is its identity, and must stay.
    ServiceWorker,
    /// `new URL(…)`, which need not name a file.
    File,
    /// A stylesheet, classic script or image.
    Asset,
    /// Takes no stamp here.
    Plain,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Target {
    /// A local file named by its path, with symlinks resolved.
    File(PathBuf),
    /// A local file named by a `#` alias.
    Alias(PathBuf),
    /// A local file named as a bundler allows: `./x` or `./x.js` for `x.ts`, or by its folder.
    Guessed(PathBuf),
    /// A file in a package. It may be the unit's own, named by the package's name.
    Package { folder: PathBuf, file: PathBuf },
    /// A built-in, a remote URL, a package that the host supplies, or a missing file.
    #[default]
    None,
}

/// A load that no stamp reaches, such as an `import()` whose specifier is known only when it runs.
#[derive(Clone)]
pub struct Computed {
    pub span: Span,
    pub kind: ReferenceKind,
    /// The text that the specifier is sure to start with.
    pub prefix: String,
    /// The file or folder to which that prefix confines it, if any.
    pub scope: Option<PathBuf>,
}

impl Use {
    pub fn takes_stamp(self) -> bool {
        !matches!(self, Self::Plain | Self::ServiceWorker)
    }
}

impl Reference {
    pub fn new(specifier: String, span: Span, kind: ReferenceKind) -> Self {
        Self {
            specifier,
            span,
            kind,
            names: Vec::new(),
            reexports_all: false,
            has_attributes: false,
            is_optional: false,
            target: Target::None,
        }
    }
}

/// An asset's bytes as text. Latin-1 loses nothing of what is not UTF-8.
pub fn asset_text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes)
        .map_or_else(|_| bytes.iter().copied().map(char::from).collect(), Cow::from)
}

impl Source {
    pub fn was_read(&self) -> bool {
        self.format != Format::Opaque || self.is_unparsed()
    }

    /// The hash of `text`, which a plan has given to this file. That of its own text is kept.
    pub fn hash_of(&self, text: &str) -> Cow<'_, str> {
        let hash = || crate::tree::hash(text.as_bytes());
        match std::ptr::eq(text, self.text.as_str()) {
            true => self.hash.get_or_init(hash).into(),
            false => hash().into(),
        }
    }

    /// Whether `bytes` are this file with that text.
    pub fn spells(&self, bytes: &[u8], text: &str) -> bool {
        match self.format {
            _ if bytes == text.as_bytes() => true,
            Format::Asset => asset_text(bytes) == text,
            _ => String::from_utf8_lossy(bytes) == text,
        }
    }

    /// A syntax error hides what it imports and exports.
    pub fn is_unparsed(&self) -> bool {
        self.format == Format::Opaque && !self.problems.is_empty()
    }

    /// The files that it loads under URLs of its own choosing, as a host does.
    pub fn hosted(&self) -> impl Iterator<Item = &Path> {
        let is_whole_path =
            |call: &&Computed| call.kind == ReferenceKind::Dynamic && call.prefix.contains('?');
        self.computed
            .iter()
            .chain(&self.hot)
            .filter(is_whole_path)
            .filter_map(|call| call.scope.as_deref())
    }

    /// The folders of the packages that it imports, other than its own.
    pub fn packages(&self) -> impl Iterator<Item = &Path> {
        self.references.iter().filter_map(|reference| match &reference.target {
            Target::Package { folder, .. } if !self.path.starts_with(folder) => Some(&**folder),
            _ => None,
        })
    }

    pub(super) fn lines(&self) -> &Lines {
        self.lines.get_or_init(|| Lines::of(&self.text))
    }

    pub fn place(&self, span: &Span) -> Place {
        let (lines, text) = (self.lines(), &self.text);
        let number = lines.number(span.start);
        let Range { start, end } = lines.span(text, number);
        let within = span.start.saturating_sub(start)..span.end.saturating_sub(start);
        let column = |at| {
            lines.characters_before(text, start + at) - lines.characters_before(text, start) + 1
        };
        Place::with_column(&self.path, number, &text[start..end], within, column)
    }
}
