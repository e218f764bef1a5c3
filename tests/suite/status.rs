//! `status` and `graph`: what is running, told without touching it.

use std::fs::{File, FileTimes};

use nix::sys::signal::Signal;
use xtask::terminal::Terminal;

use crate::support::service::{Keeper, SERVICE};
use crate::support::{Bot, CHAIN, Host, Scratch, node, on_each_runtime, wait_until};

const REPORT: &str = r#"
import { writeFileSync } from "node:fs";
export const report = (more) => writeFileSync("state.json", JSON.stringify({ pid: process.pid, ...more }));
export const url = import.meta.url;
"#;

fn reporting() -> Scratch {
    let unit = Scratch::new(CHAIN);
    unit.write("a.mjs", unit.read("a.mjs") + REPORT);
    let activate =
        "import { report, url } from './a.mjs';\nexport const activate = () => report({ url });\n";
    unit.write("extension.mjs", unit.read("extension.mjs") + activate);
    unit.bump();
    unit
}

#[test]
fn two_edits_are_named_stamps_change_nothing_and_a_restart_is_verified() {
    let unit = Scratch::stamped(SERVICE);
    unit.write(
        "bump-reload.toml",
        "supervisor = 'respawn:keeper.mjs'\nchecks = ['touch ../ran']\n",
    );
    let _keeper = Keeper::start(&mut unit.keeper("probe"));
    let pid = unit.await_services(1)[0];
    unit.status("").is("verified");

    unit.edit("words.mjs", "one", "two");
    unit.edit("helper.cjs", "old", "new");
    let before = unit.snapshot();
    let consumer = unit.status("").is("stale").applied();
    assert_eq!(
        (&consumer["pid"], &consumer["next"]),
        (&pid.into(), &"run `bump-reload --restart`".into())
    );
    let text = unit.run("status").exits(1).says("under its parent").says("no terminal").stdout;
    for file in ["words.mjs", "helper.cjs"] {
        assert!(text.lines().any(|line| line.contains(file) && line.ends_with(" old")), "{file}");
    }
    assert!(
        text.contains("(outdated)") && unit.snapshot() == before && !unit.path("../ran").exists()
    );

    unit.bump();
    assert!(!unit.run("status").exits(1).stdout.contains("(outdated)"));
    assert_eq!(unit.services(), [(pid, "old one".into())]);
    unit.apply("--restart --yes").is("verified");
    unit.status("").is("verified");
    wait_until(|| unit.values() == ["new two"]);
}

#[test]
fn a_right_stamp_over_wrong_bytes_is_stale_and_an_old_stamp_over_right_ones_is_not() {
    on_each_runtime(|runtime| {
        let unit = Scratch::stamped(CHAIN);
        unit.edit("b.mjs", "one", "two");
        let mut bot = unit.start(runtime, Host::Hot);
        unit.status("").is("verified");
        unit.edit("b.mjs", "two", "one");
        unit.run("check").exits(0);
        assert_eq!(unit.status("").is("stale").applied()["files"][0], "b.mjs");
        assert_eq!((bot.value(), bot.ask("loads")), ("two".into(), "1".into()));
    });
}

#[test]
fn a_start_time_allows_for_a_kept_mtime_and_for_a_reload() {
    let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Plain);
    let by_pid = format!("--pid {}", bot.pid());
    unit.status(&by_pid).is("inferred");
    let then = unit.path("b.mjs").metadata().unwrap().modified().unwrap();
    unit.edit("b.mjs", "one", "two");
    File::open(unit.path("b.mjs")).unwrap().set_times(FileTimes::new().set_modified(then)).unwrap();
    unit.status(&by_pid).is("stale").says("no reload can have loaded b.mjs");

    unit.bump();
    unit.status(&by_pid).is("unknown").says("may have reloaded since");
    assert_eq!(bot.ask("loads"), "1");
}

