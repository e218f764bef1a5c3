//! `hook`: telling a Claude Code session when it is behind. It only tells, and is never in the way.

mod consumers;
pub mod errors;
mod notice;
pub mod plugins;
mod session;
pub mod updates;

use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use self::notice::Notice;
use self::session::Session;
use crate::error::{Context, Result};
use crate::state::State;

pub const SWITCH: &str = "BUMP_RELOAD_HOOK";
const MAX_EVENT: u64 = 64 << 20;

#[derive(Deserialize)]
struct Event {
    session_id: String,
    cwd: PathBuf,
    hook_event_name: String,
    /// Why a session starts: `startup`, `resume`, `clear` or `compact`.
    #[serde(default)]
    source: String,
    #[serde(default)]
    tool_name: String,
    #[serde(default)]
    tool_input: Value,
}

impl Event {
    fn file(&self) -> Option<PathBuf> {
        Some(self.cwd.join(self.tool_input["file_path"].as_str()?))
    }
}

pub fn is_off() -> bool {
    let is_no =
        |value: String| ["off", "0", "false", "no"].contains(&value.trim().to_lowercase().as_str());
    std::env::var(SWITCH).is_ok_and(is_no)
}

/// What to print for the event on standard input. One part that fails does not silence the others.
pub fn answer(state: &State, update_every: Option<Duration>) -> Result<Option<String>> {
    let mut text = Vec::new();
    std::io::stdin().take(MAX_EVENT).read_to_end(&mut text).cannot("read", "the event".as_ref())?;
    let event: Event = serde_json::from_slice(&text).cannot("understand", "the event".as_ref())?;
    let is_tool = event.hook_event_name == "PostToolUse";
    if !is_tool && !["SessionStart", "UserPromptSubmit"].contains(&event.hook_event_name.as_str()) {
        return Ok(None);
    }
    let installed =
        errors::keep(state, "plugins", plugins::installed(Some(&event.cwd))).unwrap_or_default();
    let mut session = Session::open(state, &event, &installed)?;
    let mut notice = Notice::default();

    let is_edit = !["Read", "Skill"].contains(&event.tool_name.as_str());
    let path = if is_tool { event.file().filter(|_| is_edit) } else { Some(event.cwd.clone()) };
    let stale =
        path.and_then(|path| errors::keep(state, "project", consumers::stale(&path, state)));
    for one in stale.into_iter().flatten().filter(|one| session.is_news(&one.key)) {
        notice.add_consumer(&one);
    }
    plugins::add_news(&mut notice, &mut session, &event, &installed);
    session.save()?;
    if let Some(interval) = update_every.filter(|_| !is_tool) {
        // Its own success must not clear what the last update has left.
        errors::keep(state, "update-start", updates::start_if_due(state, interval));
    }
    let output =
        |text| json!({ "hookEventName": event.hook_event_name, "additionalContext": text });
    Ok(notice.text().map(|text| json!({ "hookSpecificOutput": output(text) }).to_string()))
}
