//! `bump-reload init`.

use super::flags::Shared;
use crate::error::{Context, Error, Result};
use crate::host::HostName;
use crate::report::{Exit, Live, Style, setup as report};
use crate::setup::{Given, Proposal, survey};
use crate::state::State;

#[derive(clap::Args)]
pub struct Args {
    /// The program that loads the code: pi, omo, senpi or openclaw [default: the one found]
    #[arg(long, value_name = "NAME")]
    host: Option<HostName>,
    /// Set up only git: a commit hook that stamps what is staged, and a merge driver for stamps
    #[arg(long, conflicts_with_all = ["host", "remove"])]
    git: bool,
    /// Set up only Claude Code: a hook that tells a session when it is behind
    #[arg(long, conflicts_with_all = ["host", "remove"])]
    claude: bool,
    /// Have that hook update Claude Code's plugins this often, as in 6h
    #[arg(long, value_name = "INTERVAL", requires = "claude")]
    update_every: Option<humantime::Duration>,
    /// Take out all that `init` added for this folder
    #[arg(long, conflicts_with = "host")]
    remove: bool,
    #[command(flatten)]
    shared: Shared,
}

impl Args {
    pub fn run(self) -> Exit {
        let style = self.shared.style();
        self.init(style).unwrap_or_else(|error| report::fail(error, style))
    }

    fn init(self, style: Style) -> Result<Exit> {
        let Self { host, git, claude, update_every, remove, shared } = self;
        let [path] = shared.paths.as_slice() else {
            return Err(Error::new("`init` takes one folder"));
        };
        let path = path.canonicalize().cannot("find", path)?;
        let root = if path.is_dir() { &path } else { crate::tree::disk::folder_of(&path) };
        let (state, live) = (State::open()?, Live::new(style == Style::Text));
        let mut proposal = Proposal::new(root, &state)?;
        if remove {
            proposal.remove_all()?;
        } else if git || claude {
            let interval = update_every.map(|interval| interval.to_string());
            git.then(|| crate::setup::git::add(&mut proposal, root)).transpose()?;
            claude
                .then(|| crate::setup::claude::add(&mut proposal, interval.as_deref()))
                .transpose()?;
        } else {
            let (entries, stamps) = (shared.entries.clone(), shared.delivery);
            let given =
                Given { host, entries, stamps, reload: shared.reload(), is_yes: shared.yes };
            survey(root, &given, &mut proposal, &state, &live)?;
        }
        live.erase();
        report::propose(&proposal, style);
        let needs_approval = proposal.pending().next().is_some() && !shared.yes;
        if !shared.dry_run {
            if needs_approval && live.confirm(&[], "Go ahead?") != Some(true) {
                return Err(Error::new("nothing was changed").help("to approve this, pass `--yes`"));
            }
            proposal.carry_out(&state)?;
        }
        report::conclude(&proposal, shared.dry_run, style);
        Ok(Exit::Proven)
    }
}
