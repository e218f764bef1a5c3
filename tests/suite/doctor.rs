//! What `doctor` finds, and what it stays quiet about.

use std::os::unix::fs::symlink;

use xtask::terminal::Terminal;

use crate::support::pi::EXTENSION;
use crate::support::{Bot, CHAIN, Host, Scratch, node};

/// Each finding as `CODE FILE:LINE`, with the file's last name only.
fn findings(unit: &Scratch, path: &str) -> Vec<String> {
    let run = unit.run(&format!("doctor --json {path}"));
    let describe = |one: &serde_json::Value| {
        let (code, place) = (one["code"].as_str().unwrap(), &one["places"][0]);
        assert!(one["help"].is_string() || code == "broken-setup");
        let file = place["file"]
            .as_str()
            .map(|file| format!(" {}:{}", file.rsplit('/').next().unwrap(), place["line"]));
        format!("{code}{}", file.unwrap_or_default())
    };
    let found: Vec<_> = run.json()["problems"].as_array().unwrap().iter().map(describe).collect();
    run.exits(i32::from(!found.is_empty()));
    found
}

#[test]
fn start_up_files_are_read_never_run_and_guards_are_respected() {
    let unit = Scratch::new(
        r#"
--- ../home/here.sh
--- ../home/.zshrc
touch ~/ran
source "$HOME/.openclaw/completions/openclaw.zsh"
export NODE_OPTIONS="--max-old-space-size=99 --import ~/gone/bump-reload.mjs"
alias bot='node ~/gone/bot.mjs --verbose'
. "${HOME}/한글 folder/env.sh"
eval "$(/gone/bin/tool init)"
source ~/here.sh
# source ~/gone.sh
[ -f ~/gone.sh ] && source ~/gone.sh
[[ -s "$HOME/gone.sh" ]] && \
  . "$HOME/gone.sh"
source ~/gone.sh 2>/dev/null
if [ -r ~/gone.sh ]; then
  if true; then . ~/gone.sh; fi
  source ~/gone.sh
fi
source "$SOMEWHERE/gone.sh"
export PATH="$HOME/gone/bin:$PATH" CACHE=~/.cache/gone
echo done > ~/gone/out.js
case $PWD in
  /gone) cd ;;
esac
[[ -n $X && -f ~/gone.sh ]] && {
  source ~/gone.sh
}
if [[ "$(uname)" == Darwin ]]; then
  source /gone/darwin.sh
fi
path=(
  ~/gone/bin
)
rm -f /gone/x.sh; export THREE=~/gone/x.js
setup="$('/gone/bin/conda' hook 2> /dev/null)"
if [ -f ~/gone ]; then :; fi # a comment
echo hi; source ~/last.sh
source <(~/gone/bin/openclaw completion)
NODE_OPTIONS=--require=$HOME/gone.cjs
"#,
    );
    unit.write("../home/.bashrc", "\u{feff}source ~/gone.sh\r\nsource ~/here.sh\r\n");
    let lines = [2, 3, 4, 5, 6, 35, 36, 37].map(|line| format!("dangling-reference .zshrc:{line}"));
    assert_eq!(
        findings(&unit, "../home"),
        [&["dangling-reference .bashrc:1".to_owned()][..], &lines].concat()
    );
    assert!(!unit.path("../home/ran").exists());
}

