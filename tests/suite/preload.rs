//! Unmodified hosts with the probe given to `--import`.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::*;

const HUP: &str = "--signal HUP";

#[test]
fn the_hosts_own_reload_runs_old_code_until_the_chain_is_stamped() {
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(CHAIN, runtime, Host::Preloaded);
        unit.edit("b.mjs", "one", "two");
        assert_eq!([bot.ask("reload()"), bot.value()], ["Reloaded", "one"]);
        unit.apply(HUP).is("verified");
        assert_eq!(bot.value(), "two");
        unit.apply(HUP).is("verified");
        assert_eq!(bot.ask("loads"), "3");
    });
}

#[test]
fn with_no_signal_it_is_stale_until_the_user_reloads() {
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(CHAIN, runtime, Host::Preloaded);
        unit.edit("b.mjs", "one", "two");
        let run = unit.apply("").is("stale").says("--signal");
        assert_eq!(run.applied()["files"], serde_json::json!(["b.mjs", "a.mjs", "extension.mjs"]));
        assert_eq!(bot.ask("loads"), "1");
        bot.ask("reload()");
        unit.apply("").is("verified");
        assert_eq!(bot.value(), "two");
    });
}

#[test]
fn an_error_that_the_host_swallows_is_failed_and_a_mend_recovers() {
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(CHAIN, runtime, Host::Preloaded);
        unit.edit(
            "b.mjs",
            "\"one\";",
            "'two'; if (!globalThis.mended) throw new Error('no token');",
        );
        unit.apply(HUP).is("failed").says("no token");
        assert_eq!(bot.value(), "one");
        bot.ask("globalThis.mended = true");
        unit.apply(HUP).is("verified");
        assert_eq!(bot.value(), "two");
    });
}

#[test]
fn a_missing_package_is_failed() {
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(CHAIN, runtime, Host::Preloaded);
        // With no node_modules at all, Bun would try to fetch it.
        unit.write("node_modules/.keep", "");
        unit.edit("b.mjs", "export", "import 'not-installed';\nexport");
        unit.apply(HUP).is("failed").says("not-installed");
        assert_eq!(bot.value(), "one");
    });
}

#[test]
fn a_host_that_imports_the_same_url_again_stays_stale() {
    on_each_runtime(|runtime| {
        let unit = Scratch::new(CHAIN);
        unit.bump();
        let mut bot = Bot::start(
            unit.host(runtime, Host::Preloaded).arg("extension.mjs").env("SAME_URL", "1"),
        );
        unit.edit("extension.mjs", "export { state }", "export const extra = 5;\nexport { state }");
        unit.apply("--signal HUP --timeout 0.5").is("stale").says("new URL");
        assert_eq!(bot.ask("[loads, ext.extra]"), "2,");
    });
}

#[test]
fn a_host_that_runs_a_copy_is_stale_with_both_paths() {
    on_each_runtime(|runtime| {
        let unit = Scratch::new(CHAIN);
        unit.bump();
        let copy = unit.top.join("installed");
        xtask::copy_folder(&unit.unit, &copy).unwrap();
        let mut bot =
            Bot::start(unit.host(runtime, Host::Preloaded).arg(copy.join("extension.mjs")));
        unit.apply(HUP).is("absent");
        let run = unit.apply(&format!("{HUP} --pid {}", bot.pid())).is("stale");
        run.says(&format!(
            "runs {}/extension.mjs, not {}/extension.mjs",
            copy.display(),
            unit.unit.display()
        ));
        assert_eq!(bot.ask("loads"), "1");
    });
}

#[test]
fn a_copy_in_a_folder_of_the_same_name_is_found_unasked() {
    let unit = Scratch::new(CHAIN);
    xtask::copy_folder(&unit.unit, &unit.top.join("home")).unwrap();
    let mut bot = Bot::start(unit.host(&node(), Host::Hot).arg("../home/unit/extension.mjs"));
    unit.apply(HUP).is("stale").says("home/unit/extension.mjs");
    assert_eq!(bot.ask("loads"), "1");
}

#[test]
fn a_process_on_a_symlinks_former_target_is_stale_beside_a_current_one() {
    on_each_runtime(|runtime| {
        for host in [Host::Hot, Host::Preloaded] {
            let unit = Scratch::new(CHAIN);
            unit.bump();
            xtask::copy_folder(&unit.unit, &unit.top.join("former")).unwrap();
            let link = unit.top.join("current");
            symlink("former", &link).unwrap();
            let _old = Bot::start(unit.host(runtime, host).arg(link.join("extension.mjs")));
            fs::remove_file(&link).unwrap();
            symlink("unit", &link).unwrap();
            let _new = unit.start(runtime, host);
            unit.apply(HUP).is("stale verified").says("former/extension.mjs");
        }
    });
}

