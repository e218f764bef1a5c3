//! Naming a process, and what may and may not be sent to it.

use std::fs::File;
use std::time::{Duration, SystemTime};

use crate::support::*;

fn edited_under_a_plain_host() -> (Scratch, Bot) {
    let (unit, bot) = Scratch::running(CHAIN, &node(), Host::Plain);
    unit.edit("b.mjs", "one", "two");
    (unit, bot)
}

#[test]
fn with_no_consumer_it_stamps_and_is_absent() {
    let unit = Scratch::new(CHAIN);
    assert_eq!(unit.apply("").is("absent").written(), ["a.mjs", "extension.mjs"]);
}

#[test]
fn a_signal_with_no_evidence_is_unknown() {
    let (unit, mut bot) = edited_under_a_plain_host();
    let flags = format!("--pid {} --signal sighup", bot.pid());
    unit.apply(&flags).is("unknown");
    wait_until(|| bot.value() == "two");
    assert!(unit.apply(&flags).is("unknown").written().is_empty());
}

#[test]
fn without_evidence_an_undo_is_still_evaluated_again() {
    let (unit, mut bot) = edited_under_a_plain_host();
    unit.bump();
    bot.ask("reload()");
    unit.edit("b.mjs", "two", "one");
    unit.bump();
    unit.apply(&format!("--pid {} --signal HUP", bot.pid())).is("unknown");
    wait_until(|| bot.ask("[ext.value, evaluations]") == "one,3");
}

#[test]
fn a_process_that_started_after_the_last_change_is_inferred() {
    let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Plain);
    let flags = format!("--pid {} --signal HUP", bot.pid());
    unit.apply(&flags).is("inferred");
    unit.write("bump-reload.toml", "accept-inferred = true");
    unit.apply(&flags).exits(0).says("inferred");
    assert_eq!(bot.ask("loads"), "1");
}

#[test]
fn an_edit_that_keeps_the_old_mtime_is_seen() {
    let (unit, bot) = Scratch::running(CHAIN, &node(), Host::Plain);
    unit.edit("extension.mjs", "export { state }", "export { state as other }");
    let file = File::options().write(true).open(unit.path("extension.mjs")).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
    drop(file);
    unit.apply(&format!("--pid {}", bot.pid())).is("stale");
}

#[test]
fn there_is_no_default_signal() {
    let (unit, mut bot) = edited_under_a_plain_host();
    unit.apply(&format!("--pid {}", bot.pid())).is("stale").says("--signal");
    assert_eq!(bot.ask("loads"), "1");
}

#[test]
fn a_signal_without_a_handler_is_not_sent() {
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(CHAIN, runtime, Host::Plain);
        unit.edit("b.mjs", "one", "two");
        for signal in ["USR2", "ALRM", "WINCH"] {
            unit.apply(&format!("--pid {} --signal {signal}", bot.pid()))
                .is("stale")
                .says("no handler");
        }
        assert_eq!(bot.value(), "one");
    });
}

#[test]
fn signals_that_end_or_debug_a_process_are_refused() {
    let (unit, mut bot) = edited_under_a_plain_host();
    let before = unit.snapshot();
    for signal in ["TERM", "int", "SIGQUIT", "KILL", "USR1", "STOP", "9"] {
        unit.apply(&format!("--pid {} --signal {signal}", bot.pid())).exits(2);
    }
    for pid in ["0", "-1"] {
        unit.apply(&format!("--pid={pid} --signal WINCH")).exits(2);
    }
    assert_eq!(unit.snapshot(), before);
    assert_eq!(bot.ask("loads"), "1");
}

#[test]
fn a_pid_file_is_read_as_people_write_it() {
    let (unit, mut bot) = edited_under_a_plain_host();
    let pid = bot.pid();
    let forms = [
        ("bot.pid", format!("{pid}\n"), "--pid-file bot.pid"),
        ("bot.pid", format!("\u{feff} {pid}\r\n"), "--pid-file bot.pid"),
        ("consumer.lock", format!(r#"{{ "session": 1, "pid": {pid} }}"#), ""),
    ];
    for (round, (name, contents, flag)) in forms.iter().enumerate() {
        unit.write(name, contents);
        unit.apply(&format!("--signal HUP {flag}")).is("unknown");
        wait_until(|| bot.ask("loads") == (round + 2).to_string());
    }
    unit.write("consumer.lock", "locked");
    unit.apply("--signal HUP").exits(2).says("holds no PID");
    unit.bump();
}

#[test]
fn a_process_that_started_after_its_lock_was_written_gets_nothing() {
    let (unit, mut bot) = edited_under_a_plain_host();
    unit.write("consumer.lock", bot.pid().to_string());
    let lock = File::options().write(true).open(unit.path("consumer.lock")).unwrap();
    lock.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    unit.apply("--signal HUP").is("absent").says("another process");
    assert_eq!(bot.ask("loads"), "1");
}

#[test]
fn a_lock_whose_process_has_ended_is_absent() {
    let (unit, bot) = edited_under_a_plain_host();
    unit.write("consumer.lock", bot.pid().to_string());
    drop(bot);
    unit.apply("--signal HUP").is("absent").says("not running");
}

#[test]
fn a_handler_that_shuts_down_is_failed() {
    let (unit, mut bot) = edited_under_a_plain_host();
    bot.ask("process.on('SIGUSR2', () => process.exit()) && 0");
    unit.apply(&format!("--pid {} --signal USR2 --settle 20", bot.pid())).is("failed").says("died");
}

#[test]
fn what_only_the_runtime_rejects_stops_the_run_before_any_harm() {
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(CHAIN, runtime, Host::Plain);
        unit.write("b.mjs", "export const value = 'two';\nlet twice;\nlet twice;\n");
        let before = unit.snapshot();
        let run = unit.apply(&format!("--pid {} --signal HUP", bot.pid())).exits(1);
        assert_eq!(run.problems(), ["syntax b.mjs:3:5"]);
        assert_eq!(unit.snapshot(), before);
        assert_eq!(bot.ask("loads"), "1");
    });
}

#[test]
fn compiling_runs_nothing() {
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(CHAIN, runtime, Host::Hot);
        unit.edit("b.mjs", "export", "import fs from 'node:fs';\nfs.appendFileSync(`${import.meta.dirname}/ran`, `${process.pid} `);\nexport");
        unit.apply("").is("verified");
        assert_eq!(unit.read("ran"), bot.ask("process.pid") + " ");
    });
}

#[test]
fn a_dry_run_shows_the_diff_and_the_action_and_does_neither() {
    let (unit, mut bot) = edited_under_a_plain_host();
    let before = unit.snapshot();
    let run = unit.run(&format!("--dry-run --pid {} --signal HUP", bot.pid())).exits(0);
    run.says("+++ b/a.mjs").says("planned: SIGHUP");
    assert_eq!(unit.snapshot(), before);
    assert_eq!(bot.ask("loads"), "1");
}

#[test]
fn with_a_lock_only_its_owner_is_signalled() {
    let (unit, mut owner) = Scratch::running(CHAIN, &node(), Host::Preloaded);
    let mut other = unit.start(&node(), Host::Preloaded);
    unit.write("consumer.lock", owner.pid().to_string());
    unit.edit("b.mjs", "one", "two");
    unit.apply("--signal HUP").is("stale verified").says("does not name it");
    assert_eq!([owner.value(), other.ask("loads")], ["two", "1"]);
}
