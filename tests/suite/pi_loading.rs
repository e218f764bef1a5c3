//! What real pi runs after each kind of change, however it loads the files.

use crate::support::Scratch;
use crate::support::pi::{EXTENSION, Session, current, older_on_bun, on_each_pi};

#[track_caller]
fn applies(unit: &Scratch, session: &mut Session, value: &str) {
    unit.apply_in(session).is("verified");
    assert_eq!(session.value().unwrap(), value);
}

#[test]
fn without_the_companion_a_bumped_query_does_nothing() {
    let Some(pi) = current() else { return };
    let unit = Scratch::linked_into_pi(EXTENSION);
    let mut session = unit.open(&pi);
    unit.edit("b.mjs", "one", "two");
    unit.bump();
    session.reload().unwrap();
    assert_eq!(session.value().unwrap(), "one");

    unit.run("init --yes").exits(0).says("type /reload once");
    unit.apply("--signal HUP").is("stale").says("type /reload in that session once");
    unit.apply(&format!("--signal HUP --pid {}", session.terminal.pid())).is("stale");
    assert_eq!(session.ask("starts").unwrap(), "2", "no signal may reach pi");
    session.reload().unwrap();
    applies(&unit, &mut session, "two");
}

#[test]
fn an_edit_an_undo_a_throw_and_its_mending_each_end_as_they_should() {
    on_each_pi(|pi| {
        let unit = Scratch::set_up_for_pi(EXTENSION);
        let mut session = unit.open(pi);
        applies(&unit, &mut session, "one");
        assert_eq!(session.ask("starts").unwrap(), "1", "a session just started has evidence");

        for (from, to) in [("one", "two"), ("two", "one")] {
            unit.edit("b.mjs", from, to);
            applies(&unit, &mut session, to);
        }
        assert_eq!(session.ask("states").unwrap(), "1", "an untouched module keeps its instance");
        unit.edit("index.ts", "description: value", "description: value + '!'");
        applies(&unit, &mut session, "one!");

        let throwing = "if (!globalThis.isMended) throw new Error('no key');\n";
        for (file, place) in
            [("b.mjs", "export const value"), ("index.ts", "(globalThis as any).state")]
        {
            session.ask("globalThis.isMended = false").unwrap();
            unit.edit(file, place, &format!("{throwing}{place}"));
            unit.apply_in(&mut session).is("failed").says("no key").says("nothing serves");
            assert_eq!(session.value().unwrap(), "undefined");
            session.ask("globalThis.isMended = true").unwrap();
            applies(&unit, &mut session, "one!");
            unit.edit(file, throwing, "");
        }
        unit.edit(
            "index.ts",
            "pi.register",
            "pi.on('session_start', () => { throw new Error('no socket'); });\npi.register",
        );
        unit.apply_in(&mut session).is("failed").says("no socket");
    });
}

#[test]
fn each_kind_of_entry_and_module_is_refreshed_and_then_left_alone() {
    let fixture = r#"
--- package.json
{ "pi": { "extensions": ["./main.mjs", "./typed.ts"] } }
--- main.mjs
import { value } from "./plain.mjs";
export default (pi) => pi.registerCommand("value", { description: "m-old " + value, handler() {} });
--- plain.mjs
export const value = "p-old";
--- typed.ts
import { helper } from "./helper.ts";
import { viaHost } from "./uses-host.mjs";
import data from "./data.json" with { type: "json" };
export default () => {
  globalThis.typed = async () => [helper, viaHost, data.word, (await import("./lazy.mjs")).lazy].join(" ");
};
--- helper.ts
export enum Kind { Only }
export const helper: string = "h-old";
--- uses-host.mjs
import { VERSION } from "@mariozechner/pi-coding-agent";
import { below } from "./below.mjs";
export const viaHost = VERSION && "u-old " + below;
--- below.mjs
export const below = "b-old";
--- data.json
{ "word": "d-old" }
--- lazy.mjs
export const lazy = "l-old";
"#;
    on_each_pi(|pi| {
        let unit = Scratch::set_up_for_pi(fixture);
        let mut session = unit.open(pi);
        let running =
            |session: &Session| session.value().unwrap() + " " + &session.ask("typed()").unwrap();
        let mut expected = running(&session);
        assert_eq!(expected, "m-old p-old h-old u-old b-old d-old l-old");
        for file in [
            "main.mjs",
            "plain.mjs",
            "helper.ts",
            "uses-host.mjs",
            "below.mjs",
            "data.json",
            "lazy.mjs",
        ] {
            let (old, new) = (format!("{}-old", &file[..1]), format!("{}-new", &file[..1]));
            unit.edit(file, &old, &new);
            expected = expected.replace(&old, &new);
            unit.apply_in(&mut session).is("verified");
            assert_eq!(running(&session), expected);
        }
        let again = unit.apply("").is("verified");
        assert!(again.written().is_empty() && again.applied()["action"].is_null());
    });
}

