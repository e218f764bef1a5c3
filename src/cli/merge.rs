//! `bump-reload merge`.

use std::path::PathBuf;

use crate::error::{Context, Result};
use crate::graph::Loader;
use crate::job::{merge, staged};
use crate::report::{Exit, Live, Report, Style, setup::fail};

#[derive(clap::Args)]
pub struct Args {
    /// As git gives them to a merge driver: %O %A %B %P
    #[arg(value_names = ["BASE", "OURS", "THEIRS", "NAME"], num_args = 4, required_unless_present = "amend")]
    files: Vec<PathBuf>,
    /// The length of conflict markers: %L
    #[arg(long, value_name = "N", default_value_t = 7)]
    marker_size: u32,
    /// For a post-merge hook: give the merge commit that was just made the right stamps in this folder
    #[arg(long, value_name = "PATH", conflicts_with = "files")]
    amend: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Exit {
        let result = match (self.amend, self.files.as_slice()) {
            (Some(path), _) => amend(path),
            (None, [base, ours, theirs, name]) => {
                merge([ours, base, theirs].map(PathBuf::as_path), name, self.marker_size)
                    .map(|is_clean| if is_clean { Exit::Proven } else { Exit::Wrong })
            }
            _ => unreachable!("clap takes four files or none"),
        };
        result.unwrap_or_else(|error| fail(error, Style::Quiet))
    }
}

fn amend(path: PathBuf) -> Result<Exit> {
    let repository = staged::repository(&path)?;
    let Some(commit) = repository.fresh_merge() else { return Ok(Exit::Proven) };
    let (mut report, mut loader) = (Report::default(), Loader::default());
    for selection in crate::project::select(&[path], &[], &mut loader)? {
        report.add(staged::bump(&selection, None, false, &mut loader, &Live::new(false))?);
    }
    repository.amend(&commit).cannot("amend the merge in", &repository.top)?;
    report.print(Style::Quiet);
    Ok(report.exit())
}
