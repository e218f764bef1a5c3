//! An HTML page to `Source`.

use std::cell::RefCell;

use jsonc_parser::ast::{Object, ObjectProp, ObjectPropName, StringLit};
use lol_html::html_content::Element;
use lol_html::{HtmlRewriter, Settings, doc_comments, element, text};

use crate::error::Result;
use crate::graph::source::{Address, Span, Use};
use crate::graph::{Format, Reference, ReferenceKind, Source, parse};
use crate::stamp::specifier;

/// What a page says about how URLs resolve, and where it says nothing at all.
#[derive(Default)]
pub struct Page {
    pub base: Option<String>,
    pub mappings: Vec<Mapping>,
    pub comments: Vec<Span>,
}

/// One entry of an import map, as it is written.
pub struct Mapping {
    pub scope: Option<String>,
    pub key: String,
    pub value: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Script {
    Module,
    Classic,
    ImportMap,
}

#[derive(Default)]
struct Found {
    page: Page,
    addresses: Vec<Address>,
    /// The kind of the open `<script>`, if its text runs.
    open: Option<Script>,
    start: Option<usize>,
    inline: Vec<(Script, Span)>,
}

pub fn parse(source: &mut Source) -> Result<()> {
    let found = RefCell::new(Found::default());
    let html = &source.text;
    let settings = Settings::new()
        .append_element_content_handler(element!("*", |tag| {
            found.borrow_mut().tag(tag, html);
            Ok(())
        }))
        .append_element_content_handler(text!("script", |chunk| {
            let (mut found, bytes) = (found.borrow_mut(), chunk.source_location().bytes());
            let start = *found.start.get_or_insert(bytes.start);
            if let Some(kind) = found.open.take_if(|_| chunk.last_in_text_node()) {
                found.inline.push((kind, start..bytes.end));
            }
            Ok(())
        }))
        .append_document_content_handler(doc_comments!(|comment| {
            found.borrow_mut().page.comments.push(comment.source_location().bytes());
            Ok(())
        }));
    let mut reader = HtmlRewriter::new(settings, |_: &[u8]| {});
    if let Err(error) = reader.write(html.as_bytes()).and_then(|()| reader.end()) {
        parse::syntax_error(source, &(0..0), &error.to_string());
    }
    let Found { page, addresses, inline, .. } = found.into_inner();
    (source.page, source.addresses) = (page, addresses);
    for (kind, span) in inline {
        let known = source.problems.len();
        match kind {
            Script::ImportMap => import_map(source, span),
            Script::Module => parse::part(source, span, Some(Format::Esm))?,
            // A server's template often fills in part of one.
            Script::Classic => {
                parse::part(source, span, None)?;
                source.problems.truncate(known);
            }
        }
    }
    source.format = Format::Page;
    Ok(())
}

impl Found {
    fn tag(&mut self, tag: &Element, html: &str) {
        let word = |name| tag.get_attribute(name).unwrap_or_default().trim().to_ascii_lowercase();
        let is = |kind| word("rel").split_ascii_whitespace().any(|one| one == kind);
        let (attribute, usage) = match tag.tag_name().as_str() {
            "base" => {
                let href = attribute(tag, "href", html).map(|one| one.specifier);
                self.page.base = self.page.base.take().or(href);
                return;
            }
            "script" => {
                let kind = script_kind(&word("type"));
                (self.open, self.start) = (kind.filter(|_| !tag.has_attribute("src")), None);
                match kind {
                    Some(Script::Module) => ("src", Use::Module),
                    Some(Script::Classic) => ("src", Use::Plain),
                    _ => return,
                }
            }
            "link" if is("modulepreload") => ("href", Use::Module),
            "link"
                if ["stylesheet", "preload", "icon", "apple-touch-icon", "manifest"]
                    .into_iter()
                    .any(is) =>
            {
                ("href", Use::Plain)
            }
            "img" => ("src", Use::Plain),
            _ => return,
        };
        let has_integrity = !word("integrity").is_empty();
        self.addresses.extend(self::attribute(tag, attribute, html).map(|reference| {
            let is_stamped = specifier::stamp(&reference.specifier).is_some();
            let usage = if usage == Use::Plain && is_stamped { Use::Asset } else { usage };
            Address { reference, usage, is_by_document: true, has_integrity }
        }));
    }
}

fn script_kind(kind: &str) -> Option<Script> {
    match kind {
        "module" => Some(Script::Module),
        "importmap" => Some(Script::ImportMap),
        _ => (kind.is_empty() || kind.ends_with("javascript")).then_some(Script::Classic),
    }
}

fn attribute(tag: &Element, name: &str, html: &str) -> Option<Reference> {
    let whole = tag.attributes().iter().find(|one| one.name() == name)?.value_source_location()?;
    let raw = &html[whole.bytes()];
    let start = whole.bytes().end - raw.trim_ascii_start().len();
    let url = raw.trim_ascii();
    let value = html_escape::decode_html_entities(url).into_owned();
    Some(Reference::new(value, start..start + url.len(), ReferenceKind::Attribute))
}

fn import_map(source: &mut Source, span: Span) {
    let json = source.text[span.clone()].to_owned();
    if let Err(error) = serde_json::from_str::<serde::de::IgnoredAny>(&json) {
        let at = span.start..span.start + 1;
        return parse::syntax_error(source, &at, &format!("invalid import map: {error}"));
    }
    let parsed = jsonc_parser::parse_to_ast(&json, &Default::default(), &Default::default());
    let value = parsed.ok().and_then(|one| one.value);
    let Some(map) = value.as_ref().and_then(|value| value.as_object()) else { return };
    let address = |url: &StringLit, usage, has_integrity| {
        let inner = span.start + url.range.start + 1..span.start + url.range.end - 1;
        let reference = Reference::new(url.value.to_string(), inner, ReferenceKind::Dynamic);
        Address { reference, usage, is_by_document: true, has_integrity }
    };
    let scopes = properties(map.get_object("scopes"))
        .map(|scope| (Some(scope.name.as_str()), scope.value.as_object()));
    for (scope, imports) in scopes.chain([(None, map.get_object("imports"))]) {
        for entry in properties(imports) {
            let Some(url) = entry.value.as_string_lit() else { continue };
            let (scope, key) = (scope.map(str::to_owned), entry.name.as_str().to_owned());
            source.page.mappings.push(Mapping { scope, key, value: url.value.to_string() });
            if !url.value.ends_with('/') {
                source.addresses.push(address(url, Use::Module, false));
            }
        }
    }
    // These keys are whole URLs, and would stop matching if they fell behind.
    for (name, usage) in [("scopes", Use::Asset), ("integrity", Use::Module)] {
        for entry in properties(map.get_object(name)) {
            if let ObjectPropName::String(url) = &entry.name
                && !url.value.ends_with('/')
            {
                source.addresses.push(address(url, usage, name == "integrity"));
            }
        }
    }
}

fn properties<'a>(object: Option<&'a Object<'a>>) -> impl Iterator<Item = &'a ObjectProp<'a>> {
    object.into_iter().flat_map(|object| &object.properties)
}
