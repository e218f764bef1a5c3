//! Restarts through real pm2, real systemd where it runs, and a stand-in for launchd.

use std::io::Write;

use std::process::Command;

use serde_json::json;

use crate::support::service::SERVICE;
use crate::support::{Bot, Run, Scratch, wait_until};

const APPROVED: &str = "--restart --yes";

#[track_caller]
fn succeed(command: &mut Command) {
    Run::from(command.output().unwrap()).exits(0);
}

/// A daemon in the scratch home.
struct Pm2<'a>(&'a Scratch);

impl<'a> Pm2<'a> {
    fn scratch() -> Scratch {
        let mut unit = Scratch::stamped(SERVICE);
        unit.put_first_on_path(&xtask::tools::node_modules().unwrap().join(".bin"));
        unit.variables.push(("PM2_DISABLE_VERSION_CHECK", "true".into()));
        unit
    }

    fn start(unit: &'a Scratch, script: &str, options: &[&str], arguments: &[String]) -> Self {
        // Without this file, a first start prints a banner and looks for a newer version.
        unit.write("../home/.pm2/touch", "");
        let pm2 = Self(unit);
        succeed(
            unit.command("pm2")
                .args(["start", script, "--name", "bot"])
                .args(options)
                .arg("--")
                .args(arguments),
        );
        pm2
    }
}

impl Drop for Pm2<'_> {
    fn drop(&mut self) {
        let _ = self.0.command("pm2").arg("kill").output();
    }
}

#[test]
fn pm2_workers_restart_one_at_a_time_and_the_first_failure_spares_the_rest() {
    let unit = Pm2::scratch();
    let [script, arguments @ ..] = unit.service("probe");
    let _pm2 = Pm2::start(&unit, &script, &["--instances", "2"], &arguments);
    let old = unit.await_services(2);
    unit.run("init --yes").exits(0).says("supervisor = \"pm2:bot\"");

    unit.edit("helper.cjs", "old", "new");
    let mut run = unit.tool(&["--restart", "--yes", "--settle=0.3"]).spawn().unwrap();
    wait_until(|| {
        assert!(!unit.services().is_empty(), "both workers were down at once");
        run.try_wait().unwrap().is_some()
    });
    assert!(run.wait().unwrap().success());
    assert_eq!(unit.values(), ["new one", "new one"]);
    assert!(unit.await_services(2).iter().all(|pid| !old.contains(pid)));

    unit.edit("helper.cjs", "module", "throw new Error('no token');\nmodule");
    unit.apply(APPROVED).is("failed stale").says("no token").says("failed first");
    assert_eq!(unit.values(), ["new one"]);
}

#[test]
fn a_wrapper_counts_only_once_it_is_confirmed() {
    let unit = Pm2::scratch();
    unit.write("../wrap.sh", "node \"$@\"\necho ended\n");
    let _pm2 = Pm2::start(&unit, "../wrap.sh", &[], &unit.service("probe"));
    let old = unit.await_services(1);
    unit.edit("helper.cjs", "old", "new");
    unit.run("init --yes").exits(0).says("--supervisor pm2:bot --wrapper");
    unit.apply(APPROVED).is("stale").says("not the main process of pm2");
    assert_eq!(unit.await_services(1), old);

    let mut init = xtask::terminal::Terminal::start(unit.tool(&["init"])).unwrap();
    for question in ["Does it only wrap", "Go ahead?"] {
        init.wait_for(question).unwrap();
        init.press("y\n").unwrap();
    }
    assert_eq!(init.finish().unwrap(), Some(0));
    unit.apply(APPROVED).is("verified");
    wait_until(|| unit.values() == ["new one"]);
}

#[test]
fn a_configured_job_leads_to_a_process_that_has_no_probe_and_no_lock() {
    let unit = Pm2::scratch();
    unit.write("bump-reload.toml", "supervisor = 'pm2:bot'\n");
    unit.apply(APPROVED).is("absent");
    assert!(!unit.home().join(".pm2").exists(), "a question must not start a daemon");

    let [script, arguments @ ..] = unit.service("nothing");
    let _pm2 = Pm2::start(&unit, &script, &[], &arguments);
    unit.await_services(1);
    unit.edit("words.mjs", "one", "two");
    unit.apply(APPROVED).is("inferred");
    wait_until(|| unit.values() == ["old two"]);
}

