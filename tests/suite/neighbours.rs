//! All projects share one state folder. Journals that seem to be another project's are only skimmed.

use std::fs;

use crate::saves::Watcher;
use crate::support::*;

const OTHER: &str = "
--- ../other/plugin.mjs
export { value } from './words.mjs';
export const load = async (file) => (globalThis.late = await import(file)).value;
--- ../other/words.mjs
export const value = 'other';
";

fn start_other(unit: &Scratch, runtime: &Runtime) -> Bot {
    unit.add(OTHER);
    Bot::start(unit.host(runtime, Host::Hot).arg("../other/plugin.mjs"))
}

#[test]
fn another_projects_process_is_left_alone_until_it_loads_the_unit() {
    on_each_runtime(|runtime| {
        let mut unit = Scratch::stamped(CHAIN);
        // Each runtime has its own way to write these in a URL.
        let root = unit.top.join("내 봇 [1] ~^'");
        fs::rename(&unit.unit, &root).unwrap();
        unit.unit = root;
        let (mut own, mut other) = (unit.start(runtime, Host::Hot), start_other(&unit, runtime));
        unit.edit("b.mjs", "one", "two");
        unit.apply("").is("verified");
        assert_eq!([own.value(), other.ask("loads")], ["two", "1"]);

        let entry = serde_json::json!(unit.path("extension.mjs"));
        assert_eq!(other.ask(&format!("ext.load({entry})")), "two");
        unit.edit("b.mjs", "two", "three");
        unit.apply("").is("stale verified");
        assert_eq!([own.value(), other.ask("late.value")], ["three", "two"]);
    });
}

#[test]
fn watch_notices_a_process_that_it_has_passed_over_load_the_unit() {
    let (unit, _own) = Scratch::running(CHAIN, &node(), Host::Hot);
    let mut other = start_other(&unit, &node());
    let watcher = Watcher::start(&unit, "--settle 0");
    assert_eq!(other.ask("ext.load('../unit/extension.mjs')"), "one");
    unit.edit("b.mjs", "one", "two");
    watcher.until("\"stale\"");
}

#[test]
fn watch_over_two_projects_reloads_each_ones_process() {
    let (unit, mut own) = Scratch::running(CHAIN, &node(), Host::Hot);
    let mut other = start_other(&unit, &node());
    unit.write("../other/bump-reload.toml", "entries = ['plugin.mjs']");
    let _watcher = Watcher::start(&unit, "--settle 0 . ../other");
    for value in ["two", "three"] {
        for (file, bot) in [("b.mjs", &mut own), ("../other/words.mjs", &mut other)] {
            unit.write(file, format!("export const value = '{value}';"));
            wait_until(|| bot.value() == value);
        }
    }
}

#[test]
fn a_journal_whose_lines_about_the_unit_are_destroyed_does_not_pass_for_anothers() {
    let (unit, _own) = Scratch::running(CHAIN, &node(), Host::Hot);
    let hidden = unit.start(&node(), Host::Preloaded);
    let journal = unit.probe_file(&hidden, "journal");
    let text = fs::read_to_string(&journal).unwrap();
    fs::write(
        &journal,
        text.replace("/unit/", "\0\0\0\0\0\0").replace("extension", "\0\0\0\0\0\0\0\0\0"),
    )
    .unwrap();
    unit.edit("b.mjs", "one", "two");
    unit.apply("").is("unknown verified");
}

#[test]
fn status_outside_any_project_finds_the_unit_of_a_host_that_is_a_package() {
    let unit = Scratch::stamped(CHAIN);
    unit.sh("mkdir ../node_modules && cp -R ../hosts ../node_modules/host").exits(0);
    let mut host = unit.command("node");
    host.arg("--import")
        .arg(unit.probe())
        .args(["../node_modules/host/reloading.mjs", "extension.mjs"]);
    let _bot = Bot::start(&mut host);
    unit.edit("b.mjs", "one", "two");
    unit.status("../home").is("stale");
}

#[test]
fn many_consumers_take_little_more_than_a_descriptor_each() {
    let unit = Scratch::stamped(CHAIN);
    let mut bots = [(); 24].map(|()| unit.start(&node(), Host::Hot));
    unit.edit("b.mjs", "one", "two");
    unit.sh("ulimit -n 50; $TOOL --settle 0 --timeout 60").exits(0);
    assert!(bots.iter_mut().all(|bot| bot.value() == "two"));
}