fn start_parent(unit: &Scratch, respawn: &str) -> Bot {
    let mut command = unit.command("node");
    command.arg("--import").arg(unit.probe()).args(["../hosts/parent.mjs", "extension.mjs"]);
    Bot::start(command.env("RESPAWN", respawn))
}

#[test]
fn where_a_child_holds_the_code_the_verdict_is_the_childs() {
    let unit = Scratch::new(CHAIN);
    let mut parent = start_parent(&unit, "");
    unit.edit("b.mjs", "one", "two");
    let run = unit.apply(&format!("{HUP} --pid {} --timeout 0.5", parent.pid())).is("stale");
    assert_eq!(run.applied()["pid"].to_string(), parent.ask("askChild('process.pid')"));
    assert_eq!([parent.ask("loads"), parent.ask("askChild('[ext.value, loads]')")], ["2", "one,1"]);
}

#[test]
fn a_child_that_the_host_starts_anew_is_verified() {
    let unit = Scratch::new(CHAIN);
    let mut parent = start_parent(&unit, "1");
    unit.edit("b.mjs", "one", "two");
    let run = unit.apply(&format!("{HUP} --pid {}", parent.pid())).is("verified");
    assert_eq!(run.applied()["pid"].to_string(), parent.ask("askChild('process.pid')"));
    assert_eq!(parent.ask("askChild('ext.value')"), "two");
}

#[test]
fn the_probe_leaves_commonjs_as_it_was() {
    let fixture = r#"
--- extension.mjs
import helper from "./helper.cjs";
import plain from "./plain.js";
export const value = [helper, plain.word, plain.sloppy];
--- helper.cjs
module.exports = [typeof require.cache, typeof require.resolve, require("./data.json").n];
--- plain.js
exports.word = "plain";
exports.sloppy = this === module.exports;
--- data.json
{ "n": 1 }
"#;
    on_each_runtime(|runtime| {
        let unit = Scratch::new(fixture);
        let without = unit.start(runtime, Host::Plain).value();
        assert_eq!(without, "object,function,1,plain,true");
        assert_eq!(unit.start(runtime, Host::Preloaded).value(), without);
    });
}

#[test]
fn resolving_the_entry_is_not_loading_it() {
    on_each_runtime(|runtime| {
        let unit = Scratch::new(CHAIN);
        unit.edit(
            "../hosts/reloading.mjs",
            "await ext.activate",
            "import.meta.resolve(entry.href);\nawait ext.activate",
        );
        let mut bot = unit.start(runtime, Host::Preloaded);
        unit.edit("b.mjs", "one", "two");
        unit.apply(HUP).is("verified");
        assert_eq!(bot.value(), "two");
    });
}

#[test]
fn the_probe_leaves_buns_own_ways_of_loading_as_they_were() {
    let fixture = "--- extension.mjs
import text from './text.mjs' with { type: 'text' };
import assigned from './assigned.ts';
export const value = [text.trim(), assigned.word];
--- text.mjs\nexport {};
--- assigned.ts\nimport type { Stats } from 'node:fs';\nexport = { word: 'one' };";
    on_each_runtime(|runtime| {
        if runtime.name == "bun" {
            let (_unit, mut bot) = Scratch::running(fixture, runtime, Host::Preloaded);
            assert_eq!(bot.value(), "export {};,one");
        }
    });
}

#[test]
fn a_host_that_is_taken_for_the_entry_is_told_what_to_pass() {
    let unit = Scratch::new(CHAIN);
    unit.write(
        "host.mjs",
        "import { serve } from '../hosts/serve.mjs';
let ext = await import('./extension.mjs');
process.on('SIGHUP', async () => (ext = await import('./extension.mjs?t=' + Date.now())));
serve(() => ({ ext }));",
    );
    let start =
        || Bot::start(unit.command("node").arg("--import").arg(unit.probe()).arg("host.mjs"));
    let first = start();
    unit.edit("b.mjs", "one", "two");
    unit.apply(HUP).is("stale").says("name that one with `--entry`");
    drop(first);
    let mut bot = start();
    unit.edit("b.mjs", "two", "three");
    unit.apply(&format!("{HUP} --entry extension.mjs")).is("verified");
    assert_eq!(bot.value(), "three");
}
