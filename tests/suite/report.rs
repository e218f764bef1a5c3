//! What the user sees.

use std::process::Stdio;

use xtask::terminal::Terminal;

use crate::support::*;

#[test]
fn a_run_that_went_well_is_short_and_plain() {
    let (unit, bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    unit.edit("b.mjs", "one", "two");
    let run = unit.run("").exits(0);
    let expected = format!(
        "unit
  checked   4 modules, 3 imports
  stamped   b.mjs → a.mjs → extension.mjs
  applied   verified   pid {} (node) evaluated extension.mjs with a.mjs?v={}",
        bot.pid(),
        unit.stamp("extension.mjs", "a.mjs")
    );
    assert_eq!(run.stdout.rsplit_once(" in ").unwrap().0, expected);
    assert_eq!(run.stderr, "");
    assert_eq!(unit.run("--quiet").exits(0).stdout, "");
}

#[test]
fn an_error_shows_the_source_and_the_next_step() {
    let unit = Scratch::new(CHAIN);
    unit.edit("a.mjs", "{ value }", "{ valeu as value }");
    let expected = r#"error: `./b.mjs` does not export `valeu`
 --> a.mjs:1:10
  |
1 | export { valeu as value } from "./b.mjs";
  |          ^^^^^
help: did you mean `value`?"#;
    unit.run("check --quiet").exits(1).says(expected);
}

#[test]
fn json_has_a_version_and_the_exit_code_even_for_an_error() {
    let unit = Scratch::new(CHAIN);
    for (line, code) in [("--json", 3), ("check --json", 0), ("--json nowhere", 2)] {
        let run = unit.run(line).exits(code);
        assert_eq!(
            (run.json()["version"].clone(), run.json()["exit"].clone()),
            (1.into(), code.into())
        );
        assert_eq!(run.stderr, "");
    }
}

#[test]
fn text_from_files_and_processes_cannot_steer_the_terminal() {
    let (unit, _bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    for source in ["throw new Error('\\x1b]0;title\\x07');", "import './\x1b]0;title\x07.mjs';"] {
        unit.write("b.mjs", format!("export const value = 1; {source}"));
        let output = unit.tool(&["--settle=0"]).env("CLICOLOR_FORCE", "1").output().unwrap();
        let run = Run::from(output).exits(1).says("title");
        assert!(!(run.stdout + &run.stderr).contains("\x1b]"));
    }
}

#[test]
fn a_terminal_gets_colour_and_a_live_line() {
    let (unit, bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    unit.edit("b.mjs", "one", "two");
    let mut terminal = Terminal::start(unit.tool(&["--settle=0.2"])).unwrap();
    assert_eq!(terminal.finish().unwrap(), Some(0));
    let screen = terminal.screen();
    let (live, report) = screen.rsplit_once("\r\x1b[K").unwrap();
    assert!(live.contains(&format!("watching pid {}", bot.pid())), "{screen:?}");
    assert!(report.contains("\x1b[32mverified"), "{screen:?}");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let unit = Scratch::new(CHAIN);
    for command in ["probe", "bump"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = unit.tool(&[command]).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!(Run::from(output).exits(0).stderr, "");
    }
}
