//! `bump-reload doctor`.

use super::flags::Shared;
use crate::doctor;
use crate::graph::{Code, Problem};
use crate::report::{Exit, Report};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    shared: Shared,
}

impl Args {
    pub fn run(self) -> Exit {
        let mut report =
            Report { is_doctor: true, problems: doctor::machine(), ..Report::default() };
        let mut loader = crate::graph::Loader::default();
        let selections = self.shared.select(&mut loader).unwrap_or_else(|error| {
            // A configuration that cannot be used is a finding, and no project at all is none.
            let finding =
                Problem { help: error.help, ..Problem::error(Code::BrokenSetup, error.message) };
            report.problems.extend((!error.is_no_unit).then_some(finding));
            Vec::new()
        });
        self.shared.run_on(report, |_| Ok(selections), doctor::project)
    }
}
