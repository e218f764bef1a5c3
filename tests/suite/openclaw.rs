//! Real OpenClaw gateways. They take a gigabyte and minutes, so `cargo xtask openclaw` runs them.

use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::support::{Scratch, node_or_leave_out, pi, wait_until};

const PLUGIN: &str = r#"
--- package.json
{ "name": "bridge", "type": "module", "openclaw": { "extensions": ["./index.js"] } }
--- openclaw.plugin.json
{ "id": "bridge", "activation": { "onStartup": true }, "configSchema": { "type": "object" } }
--- index.js
import { value } from "./words.mjs";
export default {
  id: "bridge",
  register(api) {
    api.registerGatewayMethod("bridge.value", ({ respond }) => respond(true, { value, pid: process.pid }));
  },
};
--- words.mjs
export const value = "one";
"#;

struct Gateway(Child);

fn scratch(version: &str) -> Scratch {
    let mut unit = Scratch::new(PLUGIN);
    let node = node_or_leave_out("24").unwrap().program;
    unit.put_first_on_path(node.parent().unwrap());
    unit.put_first_on_path(&xtask::tools::openclaw(version).unwrap());
    unit.variables.push(("TMPDIR", unit.home().into()));
    let quiet = [
        "OPENCLAW_DISABLE_BONJOUR",
        "OPENCLAW_NO_AUTO_UPDATE",
        "OPENCLAW_SKIP_CHANNELS",
        "DO_NOT_TRACK",
    ];
    unit.variables.extend(quiet.map(|name| (name, "1".into())));
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let config = json!({
        "gateway": { "mode": "local", "bind": "loopback", "port": port, "auth": { "mode": "token", "token": "test" } },
        "logging": { "file": unit.top.join("gateway.log") },
        "update": { "checkOnStart": false },
        "telemetry": { "enabled": false },
        "discovery": { "mdns": { "mode": "off" } },
        "models": { "catalogRefresh": { "enabled": false } },
        "agents": { "defaults": { "heartbeat": { "every": "0m" } } },
        "plugins": { "load": { "paths": [unit.unit] }, "entries": { "bridge": { "enabled": true } } },
    });
    unit.write("../home/.openclaw/openclaw.json", config.to_string());
    unit
}

/// `wrapper` is what runs it, if anything.
fn start(unit: &Scratch, wrapper: &[&str]) -> Gateway {
    let line = [wrapper, &["openclaw", "gateway", "run"]].concat();
    let mut command = unit.command(line[0]);
    command.args(&line[1..]).stdin(Stdio::piped()).stdout(Stdio::null()).process_group(0);
    let gateway = Gateway(command.spawn().unwrap());
    wait_until(|| answer(unit)["value"].is_string());
    gateway
}

/// What the plugin in the running gateway says.
fn answer(unit: &Scratch) -> Value {
    let output =
        unit.command("openclaw").args(["gateway", "call", "bridge.value", "--json"]).output();
    serde_json::from_slice(&output.unwrap().stdout).unwrap_or_default()
}

