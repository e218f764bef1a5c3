//! `bump-reload.toml`.

use crate::support::*;

const TWO_UNITS: &str = r#"
--- bump-reload.toml
[[unit]]
name = "session"
entries = ["session.mjs"]
[[unit]]
name = "gateway"
entries = ["gateway.mjs"]
--- session.mjs
export { value } from "./shared.mjs";
import "./own.mjs";
--- gateway.mjs
export { value } from "./shared.mjs";
--- shared.mjs
export const value = "one";
--- own.mjs
// one
"#;

#[test]
fn a_file_selects_the_units_that_reach_it() {
    let unit = Scratch::new(TWO_UNITS);
    unit.bump();
    let [mut session, mut gateway] = ["session.mjs", "gateway.mjs"]
        .map(|entry| Bot::start(unit.host(&node(), Host::Hot).arg(entry)));
    unit.edit("own.mjs", "one", "two");
    unit.apply("own.mjs").is("verified");
    assert_eq!([session.ask("loads"), gateway.ask("loads")], ["2", "1"]);
    unit.edit("shared.mjs", "one", "two");
    unit.apply("shared.mjs").is("verified verified");
    assert_eq!([session.value(), gateway.value()], ["two", "two"]);
}

#[test]
fn units_that_share_a_module_are_stamped_together() {
    let unit = Scratch::new(TWO_UNITS);
    unit.run("bump own.mjs").exits(0);
    assert_eq!(unit.stamp("session.mjs", "shared.mjs"), unit.stamp("gateway.mjs", "shared.mjs"));
}

#[test]
fn a_pinned_module_keeps_its_state_and_so_does_all_that_it_imports() {
    let unit = Scratch::new(CHAIN);
    unit.add("--- bump-reload.toml\npin = ['kept/*.mjs']\n--- kept/store.mjs\nexport { state } from '../state.mjs';");
    unit.edit("a.mjs", "export", "import './kept/store.mjs';\nexport");
    unit.bump();
    let mut bot = unit.start(&node(), Host::Hot);
    bot.ask("ext.state.count = 7");
    unit.apply("--force").is("verified");
    assert_eq!(bot.ask("[ext.state.count, evaluations]"), "7,2");
}

#[test]
fn settings_stand_in_for_flags_however_the_file_is_saved() {
    let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Preloaded);
    unit.write("../home/봇 1.pid", bot.pid().to_string());
    unit.write("bump-reload.toml", "\u{feff}signal = \"SigHup\"\r\npid-file = \"~/봇 1.pid\"\r\nsettle = 0\r\ntimeout = 20.5\r\n");
    unit.edit("b.mjs", "one", "two");
    unit.run("--json --signal USR2").is("stale");
    unit.run("--json").is("verified");
    assert_eq!(bot.value(), "two");
}

#[test]
fn mistakes_are_errors_that_name_the_cause() {
    let unit = Scratch::new(CHAIN);
    for (text, message) in [
        (
            "\nentry = ['a.mjs']",
            "bump-reload.toml:2: unknown key `entry`\nhelp: did you mean `entries`?",
        ),
        ("[[unit]]\npid_file = 'x'", "did you mean `pid-file`?"),
        ("Signal = 'HUP'", "did you mean `signal`?"),
        ("zzz = 1", "the keys are name, root"),
        ("signal = 'TERM'", "ends a process"),
        ("timeout = -1", "expected seconds"),
        ("pin = 'a.mjs'", "bump-reload.toml:1: invalid type"),
        ("pin = ['stat.mjs']", "cannot find the pin"),
        ("entries = ['gone.mjs']", "cannot find the entry"),
        ("signal = 'HUP'\n[[unit]]", "every setting belongs directly in one"),
        ("[[unit", "bump-reload.toml:1"),
        ("[unit]", "written `[[unit]]`"),
        ("settle = '5s'", "expected seconds"),
    ] {
        unit.write("bump-reload.toml", text);
        unit.run("bump").exits(2).says(message);
    }
}

#[test]
fn a_failed_check_stops_the_run_before_anything_is_written_or_sent() {
    let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    unit.write("bump-reload.toml", "checks = ['test -e ../green || { echo 1 failing; exit 7; }']");
    unit.edit("b.mjs", "one", "two");
    let before = unit.snapshot();
    unit.run("").exits(1).says("| 1 failing");
    assert_eq!((unit.snapshot(), bot.value()), (before, "one".into()));
    unit.write("../green", "");
    unit.apply("").is("verified");
    assert_eq!(bot.value(), "two");
}

#[test]
fn a_check_may_edit_files_and_run_the_tool() {
    let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    unit.write(
        "bump-reload.toml",
        r#"checks = ['echo "export const value = 3;" > b.mjs', '"$TOOL" bump']"#,
    );
    unit.edit("b.mjs", "one", "two");
    unit.apply("").is("verified");
    assert_eq!(bot.value(), "3");
}

#[test]
fn the_verify_command_has_the_last_word() {
    let (unit, bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    unit.write("bump-reload.toml", "verify = 'echo $BUMP_RELOAD_PID > ../asked; cat ../healthy'");
    unit.edit("b.mjs", "one", "two");
    unit.apply("").is("failed").says("verify command");
    assert_eq!(unit.read("../asked").trim(), bot.pid().to_string());
    unit.write("../healthy", "");
    unit.apply("").is("verified");
    unit.write("bump-reload.toml", "verify = 'sleep 600'");
    unit.apply("--timeout 0.5").is("failed").says("did not finish");
}
