//! The command line: flags in, validated settings out, one file for each command.

mod bump;
mod check;
mod doctor;
mod flags;
mod graph;
mod hook;
mod init;
mod main_job;
mod merge;
mod status;
mod strip;
mod watch;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::report::Exit;

const EXAMPLES_AND_EXIT_CODES: &str = "\
Examples:
  bump-reload init                  set this folder up for its host
  bump-reload                       after an edit: stamp, reload, and prove it
  bump-reload status                which code is each process running?
  bump-reload watch                 the main job on every save
  bump-reload init --git            stamp each commit, and merge stamps
  bump-reload check --base main     in CI: catch a forgotten bump
  bump-reload --set 1.4.0 --restart --yes --json
                                    a release, as one step


Exit codes:
  0  proven: the stamps are right, or every consumer is verified
  1  wrong: broken code, a failed check, stale, failed
  2  could not run: usage, configuration, I/O, a limit
  3  not proven: inferred, pending, unknown, absent";

/// Stamps `?v=` into ES module imports, reloads the processes that run them, and proves it.
///
/// With no command: check, stamp, reload and verify.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true, after_help = EXAMPLES_AND_EXIT_CODES)]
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
    /// Run the main job on every save
    Watch(watch::Args),
    /// Print the import tree, with stamps and restart-only parts
    Graph(graph::Args),
    /// Change nothing; find what will make the next reload fail
    Doctor(doctor::Args),
    /// Find the host and the supervisor, write bump-reload.toml, and install what the host needs
    Init(init::Args),
    /// Print the probe's source, to be saved as bump-reload.mjs
    Probe,
    /// Claude Code's hook: tell a session of stale processes and updated plugins
    Hook(hook::Args),
    /// Git's merge driver, under which stamps never conflict
    Merge(merge::Args),
    /// Print completions for a shell, or the manual page
    Completions {
        #[arg(value_parser = ["bash", "zsh", "fish", "elvish", "man"])]
        shell: String,
    },
}

pub fn run() -> ExitCode {
    let is_hook = std::env::args_os().nth(1).is_some_and(|word| word == "hook");
    let cli = match Cli::try_parse() {
        Err(error) if is_hook && error.use_stderr() => {
            return hook::refuse_flags(&error).code().into();
        }
        parsed => parsed.unwrap_or_else(|error| error.exit()),
    };
    let exit = crate::stack::on_deep_stack(|| match cli.command {
        None => cli.main_job.run(),
        Some(Command::Bump(args)) => args.run(),
        Some(Command::Check(args)) => args.run(),
        Some(Command::Strip(args)) => args.run(),
        Some(Command::Init(args)) => args.run(),
        Some(Command::Status(args)) => args.run(),
        Some(Command::Graph(args)) => args.run(),
        Some(Command::Doctor(args)) => args.run(),
        Some(Command::Hook(args)) => args.run(),
        Some(Command::Watch(args)) => args.run(),
        Some(Command::Merge(args)) => args.run(),
        Some(Command::Probe) => print(crate::probe::SOURCE.as_bytes()),
        Some(Command::Completions { shell }) => print(&completions(&shell)),
    });
    let exit = exit.unwrap_or_else(|cause| could_not_run("reserve a stack", cause));
    ExitCode::from(if is_hook { 0 } else { exit.code() })
}

fn completions(shell: &str) -> Vec<u8> {
    let (mut command, mut text) = (Cli::command(), Vec::new());
    match shell.parse::<clap_complete::Shell>() {
        Ok(shell) => clap_complete::generate(shell, &mut command, "bump-reload", &mut text),
        Err(_) => clap_mangen::Man::new(command).render(&mut text).expect("memory takes any write"),
    }
    // For bash, clap_complete spells a name with a hyphen in two ways, and then finds no subcommand.
    String::from_utf8_lossy(&text).replace("bump__subcmd__reload", "bump__reload").into()
}

fn print(text: &[u8]) -> Exit {
    match std::io::stdout().write_all(text) {
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
            could_not_run("write", cause)
        }
        _ => Exit::Proven,
    }
}

fn could_not_run(what: &str, cause: impl std::fmt::Display) -> Exit {
    eprintln!("error: cannot {what}: {cause}");
    Exit::CouldNotRun
}