impl Drop for Gateway {
    fn drop(&mut self) {
        let _ = killpg(Pid::from_raw(self.0.id() as i32), Signal::SIGKILL);
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "`cargo xtask openclaw` runs it"]
fn a_plugin_is_reloaded_in_the_running_gateway_and_broken_code_leaves_the_old_serving() {
    let unit = scratch("2026.9.6");
    let _gateway = start(&unit, &[]);
    let pid = answer(&unit)["pid"].clone();
    unit.run("init --yes").exits(0).says("host = \"openclaw\"");
    assert!(unit.apply("").is("verified").applied()["action"].is_null());

    unit.edit("words.mjs", "one", "two");
    unit.apply("--restart --yes").is("verified").says("plugins reload");
    assert_eq!(answer(&unit), json!({ "value": "two", "pid": pid }));
    assert!(!unit.read("index.js").contains("?v="));
    unit.edit("words.mjs", "two", "two");
    assert!(unit.apply("").is("verified").applied()["action"].is_null());

    // Someone else has it load other code, and the edit is then undone.
    unit.edit("words.mjs", "two", "three");
    unit.command("openclaw").args(["plugins", "reload", "bridge"]).output().unwrap();
    unit.edit("words.mjs", "three", "two");
    unit.apply("").is("verified");
    assert_eq!(answer(&unit)["value"], "two");

    unit.edit("words.mjs", "export", "throw new Error('no key');\nexport");
    unit.apply("--restart --yes").is("failed").says("no key").says("the old code still serves");
    assert_eq!(answer(&unit), json!({ "value": "two", "pid": pid }));

    xtask::copy_folder(&unit.unit, &unit.top.join("copy")).unwrap();
    unit.apply("../copy").is("stale").says("copy/index.js");
}

#[test]
#[ignore = "`cargo xtask openclaw` runs it"]
fn a_change_reaches_the_gateway_or_the_session_and_not_the_other() {
    let unit = scratch("2026.9.6");
    unit.edit(
        "package.json",
        "\"openclaw\"",
        "\"pi\": { \"extensions\": [\"./session.ts\"] }, \"openclaw\"",
    );
    unit.write("session.ts", "export default (pi) => pi.registerCommand('value', { description: 'old', handler() {} });\n");
    unit.write("../home/.pi/agent/settings.json", json!({ "packages": [unit.unit] }).to_string());
    unit.run("init --yes").exits(0);
    let (_gateway, session) = (start(&unit, &[]), unit.open(&pi::current().unwrap()));
    let actions = || {
        let report = unit.apply("").is("verified verified").json();
        [0, 1].map(|index| !report["units"][index]["applied"][0]["action"].is_null())
    };
    unit.edit("words.mjs", "one", "two");
    assert_eq!(actions(), [false, true]);
    assert_eq!(
        (answer(&unit)["value"].clone(), session.ask("starts").unwrap()),
        ("two".into(), "1".into())
    );
    unit.edit("session.ts", "old", "new");
    assert_eq!(actions(), [true, false]);
    assert_eq!(session.value().unwrap(), "new");
}

#[test]
#[ignore = "`cargo xtask openclaw` runs it"]
fn stamps_that_a_plugin_has_without_init_load_in_both_versions() {
    for version in ["2026.9.4", "2026.9.6"] {
        let unit = scratch(version);
        unit.edit("package.json", "index.js", "index.ts");
        std::fs::rename(unit.path("index.js"), unit.path("index.ts")).unwrap();
        unit.add("--- words.mjs\nexport { value } from './typed.ts';\n--- typed.ts\nexport const value: string = 'one';");
        assert_eq!(unit.bump().written(), ["words.mjs", "index.ts"]);
        let _gateway = start(&unit, &[]);
        unit.apply("").is("verified");
    }
}

#[test]
#[ignore = "`cargo xtask openclaw` runs it"]
fn a_gateway_that_cannot_reload_is_restarted_and_believed_only_if_the_code_is_new() {
    let unit = scratch("2026.9.4");
    unit.run("init --yes").exits(0);
    let gateway = start(&unit, &[]);
    unit.edit("words.mjs", "one", "two");
    unit.apply("").is("stale").says("cannot reload");
    let run = unit.apply("--restart --yes").says("openclaw gateway restart");
    run.is(if answer(&unit)["value"] == "two" { "verified" } else { "stale" });
    drop(gateway);

    let _kept = start(&unit, &["node", unit.top.join("hosts/keeper.mjs").to_str().unwrap()]);
    unit.edit("words.mjs", "two", "three");
    unit.apply("--restart --yes --supervisor respawn:keeper.mjs").is("verified");
    assert_eq!(answer(&unit)["value"], "three");
    unit.edit("words.mjs", "export", "throw new Error('no key');\nexport");
    unit.apply("--restart --yes --supervisor respawn:keeper.mjs").is("failed").says("no key");
}
