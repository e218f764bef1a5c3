//! A module's URL, which is its identity in a runtime's cache.

use std::path::{Path, PathBuf};

use url::Url;

use crate::stamp::specifier;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ModuleUrl {
    pub file: PathBuf,
    /// The query and fragment, encoded as a URL parser would.
    pub tail: String,
}

impl ModuleUrl {
    /// The URL of `file` when it is imported as `spelled`.
    pub fn new(file: &Path, spelled: &str) -> Self {
        let tail = specifier::tail(spelled);
        let is_plain = tail.bytes().all(|b| b.is_ascii_alphanumeric() || b"?=&._-".contains(&b));
        let encoded = if is_plain { None } else { Url::parse(&format!("file:///{tail}")).ok() };
        let tail = encoded.as_ref().map_or(tail, |url| specifier::tail(url.as_str()));
        Self { file: file.to_owned(), tail: tail.to_owned() }
    }

    /// `None` for anything but a `file:` URL.
    pub fn parse(url: &str) -> Option<Self> {
        let path = specifier::path(url.strip_prefix("file://")?);
        if path.starts_with('/') && !path.contains('%') {
            return Some(Self::new(Path::new(path), url));
        }
        Some(Self::new(&Url::parse(url).ok()?.to_file_path().ok()?, url))
    }

    pub fn stamp(&self) -> Option<&str> {
        specifier::stamp(&self.tail)
    }
}
