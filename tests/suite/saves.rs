//! `watch`, and the editor's action.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::Value;

use crate::support::{Bot, CHAIN, Host, Scratch, node, program_or_leave_out, recipe, wait_until};

pub struct Watcher {
    child: Child,
    rounds: Receiver<Value>,
}

impl Watcher {
    /// Returns once its first round is over.
    pub fn start(unit: &Scratch, flags: &str) -> Self {
        let mut command = unit.tool(&["watch", "--json"]);
        command.args(flags.split_whitespace()).stdout(Stdio::piped());
        let mut child = command
            .stderr(std::fs::File::create(unit.home().join("told")).unwrap())
            .spawn()
            .unwrap();
        let (lines, (sender, rounds)) =
            (BufReader::new(child.stdout.take().unwrap()).lines(), channel());
        std::thread::spawn(move || {
            lines
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(serde_json::from_str(&line).unwrap()))
        });
        let watcher = Self { child, rounds };
        watcher.round();
        watcher
    }

    fn round(&self) -> Value {
        self.rounds.recv_timeout(Duration::from_secs(30)).unwrap()
    }

    pub fn until(&self, text: &str) {
        while !self.round().to_string().contains(text) {}
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[track_caller]
fn reaches(bot: &mut Bot, value: &str) {
    wait_until(|| bot.value() == value);
}

#[test]
fn it_follows_every_kind_of_save_and_survives_broken_code() {
    for flags in ["--settle 0", "--settle 0 --poll=0.02", "--settle 0 --stamps loader"] {
        let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Hot);
        let watcher = Watcher::start(&unit, flags);
        unit.edit("b.mjs", "one", "in place");
        reaches(&mut bot, "in place");
        unit.write("b.tmp", "export const value = 'renamed';\n");
        std::fs::rename(unit.path("b.tmp"), unit.path("b.mjs")).unwrap();
        reaches(&mut bot, "renamed");

        unit.write("b.mjs", "export const value = ");
        watcher.until("\"syntax\"");
        unit.write("b.mjs", "export { value } from './new/deep/c.mjs';\n");
        watcher.until("missing-file");
        unit.write("new/deep/c.mjs", "export const value = 'new';\n");
        reaches(&mut bot, "new");
        unit.edit("new/deep/c.mjs", "new", "newer");
        reaches(&mut bot, "newer");

        unit.write("bump-reload.toml", "name = ");
        watcher.until("bump-reload.toml:1");
        unit.write("bump-reload.toml", "name = 'configured'");
        watcher.until("configured");
        assert_eq!(bot.ask("loads"), "5", "one reload for each save that loads");
    }
}

