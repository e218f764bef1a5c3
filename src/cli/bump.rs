//! `bump-reload bump`.

use super::flags::{Shared, Stamps};
use crate::job::staged;
use crate::report::Exit;

#[derive(clap::Args)]
pub struct Args {
    /// Stamp what is in git's index, and keep the work tree's stamps in step
    #[arg(long)]
    staged: bool,
    #[command(flatten)]
    shared: Shared,
    #[command(flatten)]
    stamps: Stamps,
}

impl Args {
    pub fn run(self) -> Exit {
        let Self { staged, shared, stamps } = self;
        if !staged {
            return shared.run_job(shared.job(stamps.mode()));
        }
        let mode = stamps.is_given().then(|| stamps.mode());
        shared.run_staged(|selection, loader, live| {
            staged::bump(selection, mode.as_ref(), shared.dry_run, loader, live)
        })
    }
}
