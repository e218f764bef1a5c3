//! Problems and errors, each with its place, its cause and the next step.

use std::io::IsTerminal;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use anstyle::AnsiColor;

use super::text::count;
use super::{Report, plain, quoted};
use crate::graph::{Code, Place, Problem, Severity};

const MAX_PROBLEMS: usize = 20;
const MAX_PLACES: usize = 5;

pub fn render(report: &Report, is_quiet: bool) -> String {
    let mut problems: Vec<_> = report
        .problems
        .iter()
        .filter(|one| !is_quiet || one.severity != Severity::Warning)
        .collect();
    problems.sort_by_key(|problem| !problem.is_error());
    let render =
        if report.is_compact && !std::io::stderr().is_terminal() { compact } else { problem };
    let mut text: String = problems.iter().take(MAX_PROBLEMS).map(|one| render(one)).collect();
    if problems.len() > MAX_PROBLEMS {
        text += &format!(
            "and {} more; `--json` lists all\n\n",
            count(problems.len() - MAX_PROBLEMS, "problem")
        );
    }
    let red = AnsiColor::BrightRed.on_default().bold();
    for error in &report.errors {
        text += &format!(
            "{red}error{red:#}: {}\n{}",
            plain(&error.message),
            help(error.help.as_deref())
        );
    }
    text
}

fn severity(problem: &Problem) -> &'static str {
    if problem.is_error() { "error" } else { "warning" }
}

/// In full, since an editor's own folder may not be ours.
fn compact(problem: &Problem) -> String {
    let at = |place: &Place| format!("{}:{}:{}: ", place.file.display(), place.line, place.column);
    let line = format!(
        "{}{}: {}",
        problem.places.first().map(at).unwrap_or_default(),
        severity(problem),
        problem.message
    );
    plain(&line)
        + "\n"
        + &quoted(problem.output.as_deref().unwrap_or_default(), " ")
        + &help(problem.help.as_deref())
}

/// Under GitHub Actions, the workflow commands that put each problem beside its line.
pub fn annotations(report: &Report) -> String {
    if std::env::var_os("GITHUB_ACTIONS").is_none_or(|value| value != "true") {
        return String::new();
    }
    let workspace =
        std::env::var_os("GITHUB_WORKSPACE").and_then(|path| std::fs::canonicalize(path).ok());
    let data = |text: &str| plain(text).replace('%', "%25");
    let annotate = |problem: &Problem| {
        let place = problem.places.first().map(|place| {
            let file = place
                .file
                .strip_prefix(workspace.clone().unwrap_or_default())
                .unwrap_or(&place.file);
            let file = data(&file.to_string_lossy()).replace(':', "%3A").replace(',', "%2C");
            format!(" file={file},line={},col={}", place.line, place.column)
        });
        let help = problem.help.as_ref().map(|help| format!("; {help}")).unwrap_or_default();
        format!(
            "::{}{}::{}\n",
            severity(problem),
            place.unwrap_or_default(),
            data(&(problem.message.clone() + &help))
        )
    };
    report.problems.iter().map(annotate).collect()
}

fn problem(problem: &Problem) -> String {
    let level = if problem.is_error() { Level::ERROR } else { Level::WARNING };
    let places = telling_places(problem);
    let title = level.primary_title(plain(&problem.message));
    let is_about_stamps = matches!(
        problem.code,
        Code::MissingStamp
            | Code::StaleStamp
            | Code::SplitStamp
            | Code::NeedlessStamp
            | Code::UnjudgedStamp
    );
    let snippets = places.iter().filter(|_| !is_about_stamps).map(|place| {
        let snippet = Snippet::source(&place.excerpt).line_start(place.line).path(path(place));
        snippet.annotation(AnnotationKind::Primary.span(place.highlight.clone()))
    });
    let mut text = Renderer::styled().render(&[Group::with_title(title).elements(snippets)]) + "\n";
    if is_about_stamps {
        text += &listing(&places, problem.places.len());
    }
    text + &quoted(problem.output.as_deref().unwrap_or_default(), " ")
        + &help(problem.help.as_deref())
        + "\n"
}

/// The first few places, with one for each spelling among them.
fn telling_places(problem: &Problem) -> Vec<&Place> {
    let mut places: Vec<&Place> = Vec::new();
    let mut rest = Vec::new();
    for place in &problem.places {
        let is_new =
            places.len() < MAX_PLACES && places.iter().all(|known| query(known) != query(place));
        if is_new { places.push(place) } else { rest.push(place) }
    }
    places.into_iter().chain(rest).take(MAX_PLACES).collect()
}

fn listing(places: &[&Place], total: usize) -> String {
    let at = |place: &&Place| format!("{}:{}:{}", path(place), place.line, place.column);
    let width = places.iter().map(|place| at(place).chars().count()).max().unwrap_or(0);
    let line = |place| {
        let query = Some(query(place)).filter(|query| !query.is_empty()).unwrap_or("(no stamp)");
        format!(" --> {:width$}  {}\n", at(&place), plain(query))
    };
    let more = (total > places.len()).then(|| format!("     and {} more\n", total - places.len()));
    places.iter().copied().map(line).chain(more).collect()
}

fn query(place: &Place) -> &str {
    crate::stamp::specifier::tail(&place.excerpt[place.highlight.clone()])
}

/// From the working folder where it lies below it, so that editors can open it.
fn path(place: &Place) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    plain(&place.file.strip_prefix(here).unwrap_or(&place.file).to_string_lossy())
}

fn help(help: Option<&str>) -> String {
    let cyan = AnsiColor::BrightCyan.on_default().bold();
    help.map(|help| format!("{cyan}help{cyan:#}: {}\n", plain(help))).unwrap_or_default()
}