#[test]
fn its_own_writes_data_files_and_a_save_that_changes_nothing_start_no_round() {
    let (unit, _bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    let watcher = Watcher::start(&unit, "--settle 0");
    for (from, to) in [("one", "two"), ("two", "three")] {
        unit.edit("b.mjs", from, to);
        let round = watcher.round();
        assert_eq!(round["units"][0]["applied"][0]["action"], "a reload request", "{round}");
        // By rename: a file that is truncated first does differ for an instant.
        unit.write(".saving", unit.read("state.mjs"));
        std::fs::rename(unit.path(".saving"), unit.path("state.mjs")).unwrap();
        unit.write("state.json", "{}");
    }
}

#[test]
fn a_file_is_not_loaded_before_it_is_closed_and_the_watch_for_a_crash_delays_nothing() {
    let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    let _watcher = Watcher::start(&unit, "--settle 0");
    let mut file = std::fs::File::create(unit.path("b.mjs")).unwrap();
    file.write_all(b"export const value = 'whole'; globalThis.sawHalf ||= !").unwrap();
    file.write_all(b"0").unwrap();
    // Another save is complete meanwhile, and so far the open file is valid code.
    unit.edit("state.mjs", "0", "1");
    std::thread::sleep(Duration::from_millis(300));
    file.write_all(b" - 1;\n").unwrap();
    drop(file);
    reaches(&mut bot, "whole");
    assert_eq!(bot.ask("sawHalf"), "0");

    drop(_watcher);
    let mut patient = unit.tool(&["watch", "--settle=600"]).stdout(Stdio::null()).spawn().unwrap();
    for value in ["first", "second", "third"] {
        unit.write("b.mjs", format!("export const value = '{value}';\n"));
        reaches(&mut bot, value);
    }
    patient.kill().and_then(|()| patient.wait()).unwrap();
}

#[test]
fn a_burst_of_saves_ends_with_the_last_and_the_memory_is_told() {
    let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    let _watcher = Watcher::start(&unit, "--settle 0 --memory-every 1");
    (1..=200).for_each(|save| unit.write("b.mjs", format!("export const value = {save};\n")));
    reaches(&mut bot, "200");
    assert!(bot.ask("loads").parse::<u32>().unwrap() < 100);
    wait_until(|| unit.read("../home/told").contains("old generations hold"));
}

#[test]
fn it_holds_still_during_a_commit_and_follows_a_branch_switch() {
    let unit = Scratch::committed(CHAIN);
    let mut bot = unit.start(&node(), Host::Hot);
    let watcher = Watcher::start(&unit, "--settle 0");
    // As a hook manager does: other contents for a while, and then the user's again.
    let hook = "#!/bin/sh\ncp unit/b.mjs ~/kept; echo \"export const value = 'hidden';\" > unit/b.mjs\n\
                until grep -q 'holding still' ~/told; do sleep 0.01; done; cp ~/kept unit/b.mjs\n";
    unit.write("../.git/hooks/commit-msg", hook);
    unit.sh("chmod +x ../.git/hooks/commit-msg && git commit --allow-empty -m x && rm ../.git/hooks/commit-msg").exits(0);
    watcher.round();
    assert_eq!(bot.ask("loads"), "1");

    unit.sh("git switch -c side").exits(0);
    unit.edit("b.mjs", "one", "side");
    reaches(&mut bot, "side");
    unit.sh("git commit -am side && git switch main").exits(0);
    reaches(&mut bot, "one");
}

#[test]
fn the_editors_action_names_the_place_and_leaves_other_files_alone() {
    let unit = Scratch::stamped(&format!("{CHAIN}--- notes.mjs\nnot code"));
    assert_eq!(unit.run("--quiet notes.mjs").exits(0).stderr, "");
    unit.edit("a.mjs", "{ value }", "{ valeu as value }");
    let line = format!(
        "{}:1:10: error: `./b.mjs` does not export `valeu`\n",
        unit.path("a.mjs").display()
    );
    assert!(unit.run("--quiet a.mjs").exits(1).stderr.starts_with(&line));
}

#[test]
fn the_neovim_recipe_reloads_on_a_write_and_fills_the_quickfix_list() {
    let Some(folder) = program_or_leave_out("nvim=0.12.2") else { return };
    let unit = Scratch::repository(CHAIN);
    unit.bump();
    let mut bot = unit.start(&node(), Host::Hot);
    unit.write("../home/init.lua", recipe("saves.md", "Neovim", "lua"));
    let session = r#"
        local function save(line)
          local before = vim.fn.getqflist({ changedtick = 0 }).changedtick
          vim.fn.setline(1, line)
          vim.cmd.write()
          assert(vim.wait(30000, function() return vim.fn.getqflist({ changedtick = 0 }).changedtick ~= before end))
        end
        vim.cmd.edit("b.mjs")
        save("export const value = 'from the editor';")
        save("export const value = ;")
        local item = vim.fn.getqflist()[1]
        io.write(vim.fn.bufname(item.bufnr), ":", item.lnum, ":", item.col)"#;
    unit.write("../home/session.lua", session);
    let mut nvim = unit.command(folder.join("nvim"));
    nvim.args(["--headless", "-u", "../home/init.lua", "-l", "../home/session.lua"]);
    assert!(
        crate::support::Run::from(nvim.output().unwrap()).exits(0).stdout.ends_with("b.mjs:1:22")
    );
    assert_eq!(bot.value(), "from the editor");
}

#[test]
fn watch_follows_a_page_its_modules_and_its_images() {
    let unit = Scratch::stamped(crate::pages::APP);
    let _watcher = Watcher::start(&unit, "");
    for file in ["words.js", "logo.png"] {
        let before = unit.read("index.html");
        unit.write(file, "// saved");
        wait_until(|| unit.read("index.html") != before);
    }
    unit.write("new.js", "export {};");
    unit.write("about.html", "<script type=module src=new.js></script>");
    wait_until(|| unit.read("about.html").contains("new.js?v=h"));
    unit.run("check").exits(0);
}

#[test]
fn a_change_without_an_event_is_never_reported_as_running_before_it_runs() {
    let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    let watcher = Watcher::start(&unit, "--settle 0 --stamps loader");
    std::fs::hard_link(unit.path("state.mjs"), unit.path("../linked")).unwrap();
    unit.edit("../linked", "count: 0", "count: 7");
    unit.edit("b.mjs", "one", "two");
    assert_eq!(watcher.round()["exit"], 0);
    assert_eq!(bot.ask("[ext.value, ext.state.count]"), "two,7");
}

#[test]
fn it_notices_a_folder_that_is_moved_away_and_a_state_folder_too() {
    let fixture = "--- extension.mjs\nexport * from './lib/b.mjs';\n--- lib/b.mjs\nexport const value = 'one';";
    let (unit, mut bot) = Scratch::running(fixture, &node(), Host::Hot);
    let watcher = Watcher::start(&unit, "--settle 0");
    unit.sh("mv lib ../gone").exits(0);
    watcher.until("missing-file");
    unit.sh("mv ../gone lib").exits(0);
    watcher.until("verified");

    std::fs::rename(unit.state(), unit.path("../trash")).unwrap();
    wait_until(|| unit.probe_file(&bot, "sock").exists());
    for (from, to) in [("one", "two"), ("two", "one")] {
        unit.edit("lib/b.mjs", from, to);
        reaches(&mut bot, to);
    }
}

#[test]
fn after_a_failed_load_the_same_text_saved_again_is_tried_again() {
    let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    let watcher = Watcher::start(&unit, "--settle 0");
    let save = || {
        unit.write(".saving", "export const value = globalThis.ready.toString();");
        std::fs::rename(unit.path(".saving"), unit.path("b.mjs")).unwrap();
    };
    save();
    watcher.until("failed");
    bot.ask("globalThis.ready = 'now'");
    save();
    reaches(&mut bot, "now");
}

#[test]
fn it_notices_that_the_host_has_come_to_import_a_module_itself() {
    let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    let watcher = Watcher::start(&unit, "--settle 0");
    unit.edit("b.mjs", "one", "two");
    reaches(&mut bot, "two");
    assert_eq!(bot.ask("import('../unit/b.mjs').then((own) => own.value)"), "two");
    unit.edit("b.mjs", "two", "three");
    watcher.until("\"stale\"");
}

#[test]
fn a_round_that_a_save_overtakes_does_not_call_the_process_stale() {
    let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    let watcher = Watcher::start(&unit, "--settle 0");
    // The second save lands after the request, and before the process reads the file.
    bot.signal(nix::sys::signal::Signal::SIGSTOP);
    let before = unit.stamp("extension.mjs", "a.mjs");
    unit.edit("b.mjs", "one", "two");
    wait_until(|| unit.stamp("extension.mjs", "a.mjs") != before);
    unit.edit("b.mjs", "two", "three");
    bot.signal(nix::sys::signal::Signal::SIGCONT);
    assert_eq!(watcher.round()["units"][0]["applied"][0]["verdict"], "verified");
    assert_eq!(bot.value(), "three");
}
