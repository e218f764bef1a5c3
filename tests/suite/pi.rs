//! Reloading real pi sessions without getting in their user's way.

use std::process::Stdio;

use xtask::bot::ask_socket;

use crate::support::pi::{EXTENSION, Session, current, older_on_bun};
use crate::support::{Scratch, wait_until};

#[test]
fn every_open_session_is_reloaded_and_keeps_its_draft() {
    let Some(pi) = current() else { return };
    let unit = Scratch::set_up_for_pi(EXTENSION);
    let mut model = unit.model();
    let mut sessions = [unit.open(&pi), unit.open(&pi)];
    // pi folds a long paste into a marker, and keeps its text aside.
    let drafts = ["half a\nthought".to_owned(), "pasted\n".repeat(30) + "end"];
    for (session, draft) in sessions.iter_mut().zip(&drafts) {
        session.draft(draft).unwrap();
    }
    unit.edit("b.mjs", "one", "two");
    unit.apply("").is("verified verified");
    for (session, draft) in sessions.iter().zip(&drafts) {
        assert_eq!(session.value().unwrap(), "two");
        assert_eq!(session.ask("ctx.ui.getEditorText()").unwrap(), draft.replace('\n', " "));
    }
    assert_eq!(model.ask("requests.length"), "0");
}

#[test]
fn a_busy_agent_finishes_its_turn_and_an_open_dialog_is_answered_first() {
    let Some(pi) = current() else { return };
    let unit = Scratch::set_up_for_pi(EXTENSION);
    let mut model = unit.model();
    let mut session = unit.open(&pi);
    session.enter("hello").unwrap();
    wait_until(|| model.ask("waiting.length") == "1");
    unit.edit("b.mjs", "one", "two");
    unit.apply("--timeout 0.3").is("pending").says("is busy");
    unit.apply("--timeout 0.3").is("pending");
    assert_eq!(session.value().unwrap(), "one");
    model.ask("say('done')");
    wait_until(|| session.value().unwrap() == "two");
    unit.apply("").is("verified");
    assert_eq!(session.ask("starts").unwrap(), "2", "two requests make one reload");

    session.ask("void ctx.ui.input('name?').then((text) => (globalThis.answer = text))").unwrap();
    session.terminal.wait_for("name?").unwrap();
    unit.edit("b.mjs", "two", "three");
    unit.apply("--timeout 0.3").is("pending");
    session.terminal.press("x\r").unwrap();
    wait_until(|| session.value().unwrap() == "three");
    assert_eq!(session.ask("answer").unwrap(), "x");
    assert_eq!(model.ask("requests.length"), "1");
}

#[test]
fn run_by_the_agent_itself_it_is_pending_at_once_and_the_reload_follows_the_turn() {
    let Some(pi) = current() else { return };
    let unit = Scratch::set_up_for_pi(EXTENSION);
    let mut model = unit.model();
    let mut session = unit.open(&pi);
    session.enter("apply it").unwrap();
    wait_until(|| model.ask("waiting.length") == "1");
    unit.edit("b.mjs", "one", "two");
    // A run that waited for the session would outlast this test's patience.
    model.ask("run('cd ../unit && $TOOL --timeout 600 --settle 600; echo exit $?')");
    wait_until(|| model.ask("requests.length") == "2");
    let told = model.ask("JSON.parse(requests[1]).messages.at(-1).content");
    assert!(told.contains("pending") && told.contains("exit 3"), "{told}");
    assert_eq!(session.value().unwrap(), "one");
    model.ask("say('done')");
    wait_until(|| session.value().unwrap() == "two");
    assert_eq!(model.ask("requests.length"), "2");
}

#[test]
fn an_older_pi_is_never_sent_text_and_its_user_is_asked() {
    let unit = Scratch::set_up_for_pi(EXTENSION);
    let mut model = unit.model();
    let mut session = unit.open(&older_on_bun());
    unit.edit("b.mjs", "one", "two");
    unit.apply("--timeout 0.3").is("stale").says("type /reload in pid");
    assert_eq!(session.value().unwrap(), "one");
    session.reload().unwrap();
    assert_eq!(session.value().unwrap(), "two");
    unit.apply("").is("verified");
    assert_eq!(model.ask("requests.length"), "0");
}

