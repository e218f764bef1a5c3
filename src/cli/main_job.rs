//! `bump-reload` with no command.

use super::flags::{Shared, Stamps};
use crate::job::Job;
use crate::report::Exit;

#[derive(clap::Args)]
pub struct Args {
    /// Where nothing else shows the result, ask Node's inspector: a signal and a debug port
    #[arg(long)]
    inspect: bool,
    #[command(flatten)]
    shared: Shared,
    #[command(flatten)]
    stamps: Stamps,
}

impl Args {
    pub fn run(self) -> Exit {
        let job = self.shared.job(self.stamps.mode());
        self.shared.run_job(Job { reloads: true, inspects: self.inspect, ..job })
    }
}
