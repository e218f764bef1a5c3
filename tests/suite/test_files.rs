//! Stamping must not break a project's tests.

use crate::support::*;

const TESTED: &str = r#"
--- extension.mjs
import { state } from "./state.mjs";
export const read = () => state;
import "./pure.mjs";
--- state.mjs
export const state = {};
--- pure.mjs
export const pure = 1;
--- test/direct.mjs
import { read } from "../extension.mjs";
import { state } from "../state.mjs";
console.log(read() === state);
--- helped.test.mjs
import { read } from "./extension.mjs";
import { state } from "./support/helper.mjs";
console.log(read() === state);
--- other.spec.mjs
import { state as own } from "./state.mjs";
import { state } from "./support/helper.mjs";
console.log(own === state);
--- support/helper.mjs
export { state } from "../state.mjs";
--- pure.test.mjs
import { pure } from "./pure.mjs";
--- broken.test.mjs
import {
"#;

#[test]
fn a_test_shares_each_instance_with_the_code_under_test() {
    let unit = Scratch::new(TESTED);
    let before = unit.snapshot();
    for _ in 0..2 {
        unit.bump();
        for test in ["test/direct.mjs", "helped.test.mjs", "other.spec.mjs"] {
            assert_eq!(unit.node(&format!("import './{test}'")), "true", "{test}");
        }
        unit.run("check").exits(0);
        unit.edit("state.mjs", "{}", "{} ");
    }
    unit.edit("state.mjs", "{}  ", "{}");
    unit.run("strip").exits(0);
    assert_eq!(unit.snapshot(), before);
}

#[test]
fn a_test_that_needs_no_stamp_gets_none() {
    let unit = Scratch::new(TESTED);
    assert!(!unit.bump().written().contains(&"pure.test.mjs".into()));
    assert!(unit.read("test/direct.mjs").contains("\"../extension.mjs\""));
}

#[test]
fn check_finds_a_new_test_that_would_get_a_second_instance() {
    let unit = Scratch::new(TESTED);
    unit.bump();
    unit.write("new.test.mjs", "import './extension.mjs';\nimport './state.mjs';");
    unit.run("check").exits(1).says("new.test.mjs:2:9");
    assert_eq!(unit.run("bump --json new.test.mjs").written(), ["new.test.mjs"]);
}

#[test]
fn a_new_test_is_brought_into_step_before_the_checks_run_it() {
    let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    unit.add(
        "--- bump-reload.toml\nchecks = ['node new.test.mjs']\n--- new.test.mjs
import { state } from './extension.mjs';
import { state as own } from './state.mjs';
if (state !== own) throw new Error('two instances');",
    );
    unit.edit("b.mjs", "one", "two");
    unit.apply("").is("verified");
    assert_eq!(bot.value(), "two");
}