#[test]
fn a_state_file_counts_only_for_a_stamp_that_covers_the_edit() {
    let unit = reporting();
    let mut bot = unit.start(&node(), Host::Plain);
    let flags = format!("--pid {} --state-file state.json", bot.pid());
    unit.status(&flags).is("verified");

    // It reloads, gets the cached module, and reports that one's stamp afresh.
    unit.edit("b.mjs", "one", "two");
    bot.ask("reload()");
    assert_eq!(bot.value(), "one");
    unit.status(&flags).is("stale");
    unit.bump();
    unit.status(&flags).is("stale");
    bot.ask("reload()");
    assert_eq!(bot.value(), "two");
    unit.status(&flags).is("verified");
}

#[test]
fn a_marker_shows_old_code_by_its_absence_and_never_vouches_for_a_later_edit() {
    let unit = reporting();
    unit.edit("extension.mjs", "{ url }", "{}");
    let config = "state-file = 'state.json'\nstate-field = 'schema.version=2'\nlog-file = 'log'\nlog-line = 'codec ready'\n";
    unit.write("bump-reload.toml", config);
    let mut old = unit.start(&node(), Host::Plain);
    let status = |bot: &Bot| unit.status(&format!("--pid {}", bot.pid()));
    status(&old).is("stale").says("does not write `schema.version=2`");

    unit.edit("extension.mjs", "report({})", "report({ schema: { version: 2 } })");
    old.ask("reload()");
    status(&old).is("unknown").says("says nothing of later edits");
    let new = unit.start(&node(), Host::Plain);
    status(&new).is("inferred").says("state file: `schema.version=2` is there, with its PID");

    std::fs::remove_file(unit.path("state.json")).unwrap();
    unit.write("log", "[1] codec ready\n");
    status(&new).is("inferred").says("without its PID");
    unit.write("log", format!("[1] codec ready\n[{}] codec ready\n", new.pid()));
    status(&new).is("inferred").says("log: `codec ready` is there, with its PID");
}

#[test]
fn a_lock_that_is_dead_or_names_another_session_is_told_and_so_is_an_orphan() {
    let (unit, mut orphan) = Scratch::running(CHAIN, &node(), Host::Plain);
    unit.write("consumer.lock", i32::MAX.to_string());
    unit.run("status")
        .exits(3)
        .says("which is not running")
        .says(&format!("pid {} (node) is a guess", orphan.pid()));

    unit.edit("b.mjs", "one", "two");
    let owner = unit.start(&node(), Host::Plain);
    unit.write("consumer.lock", owner.pid().to_string());
    let report = unit
        .status("")
        .is("inferred unknown")
        .says(&format!("pid {} (node) may be an orphan", orphan.pid()));
    report.says("started before the last change to b.mjs");
    let inside = orphan.ask(
        "process.getBuiltinModule('child_process').spawnSync(process.env.TOOL, ['status']).stdout",
    );
    assert!(
        inside.contains(&format!(
            "not pid {} (node), the session that runs this command",
            orphan.pid()
        )),
        "{inside}"
    );

    let long_ago = FileTimes::new().set_modified(std::time::SystemTime::UNIX_EPOCH);
    File::open(unit.path("consumer.lock")).unwrap().set_times(long_ago).unwrap();
    unit.run("status").says("is now another process");
}

#[test]
fn a_guess_is_marked_and_never_signalled() {
    let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Plain);
    let (_other, _unrelated) = Scratch::running(CHAIN, &node(), Host::Plain);
    unit.write("bump-reload.toml", "accept-inferred = true\nsignal = 'HUP'\n");
    let guess =
        unit.status("--inspect --yes").is("unknown").says("name the process with `--pid").applied();
    assert_eq!((&guess["pid"], &guess["is_guess"]), (&bot.pid().into(), &true.into()));
    assert_eq!(bot.ask("process.getBuiltinModule('inspector').url() + ' ' + loads"), "undefined 1");
}