#[test]
fn launchd_is_waited_for_and_brings_back_a_job_that_a_clean_exit_would_leave_down() {
    let mut unit = Scratch::stamped(SERVICE);
    let stand_in = xtask::repository().join("test-fixtures/launchd");
    unit.put_first_on_path(&stand_in);
    let job = json!({
        "Label": "com.example.bot",
        "ProgramArguments": ([&["node".to_owned()][..], &unit.service("probe")].concat()),
        "KeepAlive": { "SuccessfulExit": false },
        "ThrottleInterval": 2,
        "StandardErrorPath": unit.top.join("log"),
    });
    unit.write("../home/Library/LaunchAgents/bot.plist", "");
    plist::to_file_xml(unit.home().join("Library/LaunchAgents/bot.plist"), &job).unwrap();
    let mut launchd =
        Bot::start(unit.command("node").arg(stand_in.join("launchd.mjs")).arg(job.to_string()));
    let pid = unit.await_services(1)[0];
    xtask::bot::ask_socket(&unit.home(), pid, "process.on('SIGTERM', () => process.exit(0))")
        .unwrap();

    for (from, to) in [("old", "new"), ("new", "newer")] {
        unit.edit("helper.cjs", from, to);
        let mut run =
            xtask::terminal::Terminal::start(unit.tool(&["--restart", "--yes", "--settle=0"]))
                .unwrap();
        assert_eq!(run.finish().unwrap(), Some(0), "{}", run.screen());
        assert!(from == "old" || run.screen().contains("once in 2 s"), "{}", run.screen());
        wait_until(|| unit.values() == [format!("{to} one")]);
    }
    unit.edit("helper.cjs", "module", "throw new Error('no token');\nmodule");
    unit.apply(APPROVED).is("failed").says("no token").says("launchctl kickstart");
    launchd.ask("void setImmediate(() => process.exit())");
}

/// A transient service of this test's own.
struct Service<'a> {
    unit: &'a Scratch,
    manager: &'a str,
    name: String,
}

impl<'a> Service<'a> {
    fn start(unit: &'a Scratch, manager: &'a str, program: &[String]) -> Self {
        let name = format!("bump-reload-test{}.service", unit.top.file_name().unwrap().display());
        let mut run = unit.command("systemd-run");
        run.args([manager, "--unit", &name, "-E", "HOME", "-E", "PATH", "-p", "Restart=always"]);
        // Stricter than the default, so that a third restart would be refused.
        run.args(["-p", "StartLimitBurst=3", "-p", "StartLimitIntervalSec=600", "/usr/bin/env"]);
        succeed(run.args(program));
        unit.await_services(1);
        Self { unit, manager, name }
    }
}

impl Drop for Service<'_> {
    fn drop(&mut self) {
        for verb in ["stop", "reset-failed"] {
            let _ = self.unit.command("systemctl").args([self.manager, verb, &self.name]).output();
        }
    }
}

fn through_systemd(manager: &str, kind: &str) {
    let scratch = || {
        let mut unit = Scratch::stamped(SERVICE);
        unit.variables
            .extend(std::env::var_os("XDG_RUNTIME_DIR").map(|one| ("XDG_RUNTIME_DIR", one)));
        unit
    };
    let unit = scratch();
    let service =
        Service::start(&unit, manager, &[&["node".into()][..], &unit.service("probe")].concat());
    for save in 1..=4 {
        unit.write("helper.cjs", format!("module.exports = 'save{save}';\n"));
        unit.apply(APPROVED).is("verified");
        wait_until(|| unit.values() == [format!("save{save} one")]);
    }
    unit.run("init --yes").exits(0).says(&format!("supervisor = \"{kind}:{}\"", service.name));
    unit.edit("helper.cjs", "module", "throw new Error('no token');\nmodule");
    unit.apply(APPROVED).is("failed").says("no token");

    // As a login sits in ssh.service.
    let unit = scratch();
    let wrapper = ["sh", "-c", "node \"$@\"; echo ended", "sh"].map(String::from);
    let service = Service::start(&unit, manager, &[&wrapper[..], &unit.service("probe")].concat());
    let old = unit.await_services(1);
    unit.edit("helper.cjs", "old", "new");
    unit.apply(APPROVED).is("stale").says("not the main process");
    assert_eq!(unit.await_services(1), old);
    unit.apply(&format!("{APPROVED} --supervisor {kind}:{} --wrapper", service.name))
        .is("verified");
    wait_until(|| unit.values() == ["new one"]);
}

/// Few CI machines have a manager, so unlike a missing tool, this is no failure there.
fn left_out(why: &str) {
    let test = std::thread::current().name().unwrap().to_owned();
    // The harness would capture `eprintln!`.
    let _ = writeln!(std::io::stderr(), "left out: {test}, because {why}");
}

#[test]
fn systemd_as_the_users_manager() {
    let probe = Command::new("systemctl").args(["--user", "show", "--property=Version"]).output();
    match probe.is_ok_and(|output| output.status.success()) {
        true => through_systemd("--user", "systemd-user"),
        false => left_out("no user manager runs here"),
    }
}

#[test]
fn systemd_as_the_systems_manager() {
    match std::env::var_os("BUMP_RELOAD_TEST_SYSTEM_MANAGER") {
        Some(_) => through_systemd("--system", "systemd"),
        None => left_out("BUMP_RELOAD_TEST_SYSTEM_MANAGER is not set; set it as root in a guest"),
    }
}
