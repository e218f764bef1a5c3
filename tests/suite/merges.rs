//! Stamps cost no conflicts.

use crate::support::{CHAIN, Scratch};

/// Both branches change the stamp of `a.mjs`, and stamps on neighbouring lines.
fn diverged() -> Scratch {
    let unit = Scratch::committed(CHAIN);
    unit.sh("git switch -c side").exits(0);
    unit.edit("b.mjs", "one", "side");
    unit.sh("git commit -am side && git switch main").exits(0);
    unit.edit("state.mjs", "0", "1");
    unit.write("a.mjs", format!("// main\n\n{}", unit.read("a.mjs")));
    unit.sh("git commit -am main").exits(0);
    unit
}

#[test]
fn without_the_driver_they_conflict() {
    diverged().sh("rm ../.git/info/attributes && git merge --no-edit side").exits(1);
}

#[test]
fn a_merge_is_clean_and_its_commit_has_the_right_stamps() {
    let unit = diverged();
    unit.sh("git merge -m 'the message' side").exits(0);
    unit.is_committed_right().is_clean();
    assert!(unit.in_head("b.mjs").contains("side") && unit.in_head("a.mjs").contains("// main"));
    assert_eq!(
        unit.sh("git log -1 --format=%s; git rev-list --count HEAD; git log -1 --format=%s HEAD^2")
            .stdout,
        "the message\n4\nside\n"
    );
}

#[test]
fn a_merge_that_comes_by_a_fast_forward_is_never_rewritten() {
    let unit = diverged();
    let theirs = unit.sh("git switch -qc theirs && git -c core.hooksPath=/dev/null merge -q --no-edit side >&2 && git rev-parse HEAD").exits(0).stdout;
    unit.run("check").exits(1);
    assert_eq!(
        unit.sh("git switch -q main && git merge -q theirs && git rev-parse HEAD").exits(0).stdout,
        theirs
    );
}

#[test]
fn a_rebase_is_clean_and_check_names_the_stamp_that_it_leaves_stale() {
    let unit = diverged();
    unit.sh("git rebase main side").exits(0);
    unit.run("check").exits(1).says("a.mjs or something that it imports changed");
    unit.sh("git commit --amend --no-edit").exits(0);
    unit.is_committed_right().is_clean();
}

#[test]
fn a_real_conflict_stays_one_and_its_resolution_is_stamped() {
    let unit = diverged();
    unit.edit("b.mjs", "one", "main");
    unit.sh("git commit -am clash && git merge side").exits(1);
    assert_eq!(unit.sh("git diff --name-only --diff-filter=U").stdout, "unit/b.mjs\n");
    assert!(unit.read("b.mjs").contains("<<<<<<< ours"));
    unit.write("b.mjs", "export const value = 'both';\n");
    unit.sh("git commit -am resolved").exits(0);
    unit.is_committed_right().is_clean();
}

fn in_conflict_over_plain_js() -> Scratch {
    let unit = Scratch::committed(CHAIN);
    unit.sh("echo base > plain.js && git add . && git commit -m base && git switch -c side")
        .exits(0);
    unit.sh("echo side > plain.js && git commit -am side && git switch main").exits(0);
    unit.sh("echo main > plain.js && git commit -am main").exits(0);
    unit
}

#[test]
fn a_side_that_the_user_favours_wins() {
    for (option, winner) in [("-X theirs", "side\n"), ("-Xours", "main\n")] {
        let unit = in_conflict_over_plain_js();
        unit.sh(&format!("git merge --no-edit {option} side")).exits(0);
        assert_eq!(unit.in_head("plain.js"), winner);
    }
}

#[test]
fn the_projects_own_merge_rule_holds() {
    let unit = in_conflict_over_plain_js();
    unit.write(".gitattributes", "plain.js merge=union\n");
    unit.run("init --git --yes").exits(0);
    unit.sh("git merge --no-edit side").exits(0);
    assert_eq!(unit.in_head("plain.js"), "main\nside\n");
}