#[test]
fn services_shims_links_and_host_settings_are_followed() {
    let unit = Scratch::new(
        r#"
--- ../home/.config/systemd/user/bot.service
[Service]
WorkingDirectory=%h/gone
ExecStartPre=-/gone/optional
EnvironmentFile=-/gone/env
ExecStart=/bin/sh \
  %h/gone/bot.mjs --log /gone/out.log
--- ../home/.config/systemd/user/guarded.service
[Unit]
ConditionPathExists=/gone/bot
[Service]
ExecStart=/gone/bot
--- ../home/Library/LaunchAgents/bot.plist
<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0"><dict><key>ProgramArguments</key><array>
<string>/bin/sh</string>
<string>/gone/my bot/main.js</string>
</array></dict></plist>
--- ../home/.pi/agent/extensions/shim.ts
export { default } from "/gone/extension.mjs?v=1";
--- ../home/.pi/agent/extensions/fine.ts
import "./helper";
try { await import("/gone/optional.mjs"); } catch {}
--- ../home/.pi/agent/extensions/helper.ts
--- ../home/.pi/agent/settings.json
{ "packages": ["npm:some-package", "git:host/path"],
  "extensions": ["!old/*", "~/gone/x.ts"] }
--- ../home/.openclaw/openclaw.json
{ // JSON5
  plugins: { load: { paths: ['/gone/plugin',] } } }
"#,
    );
    symlink("/gone/bridge", unit.path("../home/.pi/agent/extensions/link")).unwrap();
    let expected = [
        "bot.service:2",
        "bot.service:5",
        "bot.plist:4",
        "settings.json:2",
        "",
        "shim.ts:1",
        "openclaw.json:2",
    ];
    assert_eq!(
        findings(&unit, "../home"),
        expected.map(|place| format!("dangling-reference {place}").trim().to_owned())
    );
}

#[test]
fn a_sound_project_has_no_finding_and_each_fault_has_one() {
    let (unit, bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    assert_eq!(findings(&unit, "."), [""; 0]);
    drop(bot);
    unit.write(
        "bump-reload.toml",
        "signal = 'HUP'\nchecks = ['./gone.sh --all', 'touch ../ran']\n",
    );
    unit.write("consumer.lock", i32::MAX.to_string());
    unit.write("bump-reload.mjs", "// bump-reload probe. Of long ago.\n");
    let before = unit.snapshot();
    let expected = [
        "dangling-reference bump-reload.toml:2",
        "stale-lock consumer.lock:1",
        "outdated-probe bump-reload.mjs:1",
    ];
    assert_eq!(findings(&unit, "."), expected);
    assert!(unit.snapshot() == before && !unit.path("../ran").exists());
    unit.write("bump-reload.toml", "entries = ['gone.mjs']\n");
    assert_eq!(findings(&unit, "."), ["broken-setup"]);
}

#[test]
fn a_missing_probe_and_stamps_without_effect_are_found() {
    let (unit, plain) = Scratch::running(CHAIN, &node(), Host::Plain);
    assert_eq!(findings(&unit, &format!("--pid {}", plain.pid())), ["missing-probe"]);
    let _same_url =
        Bot::start(unit.host(&node(), Host::Preloaded).arg("extension.mjs").env("SAME_URL", "1"));
    assert_eq!(findings(&unit, "."), ["no-effect"]);

    let unit = Scratch::linked_into_pi(&format!("{EXTENSION}--- bump-reload.toml\nhost = 'pi'"));
    assert_eq!(findings(&unit, "."), ["missing-probe"]);
    unit.run("init --yes").exits(0);
    assert_eq!(findings(&unit, "."), [""; 0]);
}

/// sshd is stood in for by what it gives a session: a terminal, and its name in `SSH_TTY`.
#[test]
fn a_consumer_that_a_disconnect_would_end_is_found() {
    for (name, expected) in [("$(tty)", &["ssh-foreground"][..]), ("/dev/another", &[])] {
        let unit = Scratch::stamped(CHAIN);
        let mut shell = unit.command("sh");
        shell.args(["-c", &format!("SSH_TTY={name} exec node ../hosts/hot.mjs extension.mjs")]);
        let mut bot = Terminal::start(shell).unwrap();
        bot.press("6 * 7\n").unwrap();
        bot.wait_for("42").unwrap();
        assert_eq!(findings(&unit, "."), expected);
        let advice = format!(
            "tmux new-session -c {} node ../hosts/hot.mjs extension.mjs",
            unit.unit.display()
        );
        assert_eq!(unit.run("doctor").stderr.contains(&advice), !expected.is_empty());
    }
}
