//! Commits through the installed hook, with real git.

use crate::support::{CHAIN, Host, Scratch, node};

#[test]
fn each_way_of_committing_one_edit_takes_its_importers_along_and_leaves_all_clean() {
    let unit = Scratch::committed(CHAIN);
    let commits = [
        "git add b.mjs && git commit -m x",
        "git commit -am x",
        "git commit -m x b.mjs",
        "git commit --amend -am x",
        "git commit --include -m x b.mjs",
    ];
    for (number, commit) in commits.iter().enumerate() {
        unit.write("b.mjs", format!("export const value = {number};\n"));
        unit.sh(commit).exits(0);
        unit.is_committed_right().is_clean();
    }
    unit.sh("git mv b.mjs '새 이름.mjs'").exits(0);
    unit.edit("a.mjs", "b.mjs", "새 이름.mjs");
    unit.sh("git commit -m renamed").exits(1).says("cannot find `./b.mjs");
    unit.sh("git commit -am renamed").exits(0);
    unit.is_committed_right().is_clean();
}

#[test]
fn no_unstaged_hunk_enters_the_commit_or_is_lost() {
    let unit = Scratch::committed(CHAIN);
    unit.edit("b.mjs", "one", "staged");
    unit.sh("git add b.mjs").exits(0);
    unit.write("b.mjs", unit.read("b.mjs") + "// unstaged\n");
    // On the very line that gets a new stamp; and a file that is broken, and one that is gone.
    unit.edit("a.mjs", "\";", "\"; // unstaged");
    unit.write("extension.mjs", unit.read("extension.mjs") + "const unstaged = ;\n");
    std::fs::remove_file(unit.path("state.mjs")).unwrap();
    unit.sh("git commit -m partial").exits(0);
    unit.is_committed_right();
    assert!(unit.in_head("b.mjs").contains("\"staged\""));
    for name in ["a.mjs", "b.mjs", "extension.mjs"] {
        assert!(
            unit.read(name).contains("unstaged") && !unit.in_head(name).contains("unstaged"),
            "{name}"
        );
    }
}

#[test]
fn the_work_tree_differs_from_the_commit_only_by_the_users_hunks_or_its_own_right_stamps() {
    let unit = Scratch::committed(CHAIN);
    unit.edit("b.mjs", "one", "staged");
    unit.sh("git add b.mjs").exits(0);
    unit.edit("b.mjs", "staged", "unstaged");
    unit.sh("git commit -m partial").exits(0);
    assert_eq!(unit.sh("git diff --name-only").stdout, "unit/b.mjs\n");

    unit.sh("git add b.mjs").exits(0);
    unit.edit("b.mjs", "unstaged", "running");
    unit.bump();
    unit.sh("git commit -m partial").exits(0);
    unit.is_committed_right().run("check").exits(0);
}

#[test]
fn a_commit_of_one_path_leaves_what_else_is_staged() {
    let unit = Scratch::committed(CHAIN);
    unit.edit("state.mjs", "0", "1");
    unit.edit("b.mjs", "one", "two");
    unit.sh("git add state.mjs && git commit -m only b.mjs").exits(0);
    assert_eq!(
        unit.is_committed_right().sh("git status --porcelain").stdout,
        "M  unit/state.mjs\n"
    );
}

#[test]
fn a_label_and_a_suffix_survive_and_nothing_is_reloaded_or_run() {
    let unit =
        Scratch::committed(&format!("{CHAIN}--- bump-reload.toml\nchecks = ['touch ../home/ran']"));
    let mut bot = unit.start(&node(), Host::Hot);
    unit.edit("b.mjs", "one", "two");
    unit.sh("bump-reload bump --force && git add b.mjs && git commit -m suffix").exits(0);
    unit.is_committed_right().is_clean();
    assert!(unit.stamp("a.mjs", "b.mjs").ends_with(".2"));

    unit.sh("bump-reload bump --set 1.0.0 && git commit -am release").exits(0);
    assert!(unit.in_head("a.mjs").contains("?v=1.0.0"));
    unit.edit("b.mjs", "two", "three");
    unit.sh("git commit -am next").exits(0);
    assert!(unit.in_head("a.mjs").contains("?v=h"));
    assert!(bot.value() == "one" && !unit.path("../home/ran").exists());
}

