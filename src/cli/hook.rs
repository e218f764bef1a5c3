//! `bump-reload hook`. Any exit code but 0 would be in the user's way, and 2 erases their prompt.

use std::io::Write;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::hook::{self, errors, updates};
use crate::report::Exit;
use crate::state::State;

#[derive(clap::Args)]
pub struct Args {
    /// Have Claude Code update its plugins in the background this often, as in 6h
    #[arg(long, value_name = "INTERVAL", value_parser = humantime::parse_duration)]
    update_every: Option<Duration>,
    /// Have it update them now, and wait for that
    #[arg(long)]
    update_now: bool,
}

impl Args {
    pub fn run(self) -> Exit {
        std::panic::set_hook(Box::new(|panic| {
            keep::<()>("hook", |_| Err(Error::new(panic.to_string())));
            std::process::exit(0);
        }));
        let text = if self.update_now {
            keep("update", updates::run)
                .map_or("not all were updated; `bump-reload doctor` says why", |()| "updated")
                .to_owned()
                .into()
        } else if hook::is_off() {
            None
        } else {
            keep("hook", |state| hook::answer(state, self.update_every)).flatten()
        };
        let _ = text.map(|text: String| writeln!(std::io::stdout(), "{text}"));
        Exit::Proven
    }
}

pub fn refuse_flags(error: &clap::Error) -> Exit {
    let first_line = error.to_string().lines().next().unwrap_or_default().replace("error: ", "");
    keep::<()>("hook", |_| Err(Error::new(first_line)));
    Exit::Proven
}

/// A state folder that cannot be used is itself a finding of `doctor`.
fn keep<T>(part: &str, work: impl FnOnce(&State) -> Result<T>) -> Option<T> {
    let state = State::open().ok()?;
    errors::keep(&state, part, work(&state))
}
