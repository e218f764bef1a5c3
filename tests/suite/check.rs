//! `check`.

use crate::support::*;

#[test]
fn it_finds_missing_and_stale_stamps_and_changes_nothing() {
    let unit = Scratch::new(CHAIN);
    let before = unit.snapshot();
    assert_eq!(unit.run("check --json").exits(1).problems().len(), 3);
    assert_eq!(unit.snapshot(), before);
    assert!(!unit.top.join("home/.local").exists());
    unit.bump();
    unit.run("check").exits(0);
    unit.edit("b.mjs", "one", "two");
    let problems = unit.run("check --json").exits(1).problems();
    assert_eq!(problems, ["stale-stamp a.mjs:1:24", "stale-stamp extension.mjs:1:24"]);
}

#[test]
fn it_names_both_importers_of_a_split() {
    let unit = Scratch::new(
        "--- index.js\nimport './x.js?v=1';\nimport './y.js?v=1';\n--- y.js\nimport './x.js';\n--- x.js\nexport {};",
    );
    let expected = "error: x.js is imported under two stamps, so it would load twice
 --> index.js:1:9  ?v=1
 --> y.js:1:9      (no stamp)
help: run `bump-reload bump`";
    unit.run("check").exits(1).says(expected);
}

#[test]
fn a_stamp_on_a_pinned_module_is_found_and_taken_out() {
    let unit = Scratch::new(CHAIN);
    unit.bump();
    unit.write("bump-reload.toml", "pin = ['state.mjs']");
    assert_eq!(unit.run("check --json").exits(1).problems(), ["needless-stamp extension.mjs:2:24"]);
    unit.bump();
    assert!(unit.read("extension.mjs").contains("\"./state.mjs\""));
}

fn committed_with_label() -> Scratch {
    let unit = Scratch::new(CHAIN);
    unit.run("bump --set 17").exits(0);
    unit.run("check").exits(3).says("only git can judge");
    for line in ["init -q ..", "add .", "commit -qm first", "tag first"] {
        unit.git(line);
    }
    unit.run("check").exits(0);
    unit
}

#[test]
fn changed_content_under_an_unchanged_label_is_stale() {
    let unit = committed_with_label();
    unit.edit("b.mjs", "one", "two");
    assert_eq!(unit.run("check --json").exits(1).problems().len(), 2);
    unit.edit("a.mjs", "v=17", "v=18");
    assert_eq!(unit.run("check --json").exits(1).problems(), ["stale-stamp extension.mjs:1:24"]);
    unit.edit("extension.mjs", "a.mjs?v=17", "a.mjs?v=18");
    unit.run("check").exits(0);
}

#[test]
fn a_committed_lapse_is_found_against_a_base() {
    let unit = committed_with_label();
    unit.edit("b.mjs", "one", "two");
    unit.git("commit -qam second");
    unit.run("check --base first").exits(1).says("since first");
    unit.run("check --base nowhere").exits(2).says("no commit `nowhere`");
}

#[test]
fn a_label_over_a_file_that_git_does_not_hold_is_unproven() {
    let unit = committed_with_label();
    unit.git("rm -q --cached b.mjs");
    unit.git("commit -qm untrack");
    unit.run("check").exits(3).says("not all of it is in HEAD");
}

#[test]
fn files_that_nothing_loads_raise_no_alarm() {
    let unit = Scratch::new(CHAIN);
    unit.bump();
    unit.add("--- old.mjs\nimport './b.mjs?v=1';\n--- broken.mjs\n{{{\n--- node_modules/p/index.js\nimport '../../b.mjs?v=2';");
    unit.run("check").exits(0);
    assert!(unit.bump().written().is_empty());
}
