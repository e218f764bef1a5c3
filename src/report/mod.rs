//! Text and JSON from one model.

mod diagnostics;
mod live;
mod markdown;
mod section;
pub mod setup;
mod status;
mod text;
mod tree;

use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;

pub use live::{Live, News};
pub use section::{Section, unified};
pub use status::About;
pub use text::age;

use crate::error::Error;
use crate::graph::{Problem, Severity};
use crate::project::Unit;
use crate::verdict::{Judgement, Verdict};

const JSON_VERSION: u32 = 1;

/// In order of precedence: mixed results give the last that applies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Proven,
    Unproven,
    Wrong,
    CouldNotRun,
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Proven => 0,
            Self::Wrong => 1,
            Self::CouldNotRun => 2,
            Self::Unproven => 3,
        }
    }
}

#[derive(Default, Serialize)]
pub struct Report {
    pub dry_run: bool,
    pub units: Vec<UnitReport>,
    pub problems: Vec<Problem>,
    pub errors: Vec<Error>,
    /// Stamps were taken out, not put in.
    #[serde(skip)]
    pub is_strip: bool,
    #[serde(skip)]
    pub is_status: bool,
    #[serde(skip)]
    pub is_doctor: bool,
    /// Without a terminal, each problem is one line that an editor can follow.
    #[serde(skip)]
    pub is_compact: bool,
    /// It is one of many, so its JSON is one line.
    #[serde(skip)]
    pub is_stream: bool,
}

#[derive(Serialize)]
pub struct UnitReport {
    pub name: String,
    pub root: String,
    pub entries: Vec<String>,
    pub checked: Checked,
    /// Absent where the command does not stamp, or stopped before.
    pub stamped: Option<Stamped>,
    /// Absent where the command does not reload, or stopped before.
    pub applied: Option<Vec<Applied>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Vec<status::FileRow>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tree: Option<Vec<tree::Node>>,
}

#[derive(Serialize)]
pub struct Checked {
    pub ok: bool,
    pub modules: usize,
    pub imports: usize,
    pub restart_only: Vec<String>,
    /// The `checks` that ran and passed.
    pub commands: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Stamped {
    /// The modules whose stamp changed and the files that were written, dependencies first.
    pub chain: Vec<String>,
    pub written: Vec<String>,
    pub stamps: std::collections::BTreeMap<String, Option<String>>,
    pub diff: Option<String>,
    /// The unit has loader stamps.
    pub by_loader: bool,
}

#[derive(Serialize)]
pub struct Applied {
    pub verdict: Verdict,
    pub pid: Option<i32>,
    pub name: Option<String>,
    pub thread: Option<u32>,
    pub evidence: Option<&'static str>,
    pub action: Option<String>,
    pub elapsed_ms: Option<u64>,
    pub detail: String,
    pub files: Vec<String>,
    pub old_code_serves: Option<bool>,
    pub output: Option<String>,
    pub next: Option<String>,
    /// Each comparison that was made, in words.
    pub compared: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    #[serde(flatten)]
    pub about: Option<About>,
    #[serde(skip)]
    pub exit: Exit,
}

impl Applied {
    pub fn new(judgement: Judgement, unit: &Unit) -> Self {
        let Judgement { verdict, detail, files, next, old_code_serves } = judgement;
        let exit = match verdict {
            Verdict::Verified => Exit::Proven,
            Verdict::Inferred if unit.accept_inferred => Exit::Proven,
            Verdict::Stale | Verdict::Failed => Exit::Wrong,
            Verdict::Inferred | Verdict::Pending | Verdict::Unknown | Verdict::Absent => {
                Exit::Unproven
            }
        };
        Self {
            verdict,
            pid: None,
            name: None,
            thread: None,
            evidence: None,
            action: None,
            elapsed_ms: None,
            detail,
            files: files.iter().map(|file: &PathBuf| unit.show(file)).collect(),
            old_code_serves,
            output: None,
            compared: Vec::new(),
            diff: None,
            about: None,
            next: next.filter(|_| exit != Exit::Proven),
            exit,
        }
    }

    /// Puts another judgement on the same process.
    pub fn overrule(&mut self, judgement: Judgement, unit: &Unit) {
        let Self { verdict, detail, files, next, exit, .. } = Self::new(judgement, unit);
        (self.verdict, self.detail, self.files, self.next, self.exit) =
            (verdict, detail, files, next, exit);
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Text,
    /// Only what needs attention.
    Quiet,
    Json,
}

impl Report {
    pub fn add(&mut self, section: Section) {
        self.units.extend(section.units);
        self.problems.extend(section.problems);
    }

    pub fn exit(&self) -> Exit {
        let by_problem = self.problems.iter().map(|problem| match problem.severity {
            Severity::Error => Exit::Wrong,
            Severity::Unproven => Exit::Unproven,
            Severity::Warning => Exit::Proven,
        });
        let applied = self
            .units
            .iter()
            .filter(|_| !self.dry_run || self.is_status)
            .flat_map(|unit| unit.applied.iter().flatten());
        let by_error = self.errors.iter().map(|_| Exit::CouldNotRun);
        let knows_nothing = (self.is_status && self.units.is_empty()).then_some(Exit::Unproven);
        by_problem
            .chain(applied.map(|one| one.exit))
            .chain(knows_nothing)
            .chain(by_error)
            .max()
            .unwrap_or(Exit::Proven)
    }

    pub fn markdown(&self) -> String {
        markdown::render(self)
    }

    /// A reader that has gone away changes nothing about the result, so write errors are dropped.
    pub fn print(&self, style: Style) {
        #[derive(Serialize)]
        struct Versioned<'a> {
            version: u32,
            exit: u8,
            #[serde(flatten)]
            report: &'a Report,
        }
        if style == Style::Json {
            let versioned =
                Versioned { version: JSON_VERSION, exit: self.exit().code(), report: self };
            let render =
                if self.is_stream { serde_json::to_string } else { serde_json::to_string_pretty };
            let json = render(&versioned).expect("all keys are strings");
            let _ = std::io::stdout().write_all((json + "\n").as_bytes());
            return;
        }
        let is_quiet = style == Style::Quiet;
        let _ = anstream::stderr().write_all(diagnostics::render(self, is_quiet).as_bytes());
        let _ = std::io::stdout()
            .write_all((diagnostics::annotations(self) + &text::diffs(self)).as_bytes());
        let _ = anstream::stdout().write_all(text::render(self, is_quiet).as_bytes());
    }
}

/// Text from files and processes, with anything that a terminal would obey made visible.
fn plain(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() && c != '\t' { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// A command's output, without its colours, each line behind `indent`.
fn quoted(output: &str, indent: &str) -> String {
    let text = anstream::adapter::strip_str(output).to_string();
    text.lines().map(|line| format!("{indent}| {}\n", plain(line))).collect()
}
