//! Finding units with no configuration, and selecting them by path.

use crate::support::*;

#[track_caller]
fn entries(fixture: &str, expected: &[&str]) {
    let found = Scratch::new(fixture).bump().json();
    assert_eq!(found["units"][0]["entries"], serde_json::json!(expected));
}

#[test]
fn entries_are_found_by_name_and_by_manifest() {
    entries("--- index.ts\n--- index.d.ts\n--- index.test.ts\n--- other.mjs", &["index.ts"]);
    entries("--- index.mjs\n--- extension.mjs", &["index.mjs", "extension.mjs"]);
    entries(
        "--- package.json\n\u{feff}{ \"main\": \"lib/main\" }\n--- lib/main.js",
        &["lib/main.js"],
    );
    entries(
        r#"--- package.json
{ "pi": { "extensions": ["./one.ts", "./more"] }, "openclaw": { "extensions": ["./claw/*.mjs"] } }
--- one.ts
--- more/two.js
--- more/three/index.ts
--- more/three/helper.ts
--- claw/four.mjs"#,
        &["one.ts", "more/two.js", "more/three/index.ts", "claw/four.mjs"],
    );
    entries(
        r#"--- package.json
{ "main": "dist/unbuilt.js",
  "exports": { ".": { "types": "./types.ts", "import": ["./a.mjs"] }, "./package.json": "./package.json" } }
--- types.ts
--- a.mjs"#,
        &["a.mjs"],
    );
}

#[test]
fn a_candidate_that_another_imports_is_an_ordinary_module() {
    entries("--- index.ts\nimport './extension.mjs';\n--- extension.mjs", &["index.ts"]);
    entries(
        "--- shim.js\nimport './extension.mjs';\n--- note.js\n// extension.mjs\n--- extension.mjs",
        &["shim.js"],
    );
    entries(
        "--- index.mjs\nimport './extension.mjs';\n--- extension.mjs\nimport './index.mjs';",
        &["index.mjs"],
    );
    entries(
        "--- extension.test.mjs\nimport './extension.mjs';\n--- extension.mjs",
        &["extension.mjs"],
    );
}

#[test]
fn any_path_in_a_unit_selects_it_whole() {
    let fixture = "--- index.mjs\nimport './lib/index.mjs';\n--- lib/index.mjs\nimport './leaf.mjs';\n--- lib/leaf.mjs";
    for path in ["lib/leaf.mjs", "lib/index.mjs", "lib", "index.mjs lib/leaf.mjs ."] {
        let run = Scratch::new(fixture).run(&format!("bump --json {path}")).exits(0);
        assert_eq!(run.json()["units"].as_array().unwrap().len(), 1);
        assert_eq!(run.written(), ["lib/index.mjs", "index.mjs"]);
    }
}

#[test]
fn a_file_goes_to_the_unit_that_reaches_it_and_not_to_one_that_might() {
    let unit = Scratch::new(
        "--- index.mjs\nimport(name);\n--- plugin/index.mjs\nimport './leaf.mjs';\n--- plugin/leaf.mjs",
    );
    assert_eq!(unit.run("bump --json plugin/leaf.mjs").json()["units"][0]["name"], "plugin");
}

#[test]
fn a_file_of_no_unit_is_left_alone_unless_an_error_may_hide_it() {
    let unit = Scratch::new(&format!("{CHAIN}--- notes.md\n--- unused.mjs"));
    let before = unit.snapshot();
    unit.run("notes.md unused.mjs").exits(0).says("nothing to do");
    assert_eq!(unit.snapshot(), before);
    unit.write("a.mjs", "import {");
    unit.run("b.mjs").exits(1);
}

#[test]
fn a_folder_with_no_entry_and_a_missing_path_are_errors() {
    let unit = Scratch::new("--- other.mjs");
    unit.run("").exits(2).says("--entry");
    unit.run("nowhere").exits(2).says("cannot find nowhere");
    unit.run("--entry nowhere.mjs").exits(2);
    unit.run("--entry other.mjs ../home").exits(2).says("reach no file");
}

#[test]
fn an_entry_outside_the_folder_is_stamped_and_reloaded() {
    let unit = Scratch::new(CHAIN);
    unit.write(
        "../home/shim.mjs",
        format!("export * from '{}/extension.mjs';", unit.unit.display()),
    );
    let mut bot = Bot::start(unit.host(&node(), Host::Hot).arg("../home/shim.mjs"));
    unit.edit("b.mjs", "one", "two");
    unit.apply("--entry ../home/shim.mjs").is("verified");
    assert_eq!(bot.value(), "two");
}

/// `index.mjs` is a host that loads `src/plugin.mjs` with `load`.
fn hosted_by_index(load: &str) -> (Scratch, Bot) {
    let unit = Scratch::new(
        "--- src/plugin.mjs\nexport { value } from './leaf.mjs';\n--- src/leaf.mjs\nexport const value = 'one';",
    );
    let imports = "import { hot as own } from '../hosts/bump-reload.mjs';\nimport { serve } from '../hosts/serve.mjs';";
    unit.write(
        "index.mjs",
        format!("{imports}\n{load}\nserve(() => ({{ ext: plugin.current }}));"),
    );
    let bot = Bot::start(unit.command("node").arg("index.mjs"));
    unit.edit("src/leaf.mjs", "one", "two");
    (unit, bot)
}

#[test]
fn what_an_entry_loads_under_urls_of_its_own_is_an_entry_too() {
    for load in [
        "const plugin = await own(new URL('src/plugin.mjs', import.meta.url));",
        "const plugin = {}, load = async () => (plugin.current = await import(`./src/plugin.mjs?t=${Date.now()}`));
        process.on('SIGHUP', load); await load();",
    ] {
        let (unit, mut bot) = hosted_by_index(load);
        unit.apply("--signal HUP src/leaf.mjs").is("verified");
        assert_eq!(bot.value(), "two");
    }
}

#[test]
fn what_an_entry_loads_under_a_computed_name_is_judged_with_it() {
    let (unit, _bot) = hosted_by_index(
        "const name = './src/plugin.mjs', plugin = await own(new URL(name, import.meta.url));",
    );
    for path in [".", "src/leaf.mjs"] {
        unit.apply(path).is("stale").says("src/leaf.mjs (not reached from the unit's entries)");
    }
}
