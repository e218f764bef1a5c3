//! What `init` finds, what it writes, and that all of it goes again.

use std::collections::BTreeMap;
use std::path::PathBuf;

use xtask::terminal::Terminal;

use crate::support::pi::EXTENSION;
use crate::support::service::{Keeper, SERVICE};
use crate::support::{CHAIN, Scratch, wait_until};

const SETTINGS: &str = "../home/.pi/agent/settings.json";
const COMPANION: &str = "../home/.pi/agent/extensions/00-bump-reload/index.ts";

/// Every file and folder of the project and the home, but for the state folder.
fn everything(unit: &Scratch) -> BTreeMap<PathBuf, Vec<u8>> {
    let all = walkdir::WalkDir::new(&unit.top).into_iter();
    let all = all.filter_entry(|entry| entry.file_name() != ".local").flatten();
    all.map(|entry| (entry.path().to_owned(), std::fs::read(entry.path()).unwrap_or_default()))
        .collect()
}

#[test]
fn it_shows_its_changes_asks_can_be_run_twice_and_removes_all_that_it_added() {
    for settings in [
        "\u{feff}{\r\n\t\"theme\": \"dark\",\r\n\t\"extensions\": [\r\n\t\t\"../../../unit\"\r\n\t]\r\n}\r\n",
        r#"{"extensions":["../../../unit/index.ts"]}"#,
    ] {
        let unit = Scratch::new(EXTENSION);
        unit.write(SETTINGS, settings);
        let before = everything(&unit);
        unit.run("init")
            .exits(2)
            .says("+ host = \"pi\"")
            .says("00-bump-reload/index.ts")
            .says("--yes");
        unit.run("init --dry-run --yes").exits(0);
        assert_eq!(everything(&unit), before);

        unit.run("init --yes").exits(0);
        let text = unit.read(SETTINGS);
        assert!(text.find("00-bump-reload").unwrap() < text.find("../unit").unwrap(), "{text}");
        let after = everything(&unit);
        unit.run("init").exits(0).says("nothing to change");
        assert_eq!(everything(&unit), after);

        unit.run("init --remove").exits(2);
        assert_eq!(everything(&unit), after);
        unit.run("init --remove --yes").exits(0);
        assert_eq!(everything(&unit), before);
    }
}

#[test]
fn an_edit_is_never_overwritten_or_removed() {
    let unit = Scratch::set_up_for_pi(EXTENSION);
    let edited = unit.read("bump-reload.toml") + "checks = ['true']\n";
    unit.write("bump-reload.toml", &edited);
    unit.write(COMPANION, "// mine\n");
    unit.run("init --yes --restart").exits(0).says("add `restart = \"ask\"`").says("left as it is");
    unit.run("init --remove --yes").exits(0).says("bump-reload.toml stays: it has been edited");
    assert_eq!((unit.read("bump-reload.toml"), unit.read(COMPANION)), (edited, "// mine\n".into()));
}

#[test]
fn the_companion_stays_until_the_last_project_lets_go() {
    let unit = Scratch::set_up_for_pi(EXTENSION);
    unit.write("../other/index.ts", "export default () => {};\n");
    unit.run("init ../other --yes --host PI").exits(0);
    unit.run("init --remove --yes").exits(0).says("uses too stays");
    assert!(unit.path(COMPANION).exists() && !unit.path("bump-reload.toml").exists());
    unit.run("init ../other --remove --yes").exits(0);
    assert!(!unit.path(COMPANION).parent().unwrap().exists());
}

#[test]
fn each_host_gets_a_unit_with_its_own_entries() {
    let mut unit = Scratch::new(
        r#"
--- package.json
{ "pi": { "extensions": ["./session.ts"] }, "openclaw": { "extensions": ["./gate way/플러그인.js"] } }
--- openclaw.plugin.json
{ "id": "bridge" }
--- session.ts
export default () => {};
--- gate way/플러그인.js
export default {};
--- ../moved/settings.json
{ "packages": [{ "source": "../unit" }] }
"#,
    );
    unit.variables.push(("OMO_CODING_AGENT_DIR", unit.top.join("moved").into()));
    unit.run("init --yes").exits(0).says("in each omo session");
    assert!(unit.path("../moved/extensions/00-bump-reload/index.ts").exists());
    let report = unit.run("check --json").exits(0).json();
    let entries: Vec<_> =
        report["units"].as_array().unwrap().iter().map(|one| one["entries"].to_string()).collect();
    assert_eq!(entries, [r#"["session.ts"]"#, r#"["gate way/플러그인.js"]"#]);
}

#[test]
fn it_finds_the_lock_and_asks_for_what_it_cannot_find() {
    let unit = Scratch::stamped(SERVICE);
    let _keeper = Keeper::start(&mut unit.keeper("nothing"));
    unit.write("run/bot.pid", unit.await_services(1)[0].to_string());
    let mut init = Terminal::start(unit.tool(&["init"])).unwrap();
    for (question, answer) in [
        ("Which host", "emacs\n"),
        ("not a known host", "\n"),
        ("again when that ends?", "y\n"),
        ("On which signal", "\n"),
        ("Go ahead?", "y\n"),
    ] {
        init.wait_for(question).unwrap();
        init.press(answer).unwrap();
    }
    assert_eq!(init.finish().unwrap(), Some(0));
    assert!(unit.read("bump-reload.toml").contains("pid-file = \"run/bot.pid\""));

    let write_pid = "(await import('node:fs')).writeFileSync('run/bot.pid', String(process.pid));";
    unit.edit("words.mjs", "\"one\";", &format!("\"two\";\n{write_pid}"));
    unit.apply("--restart --yes").is("inferred");
    wait_until(|| unit.values() == ["old two"]);
}

#[test]
fn a_program_of_ones_own_gets_the_probe_and_a_type_checked_one_loader_stamps() {
    let unit = Scratch::new(&format!("{CHAIN}--- tsconfig.json\n{{}}"));
    unit.run("init --yes").exits(0).says("stamps = \"loader\"").says("hot()");
    assert_eq!(unit.read("bump-reload.mjs"), unit.run("probe").stdout);
    Scratch::new("--- notes.txt").run("init --yes").exits(2).says("--entry");
}
