//! The manual's recipes, with the real hook managers.

use crate::support::{CHAIN, Scratch, node_or_leave_out, program_or_leave_out, recipe};

/// The unit is the top of its repository, as a manager expects.
fn repository() -> Scratch {
    let mut unit = Scratch::repository(CHAIN);
    unit.put_first_on_path(&xtask::tools::node_modules().unwrap().join(".bin"));
    unit.write("a.mjs", unit.read("a.mjs") + &"// line\n".repeat(9));
    unit.sh("git init").exits(0);
    unit
}

/// Where the hook must refuse, this follows its advice.
#[track_caller]
fn commit(unit: &Scratch, is_refused: bool) {
    if is_refused {
        let before = unit.read("a.mjs");
        unit.sh("git commit -m x").exits(1).says("unstaged edits at risk");
        assert_eq!(unit.read("a.mjs"), before);
        unit.run("bump --staged").exits(0);
    }
    unit.sh("git commit -m x").exits(0);
}

/// `refusals` counts the cases below, from the last, in which the manager is in the way.
fn commits(unit: &Scratch, refusals: u32) {
    unit.sh("git add . && git commit -m first").exits(0);
    unit.is_committed_right().is_clean();
    for (from, to, line) in [
        ("one", "two", "git add b.mjs && git commit -m x"),
        ("two", "three", "git commit -m x b.mjs"),
    ] {
        unit.edit("b.mjs", from, to);
        unit.sh(line).exits(0);
        unit.is_committed_right().is_clean();
    }

    // Half of a file is staged, and an importer has an unstaged edit far from its stamp.
    unit.edit("b.mjs", "three", "four");
    unit.sh("git add b.mjs && echo // unstaged | tee -a a.mjs >> b.mjs").exits(0);
    commit(unit, refusals > 1);
    let has_kept_edits =
        |name| unit.read(name).contains("unstaged") && !unit.in_head(name).contains("unstaged");
    assert!(["a.mjs", "b.mjs"].into_iter().all(has_kept_edits));
    unit.is_committed_right().sh("git checkout .").exits(0);

    // The importer is half staged, and its unstaged edit is on the line of the stamp.
    unit.edit("b.mjs", "four", "five");
    unit.sh("echo // staged >> a.mjs && git add .").exits(0);
    unit.edit("a.mjs", "\";", "\"; // unstaged");
    commit(unit, refusals > 0);
    assert!(has_kept_edits("a.mjs") && unit.in_head("b.mjs").contains("five"));
    unit.is_committed_right();
}

fn with_pre_commit_hooks(unit: &Scratch, manager: &str) {
    let hooks = std::fs::read(xtask::repository().join(".pre-commit-hooks.yaml")).unwrap();
    unit.write("../home/hooks/.pre-commit-hooks.yaml", hooks);
    unit.sh("cd ~/hooks && git init && git add . && git commit -m hooks && git tag v0.1.0")
        .exits(0);
    let config = recipe("commits.md", "pre-commit", "yaml");
    unit.write(
        ".pre-commit-config.yaml",
        config.replace("REPOSITORY", unit.home().join("hooks").to_str().unwrap()),
    );
    unit.sh(&format!("{manager} install")).exits(0);
    unit.run("init --git --yes").exits(0).says(&format!("belongs to {manager}"));
    commits(unit, 1);
}

#[test]
fn pre_commit() {
    let Some(folder) = program_or_leave_out("pre-commit=4.7.0") else { return };
    let mut unit = repository();
    unit.put_first_on_path(&folder);
    with_pre_commit_hooks(&unit, "pre-commit");
}

#[test]
fn lefthook() {
    let unit = repository();
    unit.write("lefthook.yml", recipe("commits.md", "lefthook", "yaml"));
    unit.sh("lefthook install").exits(0);
    commits(&unit, 1);
}

fn with_husky(hook: &str, tasks: &str) -> Option<Scratch> {
    let node = node_or_leave_out("24")?;
    let mut unit = repository();
    unit.put_first_on_path(node.program.parent().unwrap());
    std::os::unix::fs::symlink(xtask::tools::node_modules().unwrap(), unit.path("node_modules"))
        .unwrap();
    unit.add(&format!("--- .gitignore\nnode_modules\n--- package.json\n{{\"lint-staged\": {{\"*.mjs\": \"{tasks}\"}}}}\n--- .husky/pre-commit\n{hook}"));
    unit.sh("husky").exits(0);
    Some(unit)
}

#[test]
fn husky_after_lint_staged_has_formatted() {
    let formatter = "node ../home/format.cjs";
    let Some(unit) = with_husky(&recipe("commits.md", "husky and lint-staged", "sh"), formatter)
    else {
        return;
    };
    let script = "const fs = require('fs'); for (const file of process.argv.slice(2)) fs.writeFileSync(file, fs.readFileSync(file, 'utf8').replace('count: 0', 'count:0'));";
    unit.write("../home/format.cjs", script);
    commits(&unit, 0);
    assert!(unit.in_head("state.mjs").contains("count:0"));
}

#[test]
fn inside_lint_staged_no_edit_is_lost_either() {
    with_husky("lint-staged", "bump-reload bump --staged").inspect(|unit| commits(unit, 2));
}
