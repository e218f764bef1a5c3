//! `bump` and `check` beside ast-grep.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use xtask::{copy_folder, repository, tools};

use super::{Scratch, Target, Times, WARM_UP, row, time};

struct Work<'a> {
    title: &'a str,
    input: &'a Path,
    /// The file to edit before each run; with none, each run starts from a fresh copy.
    edited: Option<&'a str>,
    /// A file that every contender must rewrite.
    rewritten: &'a str,
    command: &'a str,
    rounds: usize,
    target: f64,
}

pub fn run(scratch: &Scratch) -> Result<()> {
    let bridge = repository().join("test-fixtures/bridge");
    let lodash = tools::node_modules()?.join("lodash-es");
    let small = Work {
        title: "`bump` after one edit, 5 files",
        input: &bridge,
        edited: Some("lib/words.mjs"),
        rewritten: "extension.mjs",
        command: "bump",
        rounds: 200,
        target: 0.5,
    };
    let large = Work {
        title: "`bump` after one edit, lodash-es",
        input: &lodash,
        edited: Some("_baseClamp.js"),
        rewritten: "lodash.js",
        rounds: 30,
        target: 0.25,
        ..small
    };
    let check = Work { title: "`check`, lodash-es", command: "check", ..large };
    let first =
        Work { title: "first `bump`, lodash-es", edited: None, rounds: 15, target: 1.0, ..large };

    for (number, work) in [small, large, check, first].iter().enumerate() {
        let [ours, peer] = measure(work, scratch, number)?;
        row(work.title, &ours, ("ast-grep", &peer), Target::Ratio(work.target));
    }
    Ok(())
}

/// Ours, and the peer's.
fn measure(work: &Work, scratch: &Scratch, number: usize) -> Result<[Times; 2]> {
    let ast_grep = tools::native_program("@ast-grep", "ast-grep")?;
    let mut times: [Times; 2] = Default::default();
    for round in 0..WARM_UP + work.rounds {
        for (is_ours, times) in [true, false].into_iter().zip(&mut times) {
            // A first run gets a new folder, of which nothing is remembered or left to clear.
            let name = format!("{number}-{is_ours}-{}", work.edited.map_or(round, |_| 0));
            let folder = scratch.path(&name);
            prepare(work, &folder, round)?;
            let before = fs::read(folder.join(work.rewritten))?;
            let mut command = match is_ours {
                true => scratch.ours(&name, work.command),
                false => rewrite_with(&ast_grep, &folder, round),
            };
            if is_ours && work.command == "check" {
                time(&mut scratch.ours(&name, "bump"))?;
            }
            times.0.push(time(&mut command)?);
            ensure!(
                fs::read(folder.join(work.rewritten))? != before,
                "{command:?} rewrote nothing"
            );
        }
    }
    Ok(times)
}

fn prepare(work: &Work, folder: &Path, round: usize) -> Result<()> {
    if !folder.exists() {
        copy_folder(work.input, folder)?;
    }
    if let Some(name) = work.edited {
        let original = fs::read_to_string(work.input.join(name))?;
        fs::write(folder.join(name), format!("{original}// edit {round}\n"))?;
    }
    // Otherwise a contender that syncs would pay for what the other one left unwritten.
    xtask::run(&mut Command::new("sync"))
}

/// Sets `?v=` on every relative import and re-export.
fn rewrite_with(ast_grep: &Path, folder: &Path, stamp: usize) -> Command {
    let statement = serde_json::json!({ "any": [{ "kind": "import_statement" }, { "kind": "export_statement" }] });
    let rule = serde_json::json!({
        "id": "stamp",
        "language": "JavaScript",
        "rule": {
            "pattern": "$SPECIFIER",
            "kind": "string_fragment",
            "regex": r"^\.\.?/",
            "inside": { "kind": "string", "inside": statement },
        },
        "transform": { "BARE": { "replace": { "source": "$SPECIFIER", "replace": r"\?v=.*", "by": "" } } },
        "fix": format!("$BARE?v={stamp}"),
    });
    let mut command = Command::new(ast_grep);
    command.args(["scan", "--update-all", "--inline-rules", &rule.to_string()]).current_dir(folder);
    command
}
