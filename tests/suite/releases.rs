//! The release step.

use std::os::unix::fs::symlink;

use crate::support::service::{Keeper, SERVICE};
use crate::support::{Bot, CHAIN, Scratch, node, wait_until};

#[test]
fn a_flipped_symlink_takes_a_restart_and_the_report_keeps_checked_apart_from_applied() {
    let mut unit = Scratch::new(&format!(
        "{SERVICE}--- bump-reload.toml\nname = 'bot | <b>'\nsupervisor = 'respawn:keeper.mjs'\nchecks = ['true']"
    ));
    xtask::copy_folder(&unit.unit, &unit.top.join("next")).unwrap();
    unit.edit("../next/words.mjs", "one", "two");
    let current = unit.top.join("current");
    symlink("unit", &current).unwrap();
    unit.unit = current.clone();
    let _keeper = Keeper::start(&mut unit.keeper("probe"));
    unit.await_services(1);
    unit.apply("--set 1.0.0 --restart --yes").is("verified");

    std::fs::remove_file(&current).unwrap();
    symlink("next", &current).unwrap();
    unit.apply("--set 1.1.0").is("stale");
    assert_eq!(unit.values(), ["old one"]);
    unit.apply("--set 1.1.0 --restart --yes --report ../report.md").is("verified");
    wait_until(|| unit.values() == ["old two"]);
    let report = std::fs::read_to_string(unit.top.join("report.md")).unwrap();
    let (checked, applied) = report.split_once("## Applied").unwrap();
    assert!(
        checked.contains("## Checked")
            && checked.contains("passed: true")
            && !checked.contains("verified")
    );
    assert!(
        applied.contains(r"| bot \| \<b\> | verified | pid ")
            && applied.contains("a restart through"),
        "{applied}"
    );
}

#[test]
fn a_label_is_not_used_again_for_other_code() {
    let unit = Scratch::repository(CHAIN);
    for _ in 0..2 {
        unit.run("bump --set 1.0.0").exits(0);
    }
    unit.sh("git add . && git commit -m release").exits(0);
    unit.edit("b.mjs", "one", "two");
    unit.run("--set 1.0.0").exits(2).says("has been used for other code");
    // As on another machine, where only git knows.
    unit.sh("BUMP_RELOAD_STATE_DIR=~/other bump-reload bump --set 1.0.0").exits(2);
    unit.run("bump --set 1.1.0").exits(0);
    unit.run("bump --set 1.0.0").exits(2);
}

#[test]
fn help_has_examples_and_each_shell_gets_completions() {
    let unit = Scratch::new("");
    unit.run("--help").exits(0).says("Examples:");
    unit.run("completions man").exits(0).says(".TH bump-reload");
    let complete = "source <($TOOL completions bash); COMP_WORDS=(bump-reload bump --sta); COMP_CWORD=2; _bump__reload bump-reload --sta bump; echo ${COMPREPLY[@]}";
    let run =
        crate::support::Run::from(unit.command("bash").args(["-c", complete]).output().unwrap());
    run.says("--staged");
}

#[test]
fn a_process_on_the_former_release_is_stale_beside_one_on_the_new() {
    for is_started_in_the_link in [false, true] {
        let mut unit = Scratch::new(CHAIN);
        let host = "import { hot } from './bump-reload.mjs'; import { serve } from './serve.mjs';
            const extension = await hot(new URL('./extension.mjs', import.meta.url));
            serve(() => ({ extension }));";
        unit.write("bot.mjs", host);
        unit.write("bump-reload.mjs", std::fs::read(unit.probe()).unwrap());
        unit.write("serve.mjs", include_str!("../../test-fixtures/hosts/serve.mjs"));
        unit.bump();
        xtask::copy_folder(&unit.unit, &unit.top.join("next")).unwrap();
        unit.edit("../next/b.mjs", "one", "two");
        let current = unit.top.join("current");
        symlink("unit", &current).unwrap();
        unit.unit = current.clone();
        let start = || {
            let main =
                if is_started_in_the_link { "bot.mjs".into() } else { current.join("bot.mjs") };
            Bot::start(unit.command(node().program).env_remove("PWD").arg(main))
        };
        let mut old = start();
        std::fs::remove_file(&current).unwrap();
        symlink("next", &current).unwrap();
        let _new = start();

        let path = current.to_str().unwrap();
        unit.run(path).exits(1).says(&format!("pid {}", old.pid())).says("unit/extension.mjs");
        assert!(old.ask("extension.current.value").contains("one"));
    }
}
