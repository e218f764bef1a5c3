//! A module's URL, which is its identity in a runtime's cache.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};

use url::Url;

use crate::stamp::specifier;

#[derive(Clone, Debug, Eq)]
pub struct ModuleUrl {
    pub file: PathBuf,
    /// The query and fragment, encoded as a URL parser would.
    pub tail: String,
}

// By bytes, as in `ByFile`.
impl PartialEq for ModuleUrl {
    fn eq(&self, other: &Self) -> bool {
        (self.file.as_os_str(), &self.tail) == (other.file.as_os_str(), &other.tail)
    }
}

impl Hash for ModuleUrl {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.file.as_os_str(), &self.tail).hash(hasher);
    }
}

/// The file and the tail of a `file:` URL, copied only where they must be decoded or encoded.
pub(super) fn split(url: &str) -> Option<(Cow<'_, Path>, Cow<'_, str>)> {
    let path = specifier::path(url.strip_prefix("file://")?);
    let file = match path.starts_with('/') && !path.contains('%') {
        true => Path::new(path).into(),
        false => Url::parse(url).ok()?.to_file_path().ok()?.into(),
    };
    Some((file, encoded_tail(url)))
}

fn encoded_tail(spelled: &str) -> Cow<'_, str> {
    let tail = specifier::tail(spelled);
    let is_plain = |byte: u8| {
        byte.is_ascii_alphanumeric() || matches!(byte, b'?' | b'=' | b'&' | b'.' | b'_' | b'-')
    };
    let encoded =
        (!tail.bytes().all(is_plain)).then(|| Url::parse(&format!("file:///{tail}")).ok());
    encoded.flatten().map_or(tail.into(), |url| specifier::tail(url.as_str()).to_owned().into())
}

impl ModuleUrl {
    /// The URL of `file` when it is imported as `spelled`.
    pub fn new(file: &Path, spelled: &str) -> Self {
        Self { file: file.to_owned(), tail: encoded_tail(spelled).into() }
    }

    /// `None` for anything but a `file:` URL.
    pub fn parse(url: &str) -> Option<Self> {
        split(url).map(|(file, tail)| Self { file: file.into(), tail: tail.into() })
    }

    pub fn stamp(&self) -> Option<&str> {
        specifier::stamp(&self.tail)
    }
}
