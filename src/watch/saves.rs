//! From events to saves that are complete.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use super::events::{Events, Outlet, Sign};
use crate::error::Result;
use crate::graph::{Loader, is_page, is_script};
use crate::project::CONFIG_FILE;
use crate::report::News;
use crate::tree::disk::name_of;

/// How long a file must stay as it is where no event says that its save is complete.
const STABLE: Duration = Duration::from_millis(40);
/// The same for one that is empty, or that its writer holds open.
const STABLE_IF_IN_DOUBT: Duration = Duration::from_secs(2);

pub struct Saves {
    events: Events,
    receiver: Receiver<(PathBuf, Sign)>,
    pub news: News,
    stable: Duration,
    is_afresh: bool,
}

#[derive(Default)]
pub struct Batch {
    /// More has changed than the contents of modules that are known.
    pub is_structural: bool,
    pub touched: BTreeSet<PathBuf>,
}

impl Saves {
    pub fn new(poll: Option<Duration>) -> Result<Self> {
        let ((sender, receiver), news) = (channel(), News::default());
        let events = Events::start(
            Outlet { sender, news: news.clone(), sleeper: std::thread::current() },
            poll,
        )?;
        // Only the next look can show that a file has stopped changing.
        let stable = STABLE + poll.unwrap_or_default() * 2;
        Ok(Self { events, receiver, news, stable, is_afresh: false })
    }

    pub fn follow(&mut self, folders: BTreeSet<PathBuf>) -> Result<()> {
        self.events.follow(folders, std::mem::take(&mut self.is_afresh))
    }

    /// Takes all events until no save is under way. With `must_wait`, that is at least one.
    pub fn next(&mut self, mut must_wait: bool, loader: &Loader) -> Batch {
        let mut batch = Batch::default();
        let mut unfinished: HashMap<PathBuf, Instant> = HashMap::new();
        loop {
            self.news.take();
            let wait = unfinished
                .values()
                .max()
                .map(|until| until.saturating_duration_since(Instant::now()));
            let event = match wait {
                None if must_wait => self.receiver.recv().ok(),
                wait => self.receiver.recv_timeout(wait.unwrap_or_default()).ok(),
            };
            let Some((path, sign)) = event else { break };
            // A folder that has been moved away no longer shows that it is one.
            let sign = if self.events.follows(&path) { Sign::Unknown } else { sign };
            // A state file or other data is no reason for a round, unless it is what was missing.
            let may_be_entry =
                name_of(&path) == "package.json" || is_page(&path) && loader.paths().any(is_page);
            if is_data(&path, sign)
                && !may_be_entry
                && !loader.knows(&path)
                && !loader.misses(&path)
            {
                continue;
            }
            must_wait = false;
            let is_empty = path.metadata().is_ok_and(|file| file.is_file() && file.len() == 0);
            // The shell's `> file` closes it empty, and a program may then go on to fill it.
            match sign {
                Sign::Complete if !is_empty => unfinished.remove(&path),
                Sign::Changed | Sign::Unknown if !is_empty => {
                    unfinished.insert(path.clone(), Instant::now() + self.stable)
                }
                _ => unfinished
                    .insert(path.clone(), Instant::now() + STABLE_IF_IN_DOUBT.max(self.stable)),
            };
            batch.is_structural |= sign == Sign::Unknown;
            batch.touched.insert(path);
        }
        batch.is_structural |= batch.touched.iter().any(|path| !loader.knows(path));
        self.is_afresh |= batch.is_structural;
        batch
    }
}

/// A file that matters only if some module or page loads it.
fn is_data(path: &Path, sign: Sign) -> bool {
    sign != Sign::Unknown && !is_script(path) && name_of(path) != CONFIG_FILE
}
