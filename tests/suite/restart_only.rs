//! What no stamp can refresh is never `verified` after a change.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::*;

const MIXED: &str = r##"
--- package.json
{ "name": "mixed", "imports": { "#alias": "./alias.mjs" } }
--- bump-reload.toml
pin = ["pinned.mjs"]
--- extension.mjs
import helper from "./helper.cjs";
import esm from "esm";
import cjs from "cjs";
import outside from "../outside.mjs";
import pinned from "./pinned.mjs";
import alias from "#alias";
import witness from "./witness.mjs";
const name = "one";
const computed = (await import(`./plugins/${name}.mjs`)).default;
export const value = [helper, esm, cjs, outside, pinned, alias, computed, witness].join();
--- witness.mjs
import fs from "node:fs";
fs.writeFileSync("../state.json", JSON.stringify({ pid: process.pid, url: import.meta.url }));
export default "old";
--- helper.cjs
module.exports = "old" + require("./nested.cjs");
--- nested.cjs
module.exports = "old";
--- pinned.mjs
import below from "./below-pin.mjs";
export default "old" + below;
--- below-pin.mjs
export default "old";
--- alias.mjs
export default "old";
--- plugins/one.mjs
export default "old";
--- ../outside.mjs
export default "old";
--- node_modules/esm/package.json
{ "name": "esm", "type": "module", "exports": "./index.js" }
--- node_modules/esm/index.js
export { default } from "./inner.js";
--- node_modules/esm/inner.js
export default "old";
--- node_modules/cjs/package.json
{ "name": "cjs", "dependencies": { "deep": "1" } }
--- node_modules/cjs/index.js
module.exports = require("deep");
--- node_modules/deep/index.js
module.exports = "old";
"##;

const RESTART_ONLY: [&str; 9] = [
    "helper.cjs",
    "nested.cjs",
    "pinned.mjs",
    "below-pin.mjs",
    "alias.mjs",
    "plugins/one.mjs",
    "../outside.mjs",
    "node_modules/esm/inner.js",
    "node_modules/deep/index.js",
];

#[test]
fn with_the_probe_each_kind_is_stale_until_a_restart() {
    on_each_runtime(|runtime| {
        let unit = Scratch::new(MIXED);
        unit.bump();
        for file in RESTART_ONLY {
            let mut bot = unit.start(runtime, Host::Hot);
            unit.apply("").is("verified");
            unit.edit(file, "old", "new");
            unit.apply("").is("stale").says(file.trim_start_matches("..")).says("restart");
            assert_eq!(bot.ask("loads"), "1");
        }
    });
}

#[test]
fn with_a_state_file_none_is_verified() {
    let unit = Scratch::new(MIXED);
    unit.bump();
    for (round, file) in RESTART_ONLY.into_iter().enumerate() {
        let bot = unit.start(&node(), Host::Plain);
        let flags = format!("--pid {} --signal HUP --state-file ../state.json", bot.pid());
        unit.apply(&flags).is("verified");
        unit.edit(file, "old", "new");
        unit.edit("witness.mjs", "export", &format!("/* {round} */ export"));
        let verdict = if file.starts_with("plugins") { "unknown" } else { "stale" };
        unit.apply(&flags).is(verdict).says(file.trim_start_matches(".."));
    }
}

#[test]
fn unchanged_they_do_not_stand_in_the_way() {
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(MIXED, runtime, Host::Hot);
        unit.edit("witness.mjs", "\"old\"", "'new'");
        unit.edit("helper.cjs", "old", "old");
        unit.apply("").is("verified");
        assert!(bot.value().ends_with(",new"));
    });
}

