//! The summary of each unit: checked, stamped, applied.

use std::io::IsTerminal;

use anstyle::{AnsiColor, Style};

use super::{Applied, Checked, Exit, Report, Stamped, UnitReport, plain, quoted};

const BOLD: Style = Style::new().bold();
/// Up to the text of an `applied` line.
const INDENT: &str = "                       ";
const MAX_CHAIN: usize = 6;

pub fn render(report: &Report, is_quiet: bool) -> String {
    if report.is_doctor {
        let findings = report.problems.iter().filter(|problem| problem.is_error()).count();
        return if is_quiet { String::new() } else { count(findings, "finding") + "\n" };
    }
    if report.units.is_empty() && report.errors.is_empty() && !is_quiet {
        let nothing = "nothing to do: not part of any unit\n";
        return if report.is_status {
            "no entry leads here, and no consumer is known\n"
        } else {
            nothing
        }
        .into();
    }
    report.units.iter().map(|unit| render_unit(unit, report, is_quiet)).collect()
}

/// Exact for a program to apply, and made harmless for a terminal.
pub fn diffs(report: &Report) -> String {
    let planned = report.units.iter().filter_map(|unit| unit.stamped.as_ref()?.diff.as_deref());
    let consumers = report.units.iter().flat_map(|unit| unit.applied.iter().flatten());
    let diffs = planned.chain(consumers.filter_map(|one| one.diff.as_deref()));
    if std::io::stdout().is_terminal() {
        diffs.flat_map(str::lines).map(|line| plain(line) + "\n").collect()
    } else {
        diffs.collect()
    }
}

fn render_unit(unit: &UnitReport, report: &Report, is_quiet: bool) -> String {
    let mut lines = String::new();
    if !is_quiet {
        lines += &format!("  checked   {}\n", checked(&unit.checked));
        if let Some(stamped) = &unit.stamped {
            let label = if report.is_strip { "stripped" } else { "stamped" };
            lines += &format!("  {label:10}{}\n", chain(stamped, report.dry_run));
        }
    }
    if !is_quiet {
        lines += &super::status::table(unit);
    }
    lines += &super::tree::render(unit.tree.as_deref().unwrap_or_default());
    lines.extend(unit.notes.iter().map(|note| format!("  note      {}\n", plain(note))));
    for one in unit.applied.iter().flatten().filter(|one| !is_quiet || one.exit != Exit::Proven) {
        lines += &applied(one, report);
    }
    if lines.is_empty() { lines } else { format!("{BOLD}{}{BOLD:#}\n{lines}", plain(&unit.name)) }
}

pub fn checked(checked: &Checked) -> String {
    let mut parts = vec![count(checked.modules, "module"), count(checked.imports, "import")];
    if !checked.restart_only.is_empty() {
        parts.push(format!("{} restart-only", checked.restart_only.len()));
    }
    if !checked.commands.is_empty() {
        parts.push(format!("{} passed", count(checked.commands.len(), "check")));
    }
    let red = AnsiColor::Red.on_default().bold();
    let failed = if checked.ok { String::new() } else { format!(": {red}failed{red:#}") };
    parts.join(", ") + &failed
}

pub fn chain(stamped: &Stamped, is_dry_run: bool) -> String {
    let names: Vec<_> = stamped.chain.iter().map(|name| plain(name)).collect();
    let chain = match names.as_slice() {
        [] if stamped.by_loader => return "by the loader; no file changes".into(),
        [] => return "nothing to change".into(),
        [first, .., last] if names.len() > MAX_CHAIN => {
            format!("{first} → … → {last} ({})", count(stamped.written.len(), "file"))
        }
        _ => names.join(" → "),
    };
    if is_dry_run { format!("{chain} (not written)") } else { chain }
}

fn applied(one: &Applied, report: &Report) -> String {
    let colour = match one.exit {
        Exit::Proven => AnsiColor::Green,
        Exit::Unproven => AnsiColor::Yellow,
        Exit::Wrong | Exit::CouldNotRun => AnsiColor::Red,
    };
    let colour = colour.on_default().bold();
    let verdict = format!("{:?}", one.verdict).to_lowercase();
    let thread = one.thread.map(|thread| format!(", thread {thread}")).unwrap_or_default();
    let who =
        one.pid.zip(one.name.as_ref()).map(|(pid, name)| format!("pid {pid} ({name}{thread}) "));
    let took = one.elapsed_ms.filter(|_| one.exit == Exit::Proven).map(|ms| format!(" in {ms} ms"));
    let sentence =
        plain(&format!("{}{}{}", who.unwrap_or_default(), one.detail, took.unwrap_or_default()));
    let label = if report.is_status { "consumer" } else { "applied" };
    let mut text = format!("  {label:10}{colour}{verdict:11}{colour:#}{sentence}\n");
    let facts = one.about.iter().map(|about| about.line()).chain(one.compared.iter().cloned());
    text.extend(facts.map(|line| format!("{INDENT}{}\n", plain(&line))));
    text += &quoted(one.output.as_deref().unwrap_or_default(), INDENT);
    if let Some(action) = one.action.as_deref().filter(|_| report.dry_run).map(plain) {
        text += &format!("{INDENT}planned: {action}\n");
    }
    if let Some(next) = &one.next {
        text += &format!("{INDENT}next: {}\n", plain(next));
    }
    text
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn age(age: std::time::Duration) -> String {
    match age.as_secs() {
        seconds @ 0..120 => format!("{seconds} s"),
        seconds @ 120..7200 => format!("{} min", seconds / 60),
        seconds @ 7200..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}
