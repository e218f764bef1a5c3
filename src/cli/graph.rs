//! `bump-reload graph`.

use std::path::PathBuf;

use super::flags::Shared;
use crate::error::Context;
use crate::report::{Exit, Report, Section};

#[derive(clap::Args)]
pub struct Args {
    /// Show only the chain of imports from an entry to this file
    #[arg(long, value_name = "FILE")]
    why: Option<PathBuf>,
    #[command(flatten)]
    shared: Shared,
}

impl Args {
    pub fn run(self) -> Exit {
        self.shared.run(Report::default(), |selection, loader, _| {
            let why = self
                .why
                .as_ref()
                .map(|file| file.canonicalize().cannot("find", file))
                .transpose()?;
            let graph = selection.graph(loader)?;
            let mut section = Section::new(selection, &graph);
            section.set_trees(selection, &graph, why.as_deref());
            Ok(section)
        })
    }
}
