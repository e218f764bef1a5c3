//! `--inspect` on processes that were never prepared. Each has a port of its own, never the default.

use std::net::{TcpListener, TcpStream};

use nix::sys::signal::{Signal, kill};
use xtask::terminal::Terminal;

use crate::support::{
    Bot, CHAIN, Host, Run, Runtime, Scratch, node, node_or_leave_out, wait_until,
};

const URL: &str = "process.getBuiltinModule('inspector').url()";

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn is_open(port: u16) -> bool {
    TcpStream::connect(("127.0.0.1", port)).is_ok()
}

pub fn start(unit: &Scratch, runtime: &Runtime, options: &str) -> Bot {
    let mut host = unit.host(runtime, Host::Plain);
    host.arg("extension.mjs").env("NODE_OPTIONS", options);
    Bot::start(host.stderr(std::fs::File::create(unit.top.join("log")).unwrap()))
}

fn inspect(unit: &Scratch, bot: &Bot, flags: &str) -> Run {
    unit.status(&format!("--inspect --yes --pid {} {flags}", bot.pid()))
}

#[test]
fn it_claims_what_was_compiled_and_no_more_and_closes_the_port() {
    for runtime in ["20", "24", "26"].into_iter().filter_map(node_or_leave_out) {
        let unit = Scratch::new(CHAIN);
        // A pause would leave the process unable to answer.
        unit.write(
            "state.mjs",
            "\u{feff}export const state = '한글';\r\nsetInterval(() => { debugger; }, 0);\r\n",
        );
        unit.bump();
        let port = free_port();
        let mut bot = start(&unit, &runtime, &format!("--inspect-port={port}"));
        unit.edit("state.mjs", "state", "state");
        inspect(&unit, &bot, "").is("inferred").says("only the current code");

        unit.edit("b.mjs", "one", "two");
        unit.bump();
        let run = inspect(&unit, &bot, "--diff").is("stale").says("never compiled the current");
        let diff = run.applied()["diff"].as_str().unwrap().to_owned();
        assert!(
            diff.contains("-export const value = \"one\";\n+export const value = \"two\";"),
            "{diff}"
        );
        assert_eq!(bot.value(), "one");

        // The new text is compiled and throws, so the old one serves on.
        unit.edit("b.mjs", "export", "throw 1;\nexport");
        let flags = format!("--pid {} --signal HUP --inspect --yes --settle 0.3", bot.pid());
        unit.apply(&flags).is("unknown").says("both the current and an older");
        assert_eq!((bot.value(), bot.ask(URL)), ("one".into(), "undefined".into()));
        assert!(!is_open(port));
    }
}

#[test]
fn it_asks_first() {
    let unit = Scratch::stamped(CHAIN);
    let bot = start(&unit, &node(), &format!("--inspect-port={}", free_port()));
    let pid = bot.pid().to_string();
    unit.status(&format!("--inspect --pid {pid}")).says("not approved");
    for (answer, is_used) in [("n\n", false), ("y\n", true)] {
        let mut run = Terminal::start(unit.tool(&["status", "--inspect", "--pid", &pid])).unwrap();
        run.wait_for("Inspect it?").unwrap();
        run.press(answer).unwrap();
        run.finish().unwrap();
        assert_eq!(unit.read("../log").contains("Debugger listening"), is_used);
    }
}

#[test]
fn an_inspector_that_was_open_stays_open() {
    let (unit, port) = (Scratch::stamped(CHAIN), free_port());
    let bot = start(&unit, &node(), &format!("--inspect=127.0.0.1:{port}"));
    inspect(&unit, &bot, "").says("inspector: 4 as on disk");
    assert!(is_open(port));
}

#[test]
fn a_port_that_another_process_holds_is_not_connected_to() {
    let unit = Scratch::stamped(CHAIN);
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    taken.set_nonblocking(true).unwrap();
    let bot =
        start(&unit, &node(), &format!("--inspect-port={}", taken.local_addr().unwrap().port()));
    inspect(&unit, &bot, "--timeout 0.3").says("opened no inspector");
    assert!(taken.accept().is_err());
}

#[test]
fn what_sigusr1_could_harm_gets_none() {
    let unit = Scratch::stamped(CHAIN);
    let mut bun = start(&unit, &xtask::tools::bun().unwrap(), "");
    inspect(&unit, &bun, "").says("not a Node process");
    assert_eq!(bun.value(), "one");

    let options = format!("--inspect-port={}", free_port());
    let mut gateway = start(&unit, &node(), &options);
    gateway.ask("process.title = 'openclaw-gateway'");
    inspect(&unit, &gateway, "").says("openclaw takes SIGUSR1");
    let mut public = start(&unit, &node(), "--inspect-port=192.0.2.1:0");
    inspect(&unit, &public, "").says("beyond the loopback");
    unit.write("b.mjs", unit.read("b.mjs") + "process.on('SIGUSR1', () => process.exit());\n");
    let mut own = start(&unit, &node(), &options);
    inspect(&unit, &own, "").says("b.mjs mentions SIGUSR1");
    for bot in [&mut gateway, &mut public, &mut own] {
        assert_eq!(bot.ask(URL), "undefined");
    }
}

#[test]
fn the_port_is_closed_after_an_interrupt_and_by_the_next_run_after_a_kill() {
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let (unit, port) = (Scratch::stamped(CHAIN), free_port());
        // The tool's first question is `process.pid`, and this holds it there until told to go on.
        let hold = "const { pid } = process, fs = process.getBuiltinModule('fs');
            Object.defineProperty(process, 'pid', { get() { fs.writeFileSync('../asked', ''); while (!fs.existsSync('../go')); return pid; } })";
        let mut bot = start(&unit, &node(), &format!("--inspect-port={port}"));
        bot.ask(&format!("(() => {{ {}; }})()", hold.replace('\n', " ")));
        let mut run = unit
            .tool(&["status", "--inspect", "--yes", "--pid", &bot.pid().to_string()])
            .spawn()
            .unwrap();
        wait_until(|| unit.path("../asked").exists());
        let tool = nix::unistd::Pid::from_raw(run.id() as i32);
        kill(tool, signal).unwrap();
        unit.write("../go", "");
        assert!(!run.wait().unwrap().success());
        if signal == Signal::SIGKILL {
            assert!(is_open(port));
            inspect(&unit, &bot, "");
        }
        assert!(!is_open(port));
        assert_eq!(bot.value(), "one");
    }
}
