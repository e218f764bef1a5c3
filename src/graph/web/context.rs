//! How one document or worker turns text into URLs. They are `file:` URLs, and `None` is remote.

use std::path::Path;

use url::Url;

use super::page::Page;

pub struct Context {
    root: Option<Url>,
    pub base: Option<Url>,
    /// In the order in which a browser tries them.
    rules: Vec<Rule>,
}

struct Rule {
    scope: Option<String>,
    key: String,
    value: Option<Url>,
}

pub enum Import {
    /// The map has the whole URL, so the stamp goes there.
    Mapped(Option<Url>),
    /// A query on the specifier becomes part of this URL.
    Direct(Option<Url>),
}

impl Context {
    /// A worker has no `page`, and so no import map.
    pub fn new(web_root: &Path, own: &Url, page: Option<&Page>) -> Self {
        let root = Url::from_directory_path(web_root).ok();
        let mut context = Self { root, base: Some(own.clone()), rules: Vec::new() };
        let Some(page) = page else { return context };
        if let Some(href) = &page.base {
            context.base = context.join(Some(own), href);
        }
        let base = context.base.as_ref();
        let rules = page.mappings.iter().filter_map(|one| {
            let scope = match &one.scope {
                Some(scope) => Some(context.join(base, scope)?.into()),
                None => None,
            };
            let key = context.normalise(base, &one.key)?;
            Some(Rule { scope, key, value: context.join(base, &one.value) })
        });
        let mut rules: Vec<_> = rules.collect();
        rules.sort_by_key(|rule| {
            std::cmp::Reverse((rule.scope.as_ref().map(String::len), rule.key.len()))
        });
        Self { rules, ..context }
    }

    pub fn join(&self, base: Option<&Url>, text: &str) -> Option<Url> {
        let (base, root) = (base?, self.root.as_ref()?);
        if text.is_empty() || text.starts_with("//") || Url::parse(text).is_ok() {
            return None;
        }
        // No URL leads above a site's top, so `..` must be taken within it.
        match base.path().strip_prefix(root.path()).or(text.starts_with('/').then_some("")) {
            Some(below) => {
                let on_site = Url::parse(&format!("http://site/{below}")).ok()?.join(text).ok()?;
                root.join(&format!(".{}", &on_site[url::Position::BeforePath..])).ok()
            }
            None => base.join(text).ok(),
        }
    }

    pub fn import(&self, from: Option<&Url>, specifier: &str) -> Import {
        let Some(name) = self.normalise(from, specifier) else { return Import::Direct(None) };
        let is_in = |scope: &String| from.is_some_and(|url| rest(url.as_str(), scope).is_some());
        let mut rules = self.rules.iter().filter(|rule| rule.scope.as_ref().is_none_or(is_in));
        match rules.find_map(|rule| Some((rule, rest(&name, &rule.key)?))) {
            Some((rule, "")) => Import::Mapped(rule.value.clone()),
            Some((rule, rest)) => {
                Import::Direct(rule.value.as_ref().and_then(|folder| folder.join(rest).ok()))
            }
            None => Import::Direct(self.join(from.filter(|_| is_relative(specifier)), specifier)),
        }
    }

    fn normalise(&self, base: Option<&Url>, specifier: &str) -> Option<String> {
        match is_relative(specifier) {
            true => self.join(base, specifier).map(String::from),
            false => Some(specifier.to_owned()),
        }
    }
}

fn is_relative(specifier: &str) -> bool {
    ["./", "../", "/"].iter().any(|start| specifier.starts_with(start))
}

/// What is left of `name` after a key or scope that matches it.
fn rest<'a>(name: &'a str, key: &str) -> Option<&'a str> {
    name.strip_prefix(key).filter(|rest| rest.is_empty() || key.ends_with('/'))
}
