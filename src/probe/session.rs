//! What a companion has reported about its host's session.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Deserialize;

use super::ModuleUrl;

#[derive(Default)]
pub struct Session {
    /// As of the last load that finished.
    pub extensions: Vec<Extension>,
    /// Those that served before that load, and failed in it.
    pub newly_failed: Vec<(PathBuf, String)>,
    pub way: Way,
    pub is_loading: bool,
    /// A request of ours is waiting for the agent to be idle.
    pub is_queued: bool,
    pub has_quit: bool,
    /// The journal's positions at the start and the end of the last load.
    pub began: usize,
    pub served: usize,
    /// Set where the host's importer rejects a query, and reads every file anew: when it last did.
    pub all_read_since: Option<SystemTime>,
}

pub struct Extension {
    /// The file as the host named it, before symlinks.
    pub named: PathBuf,
    pub url: ModuleUrl,
    /// Why the host dropped it, or what its start threw.
    pub error: Option<String>,
    pub is_loaded: bool,
}

/// How a reload of the session can be started.
#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Way {
    Request,
    /// Only by the user, at its terminal.
    Typed,
    #[default]
    None,
}

#[derive(Deserialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub enum Event {
    Loading,
    Queued,
    Refused {
        reload: Way,
    },
    Serving {
        extensions: Vec<Listed>,
        reload: Way,
        since: Option<u64>,
    },
    Closed,
    /// The host has loaded its extensions without the companion.
    Left,
}

#[derive(Deserialize)]
pub struct Listed {
    named: PathBuf,
    file: PathBuf,
    /// Absent where the runtime loaded it.
    url: Option<String>,
    error: Option<String>,
    #[serde(default, rename = "isLoaded")]
    is_loaded: bool,
}

impl Session {
    /// `native_url` gives the URL under which the runtime last imported a file for the host.
    pub(super) fn add(
        &mut self,
        event: Event,
        position: usize,
        native_url: impl Fn(&Path) -> ModuleUrl,
    ) {
        match event {
            Event::Loading => {
                (self.is_loading, self.is_queued, self.began) = (true, false, position)
            }
            Event::Queued => self.is_queued = true,
            Event::Refused { reload } => (self.way, self.is_queued) = (reload, false),
            Event::Closed | Event::Left => self.has_quit = true,
            Event::Serving { extensions, reload, since } => {
                let extension = |Listed { named, file, url, error, is_loaded }| {
                    let url = url.as_deref().and_then(ModuleUrl::parse);
                    Extension {
                        named,
                        url: url.unwrap_or_else(|| native_url(&file)),
                        error,
                        is_loaded,
                    }
                };
                let before = std::mem::replace(
                    &mut self.extensions,
                    extensions.into_iter().map(extension).collect(),
                );
                let served = |file: &PathBuf| {
                    before.iter().any(|one| one.url.file == *file && one.error.is_none())
                };
                let failed = self
                    .extensions
                    .iter()
                    .filter_map(|one| Some((one.url.file.clone(), one.error.clone()?)));
                self.newly_failed = failed.filter(|(file, _)| served(file)).collect();
                self.all_read_since =
                    since.map(|since| SystemTime::UNIX_EPOCH + Duration::from_millis(since));
                (self.way, self.served) = (reload, position);
                (self.is_loading, self.has_quit) = (false, false);
            }
        }
    }
}