#[test]
fn a_package_installed_since_the_start_can_be_imported() {
    on_each_runtime(|runtime| {
        let (unit, mut bot) =
            Scratch::running(&format!("{CHAIN}--- node_modules/.keep"), runtime, Host::Hot);
        unit.add("--- node_modules/late/package.json\n{ \"type\": \"module\", \"exports\": \"./index.js\" }
--- node_modules/late/index.js\nexport const value = 'two';
--- b.mjs\nexport { value } from 'late';");
        unit.apply("").is("verified");
        assert_eq!(bot.value(), "two");
    });
}

#[test]
fn a_package_that_the_host_loaded_before_the_probe_is_watched_too() {
    on_each_runtime(|runtime| {
        let unit = Scratch::new(MIXED);
        unit.edit(
            "../hosts/hot.mjs",
            "import { hot }",
            "import '../unit/node_modules/esm/index.js';\nimport { hot }",
        );
        unit.bump();
        let _bot = unit.start(runtime, Host::Hot);
        unit.apply("").is("verified");
        unit.edit("node_modules/esm/inner.js", "old", "new");
        unit.apply("").is("stale").says("inner.js");
    });
}

#[test]
fn a_module_that_the_host_imports_itself_needs_a_restart() {
    on_each_runtime(|runtime| {
        for host in [Host::Hot, Host::Preloaded] {
            let unit = Scratch::new(CHAIN);
            unit.edit(
                "../hosts/serve.mjs",
                "// Answers",
                "import { value } from '../unit/b.mjs';\nglobalThis.own = value;\n//",
            );
            unit.bump();
            let mut bot = unit.start(runtime, host);
            unit.apply("").is("verified").says("so it loads twice");
            unit.edit("b.mjs", "one", "two");
            unit.apply("--signal HUP").is("stale").says("b.mjs");
            assert_eq!(bot.ask("own"), "one");
        }
    });
}

#[test]
fn an_index_that_hosts_the_extension_beside_it_needs_a_restart_only_for_itself() {
    on_each_runtime(|runtime| {
        let unit = Scratch::new(CHAIN);
        fs::copy(unit.probe(), unit.path("bump-reload.mjs")).unwrap();
        unit.write(
            "index.mjs",
            "import { hot } from './bump-reload.mjs';
import { serve } from '../hosts/serve.mjs';
const extension = await hot(new URL('./extension.mjs', import.meta.url));
serve(() => ({ ext: extension.current }));",
        );
        let mut bot = Bot::start(unit.command(&runtime.program).arg("index.mjs"));
        unit.edit("b.mjs", "one", "two");
        assert_eq!(unit.apply("").is("verified").written(), ["a.mjs", "extension.mjs"]);
        assert_eq!(bot.value(), "two");
        unit.edit("index.mjs", "serve(()", "serve( ()");
        unit.apply("").is("stale").says("index.mjs (the process's main file)");
    });
}

#[test]
fn a_change_behind_a_cycle_into_the_entry_is_never_verified() {
    let fixture = "--- extension.mjs\nexport { value } from './a.mjs';\nexport function word() { return value; }
import { value } from './a.mjs';
--- a.mjs\nimport { word } from './extension.mjs';\nexport const value = 'one';\nglobalThis.viaEntry = word;";
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(fixture, runtime, Host::Hot);
        assert_eq!(unit.apply("").is("verified").problems(), ["cycle-into-entry a.mjs:1:23"]);
        unit.edit("a.mjs", "one", "two");
        unit.apply("").is("stale");
        assert_eq!(bot.ask("viaEntry()"), "one");
    });
}

#[test]
fn a_symlinked_folder_that_is_pointed_elsewhere_is_never_verified_wrongly() {
    let fixture = "--- extension.mjs\nexport { value } from './lib/x.mjs';
--- one/x.mjs\nexport const value = 'one';\n--- two/x.mjs\nexport const value = 'two';";
    on_each_runtime(|runtime| {
        let unit = Scratch::new(fixture);
        symlink("one", unit.path("lib")).unwrap();
        unit.bump();
        let mut bot = unit.start(runtime, Host::Hot);
        fs::remove_file(unit.path("lib")).unwrap();
        symlink("two", unit.path("lib")).unwrap();
        let run = unit.apply("");
        let is_new = bot.value() == "two";
        run.is(if is_new { "verified" } else { "stale" });
    });
}

#[test]
fn commonjs_that_is_new_can_be_imported_and_its_throw_leaves_the_host_up() {
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(CHAIN, runtime, Host::Hot);
        unit.add("--- new.cjs\nexports.value = require('./inner.cjs');\n--- inner.cjs\nmodule.exports = 'two';
--- bad.cjs\nthrow new Error('no key');\n--- b.mjs\nexport { value } from './new.cjs';");
        unit.apply("").is("verified");
        unit.edit("b.mjs", "export", "import './bad.cjs';\nexport");
        unit.apply("--settle 0.1").is("failed").says("no key");
        assert_eq!(bot.value(), "two");
    });
}

#[test]
fn code_that_no_import_spells_is_watched_too() {
    let fixture = "--- extension.mjs
import { Worker } from 'node:worker_threads';
import { load } from './compat.mjs';
load('./loaded.cjs');
new Worker(new URL('./worker.mjs', import.meta.url));
--- compat.mjs
import { createRequire } from 'node:module';
export const load = createRequire(import.meta.url);
--- loaded.cjs\n// old\n--- worker.mjs\n// old\n--- beside.mjs\nimport './below.mjs';\n--- below.mjs\n// old";
    on_each_runtime(|runtime| {
        let unit = Scratch::new(fixture);
        unit.edit(
            "../hosts/hot.mjs",
            "serve(()",
            "await hot(pathToFileURL('beside.mjs'));\nserve(()",
        );
        unit.bump();
        for (file, verdict) in
            [("loaded.cjs", "stale"), ("worker.mjs", "unknown"), ("below.mjs", "stale")]
        {
            let _bot = unit.start(runtime, Host::Hot);
            unit.apply("").is("verified");
            unit.edit(file, "old", "new");
            unit.apply("").is(verdict).says(file);
        }
    });
}

#[test]
fn a_computed_import_is_judged_on_what_it_can_still_get() {
    let fixture = "--- extension.mjs
import './cmd/a.mjs';
import './dropped.mjs';
export const run = async (name) => (await import(`./cmd/${name}.mjs`)).value;
--- cmd/a.mjs\nexport const value = 'one';\n--- dropped.mjs";
    on_each_runtime(|runtime| {
        let (unit, mut bot) = Scratch::running(fixture, runtime, Host::Hot);
        bot.ask("ext.run('a')");
        unit.edit("extension.mjs", "import './dropped", "// './dropped");
        fs::remove_file(unit.path("dropped.mjs")).unwrap();
        unit.apply("").is("verified");
        unit.edit("cmd/a.mjs", "one", "two");
        unit.apply("").is("stale");
        assert_eq!(bot.ask("ext.run('a')"), "one");
    });
}
