//! The job that writes. It starts over when a file is saved meanwhile, so that its report is about
//! what is on disk.

use std::time::{Duration, Instant};

use super::round::Round;
use crate::error::{Error, Result};
use crate::graph::Loader;
use crate::project::Selection;
use crate::report::{Live, Section};
use crate::stamp::Mode;
use crate::state::State;

/// The job gives up only when both of these are used up.
const MIN_ROUNDS: u32 = 5;
const PATIENCE: Duration = Duration::from_secs(2);
const PAUSE_STEP: Duration = Duration::from_millis(8);

pub struct Job {
    pub mode: Mode,
    pub reloads: bool,
    pub is_dry_run: bool,
}

impl Job {
    pub fn run(&self, selection: &Selection, loader: &mut Loader, live: &Live) -> Result<Section> {
        let state = State::open()?;
        let _lock =
            state.lock(&selection.folder, || live.show("waiting for another bump-reload"))?;
        let began = Instant::now();
        let mut earlier = Vec::new();
        let mut mode = self.mode.clone();
        for number in 1.. {
            let graph = selection.graph(loader)?;
            let section = Section::new(selection, &graph);
            let mut round =
                Round { job: self, selection, state: &state, graph: &graph, live, section };
            let unsettled = round.run(&mode)?;
            let mut section = round.section;
            section.add_earlier(std::mem::take(&mut earlier));
            let Some(file) = unsettled else { return Ok(section) };
            if number >= MIN_ROUNDS && began.elapsed() > PATIENCE {
                let error = Error::new(format!(
                    "{} keeps changing, or is held open for writing",
                    file.display()
                ));
                return Err(error.help("run again when the save is done; none of it was lost"));
            }
            earlier = section.into_stamped();
            // `--force` has had its effect once a round has written.
            if earlier.iter().any(Option::is_some) && matches!(mode, Mode::Content { .. }) {
                mode = Mode::Content { force: false };
            }
            *loader = Loader::default();
            std::thread::sleep(PAUSE_STEP * (number - 1));
        }
        unreachable!("the last round returns")
    }
}
