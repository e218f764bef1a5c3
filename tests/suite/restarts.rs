//! When a process is restarted, when it is not, and what counts as success.

use xtask::bot::ask_socket;
use xtask::terminal::Terminal;

use crate::support::service::{Keeper, SERVICE};
use crate::support::{Bot, CHAIN, Host, Run, Scratch, node, wait_until};

const KEPT: &str = "--supervisor respawn:keeper.mjs";
const APPROVED: &str = "--supervisor respawn:keeper.mjs --restart --yes";

fn kept(by: &str) -> (Scratch, Keeper, u32) {
    let unit = Scratch::stamped(SERVICE);
    let keeper = Keeper::start(&mut unit.keeper(by));
    let pid = unit.await_services(1)[0];
    (unit, keeper, pid)
}

/// A bot that nothing supervises, started as `start.sh` starts it.
fn by_script(by: &str) -> (Scratch, u32) {
    let unit = Scratch::stamped(SERVICE);
    let line = unit.service(by).map(|word| format!("'{word}'")).join(" ");
    unit.write("start.sh", format!("node {line} >/dev/null 2>&1 &\n"));
    assert!(unit.command("sh").arg("start.sh").status().unwrap().success());
    let pid = unit.await_services(1)[0];
    (unit, pid)
}

fn apply_with(unit: &Scratch, flag: &str, script: &str, more: &str) -> Run {
    let mut tool = unit.tool(&["--json", "--settle=0", "--yes", flag, script]);
    tool.args(more.split_whitespace()).output().unwrap().into()
}

#[test]
fn a_reload_comes_first_and_a_restart_needs_asking_for_and_approval() {
    let (unit, _keeper, pid) = kept("probe");
    unit.edit("words.mjs", "one", "two");
    unit.apply(APPROVED).is("verified");
    assert_eq!(unit.services(), [(pid, "old two".into())]);

    unit.edit("helper.cjs", "old", "new");
    unit.apply(&format!("{KEPT} --yes")).is("stale").says("--restart");
    unit.apply(&format!("{KEPT} --restart")).is("pending").says("waits for approval");
    let plan = unit.run(&format!("{APPROVED} --dry-run")).exits(0).says(&format!("pid {pid}"));
    plan.says("helper.cjs (CommonJS)").says("planned: a restart through its parent");
    assert_eq!(unit.services(), [(pid, "old two".into())]);

    let new = unit.apply(APPROVED).is("verified").applied()["pid"].as_u64().unwrap() as u32;
    assert_eq!(unit.services(), [(new, "new two".into())]);
    assert!(unit.apply(APPROVED).is("verified").applied()["action"].is_null());
}

#[test]
fn the_question_names_the_process_its_age_and_who_brings_it_back() {
    let (unit, _keeper, pid) = kept("probe");
    unit.write(
        "bump-reload.toml",
        "supervisor = 'Respawn:keeper.mjs'\nrestart = 'ASK'\nsettle = 0\n",
    );
    unit.edit("helper.cjs", "old", "new");
    for (answer, code, value) in [("\n", 1, "old one"), ("y\n", 0, "new one")] {
        let mut terminal = Terminal::start(unit.tool(&[])).unwrap();
        terminal.wait_for("Restart? [y/N]").unwrap();
        let question = terminal.screen();
        assert!(question.contains(&format!("This ends pid {pid} (node), up ")), "{question}");
        assert!(question.contains("comes back through its parent"), "{question}");
        terminal.press(answer).unwrap();
        assert_eq!(terminal.finish().unwrap(), Some(code));
        assert_eq!(unit.values(), [value]);
    }
    unit.edit("bump-reload.toml", "ASK", "always");
    unit.edit("helper.cjs", "new", "newer");
    unit.apply("").is("verified");
    assert_eq!(unit.values(), ["newer one"]);
}

#[test]
fn a_process_that_nothing_would_bring_back_is_left_running() {
    let (unit, _keeper, pid) = kept("probe");
    unit.edit("helper.cjs", "old", "new");
    unit.apply("--restart --yes").is("stale").says("left running");
    unit.apply("--restart --yes --supervisor respawn:another").is("stale").says("left running");

    // The setting holds for the keeper's child, and not for one started by hand beside it.
    let mut by_hand = unit.start(&node(), Host::Hot);
    unit.edit("helper.cjs", "new", "newer");
    unit.apply(APPROVED).is("stale verified");
    assert_eq!(by_hand.value(), "new one");
    assert!(unit.services().iter().all(|(new, value)| *new != pid && value == "newer one"));
}

