//! `--report`: what was checked and what was applied, kept apart.

use super::text::{chain, checked};
use super::{Report, plain, quoted};

pub fn render(report: &Report) -> String {
    let mut text = format!("# bump-reload\n\nExit code {}.", report.exit().code());
    text += if report.dry_run { " This was a dry run.\n" } else { "\n" };
    text += "\n## Checked\n\nThis is about the code, and says nothing of what is running.\n\n";
    for unit in &report.units {
        text += &format!(
            "- **{}**: {}\n",
            escape(&unit.name),
            anstream::adapter::strip_str(&checked(&unit.checked))
        );
        text.extend(
            unit.checked
                .commands
                .iter()
                .map(|command| format!("  - passed: {}\n", escape(command))),
        );
        text.extend(
            unit.stamped
                .iter()
                .map(|one| format!("  - stamped: {}\n", escape(&chain(one, report.dry_run)))),
        );
    }
    for problem in &report.problems {
        let place = problem.places.first().map(|at| format!("{}:{}: ", at.file.display(), at.line));
        let severity = if problem.is_error() { "error" } else { "warning" };
        text +=
            &format!("- {severity}: {}\n", escape(&(place.unwrap_or_default() + &problem.message)));
    }
    text.extend(
        report.errors.iter().map(|error| format!("- could not run: {}\n", escape(&error.message))),
    );

    text += "\n## Applied\n\n";
    let applied: Vec<_> = report
        .units
        .iter()
        .flat_map(|unit| unit.applied.iter().flatten().map(move |one| (unit, one)))
        .collect();
    if applied.is_empty() {
        return text + "No process was looked at.\n";
    }
    text += "| unit | verdict | process | action | detail | next |\n| --- | --- | --- | --- | --- | --- |\n";
    for (unit, one) in &applied {
        let process =
            one.pid.zip(one.name.as_ref()).map(|(pid, name)| format!("pid {pid} ({name})"));
        let verdict = format!("{:?}", one.verdict).to_lowercase();
        let cells = [
            Some(unit.name.clone()),
            Some(verdict),
            process,
            one.action.clone(),
            Some(one.detail.clone()),
            one.next.clone(),
        ];
        text +=
            &format!("| {} |\n", cells.map(|cell| escape(&cell.unwrap_or_default())).join(" | "));
    }
    text.extend(
        applied
            .iter()
            .filter_map(|(_, one)| Some(format!("\n{}", quoted(one.output.as_ref()?, "    ")))),
    );
    text
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in plain(text).chars() {
        escaped.extend("\\`*_[]<>|&~!#$@".contains(c).then_some('\\').into_iter().chain([c]));
    }
    escaped
}
