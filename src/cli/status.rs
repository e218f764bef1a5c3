//! `bump-reload status`.

use super::flags::Shared;
use crate::job::Inspect;
use crate::report::{Exit, Report};
use crate::status;

#[derive(clap::Args)]
pub struct Args {
    /// Ask a Node process that has no probe, through its inspector: a signal and a debug port
    #[arg(long)]
    inspect: bool,
    /// Show the source that it runs against the disk
    #[arg(long, requires = "inspect")]
    diff: bool,
    #[command(flatten)]
    shared: Shared,
}

impl Args {
    pub fn run(self) -> Exit {
        let Self { inspect, diff, shared } = self;
        let inspect =
            (inspect && !shared.dry_run).then_some(Inspect { is_yes: shared.yes, with_diff: diff });
        let select = |loader: &mut _| match shared.select(loader) {
            Err(error) if error.is_no_unit && shared.reload().pids.is_empty() => {
                status::known_selections(loader)
            }
            selected => selected,
        };
        let report = Report { is_status: true, ..Report::default() };
        shared.run_on(report, select, |selection, loader, live| {
            status::run(selection, inspect, loader, live)
        })
    }
}
