//! Applications that call `hot()`.

use std::fs;

use nix::sys::signal::Signal;

use crate::support::*;

#[test]
fn an_edit_reaches_the_process_and_other_modules_keep_their_state() {
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(CHAIN, runtime, Host::Hot);
        bot.ask("ext.state.count = 7");
        unit.edit("b.mjs", "one", "two");
        let run = unit.apply("").is("verified");
        assert_eq!(run.written(), ["a.mjs", "extension.mjs"]);
        assert_eq!(run.applied()["pid"], bot.pid());
        assert_eq!(bot.ask("[ext.value, ext.state.count, loads]"), "two,7,2");
    });
}

#[test]
fn a_process_that_started_before_any_stamp_is_brought_up_to_date() {
    on_each_runtime(|runtime| {
        let unit = Scratch::new(CHAIN);
        let mut bot = unit.start(runtime, Host::Hot);
        unit.edit("b.mjs", "one", "two");
        unit.apply("").is("verified");
        assert_eq!(bot.value(), "two");
    });
}

#[test]
fn a_save_that_changes_nothing_writes_and_reloads_nothing() {
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(CHAIN, runtime, Host::Hot);
        unit.edit("b.mjs", "one", "one");
        unit.edit("extension.mjs", "value", "value");
        assert!(unit.apply("").is("verified").written().is_empty());
        assert_eq!(bot.ask("loads"), "1");
    });
}

#[test]
fn an_undo_evaluates_the_first_version_again() {
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(CHAIN, runtime, Host::Hot);
        let first = [unit.stamp("a.mjs", "b.mjs"), unit.stamp("extension.mjs", "a.mjs")];
        for (from, to) in [("one", "two"), ("two", "one")] {
            unit.edit("b.mjs", from, to);
            unit.apply("").is("verified");
        }
        assert_eq!(bot.ask("[ext.value, evaluations]"), "one,3");
        let now = [unit.stamp("a.mjs", "b.mjs"), unit.stamp("extension.mjs", "a.mjs")];
        assert_eq!(now, first.map(|stamp| stamp + ".2"));
        unit.run("check").exits(0);
        assert!(unit.apply("").is("verified").written().is_empty());

        unit.edit("b.mjs", "one", "three");
        unit.apply("").is("verified");
        assert!(!unit.stamp("a.mjs", "b.mjs").contains('.'));
    });
}

#[test]
fn a_module_that_threw_loads_once_the_outside_cause_is_mended() {
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(CHAIN, runtime, Host::Hot);
        unit.write(
            "b.mjs",
            "import fs from 'node:fs'; export const value = fs.readFileSync('word', 'utf8');",
        );
        let run = unit.apply("").is("failed").says("ENOENT");
        assert_eq!(run.applied()["old_code_serves"], true);
        assert_eq!(bot.value(), "one");

        unit.write("word", "two");
        unit.apply("").is("verified");
        assert_eq!(bot.value(), "two");
    });
}

#[test]
fn a_url_first_read_with_an_unstamped_edit_is_not_trusted() {
    on_each_runtime(|runtime| {
        let unit = Scratch::new(CHAIN);
        unit.bump();
        unit.edit("b.mjs", "one", "draft");
        let mut bot = unit.start(runtime, Host::Hot);
        unit.edit("b.mjs", "draft", "one");
        unit.apply("").is("verified");
        assert_eq!(bot.value(), "one");
    });
}

#[test]
fn an_edit_to_the_entry_alone_runs_the_entry_again() {
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(CHAIN, runtime, Host::Hot);
        unit.edit("extension.mjs", "export { state }", "export const extra = 5;\nexport { state }");
        assert!(unit.apply("").is("verified").written().is_empty());
        assert_eq!(bot.ask("[ext.extra, evaluations]"), "5,1");
    });
}

#[test]
fn a_throw_in_on_swap_fails_and_leaves_the_old_module_current() {
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(CHAIN, runtime, Host::Hot);
        let before = unit.read("extension.mjs");
        unit.write("extension.mjs", "export function activate() { throw new Error('no port'); }");
        unit.apply("").is("failed").says("no port");
        assert_eq!(bot.value(), "one");

        // The failed swap may have stopped the old module, so it is swapped in anew.
        unit.write("extension.mjs", before);
        unit.apply("").is("verified");
        assert_eq!(bot.ask("loads"), "3");
    });
}

#[test]
fn a_load_that_never_ends_is_pending_and_does_not_block_the_next() {
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(CHAIN, runtime, Host::Hot);
        unit.edit("b.mjs", "\"one\"", "await new Promise(() => {})");
        unit.apply("--timeout 0.5").is("pending");
        unit.edit("b.mjs", "await new Promise(() => {})", "'two'");
        unit.apply("").is("verified");
        assert_eq!(bot.value(), "two");
    });
}