#[test]
fn imports_that_only_jiti_or_bun_can_resolve_work_and_no_file_changes() {
    let fixture = r#"
--- index.ts
import { value } from "./lib";
import { state } from "./state.mjs";
export default (pi: any) => pi.registerCommand("value", { description: value + state, handler() {} });
--- lib/index.ts
export { value } from "./words.js";
--- lib/words.ts
export const value: string = "one";
--- state.mjs
export const state = "";
globalThis.states = (globalThis.states ?? 0) + 1;
"#;
    on_each_pi(|pi| {
        let unit = Scratch::set_up_for_pi(fixture);
        let mut session = unit.open(pi);
        let before = unit.snapshot();
        for (from, to) in [("one", "two"), ("two", "one")] {
            unit.edit("lib/words.ts", from, to);
            applies(&unit, &mut session, to);
        }
        assert_eq!(unit.snapshot(), before);
        assert_eq!(session.ask("states").unwrap(), "1");
        unit.edit("state.mjs", "\"\"", "\"!\"");
        applies(&unit, &mut session, "one!");
    });
}

#[test]
fn an_extension_that_loads_before_the_companion_is_covered() {
    on_each_pi(|pi| {
        let unit = Scratch::new(EXTENSION);
        unit.run("init --yes --host pi").exits(0);
        unit.bump();
        let stamped = unit.snapshot();
        let mut command = unit.pi_command(pi);
        command.arg("--extension").arg(unit.path("index.ts"));
        let mut session = Session::start(command, &unit.home()).unwrap();
        applies(&unit, &mut session, "one");
        assert_eq!(session.ask("starts").unwrap(), "1");

        unit.edit("b.mjs", "one", "two");
        applies(&unit, &mut session, "two");
        // As a checkout would: back to URLs that the runtime holds from before the companion.
        stamped.iter().for_each(|(name, bytes)| unit.write(name.to_str().unwrap(), bytes));
        applies(&unit, &mut session, "one");
    });
}

#[test]
fn a_shim_in_the_hosts_folder_is_found_and_stamped() {
    let Some(pi) = current() else { return };
    let unit = Scratch::new(
        &EXTENSION.replace("index.ts", "extension.mjs").replace(": any", "").replace(" as any", ""),
    );
    let shim = "../home/.pi/agent/extensions/bridge.ts";
    unit.write(shim, format!("export {{ default }} from {:?};\n", unit.path("extension.mjs")));
    unit.run("init --yes").exits(0).says(r#"entries = ["~/.pi/agent/extensions/bridge.ts"]"#);
    let mut session = unit.open(&pi);
    unit.edit("b.mjs", "one", "two");
    applies(&unit, &mut session, "two");
    assert!(unit.read(shim).contains("extension.mjs?v=h"));
}

#[test]
fn what_no_reload_can_refresh_is_stale_and_is_not_reloaded() {
    let Some(pi) = current() else { return };
    let fixture = r#"
--- index.ts
import helper from "./helper.cjs";
import packaged from "packaged";
export default (pi: any) => pi.registerCommand("value", { description: helper + packaged, handler() {} });
--- helper.cjs
module.exports = "old";
--- node_modules/packaged/index.js
module.exports = "old";
"#;
    for file in ["helper.cjs", "node_modules/packaged/index.js"] {
        let unit = Scratch::set_up_for_pi(fixture);
        let session = unit.open(&pi);
        unit.apply("").is("verified");
        unit.edit(file, "old", "new");
        unit.apply("").is("stale").says("needs a restart");
        unit.apply("--restart --yes").is("stale").says("nothing is known to bring it back");
        assert_eq!(session.ask("starts").unwrap(), "1");
    }
}

#[test]
fn an_importer_that_fails_on_a_query_is_given_none() {
    let unit = Scratch::linked_into_pi(EXTENSION);
    unit.run("init --yes").exits(0);
    let importer = xtask::repository().join("test-fixtures/pi/whole-graph-importer.mjs");
    let command = older_on_bun().command(&unit.home(), &["--preload", importer.to_str().unwrap()]);
    let mut session = Session::start(command.unwrap(), &unit.home()).unwrap();
    unit.edit("b.mjs", "one", "two");
    let before = unit.snapshot();
    unit.apply("").exits(2).says("cannot import a file that has a stamp");
    assert_eq!(unit.snapshot(), before);

    unit.edit("bump-reload.toml", "host = \"pi\"", "host = \"omo\"");
    applies(&unit, &mut session, "two");
    assert!(!unit.read("index.ts").contains("?v="));
    assert!(unit.apply("").is("verified").applied()["action"].is_null());
}
