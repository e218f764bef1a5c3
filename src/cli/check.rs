//! `bump-reload check`.

use super::flags::Shared;
use crate::job::{check, staged};
use crate::report::{Exit, Report};

#[derive(clap::Args)]
pub struct Args {
    /// Judge what is in git's index
    #[arg(long)]
    staged: bool,
    /// The commit against which labels and hand-written stamps are judged [default: HEAD]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    #[command(flatten)]
    shared: Shared,
}

impl Args {
    pub fn run(self) -> Exit {
        let base = self.base.as_deref();
        if self.staged {
            return self
                .shared
                .run_staged(|selection, loader, _| staged::check(selection, base, loader));
        }
        self.shared
            .run(Report::default(), |selection, loader, _| check::run(selection, base, loader))
    }
}
