//! Which imports get a stamp, and what stops a run.

use crate::support::*;

const TARGETS: &str = r##"
--- package.json
{ "name": "own", "exports": { "./self": "./self.mjs" }, "imports": { "#alias": "./alias.mjs" } }
--- a.mjs
export default 1; export const x = 1;
--- a b.mjs
--- 한글.mjs
--- data.json
{}
--- esm.js
export {};
--- meta.js
console.log(import.meta.url);
--- tla.js
await 1;
--- cjs.js
module.exports = 1;
--- c.cjs
--- t.ts
export type T = 1; export const t = 1;
--- typed/package.json
{ "type": "module" }
--- typed/plain.js
--- self.mjs
import "./shared.mjs";
--- alias.mjs
import "./shared.mjs";
--- shared.mjs
--- node_modules/pkg/index.js
export {};
--- ../outside.mjs
"##;

/// `§` stands where `?v=S` must appear, and `¶` where `&v=S` must; nothing else may change.
#[track_caller]
fn stamps(entry: &str, source: &str) {
    let unit = Scratch::new(TARGETS);
    let source = source.replace("UNIT", unit.unit.to_str().unwrap());
    let bare = source.replace(['§', '¶'], "");
    unit.write(entry, &bare);
    unit.run(&format!("bump --set S --entry {entry}")).exits(0);
    assert_eq!(unit.read(entry), source.replace('§', "?v=S").replace('¶', "&v=S"));
    unit.run(&format!("strip --entry {entry}")).exits(0);
    assert_eq!(unit.read(entry), bare);
}

#[test]
fn every_form_of_import_is_stamped() {
    stamps(
        "main.mjs",
        r#"#!/usr/bin/env node
// 한글 before the first span
import a, { x } from './a.mjs§';
import * as all from "./a.mjs§";
import "./a.mjs§";
export * from "./a.mjs§";
export * as space from "./a.mjs§";
export { default, x as "y z" } from "./a.mjs§";
import data from "./data.json§" with { type: "json" };
const later = () => import("./a.mjs§");
export function f() { return import /* c */ (`./a.mjs§`); }
class C { static { import(("./data.json§"), { with: { type: "json" } }); } }
{ using resource = null; }
"#,
    );
}

#[test]
fn specifiers_resolve_as_in_node() {
    stamps(
        "main.mjs",
        r#"
import "UNIT/a.mjs§";
import "file://UNIT/a.mjs§";
import "../unit/typed/../a.mjs§";
import "./a%20b.mjs§";
import "./a b.mjs§";
import "./한글.mjs§";
import "./\u0061.mjs§";
import "./a.mjs?raw=1¶#part";
import "./a.mjs§#part";
import "./esm.js§";
import "./meta.js§";
import "./tla.js§";
import "./typed/plain.js§";
"#,
    );
}

#[test]
fn all_else_is_left_alone() {
    stamps(
        "main.mjs",
        r#"
// import "./a.mjs";
/* import("./a.mjs") */
const text = 'import "./a.mjs"', template = `import("./a.mjs")`, pattern = /import "a"/;
const url = new URL("./a.mjs", import.meta.url);
import "node:fs"; import "fs"; import "pkg"; import "supplied-by-the-host";
import "data:text/javascript,export{}";
import "./node_modules/pkg/index.js";
import "./cjs.js"; import "./c.cjs"; import "../outside.mjs";
"#,
    );
}

#[test]
fn in_typescript_type_only_imports_are_left_alone() {
    stamps(
        "main.ts",
        r#"
import type { T } from "./t.ts";
export type { T as U } from "./t.ts";
export type * from "./missing.ts";
import { type T as V, t } from "./t.ts§";
import { T as Unmarked } from "./t.ts§";
type Lazy = typeof import("./t.ts");
declare module "x" { import y from "./missing.ts"; }
enum E { A }
const n = <number>t satisfies number;
"#,
    );
}

