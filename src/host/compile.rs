//! Having the consumer's own runtime compile files without running them: swc accepts too much.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use super::command::{self, Failure};
use crate::error::{Context, Error, Result};
use crate::graph::{Code, Format, Place, Problem, Source};
use crate::probe::Runtime;
use crate::process::Process;
use crate::tree::disk::without_bom;

const SCRIPT: &str = include_str!("compile.cjs");
const LIMIT: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq)]
pub struct Compiler {
    program: PathBuf,
    runtime: Runtime,
}

impl Compiler {
    /// The process's own executable if that is plain Node or Bun. Any other might start the
    /// application again, so then the runtime comes from `PATH`.
    pub fn of(process: &Process, runtime: Runtime) -> Self {
        let own =
            process.own_executable().zip(process.runtime_name()).map(|((program, _), name)| Self {
                program,
                runtime: if name == "bun" { Runtime::Bun } else { Runtime::Node },
            });
        let name = if runtime == Runtime::Bun { "bun" } else { "node" };
        own.unwrap_or(Self { program: name.into(), runtime })
    }

    /// The same for every process that runs one binary.
    pub fn identity(&self) -> PathBuf {
        std::fs::read_link(&self.program).unwrap_or_else(|_| self.program.clone())
    }

    pub fn compile(&self, sources: &[&Source], on_wait: impl Fn()) -> Result<Option<Problem>> {
        let mut command = Command::new(&self.program);
        if self.runtime == Runtime::Node {
            command.args(["--no-warnings", "--experimental-vm-modules", "--input-type=commonjs"]);
        }
        // Preloads, from the environment or a bunfig.toml, would run the user's code.
        command.args(["-e", SCRIPT]).env_remove("NODE_OPTIONS").env_remove("BUN_OPTIONS");
        command.env_remove("FORCE_COLOR").current_dir("/");
        command.stdin(input(sources).cannot("prepare the input for", &self.program)?);
        let failure = command::run(&mut command, LIMIT, on_wait).map_err(|error| {
            error.help("the new code is compiled before any reload; put the runtime on PATH")
        })?;
        failure.map(|failure| self.explain(&failure, sources)).transpose()
    }

    fn explain(&self, failure: &Failure, sources: &[&Source]) -> Result<Problem> {
        syntax_error(&failure.output, sources).ok_or_else(|| {
            let program = self.identity();
            Error::new(format!("{} {}: {}", program.display(), failure.how, failure.last_lines()))
        })
    }
}

fn input(sources: &[&Source]) -> std::io::Result<std::fs::File> {
    let describe = |source: &&Source| {
        let extension = source.path.extension().unwrap_or_default().to_string_lossy();
        json!({ "text": without_bom(&source.text), "extension": extension, "isModule": source.format == Format::Esm })
    };
    let mut file = tempfile::tempfile()?;
    file.write_all(&serde_json::to_vec(&sources.iter().map(describe).collect::<Vec<_>>())?)?;
    file.rewind()?;
    Ok(file)
}

/// Reads Node's report of an uncaught error: `NAME:LINE`, the line, a caret, then the message.
fn syntax_error(output: &str, sources: &[&Source]) -> Option<Problem> {
    let mut lines = output.split_once("bump-reload-source-")?.1.lines();
    let (index, line) = lines.next()?.split_once(':')?;
    let (source, line): (&Source, usize) =
        (sources.get(index.parse::<usize>().ok()?)?, line.parse().ok()?);
    let column = lines.nth(1)?.find('^').unwrap_or(0);
    let message = lines.find(|line| line.contains("Error: "))?;
    let text = without_bom(&source.text).lines().nth(line.saturating_sub(1)).unwrap_or_default();
    Some(Problem::error(Code::Syntax, message.trim_start_matches("SyntaxError: ")).at(place(
        &source.path,
        line,
        text,
        column,
    )))
}

fn place(file: &Path, line: usize, text: &str, column: usize) -> Place {
    let start = text.char_indices().nth(column).map_or(0, |(at, _)| at);
    Place::new(file, line, text, start..start + 1)
}
