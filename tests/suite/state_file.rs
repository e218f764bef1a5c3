//! Consumers with no probe, which write their stamp to a file.

use crate::support::*;

/// The entry's one import reports whenever the host activates it.
const REPORTING: &str = r#"
--- extension.mjs
export * from "./main.mjs";
--- main.mjs
import fs from "node:fs";
export { value } from "./leaf.mjs";
export function activate() {
  const pid = process.env.NO_PID ? undefined : process.pid;
  fs.writeFileSync("../state.json", JSON.stringify({ pid, url: import.meta.url }));
}
--- leaf.mjs
export const value = "one";
globalThis.evaluations = (globalThis.evaluations ?? 0) + 1;
"#;

struct Setup {
    unit: Scratch,
    bot: Bot,
}

impl Setup {
    fn new(variables: &[&str]) -> Self {
        let unit = Scratch::new(REPORTING);
        unit.bump();
        Self::start(unit, variables)
    }

    fn start(unit: Scratch, variables: &[&str]) -> Self {
        let mut host = unit.host(&node(), Host::Plain);
        let bot =
            Bot::start(host.arg("extension.mjs").envs(variables.iter().map(|name| (name, "1"))));
        Self { unit, bot }
    }

    fn look(&self, flags: &str) -> Run {
        self.unit.apply(&format!("--pid {} --state-file ../state.json {flags}", self.bot.pid()))
    }

    fn reload(&self) -> Run {
        self.look("--signal HUP")
    }

    /// For a reload that will bring no proof.
    fn reload_briefly(&self) -> Run {
        self.look("--signal HUP --timeout 0.5")
    }
}

#[test]
fn an_edit_and_its_undo_are_verified_with_or_without_the_pid_in_the_file() {
    for variables in [&[][..], &["NO_PID"]] {
        let mut setup = Setup::new(variables);
        for (from, to) in [("one", "two"), ("two", "one")] {
            setup.unit.edit("leaf.mjs", from, to);
            assert_eq!(setup.reload().is("verified").applied()["evidence"], "state-file");
            assert_eq!(setup.bot.value(), to);
        }
        setup.unit.edit("leaf.mjs", "one", "one");
        assert!(setup.reload().is("verified").written().is_empty());
        assert_eq!(setup.bot.ask("[loads, evaluations]"), "3,3");
    }
}

#[test]
fn a_report_from_start_up_counts_only_with_the_pid() {
    Setup::new(&[]).reload().is("verified");
    Setup::new(&["NO_PID"]).reload().is("inferred");
}

#[test]
fn a_reload_that_the_user_started_is_verified_afterwards() {
    let mut setup = Setup::new(&[]);
    setup.unit.edit("leaf.mjs", "one", "two");
    setup.look("").is("stale");
    setup.bot.ask("reload()");
    setup.look("").is("verified");
}

#[test]
fn the_old_module_reporting_once_more_is_not_verified() {
    let mut setup = Setup::new(&["SAME_URL"]);
    setup.unit.edit("leaf.mjs", "one", "two");
    setup.reload_briefly().is("stale");
    assert_eq!(setup.bot.ask("[loads, ext.value]"), "2,one");
}

#[test]
fn a_test_run_that_writes_the_new_stamp_proves_nothing() {
    for variables in [&[][..], &["NO_PID"]] {
        let mut setup = Setup::new(variables);
        setup.unit.edit("leaf.mjs", "one", "two");
        setup.unit.bump();
        let no_pid = format!("process.env.NO_PID = '{}';", variables.concat());
        setup.unit.node(&format!("{no_pid} (await import('./extension.mjs')).activate()"));
        setup.look("").is("stale");
        setup.bot.ask("process.removeAllListeners('SIGHUP').on('SIGHUP', () => {}) && 0");
        setup.reload_briefly().is("stale");
        assert_eq!(setup.bot.value(), "one");
    }
}

