//! The flags that commands share, and running a job on the units that they select.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::error::{Context, Result};
use crate::graph::Loader;
use crate::host::JobName;
use crate::job::{Job, merge_by_process};
use crate::process::ReloadSignal;
use crate::project::{self, Delivery, Reload, Restart, Selection};
use crate::report::{Exit, Live, Report, Section, Style};
use crate::stamp::{Mode, value};

#[derive(clap::Args)]
pub struct Shared {
    /// A folder or any file; selects the units that it belongs to
    #[arg(value_name = "PATH", default_value = ".")]
    pub paths: Vec<PathBuf>,
    /// A file that the host loads; replaces the entries that would be found (repeatable)
    #[arg(long = "entry", value_name = "FILE")]
    pub entries: Vec<PathBuf>,
    /// Where the stamps go: into the imports, or through the probe, changing no file [default: source]
    #[arg(
        long = "stamps",
        value_name = "source|loader",
        hide_possible_values = true,
        ignore_case = true
    )]
    pub delivery: Option<Delivery>,
    /// Approve without a question
    #[arg(long, short)]
    pub yes: bool,
    /// Print the diff and the planned actions; change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Also write the report to this file, as Markdown
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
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
    /// A shell command that makes it reload
    #[arg(long, value_name = "CMD", conflicts_with = "signal")]
    reload_command: Option<String>,
    /// Restart it where no reload can work, after a question
    #[arg(long)]
    restart: bool,
    /// A shell command that restarts it, in place of a supervisor; implies --restart
    #[arg(long, value_name = "CMD")]
    restart_command: Option<String>,
    /// The job that runs it: systemd-user:UNIT, systemd:UNIT, launchd:LABEL, pm2:NAME or respawn:PARENT
    #[arg(long, value_name = "KIND:NAME")]
    supervisor: Option<JobName>,
    /// That job's main process only wraps it
    #[arg(long, requires = "supervisor")]
    wrapper: bool,
    /// How long it has to show the new code [default: 10, and 120 for a restart or a command]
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
    pub fn is_given(&self) -> bool {
        self.set.is_some() || self.time || self.force
    }

    pub fn mode(self) -> Mode {
        let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis().to_string();
        let label = self.set.or_else(|| self.time.then(now));
        label.map_or(Mode::Content { force: self.force }, Mode::Label)
    }
}

impl Shared {
    pub fn job(&self, mode: Mode) -> Job {
        Job {
            mode,
            reloads: false,
            is_dry_run: self.dry_run,
            is_yes: self.yes,
            inspects: false,
            is_watching: false,
            probes: None.into(),
        }
    }

    pub fn run_job(&self, job: Job) -> Exit {
        let report = Report {
            is_compact: job.reloads,
            is_strip: matches!(job.mode, Mode::Strip),
            ..Report::default()
        };
        let select = |loader: &mut Loader| {
            let selections = self.select(loader)?;
            Ok(if job.reloads { merge_by_process(selections, loader) } else { selections })
        };
        self.run_on(report, select, |selection, loader, live| job.run(selection, loader, live))
    }

    pub fn style(&self) -> Style {
        match (self.json, self.quiet) {
            (true, _) => Style::Json,
            (_, true) => Style::Quiet,
            _ => Style::Text,
        }
    }

    pub fn reload(&self) -> Reload {
        let flags = &self.consumers;
        let shell_folder = std::env::var_os("PWD").map(PathBuf::from).unwrap_or_default();
        Reload {
            paths: self.paths.iter().map(|path| shell_folder.join(path)).collect(),
            pids: flags.pids.clone(),
            pid_file: flags.pid_file.clone(),
            state_file: flags.state_file.clone(),
            signal: flags.signal,
            reload_command: flags.reload_command.clone(),
            timeout: flags.timeout,
            settle: flags.settle,
            restart: (flags.restart || flags.restart_command.is_some()).then_some(Restart::Ask),
            restart_command: flags.restart_command.clone(),
            supervisor: flags.supervisor.clone(),
            is_wrapped: flags.wrapper,
            ..Reload::default()
        }
    }

    /// The units that the paths select, with the flags applied.
    pub fn select(&self, loader: &mut Loader) -> Result<Vec<Selection>> {
        let mut selections = project::select(&self.paths, &self.entries, loader)?;
        for unit in selections.iter_mut().flat_map(|selection| &mut selection.units) {
            unit.reload = self.reload().or(unit.reload.clone());
            unit.stamps = self.delivery.or(unit.stamps);
        }
        Ok(selections)
    }

    /// A commit must not fail because a folder holds no unit, as on a branch from before it.
    pub fn run_staged(
        &self,
        job: impl Fn(&Selection, &mut Loader, &Live) -> Result<Section>,
    ) -> Exit {
        let select = |loader: &mut _| {
            self.select(loader)
                .or_else(|error| if error.is_no_unit { Ok(Vec::new()) } else { Err(error) })
        };
        self.run_on(Report::default(), select, job)
    }

    pub fn run(
        &self,
        report: Report,
        job: impl Fn(&Selection, &mut Loader, &Live) -> Result<Section>,
    ) -> Exit {
        self.run_on(report, |loader| self.select(loader), job)
    }

    /// Runs `job` on each selection. One that cannot run does not keep the others from it.
    pub fn run_on(
        &self,
        mut report: Report,
        select: impl FnOnce(&mut Loader) -> Result<Vec<Selection>>,
        job: impl Fn(&Selection, &mut Loader, &Live) -> Result<Section>,
    ) -> Exit {
        let style = self.style();
        let live = Live::new(style == Style::Text);
        let mut loader = Loader::default();
        report.dry_run = self.dry_run;
        for selection in
            select(&mut loader).map_err(|error| report.errors.push(error)).unwrap_or_default()
        {
            match job(&selection, &mut loader, &live) {
                Ok(section) => report.add(section),
                Err(error) => report.errors.push(error),
            }
        }
        drop(live);
        if let Some(file) = &self.report {
            report
                .errors
                .extend(std::fs::write(file, report.markdown()).cannot("write", file).err());
        }
        report.print(style);
        // The process is about to end, and freeing every parsed file would only delay that.
        std::mem::forget(loader);
        report.exit()
    }
}

pub fn seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    project::seconds(text.parse().unwrap_or(f64::NAN))
}