#[test]
fn a_process_that_dies_after_reporting_has_failed() {
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(CHAIN, runtime, Host::Hot);
        unit.edit("b.mjs", "\"one\";", "'two'; setTimeout(() => process.exit(1), 200);");
        unit.apply("--settle 20").is("failed").says("died");
        wait_until(|| !bot.0.is_running());
        unit.apply("").is("absent");
    });
}

#[test]
fn json_and_lazy_imports_are_refreshed_and_one_not_yet_run_does_not_count() {
    let fixture = r#"
--- extension.mjs
import data from "./데이터 1.json" with { type: "json" };
export const value = data.word;
export const lazy = async () => (await import(`./lazy.mjs`)).word;
--- 데이터 1.json
{ "word": "one" }
--- lazy.mjs
export const word = "one";
"#;
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(fixture, runtime, Host::Hot);
        for (from, to) in [("one", "two"), ("two", "one")] {
            unit.edit("데이터 1.json", from, to);
            unit.edit("lazy.mjs", from, to);
            unit.apply("").is("verified");
            assert_eq!([bot.value(), bot.ask("ext.lazy()")], [to, to]);
        }
    });
}

#[test]
fn a_lazy_import_that_read_an_undone_edit_gets_a_new_url() {
    let fixture =
        "--- extension.mjs\nexport const lazy = async () => (await import('./lazy.mjs')).word;
--- lazy.mjs\nexport const word = 'one';";
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(fixture, runtime, Host::Hot);
        unit.edit("lazy.mjs", "one", "draft");
        assert_eq!(bot.ask("ext.lazy()"), "draft");
        unit.edit("lazy.mjs", "draft", "one");
        unit.apply("").is("verified");
        assert_eq!(bot.ask("ext.lazy()"), "one");
    });
}

#[test]
fn typescript_is_refreshed_where_the_runtime_loads_it() {
    let fixture = r#"
--- package.json
{ "type": "module" }
--- extension.mjs
export { value } from "./typed.ts";
--- typed.ts
import type { Word } from "./types.ts";
export const value: Word = "one";
--- types.ts
export type Word = string;
"#;
    on_each_runtime(|runtime| {
        if runtime.runs_typescript() {
            let (unit, mut bot) = Scratch::running(fixture, runtime, Host::Hot);
            unit.edit("typed.ts", "one", "two");
            unit.apply("").is("verified");
            assert_eq!(bot.value(), "two");
        }
    });
}

#[test]
fn a_module_that_was_dropped_from_the_unit_no_longer_counts() {
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(CHAIN, runtime, Host::Hot);
        unit.write("extension.mjs", "export { value } from './b.mjs';");
        fs::remove_file(unit.path("a.mjs")).unwrap();
        unit.edit("b.mjs", "one", "two");
        unit.apply("").is("verified");
        assert_eq!(bot.value(), "two");
    });
}

#[test]
fn each_consumer_gets_its_own_verdict_and_a_current_one_is_left_alone() {
    let (unit, mut old) = Scratch::running(CHAIN, &node(), Host::Hot);
    let mut deaf = unit.start(&node(), Host::Preloaded);
    unit.edit("b.mjs", "one", "two");
    unit.bump();
    let mut fresh = unit.start(&node(), Host::Hot);
    unit.apply("").is("stale verified verified");
    assert_eq!([old.value(), deaf.value(), fresh.ask("loads")], ["two", "one", "1"]);
}

#[test]
fn with_pid_no_other_consumer_is_touched_but_each_is_judged() {
    let (unit, mut named) = Scratch::running(CHAIN, &node(), Host::Hot);
    let mut other = unit.start(&node(), Host::Hot);
    unit.edit("b.mjs", "one", "two");
    unit.apply(&format!("--pid {}", named.pid())).is("stale verified");
    assert_eq!([named.value(), other.value()], ["two", "one"]);
}

#[test]
fn a_stopped_process_is_pending_and_reloads_when_it_goes_on() {
    let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    bot.signal(Signal::SIGSTOP);
    unit.apply("--timeout 0.3").is("unknown");
    unit.edit("b.mjs", "one", "two");
    unit.apply("--timeout 0.3").is("pending");
    bot.signal(Signal::SIGCONT);
    wait_until(|| bot.value() == "two");
    unit.apply("").is("verified");
}

#[test]
fn run_from_inside_the_process_it_is_pending_until_the_process_is_free() {
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(CHAIN, runtime, Host::Hot);
        unit.edit("b.mjs", "one", "two");
        let run = "process.getBuiltinModule('child_process').spawnSync(process.env.TOOL, ['--timeout', '600'])";
        let answer = bot.ask(&format!("(run => run.status + ' ' + run.stdout)({run})"));
        assert!(answer.starts_with("3 ") && answer.contains("pending"), "{answer}");
        wait_until(|| bot.value() == "two");
    });
}