#[test]
fn an_edit_to_the_entry_is_verified_only_if_it_ran_again_and_verify_agrees() {
    let edit = |setup: &Setup| {
        setup.unit.edit("extension.mjs", "export *", "export const extra = 5;\nexport *")
    };
    let mut cached = Setup::new(&["SAME_URL"]);
    edit(&cached);
    cached.bot.ask("reload()");
    cached.look("").is("stale");
    cached.reload_briefly().is("stale");
    assert_eq!(cached.bot.ask("ext.extra"), "undefined");

    let mut fresh = Setup::new(&[]);
    edit(&fresh);
    fresh.reload().is("unknown").says("the entry's own text");
    fresh.unit.write("bump-reload.toml", "verify = 'true'");
    fresh.reload().is("verified");
    assert_eq!(fresh.bot.ask("[ext.extra, evaluations, loads]"), "5,1,2");
}

#[test]
fn a_report_from_below_an_entry_that_then_throws_is_not_verified() {
    let unit = Scratch::new(REPORTING);
    unit.edit("main.mjs", "export function", "activate();\nexport function");
    unit.bump();
    let mut setup = Setup::start(unit, &[]);
    setup.unit.edit("leaf.mjs", "one", "two");
    setup.unit.edit("extension.mjs", "export *", "throw new Error();\nexport *");
    setup.reload().is("unknown");
    assert_eq!(setup.bot.value(), "one");
}

#[test]
fn a_module_that_threw_loads_once_the_outside_cause_is_mended() {
    let mut setup = Setup::new(&[]);
    setup.unit.edit("leaf.mjs", "\"one\";", "'two'; if (!globalThis.mended) throw new Error();");
    setup.reload_briefly().is("stale");
    setup.bot.ask("globalThis.mended = true");
    setup.reload().is("verified");
    assert_eq!(setup.bot.value(), "two");
}

#[test]
fn a_right_stamp_over_bytes_that_were_since_undone_is_not_trusted() {
    let unit = Scratch::new(REPORTING);
    unit.bump();
    unit.edit("leaf.mjs", "one", "draft");
    let mut setup = Setup::start(unit, &[]);
    setup.unit.edit("leaf.mjs", "draft", "one");
    setup.bot.ask("reload()");
    setup.look("").is("stale");
    setup.reload().is("verified");
    assert_eq!(setup.bot.value(), "one");
}

#[test]
fn a_pull_with_committed_stamps_is_verified_without_a_write() {
    let mut setup = Setup::new(&[]);
    setup.look("").is("verified");
    let elsewhere = Scratch::new(REPORTING);
    elsewhere.edit("leaf.mjs", "one", "two");
    elsewhere.bump();
    for name in ["extension.mjs", "leaf.mjs", "main.mjs"] {
        setup.unit.write(name, elsewhere.read(name));
    }
    assert!(setup.reload().is("verified").written().is_empty());
    assert_eq!(setup.bot.value(), "two");
}

#[test]
fn a_change_that_the_reported_stamp_does_not_cover_is_unknown() {
    let unit = Scratch::new(REPORTING);
    unit.add("--- extension.mjs\nexport * from './main.mjs';\nimport './side.mjs';\n--- side.mjs\n// one");
    unit.bump();
    let setup = Setup::start(unit, &[]);
    setup.unit.edit("side.mjs", "one", "two");
    setup.reload().is("unknown").says("side.mjs");
}

#[test]
fn a_copy_in_another_folder_is_stale_though_its_stamp_is_right() {
    let unit = Scratch::new(REPORTING);
    unit.bump();
    xtask::copy_folder(&unit.unit, &unit.top.join("copy")).unwrap();
    let bot = Bot::start(unit.host(&node(), Host::Plain).arg("../copy/extension.mjs"));
    Setup { unit, bot }.reload().is("stale").says("copy/main.mjs").says("unit/main.mjs");
}

#[test]
fn a_process_that_dies_after_writing_its_stamp_has_failed() {
    let setup = Setup::new(&[]);
    setup.unit.edit("leaf.mjs", "\"one\";", "'two'; setTimeout(() => process.exit(1), 200);");
    setup.look("--signal HUP --settle 20").is("failed");
}

#[test]
fn a_label_is_evidence_and_cannot_be_used_for_other_code() {
    let mut setup = Setup::new(&[]);
    setup.unit.edit("leaf.mjs", "one", "two");
    setup.look("--signal HUP --set 1.2.0").is("verified");
    setup.unit.edit("leaf.mjs", "two", "three");
    setup.look("--signal HUP --set 1.2.0").exits(2).says("new label");
    assert_eq!(setup.bot.value(), "two");
}
