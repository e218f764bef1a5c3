//! What `status` adds to a unit's report: its files, stamps and consumers side by side.

use std::time::SystemTime;

use serde::{Serialize, Serializer};

use super::text::age;
use super::{Applied, UnitReport, plain};
use crate::verdict::Verdict;

/// Of a larger unit, only the files that need attention are listed, and no more than this.
const MAX_ROWS: usize = 20;

#[derive(Serialize)]
pub struct About {
    #[serde(serialize_with = "as_timestamp")]
    pub started: SystemTime,
    pub supervisor: Option<String>,
    pub terminal: Option<String>,
    pub is_guess: bool,
}

#[derive(Serialize)]
pub struct FileRow {
    pub name: String,
    #[serde(serialize_with = "as_timestamp")]
    pub changed: SystemTime,
    pub stamp: Option<String>,
    /// `current`, `outdated`, `missing`, `label`, `loader`, `entry` or `restart-only`.
    pub stamp_is: &'static str,
}

fn timestamp(time: SystemTime) -> jiff::Timestamp {
    time.try_into().unwrap_or_default()
}

fn as_timestamp<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&timestamp(*time))
}

fn ago(time: SystemTime) -> String {
    format!("{} ago", age(time.elapsed().unwrap_or_default()))
}

impl About {
    pub fn line(&self) -> String {
        let local = jiff::ZonedDateTime::new(timestamp(self.started), jiff::tz::TimeZone::system());
        let supervisor = self
            .supervisor
            .as_ref()
            .map_or("no known supervisor".into(), |job| format!("under {job}"));
        let terminal =
            self.terminal.as_ref().map_or("no terminal".into(), |name| format!("terminal {name}"));
        format!(
            "started {} ({}), {supervisor}, {terminal}",
            local.strftime("%F %T"),
            ago(self.started)
        )
    }
}

pub fn table(unit: &UnitReport) -> String {
    let Some(files) = &unit.files else { return String::new() };
    let consumers: Vec<_> = unit.applied.iter().flatten().filter(|one| one.pid.is_some()).collect();
    let needs_attention = |file: &&FileRow| {
        files.len() <= MAX_ROWS
            || ["outdated", "missing"].contains(&file.stamp_is)
            || consumers.iter().any(|one| one.files.contains(&file.name))
    };
    let shown: Vec<_> = files.iter().filter(needs_attention).take(MAX_ROWS).collect();
    let pids = consumers.iter().filter_map(|one| Some(format!("pid {}", one.pid?)));
    let mut rows = vec![
        ["file", "changed", "stamp"].map(String::from).into_iter().chain(pids).collect::<Vec<_>>(),
    ];
    for file in &shown {
        let stamp = match (&file.stamp, file.stamp_is) {
            (Some(stamp), "current" | "label") => stamp.clone(),
            (Some(stamp), state) => format!("{stamp} ({state})"),
            (None, state) => format!("({state})"),
        };
        let cells = consumers.iter().map(|one| cell(one, file).into());
        rows.push(
            [plain(&file.name), ago(file.changed), plain(&stamp)]
                .into_iter()
                .chain(cells)
                .collect(),
        );
    }
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &Vec<String>| {
        let cells =
            row.iter().enumerate().map(|(column, cell)| format!("  {cell:0$}", width(column)));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    let rest = files.len() - shown.len();
    let more = (rest > 0).then(|| format!("  and {rest} more files; `--json` lists all\n"));
    rows.iter().filter(|_| !shown.is_empty()).map(line).chain(more).collect()
}

fn cell(consumer: &Applied, file: &FileRow) -> &'static str {
    let is_named = consumer.files.contains(&file.name);
    let is_untouched = consumer.about.as_ref().is_some_and(|about| file.changed <= about.started);
    match consumer.verdict {
        Verdict::Verified => "current",
        Verdict::Stale | Verdict::Pending if is_named => "old",
        _ if is_untouched && !is_named => "unchanged",
        _ => "?",
    }
}