#[test]
fn an_import_of_a_file_that_is_not_staged_stops_the_commit_unless_it_is_ignored() {
    let unit = Scratch::committed(CHAIN);
    unit.add("--- local.mjs\nexport {};\n--- index.mjs\nnot yet code");
    unit.write("b.mjs", unit.read("b.mjs") + "import './local.mjs';\n");
    unit.sh("git commit -am x").exits(1).says("`./local.mjs` is not staged");
    unit.sh("echo local.mjs >> ../.git/info/exclude && git commit -am x").exits(0);
}

#[test]
fn a_linked_work_tree_and_autocrlf_work() {
    let mut unit = Scratch::committed(CHAIN);
    unit.sh("git config core.autocrlf true && git worktree add ../home/linked").exits(0);
    let main = unit.snapshot();
    let first = std::mem::replace(&mut unit.unit, unit.top.join("home/linked/unit"));
    for (from, to, commit) in
        [("one", "two", "git commit -am x"), ("two", "three", "git commit -m x b.mjs")]
    {
        unit.edit("b.mjs", from, to);
        unit.sh(commit).exits(0);
        unit.is_committed_right().is_clean();
    }
    assert!(unit.read("a.mjs").ends_with("\r\n") && !unit.in_head("a.mjs").contains('\r'));
    unit.unit = first;
    assert_eq!(unit.snapshot(), main);
}

#[test]
fn an_entry_outside_the_repository_is_kept_in_step() {
    let outside = Scratch::new("");
    let unit = Scratch::repository(&format!(
        "{CHAIN}--- bump-reload.toml\nentries = [{:?}]",
        outside.path("shim.mjs")
    ));
    outside.write("shim.mjs", format!("export * from {:?};\n", unit.path("extension.mjs")));
    unit.sh("bump-reload init --git --yes && git add . && git commit -m first").exits(0);
    unit.edit("b.mjs", "one", "two");
    unit.sh("git commit -am x && bump-reload check && bump-reload check --staged").exits(0);
    unit.is_clean();
}

#[test]
fn another_hook_keeps_working_and_remove_restores_it() {
    let unit = Scratch::repository(CHAIN);
    let hook = "../home/my hooks/pre-commit";
    unit.write(hook, "#!/usr/bin/env bash\ntest ! -e ~/refuse\n");
    unit.write("../home/my hooks/post-merge", "#!/usr/bin/env python3\n");
    unit.sh("chmod +x ~/'my hooks'/pre-commit && git config core.hooksPath ~/'my hooks'").exits(0);
    let before = [hook, "../.git/config"].map(|file| unit.read(file));
    for _ in 0..2 {
        unit.run("init --git --yes").exits(0).says("post-merge belongs to another program");
    }
    unit.sh("touch ~/refuse && git add . && git commit -m first").exits(1);
    unit.sh("rm ~/refuse && git commit -m first").exits(0);
    unit.is_committed_right();
    unit.run("init --remove --yes").exits(0);
    assert_eq!([hook, "../.git/config"].map(|file| unit.read(file)), before);
    assert!(!unit.path("../.git/info/attributes").exists());
}

#[test]
fn doctor_finds_a_hook_whose_program_is_gone() {
    let unit = Scratch::repository(CHAIN);
    unit.sh("cp $TOOL ~/moved && ~/moved init --git --yes && bump-reload doctor && rm ~/moved")
        .exits(0);
    unit.run("doctor").exits(1).says("moved does not exist");
}

#[test]
fn ci_catches_a_forgotten_bump_with_an_annotation() {
    let unit = Scratch::committed(CHAIN);
    unit.sh("bump-reload bump --set 1.0.0 && git commit -am release").exits(0);
    unit.edit("b.mjs", "one", "two");
    unit.sh("git commit --no-verify -am forgotten").exits(0);
    let run =
        unit.sh("GITHUB_ACTIONS=true GITHUB_WORKSPACE=.. bump-reload check --base HEAD^").exits(1);
    run.says("::error file=unit/a.mjs,line=1,col=24::b.mjs or something that it imports changed");
}

#[test]
fn a_staged_label_is_judged_against_the_commit_whatever_the_work_tree_holds() {
    let site = "--- index.html\n<script type=module src=./lib.mjs></script>\n--- lib.mjs\n// one";
    let unit = Scratch::committed(site);
    unit.sh("$TOOL bump --set 1.0.0 && git commit -am labelled").exits(0);
    unit.edit("lib.mjs", "one", "two");
    unit.run("check --staged").exits(0);
    unit.sh("$TOOL bump --set 1.0.1 && git add lib.mjs").exits(0);
    unit.run("check --staged").exits(1).says("under the same stamp");
}