#[test]
fn a_symlinks_former_target_is_seen_without_a_probe_even_after_a_rollback() {
    let unit = Scratch::stamped(CHAIN);
    xtask::copy_folder(&unit.unit, &unit.top.join("newer")).unwrap();
    let current = unit.top.join("current");
    std::os::unix::fs::symlink("newer", &current).unwrap();
    let bot = Bot::start(unit.host(&node(), Host::Plain).arg(current.join("extension.mjs")));
    std::fs::remove_file(&current).unwrap();
    std::os::unix::fs::symlink("unit", &current).unwrap();
    let flags = format!("../current --pid {}", bot.pid());
    unit.status(&flags).is("stale").says("former target");
    unit.apply(&format!("{flags} --signal HUP")).is("stale").says("needs a restart");
}

#[test]
fn a_folder_that_is_renamed_into_place_counts_as_changed() {
    let unit = reporting();
    unit.add("--- b.mjs\nexport { value } from './lib/word.cjs';\n--- lib/word.cjs\nexports.value = 'one';\n--- next/word.cjs\nexports.value = 'two';");
    unit.bump();
    let mut bot = unit.start(&node(), Host::Plain);
    std::fs::rename(unit.path("lib"), unit.path("old")).unwrap();
    std::fs::rename(unit.path("next"), unit.path("lib")).unwrap();
    let flags = format!("--pid {} --state-file state.json --signal HUP", bot.pid());
    unit.status(&flags).is("stale");
    unit.apply(&flags).is("stale");
    assert_eq!(bot.value(), "one");
}

#[test]
fn a_verify_command_is_not_run_and_only_its_last_result_counts() {
    let (unit, _bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    unit.write("bump-reload.toml", "verify = 'echo >> ../runs; test -e ../healthy'\n");
    unit.status("").is("unknown");
    unit.apply("").is("failed");
    unit.status("").is("unknown");
    unit.write("../healthy", "");
    unit.apply("").is("verified");
    unit.status("").is("verified");
    assert_eq!(unit.read("../runs"), "\n\n");
}

#[test]
fn outside_any_project_every_known_consumer_is_listed() {
    let unit = Scratch::stamped(CHAIN);
    unit.run("status ../home").exits(3).says("no consumer is known");
    let mut command = unit.host(&node(), Host::Hot);
    command.arg("extension.mjs");
    let mut at_terminal = Terminal::start(command).unwrap();
    at_terminal.press("6 * 7\n").unwrap();
    at_terminal.wait_for("42").unwrap();
    unit.write("../second/main.mjs", "export const value = 1;\n");
    let plain = Bot::start(unit.host(&node(), Host::Plain).arg("../second/main.mjs"));
    unit.apply(&format!("../second --entry ../second/main.mjs --pid {}", plain.pid()))
        .is("inferred");

    unit.edit("b.mjs", "one", "two");
    unit.status("../home").is("inferred stale");
    unit.run("status ../home").says(&format!("pid {}", at_terminal.pid())).says(", terminal ");
}

#[test]
fn a_stopped_consumer_does_not_hold_it_up() {
    let (unit, bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    bot.signal(Signal::SIGSTOP);
    unit.status("--timeout 600").is("unknown").says("does not answer");
}

#[test]
fn graph_shows_the_tree_and_why_a_file_is_in_it() {
    let unit = Scratch::new(&format!(
        "{CHAIN}--- helper.cjs\nexports.x = 1;\n--- unused.mjs\n--- node_modules/p/index.js"
    ));
    unit.write(
        "b.mjs",
        "import 'p';\nimport './helper.cjs';\nimport('./state.mjs');\nexport const value = 1;\n",
    );
    unit.run("bump --set 7").exits(0);
    let tree = "  extension.mjs  (entry)
    a.mjs?v=7  (line 1)
      b.mjs?v=7  (line 1)
        p  (line 1, restart-only: a package)
        helper.cjs  (line 2, restart-only: CommonJS)
        state.mjs?v=7  (line 3, dynamic)
    state.mjs?v=7  (line 2, see above)
";
    assert!(unit.run("graph").exits(0).stdout.ends_with(tree));
    let chain = "imports, 1 restart-only\n  extension.mjs  (entry)\n    state.mjs?v=7  (line 2)\n";
    assert!(unit.run("graph --why state.mjs").exits(0).stdout.ends_with(chain));
    unit.run("graph --why unused.mjs").exits(0).says("no entry leads to unused.mjs");
}
