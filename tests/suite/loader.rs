//! `--stamps loader`: the same plan and the same proof, and no file changes.

use crate::support::{Bot, CHAIN, Host, Scratch, node, on_each_runtime};

const LOADER: &str = "--stamps loader --signal HUP";

#[test]
fn an_edit_its_undo_and_a_mended_throw_are_loaded_and_the_rest_keeps_its_state() {
    on_each_runtime(|runtime| {
        for host in [Host::Hot, Host::Preloaded] {
            let unit = Scratch::new(CHAIN);
            let before = unit.snapshot();
            let mut bot = unit.start(runtime, host);
            bot.ask("ext.state.count = 7");
            assert!(unit.apply(LOADER).is("verified").applied()["action"].is_null());
            for (from, to, evaluations) in [("one", "two", "2"), ("two", "one", "3")] {
                unit.edit("b.mjs", from, to);
                unit.apply(LOADER).is("verified");
                assert_eq!((bot.value(), bot.ask("evaluations")), (to.into(), evaluations.into()));
            }
            assert_eq!(unit.snapshot(), before);

            unit.edit(
                "b.mjs",
                "\"one\";",
                "\"three\";\nif (!globalThis.isMended) throw new Error('no key');",
            );
            unit.apply(LOADER).is("failed").says("no key");
            bot.ask("globalThis.isMended = true");
            unit.apply(LOADER).is("verified");
            assert_eq!((bot.value(), bot.ask("ext.state.count")), ("three".into(), "7".into()));
        }
    });
}

#[test]
fn new_modules_under_an_entry_that_failed_to_start_are_not_verified_later() {
    on_each_runtime(|runtime| {
        let unit = Scratch::new(CHAIN);
        unit.edit(
            "extension.mjs",
            "export { state }",
            "export const activate = () => globalThis.activate();\nexport { state }",
        );
        let mut bot = unit.start(runtime, Host::Hot);
        unit.edit("b.mjs", "one", "two");
        for _ in 0..2 {
            unit.apply(LOADER).is("failed");
            assert_eq!(bot.value(), "one");
        }
        bot.ask("globalThis.activate = () => {}");
        unit.apply(LOADER).is("verified");
        assert_eq!(bot.value(), "two");
    });
}

#[test]
fn aliases_computed_and_lazy_imports_are_reached() {
    let fixture = r##"
--- package.json
{ "type": "module", "imports": { "#alias": "./alias.js" } }
--- extension.mjs
import { alias } from "#alias";
const name = "computed";
const { computed } = await import(`./plugins/${name}.js`);
export const read = async () => [alias, computed, (await import("./lazy.js")).lazy].join();
--- alias.js
export const alias = "a-old";
--- plugins/computed.js
export { below as computed } from "../below.js";
--- below.js
export const below = "b-old";
--- lazy.js
export const lazy = "l-old";
"##;
    on_each_runtime(|runtime| {
        let unit = Scratch::new(fixture);
        let mut bot = unit.start(runtime, Host::Hot);
        let mut expected = bot.ask("ext.read()");
        for file in ["alias.js", "below.js", "lazy.js"] {
            let (old, new) = (format!("{}-old", &file[..1]), format!("{}-new", &file[..1]));
            unit.edit(file, &old, &new);
            expected = expected.replace(&old, &new);
            assert_eq!(unit.apply(LOADER).is("verified").problems(), [""; 0]);
            assert_eq!(bot.ask("ext.read()"), expected);
        }
    });
}

#[test]
fn force_loads_every_module_again_and_a_label_is_used() {
    let unit = Scratch::new(CHAIN);
    let mut bot = unit.start(&node(), Host::Hot);
    unit.apply(&format!("{LOADER} --force")).is("verified");
    assert_eq!(bot.ask("evaluations"), "2");
    unit.edit("b.mjs", "\"one\"", "import.meta.url");
    unit.apply(&format!("{LOADER} --set 1.2.3")).is("verified");
    assert!(bot.value().ends_with("b.mjs?v=1.2.3"));
}

#[test]
fn a_process_without_the_hook_is_refused_and_pinned_modules_stay_pinned() {
    let unit = Scratch::new(&format!(
        "{CHAIN}--- bump-reload.toml\nstamps = 'Loader'\npin = ['state.mjs']"
    ));
    let mut plain = unit.start(&node(), Host::Plain);
    unit.edit("b.mjs", "one", "two");
    unit.apply(&format!("--signal HUP --pid {}", plain.pid()))
        .is("stale")
        .says("no probe that can add");
    assert_eq!(plain.ask("loads"), "1");
    unit.run("check").exits(0);
    assert!(unit.bump().written().is_empty());

    let _hot = unit.start(&node(), Host::Hot);
    unit.edit("state.mjs", "0", "1");
    unit.apply("").is("stale").says("pinned");
}

