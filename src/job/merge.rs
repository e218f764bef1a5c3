//! The merge driver. It gives all three versions the same stamps, and leaves the rest to git.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use crate::error::{Context, Result};
use crate::git::Repository;
use crate::graph::{Loader, Source};
use crate::stamp::specifier;

/// Writes the result into the first of `[ours, base, theirs]`, and returns whether it is clean.
/// `name` is the file's own, which tells its language.
pub fn merge(files: [&Path; 3], name: &Path, marker_size: u32) -> Result<bool> {
    let name = std::path::absolute(name).cannot("find", name)?;
    let [ours, base, theirs] = files.map(|file| crate::tree::disk::read(file).cannot("read", file));
    let texts = [ours?, base?, theirs?];
    let sources = texts.each_ref().map(|bytes| parse(&name, bytes));
    let [ours, base, theirs] =
        sources.each_ref().map(|source| source.as_deref().map(stamps).unwrap_or_default());
    let chosen = |bare: &str| match (ours.get(bare), theirs.get(bare)) {
        (Some(own), Some(other)) if Some(own) == base.get(bare) => *other,
        (own, other) => *own.or(other).unwrap_or(&None),
    };
    let aligned =
        sources.each_ref().map(|source| source.as_deref().map(|source| respell(source, &chosen)));
    let texts = [0, 1, 2]
        .map(|side| aligned[side].as_ref().map_or(texts[side].as_slice(), String::as_bytes));
    let (merged, is_clean) = Repository::merge_texts(texts, marker_size).cannot("merge", &name)?;
    std::fs::write(files[0], merged).cannot("write", files[0]).map(|()| is_clean)
}

/// `None` for a version that cannot be parsed, which is merged as it is.
fn parse(name: &Path, bytes: &[u8]) -> Option<Arc<Source>> {
    let mut loader = Loader::with_overlay([(name.to_owned(), bytes.to_vec())].into());
    let files = [name.to_owned()];
    // Read so, it has its workers' URLs too.
    let source = loader.serve(&files).ok()?.pop()?;
    Some(source).filter(|source| source.text.as_bytes() == bytes)
}

fn raw_specifiers(source: &Source) -> impl Iterator<Item = (std::ops::Range<usize>, &str)> {
    let addresses =
        source.addresses.iter().filter(|one| one.usage.takes_stamp()).map(|one| &one.reference);
    let mut spans: Vec<_> =
        source.references.iter().chain(addresses).map(|one| one.span.clone()).collect();
    spans.sort_by_key(|span| span.start);
    spans.into_iter().map(|span| (span.clone(), &source.text[span]))
}

/// By specifier without its stamp.
fn stamps(source: &Source) -> HashMap<String, Option<&str>> {
    raw_specifiers(source)
        .map(|(_, raw)| (specifier::with_stamp(raw, None).into(), specifier::stamp(raw)))
        .collect()
}

fn respell<'a>(source: &Source, chosen: &dyn Fn(&str) -> Option<&'a str>) -> String {
    let (mut text, mut copied) = (String::new(), 0);
    // A remote URL's version is the author's choice, and may truly conflict.
    for (span, raw) in
        raw_specifiers(source).filter(|(_, raw)| !raw.contains("//") || raw.starts_with("file:"))
    {
        text.extend([
            &source.text[copied..span.start],
            &specifier::with_stamp(raw, chosen(&specifier::with_stamp(raw, None))),
        ]);
        copied = span.end;
    }
    text + &source.text[copied..]
}
