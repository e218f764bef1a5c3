//! The command line: flags in, validated settings out, one file for each command.

mod bump;
mod check;
mod doctor;
mod flags;
mod graph;
mod init;
mod main_job;
mod status;
mod strip;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::report::Exit;

const EXIT_CODES: &str = "\
Exit codes:
  0  proven: the stamps are right, or every consumer is verified
  1  wrong: broken code, a failed check, stale, failed
  2  could not run: usage, configuration, I/O, a limit
  3  not proven: inferred, pending, unknown, absent";

/// Stamps `?v=` into ES module imports, reloads the processes that run them, and proves it.
///
/// With no command: check, stamp, reload and verify.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    main_job: main_job::Args,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Stamp only; reload nothing
    Bump(bump::Args),
    /// Change nothing; report stale, split and missing stamps and broken imports
    Check(check::Args),
    /// Take the stamps out again
    Strip(strip::Args),
    /// Change nothing; show files, stamps and consumers side by side
    Status(status::Args),
    /// Print the import tree, with stamps and restart-only parts
    Graph(graph::Args),
    /// Change nothing; find what will make the next reload fail
    Doctor(doctor::Args),
    /// Find the host and the supervisor, write bump-reload.toml, and install what the host needs
    Init(init::Args),
    /// Print the probe's source, to be saved as bump-reload.mjs
    Probe,
}

pub fn run() -> ExitCode {
    let cli = Cli::parse();
    let exit = crate::workers::on_deep_stack(|| match cli.command {
        None => cli.main_job.run(),
        Some(Command::Bump(args)) => args.run(),
        Some(Command::Check(args)) => args.run(),
        Some(Command::Strip(args)) => args.run(),
        Some(Command::Init(args)) => args.run(),
        Some(Command::Status(args)) => args.run(),
        Some(Command::Graph(args)) => args.run(),
        Some(Command::Doctor(args)) => args.run(),
        Some(Command::Probe) => print_probe(),
    });
    ExitCode::from(exit.unwrap_or_else(|cause| could_not_run("reserve a stack", cause)).code())
}

fn print_probe() -> Exit {
    match std::io::stdout().write_all(crate::probe::SOURCE.as_bytes()) {
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
            could_not_run("write the probe", cause)
        }
        _ => Exit::Proven,
    }
}

fn could_not_run(what: &str, cause: impl std::fmt::Display) -> Exit {
    eprintln!("error: cannot {what}: {cause}");
    Exit::CouldNotRun
}
