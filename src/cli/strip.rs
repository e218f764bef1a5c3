//! `bump-reload strip`.

use super::flags::Shared;
use crate::report::Exit;
use crate::stamp::Mode;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    shared: Shared,
}

impl Args {
    pub fn run(self) -> Exit {
        self.shared.run_job(self.shared.job(Mode::Strip))
    }
}