#[test]
fn a_worker_thread_is_a_consumer_of_its_own() {
    let unit = Scratch::new(CHAIN);
    unit.add(
        r#"
--- ../hosts/threads.mjs
import { once } from "node:events";
import { Worker, isMainThread, parentPort } from "node:worker_threads";
import { hot } from "./bump-reload.mjs";
import { serve } from "./serve.mjs";
if (isMainThread) {
  const worker = new Worker(new URL(import.meta.url));
  serve(() => ({ worker, ask: () => (worker.postMessage(0), once(worker, "message")) }));
} else {
  const extension = await hot(new URL("../unit/extension.mjs", import.meta.url));
  parentPort.on("message", () => parentPort.postMessage(extension.current.value));
}"#,
    );
    let mut bot = Bot::start(unit.command("node").arg("../hosts/threads.mjs"));
    assert_eq!(bot.ask("ask()"), "one");
    unit.edit("b.mjs", "one", "two");
    assert!(unit.apply("").is("verified").applied()["thread"].is_number());
    assert_eq!(bot.ask("ask()"), "two");
    bot.ask("worker.terminate()");
    unit.apply("").is("absent");
}

#[test]
fn the_probe_prints_nothing_and_keeps_nothing_alive_even_without_a_state_folder() {
    let script = "import { hot } from '../hosts/bump-reload.mjs';
console.log((await hot(new URL('../unit/extension.mjs', import.meta.url))).current.value);";
    on_each_runtime(|runtime| {
        let unit = Scratch::new(CHAIN);
        unit.write("../hosts/once.mjs", script);
        for state in [unit.top.join("state"), unit.path("a.mjs/impossible")] {
            let mut command = unit.command(&runtime.program);
            let output =
                command.arg("../hosts/once.mjs").env("BUMP_RELOAD_STATE_DIR", state).output();
            let run = Run::from(output.unwrap()).exits(0);
            assert_eq!([run.stdout, run.stderr], ["one\n", ""]);
        }
        assert_eq!(fs::read_dir(unit.top.join("state/probes")).unwrap().count(), 0);
    });
}

#[test]
fn a_deleted_state_folder_is_rebuilt_with_all_that_the_process_has_seen() {
    let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    unit.edit("b.mjs", "one", "two");
    unit.apply("").is("verified");
    fs::remove_dir_all(unit.state()).unwrap();
    wait_until(|| unit.probe_file(&bot, "sock").exists());
    unit.edit("b.mjs", "two", "one");
    unit.apply("").is("verified");
    assert_eq!(bot.ask("[ext.value, evaluations]"), "one,3");
}

#[test]
#[cfg(target_os = "linux")]
fn a_state_folder_with_a_long_path_works() {
    on_each_runtime(|runtime| {
        let unit = Scratch::new(CHAIN);
        let state = ("BUMP_RELOAD_STATE_DIR", unit.top.join("long".repeat(30)));
        let mut bot =
            Bot::start(unit.host(runtime, Host::Hot).arg("extension.mjs").envs([state.clone()]));
        unit.edit("b.mjs", "one", "two");
        Run::from(unit.tool(&["--json", "--settle=0"]).envs([state]).output().unwrap())
            .is("verified");
        assert_eq!(bot.value(), "two");
    });
}

#[test]
fn a_damaged_journal_proves_nothing() {
    let (unit, bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    let journal = format!("../home/.local/state/bump-reload/probes/{}-0.journal", bot.pid());
    unit.edit(&journal, "\"evaluated\"", "no sense at all");
    unit.apply("").is("unknown").says("damaged");
}

#[test]
fn an_on_swap_that_never_returns_is_named() {
    let (unit, _bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    let before = unit.read("extension.mjs");
    for text in ["export const activate = () => new Promise(() => {});", &before] {
        unit.write("extension.mjs", text);
        unit.apply("--timeout 0.5").is("pending").says("onSwap");
    }
}

#[test]
fn a_guarded_import_may_fail_unless_it_used_to_load() {
    let fixture = "--- extension.mjs
try { await import('./main.mjs'); } catch {}
await import('./never.mjs').catch(() => {});
--- main.mjs\nglobalThis.handler = 'one';\n--- never.mjs\nthrow new Error('not on this platform');";
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(fixture, runtime, Host::Hot);
        assert!(unit.apply("").is("verified").written().is_empty());
        unit.edit("main.mjs", "'one'", "oops()");
        unit.apply("").is("failed").says("oops");
        assert_eq!(bot.ask("handler"), "one");
    });
}
