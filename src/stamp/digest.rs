//! The digest behind a content stamp. It is a stored format, set out in `docs/stamps.md`.

use std::borrow::Cow;
use std::path::Path;

use sha2::{Digest as _, Sha256};

use super::{entities, specifier};
use crate::graph::{Graph, Link, Module, ModuleId, Reference, ReferenceKind, Role, Treatment};
use crate::tree::disk::{folder_of, without_bom};

const STAMP_BYTES: usize = "?v=h0123456789".len();

pub type Digest = [u8; 32];

pub struct Digests {
    /// The modules that share each digest, dependencies first. Tests are left out.
    pub groups: Vec<Vec<ModuleId>>,
    pub of_module: Vec<Digest>,
}

impl Digests {
    pub fn of(graph: &Graph) -> Self {
        let mut groups = graph.cycles(Link::is_stamped);
        groups.retain(|group| graph.modules[group[0]].role != Role::Test);
        let mut known: Vec<Option<Digest>> = vec![None; graph.modules.len()];
        for group in &mut groups {
            group.sort_by_key(|&id| graph.path(id).as_os_str());
            let digest = of_group(graph, group, &known);
            group.iter().for_each(|&id| known[id] = Some(digest));
        }
        Self { groups, of_module: known.into_iter().map(Option::unwrap_or_default).collect() }
    }
}

/// `known` has the digests of all that the group imports, but not yet its own.
fn of_group(graph: &Graph, group: &[ModuleId], known: &[Option<Digest>]) -> Digest {
    let common = (group.len() > 1).then(|| common_folder(graph, group));
    let mut hasher = Sha256::new();
    for &id in group {
        let module = &graph.modules[id];
        if let Some(common) = common {
            // Without names, two members could trade contents unnoticed.
            let name = graph.path(id).strip_prefix(common).expect("it holds every member");
            hasher.update(name.as_os_str().as_encoded_bytes());
            hasher.update([0]);
        }
        hasher.update(of_contents(module));
        module.stamped_links().filter_map(|link| known[link.to]).for_each(|d| hasher.update(d));
    }
    hasher.finalize().into()
}

fn common_folder<'a>(graph: &'a Graph, sorted: &[ModuleId]) -> &'a Path {
    let (first, last) = (graph.path(sorted[0]), graph.path(sorted[sorted.len() - 1]));
    folder_of(first).ancestors().find(|folder| last.starts_with(folder)).unwrap_or(first)
}

/// The hash of a module's own text, whatever its stamps and line ends.
pub fn of_contents(module: &Module) -> Digest {
    match rewrite(module, |_, raw| specifier::with_stamp(raw, None)) {
        Cow::Borrowed(text) => *module.source.bare_digest.get_or_init(|| of_text(text)),
        Cow::Owned(text) => of_text(&text),
    }
}

fn of_text(text: &str) -> Digest {
    let bytes = without_bom(text).as_bytes();
    let mut hasher = Sha256::new();
    let mut start = 0;
    for carriage_return in
        memchr::memchr_iter(b'\r', bytes).filter(|at| bytes.get(at + 1) == Some(&b'\n'))
    {
        hasher.update(&bytes[start..carriage_return]);
        start = carriage_return + 1;
    }
    hasher.chain_update(&bytes[start..]).finalize().into()
}

/// The module's text with each specifier that is ours to change replaced by `spell`'s.
pub(super) fn rewrite<'a>(
    module: &'a Module,
    spell: impl Fn(&Link, &'a str) -> Cow<'a, str>,
) -> Cow<'a, str> {
    let text = &module.source.text;
    let mut result = String::new();
    let mut copied = 0;
    for link in module.links.iter().filter(|link| link.treatment != Treatment::Leave) {
        let Reference { span, specifier: value, kind, .. } = module.reference(link);
        let spelled = match kind {
            ReferenceKind::Attribute => {
                entities::respell(&text[span.clone()], value, &spell(link, value)).into()
            }
            _ => spell(link, &text[span.clone()]),
        };
        if spelled != text[span.clone()] {
            // Growing by itself, each text would take twice its size.
            if copied == 0 {
                result.reserve_exact(text.len() + STAMP_BYTES * module.links.len());
            }
            result.extend([&text[copied..span.start], &spelled]);
            copied = span.end;
        }
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(result + &text[copied..]) }
}