#[test]
fn broken_code_ends_no_process() {
    let (unit, _keeper, pid) = kept("probe");
    unit.edit("helper.cjs", "\"old\";", "\"new\"; let twice; let twice;");
    unit.apply(APPROVED).exits(1).says("twice");
    unit.edit("helper.cjs", "\"new\"; let twice; let twice;", "\"old\";");
    unit.edit("words.mjs", "export", "throw new Error('no key');\nexport");
    unit.apply(APPROVED).is("failed").says("the old code still serves");
    assert_eq!(unit.services(), [(pid, "old one".into())]);
}

#[test]
fn a_crash_loop_is_reported_with_the_log_and_so_is_a_late_death() {
    for crash in
        ["throw new Error('no token');", "setTimeout(() => { throw new Error('no token'); }, 300);"]
    {
        let (unit, _keeper, _) = kept("probe");
        unit.edit("helper.cjs", "module", &format!("{crash}\nmodule"));
        let run = unit.apply(&format!("{APPROVED} --settle 20")).is("failed");
        if cfg!(target_os = "linux") {
            assert!(run.applied()["output"].as_str().unwrap().contains("no token"));
        }
    }
}

#[test]
fn it_is_killed_only_where_that_is_configured() {
    let (unit, _keeper, pid) = kept("probe");
    ask_socket(&unit.home(), pid, "process.on('SIGTERM', () => {})").unwrap();
    unit.edit("helper.cjs", "old", "new");
    unit.apply(&format!("{APPROVED} --timeout 0.3")).is("failed").says("kill-after");
    assert_eq!(unit.services(), [(pid, "old one".into())]);
    unit.write("bump-reload.toml", "kill-after = 0.1\n");
    unit.apply(APPROVED).is("verified");
    assert_eq!(unit.values(), ["new one"]);
}

#[test]
fn a_slow_respawn_is_waited_for_with_progress_shown() {
    let unit = Scratch::stamped(SERVICE);
    let _keeper = Keeper::start(unit.keeper("probe").env("DELAY", "1000"));
    unit.await_services(1);
    unit.edit("helper.cjs", "old", "new");
    let mut tool = unit.tool(&["--settle=0"]);
    tool.args(APPROVED.split(' '));
    let mut terminal = Terminal::start(tool).unwrap();
    assert_eq!(terminal.finish().unwrap(), Some(0));
    assert!(terminal.screen().contains("to bring it back"));
    assert_eq!(unit.values(), ["new one"]);
}

#[test]
fn without_the_probe_a_restart_proves_as_much_as_the_new_process_shows() {
    let (unit, _keeper, _) = kept("lock");
    unit.edit("words.mjs", "one", "two");
    unit.apply(APPROVED).is("inferred");
    wait_until(|| unit.values() == ["old two"]);

    let report = "(await import('node:fs')).writeFileSync('state', `pid ${process.pid} ${import.meta.url}`);";
    unit.edit("words.mjs", "\"two\";", &format!("\"three\";\n{report}"));
    unit.apply(&format!("{APPROVED} --state-file state")).is("verified");
    wait_until(|| unit.values() == ["old three"]);

    let (unit, _keeper, pid) = kept("nothing");
    unit.edit("words.mjs", "one", "two");
    let new =
        unit.apply(&format!("{APPROVED} --pid {pid}")).is("inferred").applied()["pid"].clone();
    assert_eq!(unit.await_services(1), [new.as_u64().unwrap() as u32]);
}

#[test]
fn a_restart_command_gets_paths_as_arguments_and_must_end_the_old_process() {
    let (unit, pid) = by_script("probe");
    unit.edit("helper.cjs", "old", "new");
    let restart = |script, more| apply_with(&unit, "--restart-command", script, more);
    restart("echo no such service; exit 7", "").is("failed").says("no such service");
    restart("sleep 600", "--timeout 0.2").is("failed").says("did not finish");
    restart("true", "--timeout 0.2").is("failed").says("still runs the old code");
    assert_eq!(unit.services(), [(pid, "old one".into())]);

    let script = r#"printf '%s\n' "$@" > ../arguments; kill "$BUMP_RELOAD_PID"; sh start.sh"#;
    restart(script, "").is("verified");
    wait_until(|| unit.values() == ["new one"]);
    let arguments = format!("{}\n{}\n", unit.unit.display(), unit.path("extension.mjs").display());
    assert_eq!(unit.read("../arguments"), arguments);

    let old = unit.await_services(1)[0];
    unit.edit("helper.cjs", "new", "newer");
    let run = restart("sh start.sh", "--timeout 2").is("failed").says("lives on with the old code");
    assert_eq!(run.applied()["pid"], old);
}

