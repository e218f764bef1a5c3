//! `bump-reload check`.

use super::flags::Shared;
use crate::job::check;
use crate::report::{Exit, Report};

#[derive(clap::Args)]
pub struct Args {
    /// The commit against which labels and hand-written stamps are judged [default: HEAD]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    #[command(flatten)]
    shared: Shared,
}

impl Args {
    pub fn run(self) -> Exit {
        let base = self.base.as_deref();
        self.shared
            .run(Report::default(), |selection, loader, _| check::run(selection, base, loader))
    }
}