#[test]
fn stamps_left_in_the_source_do_no_harm_and_strip_takes_them_out() {
    let unit = Scratch::new(CHAIN);
    let bare = unit.snapshot();
    unit.bump();
    let mut bot = unit.start(&node(), Host::Hot);
    for (from, to) in [("one", "two"), ("two", "one")] {
        unit.edit("b.mjs", from, to);
        unit.apply(LOADER).is("verified");
        assert_eq!(bot.value(), to);
    }
    // The probe goes on adding what it was told to, whatever the next run's flags.
    unit.edit("b.mjs", "one", "three");
    unit.apply("").is("verified");
    assert_eq!(bot.value(), "three");
    unit.edit("b.mjs", "three", "one");
    unit.run("strip --stamps loader").exits(0);
    assert_eq!(unit.snapshot(), bare);
}

#[test]
fn a_commonjs_entry_is_not_verified_under_a_new_query() {
    on_each_runtime(|runtime| {
        let unit = Scratch::new("--- index.cjs\nexports.value = 'one';");
        let mut bot = Bot::start(unit.host(runtime, Host::Hot).arg("index.cjs"));
        unit.edit("index.cjs", "one", "two");
        let code = unit.apply("").code;
        assert_eq!(code == Some(0), bot.ask("ext.default.value") == "two");
    });
}

#[test]
fn an_undo_after_a_failed_load_does_not_bring_the_failure_back() {
    let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    let sound = unit.read("state.mjs");
    unit.write("state.mjs", format!("{sound}throw new Error();"));
    unit.apply("--stamps loader").is("failed");
    unit.write("state.mjs", sound);
    unit.edit("b.mjs", "one", "two");
    unit.apply("--stamps loader").is("verified");
    assert_eq!(bot.value(), "two");
}

#[test]
fn a_failed_load_does_not_reach_the_lazy_imports_of_the_code_that_serves_on() {
    let entry = "export const later = async () => (await import('./lazy.mjs')).value;\n";
    let fixture = format!("--- extension.mjs\n{entry}--- lazy.mjs\nexport const value = 'one';");
    let (unit, mut bot) = Scratch::running(&fixture, &node(), Host::Hot);
    let sound = unit.snapshot();
    assert_eq!(bot.ask("ext.later()"), "one");
    unit.edit("lazy.mjs", "one", "two");
    unit.write("extension.mjs", unit.read("extension.mjs") + "throw await later();");
    unit.apply("--stamps loader").is("failed");
    assert_eq!(bot.ask("ext.later()"), "one");
    sound.iter().for_each(|(name, bytes)| unit.write(name.to_str().unwrap(), bytes));
    unit.apply("--stamps loader").is("verified");
    assert_eq!(bot.ask("ext.later()"), "one");
}

#[test]
fn what_a_reloaded_module_requires_under_another_name_is_watched() {
    let fixture = "--- extension.mjs\nimport { load } from './compat.mjs';\nglobalThis.load = load;
--- compat.mjs\nimport { createRequire } from 'node:module';\nexport const load = createRequire(import.meta.url); // one
--- loaded.cjs\n// old";
    let (unit, mut bot) = Scratch::running(fixture, &node(), Host::Hot);
    unit.edit("compat.mjs", "one", "two");
    unit.apply("--stamps loader").is("verified");
    bot.ask("load('./loaded.cjs')");
    unit.edit("loaded.cjs", "old", "new");
    unit.apply("--stamps loader").is("stale").says("loaded.cjs");
}

#[test]
fn a_failed_unit_does_not_take_back_the_stamp_of_a_module_that_another_has_reloaded() {
    let fixture = "--- bump-reload.toml
[[unit]]\nname = 'a'\nentries = ['a.mjs']\n[[unit]]\nname = 'b'\nentries = ['b.mjs']
--- a.mjs\nimport { value } from './shared.mjs';\nif (value === 'two') throw new Error('no');
--- b.mjs\nimport './shared.mjs';\nexport const later = async () => (await import('./shared.mjs')).value;
--- shared.mjs\nexport const value = 'one';
--- ../hosts/both.mjs
import { hot } from './bump-reload.mjs';\nimport { serve } from './serve.mjs';
const load = (name) => hot(new URL(`../unit/${name}.mjs`, import.meta.url));
const [, b] = [await load('a'), await load('b')];\nserve(() => ({ ext: b.current }));";
    let unit = Scratch::new(fixture);
    let mut bot = Bot::start(unit.command("node").arg("../hosts/both.mjs"));
    unit.edit("shared.mjs", "one", "two");
    unit.apply("--stamps loader").is("failed verified");
    assert_eq!(bot.ask("ext.later()"), "two");
}
