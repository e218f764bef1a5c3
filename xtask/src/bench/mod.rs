//! Whole commands timed beside their peers, in turns, each on its own copy of the input.

mod app;
mod commit;
mod hook;
mod pi;
mod stamping;
mod status;
mod watch;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::Result;
use tempfile::TempDir;
use xtask::repository;

const WARM_UP: usize = 3;

type Part = fn(&Path) -> Result<()>;
const PARTS: &[(&str, Part)] = &[
    ("stamping", stamping::run),
    ("pi", pi::run),
    ("status", status::run),
    ("commit", commit::run),
    ("watch", watch::run),
    ("hook", hook::run),
];

/// Runs the parts that `names` lists, or all.
pub fn run(tool: &Path, names: &[String]) -> Result<()> {
    println!("| work | bump-reload | peer | result | target |\n| --- | --- | --- | --- | --- |");
    for (_, part) in
        PARTS.iter().filter(|(name, _)| names.is_empty() || names.contains(&name.to_string()))
    {
        part(tool)?;
    }
    println!("\nMedian, and 95th percentile in brackets.");
    Ok(())
}

/// What a result must stay within.
enum Target {
    Ratio(f64),
    /// Milliseconds more than the peer.
    Extra(f64),
}

fn row(title: &str, ours: &Times, (name, peer): (&str, &Times), target: Target) {
    let (result, limit, unit) = match target {
        Target::Ratio(limit) => (ours.median() / peer.median(), limit, "×"),
        Target::Extra(limit) => (ours.median() - peer.median(), limit, "ms more"),
    };
    let outcome = if result <= limit { "met" } else { "missed" };
    println!("| {title} | {ours} | {name} {peer} | {result:.2} {unit} | {limit} ({outcome}) |");
}

/// For work that has no peer: a limit in milliseconds.
fn row_alone(title: &str, ours: &Times, limit: f64) {
    let outcome = if ours.median() <= limit { "met" } else { "missed" };
    println!("| {title} | {ours} | | | {limit} ms ({outcome}) |");
}

/// Beside the build, since the temporary folder may be in memory, where syncs cost nothing.
fn scratch() -> Result<TempDir> {
    let scratch = tempfile::tempdir_in(repository().join("target"))?;
    std::fs::create_dir(scratch.path().join(".git"))?;
    Ok(scratch)
}

fn time(command: &mut Command) -> Result<Duration> {
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let started = Instant::now();
    xtask::run(command)?;
    Ok(started.elapsed())
}

/// One for each round. The first few only warm up.
#[derive(Default)]
struct Times(Vec<Duration>);

impl Times {
    /// In milliseconds.
    fn quantile(&self, fraction: f64) -> f64 {
        let mut times = self.0[WARM_UP..].to_vec();
        times.sort();
        times[((times.len() - 1) as f64 * fraction).round() as usize].as_secs_f64() * 1000.0
    }

    fn median(&self) -> f64 {
        self.quantile(0.5)
    }
}

impl std::fmt::Display for Times {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:.1} ms ({:.1})", self.median(), self.quantile(0.95))
    }
}
