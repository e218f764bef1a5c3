//! The flags that commands share, and running a job on the units that they select.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::error::Result;
use crate::graph::Loader;
use crate::job::Job;
use crate::process::ReloadSignal;
use crate::project::{self, Reload, Selection};
use crate::report::{Exit, Live, Report, Section, Style};
use crate::stamp::{Mode, value};

#[derive(clap::Args)]
pub struct Shared {
    /// A folder or any file; selects the units that it belongs to
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// A file that the host loads; replaces the entries that would be found (repeatable)
    #[arg(long = "entry", value_name = "FILE")]
    entries: Vec<PathBuf>,
    /// Print the diff and the planned actions; change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Print only what needs attention
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    consumers: Consumers,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Consumers")]
struct Consumers {
    /// The process that runs the code; no other is reloaded (repeatable)
    #[arg(long = "pid", value_name = "N", value_parser = clap::value_parser!(i32).range(1..))]
    pids: Vec<i32>,
    /// A file with its PID: a number, or JSON with `pid` [default: consumer.lock, if there is one]
    #[arg(long, value_name = "FILE", conflicts_with = "pids")]
    pid_file: Option<PathBuf>,
    /// A file to which it writes the stamp that it loaded
    #[arg(long, value_name = "FILE")]
    state_file: Option<PathBuf>,
    /// The signal on which it reloads: HUP, USR2, ALRM or WINCH; there is no default
    #[arg(long, value_name = "NAME")]
    signal: Option<ReloadSignal>,
    /// How long it has to show the new code [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// How long it is then watched for a crash [default: 1]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    settle: Option<Duration>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Stamps")]
#[group(multiple = false)]
pub struct Stamps {
    /// Put this label on the whole unit, in place of content stamps
    #[arg(long, value_name = "VALUE", value_parser = value::parse_label)]
    set: Option<String>,
    /// Put the time, in Unix milliseconds, on the whole unit
    #[arg(long)]
    time: bool,
    /// Give every module a new URL though nothing changed
    #[arg(long)]
    force: bool,
}

impl Stamps {
    pub fn mode(self) -> Mode {
        let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis().to_string();
        let label = self.set.or_else(|| self.time.then(now));
        label.map_or(Mode::Content { force: self.force }, Mode::Label)
    }
}

impl Shared {
    pub fn run_job(self, mode: Mode, reloads: bool) -> Exit {
        let report = Report { is_strip: matches!(mode, Mode::Strip), ..Report::default() };
        let job = Job { mode, reloads, is_dry_run: self.dry_run };
        self.run(report, |selection, loader, live| job.run(selection, loader, live))
    }

    /// Runs `job` on each selection. One that cannot run does not keep the others from it.
    pub fn run(
        self,
        mut report: Report,
        job: impl Fn(&Selection, &mut Loader, &Live) -> Result<Section>,
    ) -> Exit {
        let style = match (self.json, self.quiet) {
            (true, _) => Style::Json,
            (_, true) => Style::Quiet,
            _ => Style::Text,
        };
        let Consumers { pids, pid_file, state_file, signal, timeout, settle } = self.consumers;
        let flags = Reload { pids, pid_file, state_file, signal, timeout, settle };
        let live = Live::new(style == Style::Text);
        let mut loader = Loader::default();
        report.dry_run = self.dry_run;
        let selections = project::select(&self.paths, &self.entries, &mut loader);
        for mut selection in
            selections.map_err(|error| report.errors.push(error)).unwrap_or_default()
        {
            for unit in &mut selection.units {
                unit.reload = flags.clone().or(unit.reload.clone());
            }
            match job(&selection, &mut loader, &live) {
                Ok(section) => report.add(section),
                Err(error) => report.errors.push(error),
            }
        }
        drop(live);
        report.print(style);
        // The process is about to end, and freeing every parsed file would only delay that.
        std::mem::forget(loader);
        report.exit()
    }
}

fn seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    project::seconds(text.parse().unwrap_or(f64::NAN))
}
