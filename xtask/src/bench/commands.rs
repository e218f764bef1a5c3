//! Every command, through the binary and the npm launcher, on a small and a large real package,
//! in a repository with a large `node_modules` and a long history.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use xtask::bot::Bot;
use xtask::{copy_folder, repository, tools};

use super::{Scratch, Times, WARM_UP, time};

const COMMITS: usize = 5_000;
const ROUNDS: usize = 7;

/// A folder of the repository, its entry, and a file deep below that.
struct Input {
    folder: &'static str,
    entry: &'static str,
    leaf: &'static str,
}

const INPUTS: [Input; 2] = [
    Input { folder: "repository/small", entry: "extension.mjs", leaf: "lib/words.mjs" },
    Input { folder: "repository/large", entry: "index.js", leaf: "toDate.js" },
];

/// Each command line, after the steps that give it something to do.
const WORK: &[(&str, &[Step])] = &[
    ("--settle=0", &[Step::Edit]),
    ("status", &[]),
    ("doctor", &[]),
    ("graph", &[]),
    ("init --dry-run", &[]),
    ("bump", &[Step::Edit]),
    ("check", &[]),
    ("check --base HEAD", &[]),
    ("bump --staged", &[Step::Edit, Step::Stage]),
    ("check --staged", &[]),
    ("strip", &[Step::Bump]),
    ("bump --entry index.html", &[Step::Edit]),
    ("merge ENTRY ENTRY ENTRY ENTRY", &[]),
    ("probe", &[]),
    ("completions bash", &[]),
];

enum Step {
    Edit,
    Stage,
    Bump,
}

pub fn run(scratch: &Scratch) -> Result<()> {
    set_up(scratch)?;
    let node = tools::node("24")?.context("this needs Node 24")?.program;
    let launcher = scratch.path("repository/node_modules/.bin/bump-reload");
    let start = |Input { folder, entry, .. }: &Input| {
        Bot::start(&mut scratch.command(folder, &node, &format!("../../hosts/hot.mjs {entry}")))
    };
    let mut bots = INPUTS.iter().map(start).collect::<Result<Vec<_>>>()?;

    println!(
        "\n| command | small | large | small, by npm | large, by npm |\n|{}",
        " --- |".repeat(5)
    );
    let mut edits = 0;
    for (line, steps) in WORK {
        let mut times: [Times; 4] = Default::default();
        for column in (0..WARM_UP + ROUNDS).flat_map(|_| 0..4) {
            let (input, bot) = (&INPUTS[column % 2], &mut bots[column % 2]);
            edits += 1;
            steps.iter().try_for_each(|step| step.take(scratch, input, edits))?;
            xtask::run(&mut Command::new("sync"))?;
            let line = line.replace("ENTRY", input.entry);
            let mut command = match column {
                0 | 1 => scratch.ours(input.folder, &line),
                _ => scratch.command(input.folder, &node, ""),
            };
            if column > 1 {
                command.arg(&launcher).args(line.split(' '));
            }
            times[column].0.push(time(&mut command).with_context(|| line.clone())?);
            ensure!(line != "--settle=0" || bot.ask("edit")? == edits.to_string(), "old code runs");
        }
        println!("| `{line}` | {} |", times.map(|one| one.to_string()).join(" | "));
    }
    Ok(())
}

impl Step {
    fn take(&self, scratch: &Scratch, input: &Input, number: usize) -> Result<()> {
        match self {
            Self::Edit => {
                let leaf = scratch.path(input.folder).join(input.leaf);
                let text = fs::read_to_string(&leaf)? + &format!("globalThis.edit = {number};\n");
                Ok(fs::write(leaf, text)?)
            }
            Self::Stage => xtask::run(&mut scratch.command(input.folder, "git", "add --update .")),
            Self::Bump => time(&mut scratch.ours(input.folder, "bump")).map(drop),
        }
    }
}

fn set_up(scratch: &Scratch) -> Result<()> {
    let (top, packages) = (scratch.path("repository"), tools::node_modules()?);
    fs::create_dir(&top)?;
    fs::write(top.join("package.json"), "{}")?;
    fs::write(top.join(".gitignore"), "node_modules\n")?;
    crate::dist::run(&scratch.tool, &scratch.path("dist"))?;
    crate::installs::npm_install(&scratch.path("dist"), &top)?;
    copy_folder(&repository().join("test-fixtures/bridge"), &top.join("small"))?;
    copy_folder(&packages.join("date-fns"), &top.join("large"))?;
    let git = |line: &str| scratch.command("repository", "git", line);
    time(&mut git("init --initial-branch=main"))?;
    write_history(&scratch.path("history"))?;
    xtask::run(git("fast-import --quiet").stdin(fs::File::open(scratch.path("history"))?))?;
    time(&mut git("reset --hard"))?;
    for Input { folder, entry, .. } in &INPUTS {
        let unit = scratch.path(folder);
        xtask::run(Command::new("cp").arg("-al").arg(&packages).arg(&unit))?;
        fs::write(unit.join("bump-reload.toml"), format!("entries = [{entry:?}]\n"))?;
        fs::write(unit.join("index.html"), format!("<script type=module src={entry}></script>"))?;
        time(&mut scratch.ours(folder, "bump"))?;
    }
    time(&mut git("add ."))?;
    time(&mut git("commit --message units")).map(drop)
}

/// For `git fast-import`.
fn write_history(file: &Path) -> Result<()> {
    let commit = |number: usize| {
        format!(
            "commit refs/heads/main\ncommitter bench <bench@example.invalid> {number} +0000\n\
             data 0\nM 100644 inline notes/{}/{number}.txt\ndata <<END\n{number}\nEND\n",
            number % 50
        )
    };
    Ok(fs::write(file, (0..COMMITS).map(commit).collect::<String>())?)
}
