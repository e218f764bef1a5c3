//! Adding the probe's lines to a journal.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::Deserialize;

use super::{Handle, HandleState, Import, Install, Instance, Journal, Runtime};
use crate::probe::module_url::split;
use crate::probe::{ModuleUrl, PROTOCOL, session};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    install: Option<Install>,
    #[serde(default)]
    takes_stamps: bool,
    runtime: Runtime,
    main: Option<PathBuf>,
    /// What was in `require.cache` before the probe began.
    earlier: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Event<'a> {
    Import {
        #[serde(borrow)]
        from: Cow<'a, str>,
        #[serde(borrow)]
        specifier: Cow<'a, str>,
        url: String,
    },
    Load {
        url: String,
        hash: Option<String>,
        marked: bool,
    },
    Transpiled {
        url: String,
        hash: Option<String>,
        native: String,
    },
    Stamps(HashMap<PathBuf, Option<String>>),
    Session(session::Event),
    Untraced(String),
    Evaluated(#[serde(borrow)] Cow<'a, str>),
    Asked(String),
    Error {
        url: String,
        message: String,
    },
    Hot {
        handle: u32,
        named: String,
        url: String,
        state: HandleState,
        message: Option<String>,
    },
}

impl Journal {
    pub fn add_line(&mut self, line: &[u8]) {
        self.position += 1;
        let added = match self.position {
            1 => self.add_header(line),
            _ => self.add_event(line),
        };
        if added.is_none() {
            self.damage.get_or_insert_with(|| "its probe's journal is damaged".into());
        }
    }

    fn add_header(&mut self, line: &[u8]) -> Option<()> {
        let json: serde_json::Value = serde_json::from_slice(line).ok()?;
        let protocol = json["protocol"].as_u64()?;
        if protocol != u64::from(PROTOCOL) {
            self.damage = Some(format!("its probe speaks protocol {protocol}, not {PROTOCOL}"));
        }
        let header: Header = serde_json::from_value(json).ok()?;
        (self.runtime, self.main) = (header.runtime, header.main);
        (self.install, self.takes_stamps) = (header.install, header.takes_stamps);

        header.earlier.iter().try_for_each(|url| self.add_load(url, Instance::default()))
    }

    fn add_event(&mut self, line: &[u8]) -> Option<()> {
        let position = self.position;
        // One check of the whole line costs less than serde's of each string.
        match serde_json::from_str(str::from_utf8(line).ok()?).ok()? {
            Event::Import { from, specifier, url } => {
                let to = ModuleUrl::parse(&url)?;
                if specifier.starts_with('/') {
                    self.by_path.insert(&to.file, to.clone());
                }
                let import = Rc::new(Import { position, specifier: specifier.into(), to, url });
                self.update(&from, |one| one.imports.add(&import));
                let (from, _) = split(&from).unwrap_or((Path::new("").into(), "".into()));
                self.imports.or_default(&from).add(&import);
                self.importers.or_default(&import.to.file).or_default(&from);
            }
            Event::Transpiled { url, hash, native } => self.add_transpiled(&url, hash, &native)?,
            Event::Stamps(stamps) => {
                for (file, stamp) in stamps {
                    match stamp {
                        Some(stamp) => self.stamps.insert(&file, stamp),
                        None => self.stamps.remove(&file),
                    }
                }
            }
            Event::Session(session::Event::Left) => self.session = None,
            Event::Session(event) => {
                let native_url = |file: &Path| {
                    self.by_path.get(file).cloned().unwrap_or_else(|| ModuleUrl::new(file, ""))
                };
                self.session.get_or_insert_default().add(event, position, native_url);
            }
            Event::Load { url, hash, marked: is_unfinished } => {
                let instance = Instance {
                    position,
                    hash,
                    is_traced: true,
                    is_module: is_unfinished,
                    is_unfinished,
                    ..Instance::default()
                };
                self.add_load(&url, instance)?;
            }
            Event::Evaluated(url) => {
                self.update(&url, |one| one.is_unfinished = one.error.is_some())
            }
            Event::Untraced(url) => self.update(&url, |one| one.is_traced = false),
            Event::Asked(url) => self.update(&url, |one| one.was_asked = true),
            Event::Error { url, message } => self.update(&url, |one| one.error = Some(message)),
            Event::Hot { handle, named, url, state, message } => {
                let (named, url) = (ModuleUrl::parse(&named)?.file, ModuleUrl::parse(&url)?);
                self.add_hot(handle, named, url, state, message.unwrap_or_default());
            }
        }
        Some(())
    }

    fn add_transpiled(&mut self, url: &str, hash: Option<String>, native: &str) -> Option<()> {
        // jiti transpiles what the runtime could not load, and will do so again for that URL.
        let native = ModuleUrl::parse(native)?;
        if self.instance(&native).is_some_and(|failed| failed.is_unfinished) {
            self.instances.get_mut(&native.file)?.remove(&native.tail);
        }
        let instance = Instance {
            position: self.position,
            hash,
            is_traced: true,
            is_unfinished: true,
            is_transpiled: true,
            ..Instance::default()
        };
        self.add_load(url, instance)
    }

    /// A runtime keeps the first load of a URL, unless that one failed or Bun was told to forget it.
    fn add_load(&mut self, url: &str, new: Instance) -> Option<()> {
        let new = Instance { url: url.to_owned(), ..new };
        let url = ModuleUrl::parse(url)?;
        let instances = self.instances.or_default(&url.file);
        if let Some(stamp) = url.stamp().filter(|_| !instances.contains_key(&url.tail)) {
            let tails = self.stamped.or_default(&url.file).entry(stamp.into()).or_default();
            tails.push(url.tail.clone());
        }
        match instances.get_mut(&url.tail) {
            // Our own question made it try again; the host's import had failed.
            Some(old) if old.is_unfinished && old.was_asked && old.error.is_none() => {
                old.error = Some("the host's import failed".into());
            }
            Some(old) if !old.is_unfinished && self.runtime == Runtime::Node => {}
            _ => drop(instances.insert(url.tail, new)),
        }
        Some(())
    }

    fn update(&mut self, url: &str, change: impl FnOnce(&mut Instance)) {
        if let Some((file, tail)) = split(url)
            && let Some(instance) =
                self.instances.get_mut(&file).and_then(|all| all.get_mut(&*tail))
        {
            change(instance);
        }
    }

    fn add_hot(
        &mut self,
        id: u32,
        named: PathBuf,
        url: ModuleUrl,
        state: HandleState,
        message: String,
    ) {
        let position = self.position;
        let handle = self.handles.entry(id).or_insert_with(|| Handle {
            named,
            serving: None,
            attempt: url.clone(),
            position,
            state,
            message: String::new(),
            is_half_swapped: false,
            is_swapping: false,
        });
        match state {
            HandleState::Loading => (handle.attempt, handle.position) = (url.clone(), position),
            HandleState::Serving => {
                (handle.serving, handle.is_half_swapped) = (Some(url.clone()), false)
            }
            HandleState::SwapFailed => handle.is_half_swapped = true,
            HandleState::Swapping | HandleState::LoadFailed => {}
        }
        if !matches!(state, HandleState::Loading | HandleState::LoadFailed) {
            handle.is_swapping = state == HandleState::Swapping;
        }
        if url == handle.attempt {
            (handle.state, handle.message) = (state, message);
        }
    }
}
