//! `init --claude`: the hook, in the user's Claude Code settings.

use serde_json::json;

use super::{Addition, Proposal, own_program, quote};
use crate::error::Result;
use crate::hook::plugins::config_folder;

const EVENTS: [(&str, Option<&str>); 3] = [
    ("SessionStart", None),
    ("UserPromptSubmit", None),
    ("PostToolUse", Some("Edit|MultiEdit|Write|Read|Skill")),
];

pub fn add(proposal: &mut Proposal, update_every: Option<&str>) -> Result<()> {
    let updates = update_every
        .map(|interval| format!(" --update-every {}", quote(interval)))
        .unwrap_or_default();
    // Should another version of the program be in this place some day, its exit code 2 must not count.
    let command = format!("{} hook{updates} || true", quote(&own_program()?));
    for (event, matcher) in EVENTS {
        let mut group =
            json!({ "hooks": [{ "type": "command", "command": command, "timeout": 10 }] });
        if let Some(matcher) = matcher {
            group["matcher"] = matcher.into();
        }
        proposal.add(
            Addition::first_in_list(
                config_folder().join("settings.json"),
                &["hooks", event],
                group,
            ),
            None,
        )?;
    }
    Ok(())
}
