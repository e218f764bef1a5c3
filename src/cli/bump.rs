//! `bump-reload bump`.

use super::flags::{Shared, Stamps};
use crate::report::Exit;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    shared: Shared,
    #[command(flatten)]
    stamps: Stamps,
}

impl Args {
    pub fn run(self) -> Exit {
        self.shared.run_job(self.shared.job(self.stamps.mode()))
    }
}