#[test]
fn what_is_also_reached_without_a_stamp_gets_none() {
    stamps("main.mjs", "import '#alias'; import './alias.mjs'; import './shared.mjs';");
    stamps("main.mjs", "import 'own/self'; import './self.mjs'; import './shared.mjs';");
    stamps(
        "main.mjs",
        "import { createRequire } from 'node:module';
const load = createRequire(import.meta.url); load('./esm.js'); import './esm.js';",
    );
}

#[test]
fn what_no_stamp_reaches_is_reported_with_its_place() {
    let unit = Scratch::new(TARGETS);
    unit.add("--- index.mjs\nimport '#alias';\nimport './back.mjs';\nimport(name);\n// bump-reload-ignore\nimport(name);
--- back.mjs\nimport './index.mjs';");
    let expected = [
        "unstampable-import index.mjs:1:9",
        "computed-import index.mjs:3:8",
        "cycle-into-entry back.mjs:1:9",
    ];
    assert_eq!(unit.bump().problems(), expected);
    assert_eq!(unit.read("back.mjs"), "import './index.mjs';\n");
}

#[test]
fn broken_code_stops_the_run_before_anything_is_written_or_sent() {
    let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    unit.add("--- bad.json\n{ \"a\": 1,\n}\n--- star.mjs\nexport * from './b.mjs';\n--- folder/index.js\n--- typed.ts");
    let export = "export const value = 1;\n";
    for (source, problem) in [
        ("function f() {", "syntax a.mjs:2:"),
        ("const s = 'open;", "syntax a.mjs:2:11"),
        ("<<<<<<< HEAD", "syntax a.mjs:2:1"),
        ("import './bad.json' with { type: 'json' };", "syntax bad.json:2:1"),
        ("import './gone.mjs';", "missing-file a.mjs:2:9"),
        ("import('./gone.mjs');", "missing-file a.mjs:2:9"),
        ("import './b';", "missing-file a.mjs:2:9"),
        ("import './typed.js';", "missing-file a.mjs:2:9"),
        ("import './folder';", "missing-file a.mjs:2:9"),
        ("import './folder%2Findex.js';", "missing-file a.mjs:2:9"),
        ("import { valeu } from './b.mjs';", "missing-export a.mjs:2:10"),
        ("import b from './star.mjs';", "missing-export a.mjs:2:8"),
        ("export { value as v, nope } from './star.mjs';", "missing-export a.mjs:2:22"),
    ] {
        unit.write("a.mjs", format!("{export}{source}"));
        let before = unit.snapshot();
        let found = unit.apply("").exits(1).problems();
        assert!(found.len() == 1 && found[0].starts_with(problem), "{source}: {found:?}");
        assert_eq!(unit.snapshot(), before);
    }
    assert_eq!(bot.ask("loads"), "1");
}

#[test]
fn names_that_may_exist_and_imports_that_may_fail_are_no_error() {
    let unit = Scratch::new(TARGETS);
    unit.add(
        "--- index.mjs
import { p, q, r, s } from './patterns.mjs';
import { readFile } from './open.mjs';
import { anything } from './c.cjs';
try { await import('./optional.mjs'); } catch {}
import('./optional.mjs').then(() => {}).catch(() => {});
--- patterns.mjs\nexport const { p, k: [q, r = 1], ...s } = globalThis;
--- open.mjs\nexport * from 'node:fs';",
    );
    assert_eq!(
        unit.bump().problems(),
        ["missing-file index.mjs:4:21", "missing-file index.mjs:5:9"]
    );
}

#[test]
fn a_file_that_is_not_utf8_is_named_with_its_line() {
    let unit = Scratch::new(CHAIN);
    unit.write("b.mjs", b"export const value = 1;\n// \xc7\xd1\xb1\xdb\n");
    unit.run("bump").exits(1).says("not saved as UTF-8").says("b.mjs:2:4");
}

#[test]
fn a_specifier_that_ends_in_a_blank_still_loads() {
    let unit = Scratch::new("--- index.mjs\nimport './a.mjs ';\n--- a.mjs\nconsole.log('loaded');");
    assert_eq!(unit.bump().problems(), ["unstampable-import index.mjs:1:9"]);
    assert_eq!(unit.node("import './index.mjs'"), "loaded");
}
