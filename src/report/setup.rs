//! What `init` is about to do, and what it has done.

use std::io::Write;

use serde_json::json;
use similar::{ChangeTag, TextDiff};

use super::{Exit, JSON_VERSION, Report, Style, plain};
use crate::error::Error;
use crate::setup::{Change, Proposal};

pub fn propose(proposal: &Proposal, style: Style) {
    let mut text: String = proposal.notes.iter().map(|note| plain(note) + "\n").collect();
    for change in proposal.pending() {
        text += &format!(
            "{} {}\n{}",
            change.verb(),
            plain(&change.path.display().to_string()),
            lines(change)
        );
    }
    let _ = match style {
        Style::Text => std::io::stdout().write_all(text.as_bytes()),
        Style::Json => std::io::stderr().write_all(text.as_bytes()),
        Style::Quiet => Ok(()),
    };
}

fn lines(change: &Change) -> String {
    let Some(after) = change.after.as_deref() else { return String::new() };
    let is_program = change.path.extension().is_some_and(|end| end == "mjs" || end == "ts");
    let diff = TextDiff::from_lines(change.before.as_deref().unwrap_or_default(), after);
    let changed =
        diff.iter_all_changes().filter(|line| line.tag() != ChangeTag::Equal && !is_program);
    changed.map(|line| format!("  {} {}\n", line.tag(), plain(line.value().trim_end()))).collect()
}

pub fn conclude(proposal: &Proposal, is_dry_run: bool, style: Style) {
    let changes = proposal
        .pending()
        .map(|one| json!({ "path": one.path.display().to_string(), "change": one.verb() }));
    let changes: Vec<_> = changes.collect();
    let Proposal { notes, advice, .. } = proposal;
    let text = if style == Style::Json {
        let report = json!({
            "version": JSON_VERSION, "exit": 0, "dry_run": is_dry_run,
            "changes": changes, "notes": notes, "next": advice,
        });
        format!("{report:#}\n")
    } else {
        let result = match (changes.is_empty(), is_dry_run) {
            _ if style == Style::Quiet => "",
            (true, _) => "nothing to change\n",
            (_, true) => "nothing was changed\n",
            _ => "done\n",
        };
        advice.iter().fold(result.to_owned(), |text, next| format!("{text}next: {}\n", plain(next)))
    };
    let _ = std::io::stdout().write_all(text.as_bytes());
}

pub fn fail(error: Error, style: Style) -> Exit {
    let report = Report { errors: vec![error], ..Report::default() };
    report.print(style);
    report.exit()
}
