//! `bump` and `check` beside ast-grep.

use std::fs;
use std::path::{Path, PathBuf};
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

struct Contender {
    name: &'static str,
    folder: PathBuf,
    times: Times,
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

    for work in [small, large, check, first] {
        let [ours, peer] = measure(&work, scratch)?;
        row(work.title, &ours.times, (peer.name, &peer.times), Target::Ratio(work.target));
    }
    Ok(())
}

fn measure(work: &Work, scratch: &Scratch) -> Result<[Contender; 2]> {
    let ast_grep = tools::native_program("@ast-grep", "ast-grep")?;
    let mut contenders = ["bump-reload", "ast-grep"].map(|name| Contender {
        name,
        folder: scratch.path(name),
        times: Times::default(),
    });
    for round in 0..WARM_UP + work.rounds {
        for contender in &mut contenders {
            let folder = &contender.folder;
            prepare(work, folder, round)?;
            let before = fs::read(folder.join(work.rewritten))?;
            let mut command = match contender.name {
                "ast-grep" => rewrite_with(&ast_grep, folder, round),
                _ => scratch.ours(contender.name, work.command),
            };
            if work.command == "check" && contender.name != "ast-grep" {
                time(&mut scratch.ours(contender.name, "bump"))?;
            }
            let took = time(&mut command)?;
            ensure!(
                fs::read(folder.join(work.rewritten))? != before,
                "{} rewrote nothing",
                contender.name
            );
            contender.times.0.push(took);
        }
    }
    Ok(contenders)
}

fn prepare(work: &Work, folder: &Path, round: usize) -> Result<()> {
    if round == 0 || work.edited.is_none() {
        let _ = fs::remove_dir_all(folder);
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
