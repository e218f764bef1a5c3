//! Something wrong with the user's code, and where.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Serialize;

/// Bytes of a long line kept on each side of the place.
const CONTEXT: usize = 100;

#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    pub severity: Severity,
    pub code: Code,
    pub message: String,
    pub places: Vec<Place>,
    pub help: Option<String>,
    /// The last lines that a failed command printed.
    pub output: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    /// Nothing is known to be wrong, but it cannot be shown to be right.
    Unproven,
    Warning,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    Syntax,
    MissingFile,
    MissingExport,
    ComputedImport,
    UnstampableImport,
    CycleIntoEntry,
    MissingStamp,
    StaleStamp,
    SplitStamp,
    NeedlessStamp,
    UnjudgedStamp,
    CheckFailed,
    SideEffect,
    DanglingReference,
    BrokenSetup,
    StaleLock,
    MissingProbe,
    OutdatedProbe,
    NoEffect,
    SshForeground,
}

#[derive(Clone, Debug, Serialize)]
pub struct Place {
    #[serde(serialize_with = "as_text")]
    pub file: PathBuf,
    pub line: usize,
    pub column: usize,
    /// The line, or the part of it around the place.
    #[serde(skip)]
    pub excerpt: String,
    #[serde(skip)]
    pub highlight: Range<usize>,
}

impl Problem {
    pub fn new(severity: Severity, code: Code, message: impl Into<String>) -> Self {
        Self {
            severity,
            code,
            message: message.into(),
            places: Vec::new(),
            help: None,
            output: None,
        }
    }

    pub fn error(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, message)
    }

    pub fn at(mut self, place: Place) -> Self {
        self.places.push(place);
        self
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl Place {
    /// `span` counts bytes within `text`, the whole of line number `line`.
    pub fn new(file: &Path, line: usize, text: &str, span: Range<usize>) -> Self {
        Self::with_column(file, line, text, span, |at| text[..at].chars().count() + 1)
    }

    pub(super) fn with_column(
        file: &Path,
        line: usize,
        text: &str,
        span: Range<usize>,
        column: impl Fn(usize) -> usize,
    ) -> Self {
        let text = text.trim_end_matches(['\r', '\n']);
        let start = text.floor_char_boundary(span.start);
        let from = text.floor_char_boundary(start.saturating_sub(CONTEXT));
        let to = text.ceil_char_boundary(start + CONTEXT);
        let end = text.ceil_char_boundary(span.end).clamp(start, to);
        Self {
            file: file.to_owned(),
            line,
            column: column(start),
            excerpt: text[from..to].to_owned(),
            highlight: start - from..end - from,
        }
    }
}

/// JSON cannot hold a name that is not UTF-8.
fn as_text<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