#[test]
fn our_own_ancestor_is_not_restarted() {
    let (unit, _keeper, pid) = kept("probe");
    unit.edit("helper.cjs", "old", "new");
    let run = format!(
        "process.getBuiltinModule('child_process').spawnSync('$TOOL --json {APPROVED}', {{ shell: true }}).stdout"
    );
    let report = ask_socket(&unit.home(), pid, &run).unwrap();
    assert!(report.contains("\"pending\"") && report.contains("this very command"), "{report}");
    assert_eq!(unit.services(), [(pid, "old one".into())]);
}

#[test]
fn a_reload_that_changes_nothing_goes_on_to_a_restart() {
    let unit = Scratch::stamped(CHAIN);
    let mut host = unit.host(&node(), Host::Preloaded);
    let mut bot = Bot::start(host.arg("extension.mjs").env("SAME_URL", "1"));
    unit.edit("b.mjs", "one", "two");
    let line = unit.service("probe").join(" ");
    let script = format!("kill $BUMP_RELOAD_PID; node {line} >/dev/null 2>&1 &");
    apply_with(&unit, "--restart-command", &script, "--signal HUP --timeout 2").is("verified");
    wait_until(|| unit.values() == ["two"]);
    assert!(!bot.0.is_running());
}

#[test]
fn a_reload_command_runs_once_for_all_or_once_for_each() {
    let unit = Scratch::stamped(CHAIN);
    let mut bots = [0; 2].map(|_| unit.start(&node(), Host::Preloaded));
    let for_all = format!("kill -HUP {} {}", bots[0].pid(), bots[1].pid());
    for (script, from, to, loads) in
        [(&*for_all, "one", "two", "2"), ("kill -HUP $BUMP_RELOAD_PID", "two", "three", "3")]
    {
        unit.edit("b.mjs", from, to);
        apply_with(&unit, "--reload-command", script, "").is("verified verified");
        for bot in &mut bots {
            assert_eq!((bot.value(), bot.ask("loads")), (to.into(), loads.into()));
        }
    }
    unit.edit("b.mjs", "three", "four");
    apply_with(&unit, "--reload-command", "echo refused; false", "")
        .is("failed failed")
        .says("refused");
}

#[test]
fn a_host_whose_own_install_changed_needs_a_restart() {
    let unit = Scratch::stamped(CHAIN);
    let package = "../node_modules/host";
    unit.write(&format!("{package}/package.json"), r#"{"name": "host", "version": "1.0.0"}"#);
    unit.write(&format!("{package}/cli.mjs"), "import '../../hosts/hot.mjs';\n");
    let mut bot =
        Bot::start(unit.command("node").args([&format!("{package}/cli.mjs"), "extension.mjs"]));
    unit.edit(&format!("{package}/package.json"), "1.0.0", "1.0.0");
    unit.apply("").is("verified");
    unit.edit(&format!("{package}/package.json"), "1.0.0", "1.1.0");
    unit.edit("b.mjs", "one", "two");
    unit.apply("").is("stale").says("the host's own install");
    assert_eq!(bot.value(), "one");
}

#[test]
fn the_last_of_six_quick_saves_ends_up_running() {
    let (unit, _keeper, _) = kept("probe");
    let mut runs = Vec::new();
    for save in 1..=6 {
        unit.write("helper.tmp", format!("module.exports = 'save{save}';\n"));
        std::fs::rename(unit.path("helper.tmp"), unit.path("helper.cjs")).unwrap();
        let mut tool = unit.tool(&["--settle=0.2", "helper.cjs"]);
        runs.push(tool.args(APPROVED.split(' ')).spawn().unwrap());
        std::thread::sleep(std::time::Duration::from_millis(60));
    }
    assert!(runs.iter_mut().all(|run| run.wait().unwrap().success()));
    assert_eq!(unit.values(), ["save6 one"]);
}

#[test]
fn a_probed_process_on_a_symlinks_former_target_is_restarted_onto_the_new_one() {
    let unit = Scratch::stamped(SERVICE);
    unit.sh("cp ../hosts/service.mjs ../hosts/bump-reload.mjs .").exits(0);
    unit.sh("cp -R . ../former; ln -s former ../current").exits(0);
    unit.edit("words.mjs", "one", "two");
    let mut keeper = unit.command("node");
    keeper.args([
        "../hosts/keeper.mjs",
        "node",
        "../current/service.mjs",
        "../current/extension.mjs",
        "probe",
    ]);
    let _keeper = Keeper::start(keeper.stdin(std::process::Stdio::piped()));
    unit.await_services(1);
    unit.sh("rm ../current; ln -s unit ../current").exits(0);
    unit.apply(KEPT).is("stale");
    assert_eq!(unit.values(), ["old one"]);
    unit.apply(APPROVED).is("verified");
    assert_eq!(unit.values(), ["old two"]);
}
