//! `bump-reload watch`.

use std::time::Duration;

use super::flags::{Shared, seconds};
use crate::job::{Job, merge_by_process};
use crate::report::{Exit, setup::fail};
use crate::stamp::Mode;
use crate::watch::Watch;

#[derive(clap::Args)]
pub struct Args {
    /// Look for changes this often, for mounts that send no events [default: 0.2]
    #[arg(long, value_name = "SECONDS", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "0.2", value_parser = seconds)]
    poll: Option<Duration>,
    /// Say how much memory old generations hold after this many reloads; 0 for never
    #[arg(long, value_name = "N", default_value_t = 100)]
    memory_every: u32,
    #[command(flatten)]
    shared: Shared,
}

impl Args {
    pub fn run(self) -> Exit {
        let Self { poll, memory_every, shared } = self;
        let job =
            Job { reloads: true, is_watching: true, ..shared.job(Mode::Content { force: false }) };
        let select = |loader: &mut _| Ok(merge_by_process(shared.select(loader)?, loader));
        let poll = poll.map(|interval| interval.max(Duration::from_millis(1)));
        let watch = Watch { job, select: &select, style: shared.style(), poll, memory_every };
        watch.run().map_or_else(|error| fail(error, watch.style), |()| Exit::Proven)
    }
}
