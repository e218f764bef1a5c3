//! Whole commands timed beside their peers, in turns, each on its own copy of the input.

mod app;
mod commands;
mod commit;
mod hook;
mod hosts;
mod pi;
mod scale;
mod scratch;
mod stamping;
mod start;
mod status;
mod watch;

use std::fmt::Display;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::Result;

use self::scratch::Scratch;

const WARM_UP: usize = 3;

type Part = fn(&Scratch) -> Result<()>;
const PARTS: &[(&str, Part)] = &[
    ("watch", watch::run),
    ("start", start::run),
    ("stamping", stamping::run),
    ("scale", scale::run),
    ("pi", pi::run),
    ("status", status::run),
    ("commit", commit::run),
    ("hook", hook::run),
    ("commands", commands::run),
];

/// Runs the parts that `names` lists, or all.
pub fn run(tool: &Path, names: &[String]) -> Result<()> {
    println!("| work | bump-reload | peer | result | target |\n| --- | --- | --- | --- | --- |");
    for (_, part) in
        PARTS.iter().filter(|(name, _)| names.is_empty() || names.contains(&name.to_string()))
    {
        part(&Scratch::new(tool)?)?;
    }
    println!("\nMedian, and 95th percentile in brackets.");
    Ok(())
}

/// What a result must stay within.
enum Target {
    Ratio(f64),
    /// Milliseconds more than the peer.
    Extra(f64),
    None,
}

impl Target {
    /// The result, and how it stands to the target.
    fn judge(self, ours: f64, peer: f64) -> [String; 2] {
        let (result, limit, unit) = match self {
            Self::Ratio(limit) => (ours / peer, Some(limit), "×"),
            Self::Extra(limit) => (ours - peer, Some(limit), "ms more"),
            Self::None => (ours / peer, None, "×"),
        };
        let scale = if unit == "×" { "" } else { " ms" };
        let against = limit.map(|limit| format!("{limit}{scale} ({})", outcome(result, limit)));
        [format!("{result:.2} {unit}"), against.unwrap_or_default()]
    }
}

fn outcome(result: f64, limit: f64) -> &'static str {
    if result <= limit { "met" } else { "missed" }
}

fn print_row(title: &str, ours: &dyn Display, peer: &str, [result, target]: [String; 2]) {
    println!("| {title} | {ours} | {peer} | {result} | {target} |");
}

fn row(title: &str, ours: &Times, (name, peer): (&str, &Times), target: Target) {
    print_row(title, ours, &format!("{name} {peer}"), target.judge(ours.median(), peer.median()));
}

/// For work that has no peer: a limit in milliseconds.
fn row_alone(title: &str, ours: &Times, limit: f64) {
    let target = format!("{limit} ms ({})", outcome(ours.median(), limit));
    print_row(title, ours, "", [String::new(), target]);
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

impl Display for Times {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:.1} ms ({:.1})", self.median(), self.quantile(0.95))
    }
}