#[test]
fn a_session_with_no_terminal_is_reloaded_or_else_restarted() {
    let Some(current) = current() else { return };
    for (pi, can_reload) in [(current, true), (older_on_bun(), false)] {
        let unit = Scratch::set_up_for_pi(EXTENSION);
        let mut rpc = unit.pi_command(&pi);
        rpc.args(["--mode", "rpc"]).stdin(Stdio::piped()).stdout(Stdio::null());
        let mut rpc = rpc.spawn().unwrap();
        let (home, pid) = (unit.home(), rpc.id());
        let value = || {
            ask_socket(&home, pid, "pi.getCommands().find((c) => c.name === 'value').description")
        };
        wait_until(|| value().is_ok());
        unit.edit("b.mjs", "one", "two");
        if can_reload {
            unit.apply("").is("verified");
        } else {
            unit.apply("").is("stale").says("only at a terminal").says("--restart");
            unit.apply("--restart-command true").is("pending").says("waits for approval");
        }
        assert_eq!(value().unwrap(), if can_reload { "two" } else { "one" });
        rpc.kill().unwrap();
        rpc.wait().unwrap();
    }
}

#[test]
fn two_units_in_one_session_cost_one_reload_and_an_unloaded_one_none() {
    let Some(pi) = current() else { return };
    let unit = Scratch::new(
        r#"
--- bump-reload.toml
[[unit]]
host = "pi"
entries = ["first.ts"]
[[unit]]
entries = ["second.ts"]
[[unit]]
entries = ["elsewhere.mjs"]
--- first.ts
export default () => { globalThis.first = "old"; };
--- second.ts
export default () => { globalThis.second = "old"; };
--- elsewhere.mjs
export const value = "old";
--- ../home/.pi/agent/settings.json
{ "extensions": ["../../../unit/first.ts", "../../../unit/second.ts"] }
"#,
    );
    unit.run("init --yes").exits(0);
    let session: Session = unit.open(&pi);
    unit.edit("elsewhere.mjs", "old", "new");
    unit.apply("").is("absent verified verified");
    assert_eq!(session.ask("starts").unwrap(), "1");

    unit.edit("first.ts", "old", "new");
    unit.edit("second.ts", "old", "new");
    unit.run("--dry-run")
        .exits(0)
        .says("has not loaded the current first.ts")
        .says("planned: a session reload");
    unit.apply("").is("absent verified verified");
    assert_eq!(session.ask("[first, second, starts]").unwrap(), "new,new,2");
}

#[test]
fn a_new_session_in_the_same_process_is_followed() {
    let Some(pi) = current() else { return };
    let unit = Scratch::set_up_for_pi(EXTENSION);
    let mut session = unit.open(&pi);
    unit.edit("b.mjs", "one", "two");
    unit.bump();
    session.enter("/new").unwrap();
    wait_until(|| session.ask("starts").unwrap() == "2");
    assert_eq!(session.value().unwrap(), "one", "pi keeps the factory that it has");
    unit.apply("").is("verified");
    assert_eq!(session.value().unwrap(), "two");
}

#[test]
fn single_files_in_the_extensions_folder_are_covered_also_when_added_after_init() {
    let Some(pi) = current() else { return };
    let unit = Scratch::set_up_for_pi(EXTENSION);
    let folder = "../home/.pi/agent/extensions";
    let add = |name: &str| {
        unit.write(
            &format!("{folder}/{name}.ts"),
            format!("export default () => {{ globalThis.{name} = 'old'; }};"),
        )
    };
    add("first");
    let mut session = unit.open(&pi);
    unit.edit(&format!("{folder}/first.ts"), "old", "new");
    unit.apply(&format!("{folder}/first.ts")).is("verified");
    assert_eq!(session.ask("first").unwrap(), "new");

    unit.run(&format!("init --yes {folder}")).exits(0);
    add("second");
    session.reload().unwrap();
    unit.edit(&format!("{folder}/second.ts"), "old", "new");
    unit.apply(folder).is("verified");
    assert_eq!(session.ask("second").unwrap(), "new");
    assert!(!unit.read(&format!("{folder}/00-bump-reload/index.ts")).contains("?v=h"));
}

#[test]
fn another_extension_is_not_dropped_unawares() {
    let Some(pi) = current() else { return };
    let unit = Scratch::set_up_for_pi(EXTENSION);
    let other = "../home/.pi/agent/extensions/other.ts";
    unit.write(other, "export default () => {};");
    let session = unit.open(&pi);
    unit.write(other, "export default () => {");
    unit.edit("b.mjs", "one", "two");
    unit.apply("--yes --restart-command true").is("stale").says("other.ts has a syntax error");
    assert_eq!(session.ask("starts").unwrap(), "1");
    unit.write(other, "export default () => { throw new Error('no key'); };");
    unit.apply("").is("verified").says("also broke").says("no key");
}

#[test]
fn a_session_whose_companion_is_removed_is_no_longer_vouched_for() {
    let Some(pi) = current() else { return };
    let unit = Scratch::set_up_for_pi(EXTENSION);
    let mut session = unit.open(&pi);
    unit.run("init --remove --yes").exits(0);
    session.reload().unwrap();
    unit.edit("b.mjs", "one", "two");
    let pid = session.terminal.pid();
    unit.apply(&format!("--pid {pid}")).is("stale").says("the companion is not loaded");
}
