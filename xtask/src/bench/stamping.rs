//! `bump` and `check` beside ast-grep, and `bump` beside a script and sed.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use xtask::{copy_folder, repository, tools};

use super::{Scratch, Target, Times, WARM_UP, row, time};

#[derive(Clone, Copy, PartialEq)]
enum Contender {
    Ours,
    AstGrep,
    Lexer,
    Sed,
}

struct Work<'a> {
    title: &'a str,
    input: &'a Path,
    /// The file to edit before each run; with none, each run starts from a fresh copy.
    edited: Option<&'a str>,
    /// Every contender must rewrite it.
    entry: &'a str,
    command: &'a str,
    rounds: usize,
    target: f64,
    /// The peers other than ast-grep.
    others: &'a [Contender],
}

pub fn run(scratch: &Scratch) -> Result<()> {
    let bridge = repository().join("test-fixtures/bridge");
    let lodash = tools::node_modules()?.join("lodash-es");
    let small = Work {
        title: "`bump` after one edit, 5 files",
        input: &bridge,
        edited: Some("lib/words.mjs"),
        entry: "extension.mjs",
        command: "bump",
        rounds: 200,
        target: 0.5,
        others: &[Contender::Lexer, Contender::Sed],
    };
    let large = Work {
        title: "`bump` after one edit, lodash-es",
        input: &lodash,
        edited: Some("_baseClamp.js"),
        entry: "lodash.js",
        rounds: 30,
        target: 0.25,
        others: &[Contender::Lexer],
        ..small
    };
    let check = Work { title: "`check`, lodash-es", command: "check", others: &[], ..large };
    let first = Work {
        title: "first `bump`, lodash-es",
        edited: None,
        rounds: 15,
        target: 1.0,
        others: &[],
        ..large
    };

    fs::write(scratch.path("hosts/lexer.mjs"), include_str!("lexer.mjs"))?;
    std::os::unix::fs::symlink(tools::node_modules()?, scratch.path("hosts/node_modules"))?;
    for (number, work) in [small, large, check, first].iter().enumerate() {
        compare(work, scratch, number)?;
    }
    Ok(())
}

fn compare(work: &Work, scratch: &Scratch, number: usize) -> Result<()> {
    let contenders = [Contender::Ours, Contender::AstGrep].iter().chain(work.others);
    let mut all: Vec<_> = contenders.map(|&one| (one, Times::default())).collect();
    for round in 0..WARM_UP + work.rounds {
        for (contender, times) in &mut all {
            // A first run gets a new folder, of which nothing is remembered or left to clear.
            let name =
                format!("{number}-{}-{}", *contender as u8, work.edited.map_or(round, |_| 0));
            let folder = scratch.path(&name);
            let mut command = contender.command(work, scratch, &name, round)?;
            prepare(work, &folder, round)?;
            let before = fs::read(folder.join(work.entry))?;
            if *contender == Contender::Ours && work.command == "check" {
                time(&mut scratch.ours(&name, "bump"))?;
            }
            times.0.push(time(&mut command)?);
            ensure!(fs::read(folder.join(work.entry))? != before, "{command:?} rewrote nothing");
        }
    }
    for (contender, times) in &all[1..] {
        let (name, target) = match contender {
            Contender::Lexer => ("es-module-lexer", Target::Ratio(0.5)),
            Contender::Sed => ("sed", Target::None),
            _ => ("ast-grep", Target::Ratio(work.target)),
        };
        row(work.title, &all[0].1, (name, times), target);
    }
    Ok(())
}

impl Contender {
    fn command(
        self,
        work: &Work,
        scratch: &Scratch,
        folder: &str,
        stamp: usize,
    ) -> Result<Command> {
        Ok(match self {
            Self::Ours => scratch.ours(folder, work.command),
            Self::AstGrep => {
                let program = tools::native_program("@ast-grep", "ast-grep")?;
                let mut command =
                    scratch.command(folder, program, "scan --update-all --inline-rules");
                command.arg(ast_grep_rule(stamp));
                command
            }
            Self::Lexer => {
                let node = super::hosts::node()?;
                scratch.command(folder, node, &format!("../hosts/lexer.mjs {} {stamp}", work.entry))
            }
            Self::Sed => {
                let script = format!(r#"s/\.mjs(\?v=[0-9]+)?"/.mjs?v={stamp}"/"#);
                let files = "extension.mjs commands.mjs";
                scratch.command(folder, "sed", &format!("-E -i.old {script} {files}"))
            }
        })
    }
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
fn ast_grep_rule(stamp: usize) -> String {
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
    rule.to_string()
}
