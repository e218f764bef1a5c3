//! Saves that race `bump` and `watch`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::{random, size};
use crate::races::{hidden_files, wide};
use crate::saves::Watcher;
use crate::support::*;

const SAVE: &str = "import './leaf.mjs';\nglobalThis.saved = ";

type Save = fn(&Scratch, &str);

fn in_place(unit: &Scratch, text: &str) {
    unit.write("m0.mjs", text);
}

fn by_rename(unit: &Scratch, text: &str) {
    unit.write("m0.tmp", text);
    std::fs::rename(unit.path("m0.tmp"), unit.path("m0.mjs")).unwrap();
}

/// Saves as an editor with an unstamped buffer would. Before each save, the previous one must still
/// be there. Returns the number of the last.
fn keep_saving(unit: &Scratch, save: Save) -> usize {
    let (mut random, count) = (random(), size(500, 2_500));
    let mut restamped = 0;
    for number in 1..=count {
        if number % 100 == 0 {
            clear_crossed_saves(unit, number - 1);
        }
        save(unit, &format!("{SAVE}{number};\n"));
        // The pause only varies where in a run the next save lands: from 0.1 ms to 50 ms later.
        std::thread::sleep(Duration::from_secs_f64(1e-4 * 500_f64.powf(random.f64())));
        // For an instant a swap can hide a save that it is about to put back.
        wait_until(|| unit.read("m0.mjs").ends_with(&format!("= {number};\n")));
        restamped += usize::from(unit.read("m0.mjs").contains("?v="));
    }
    assert!(restamped > count / 100, "the saves and the writes never met");
    count
}

/// Two saves within one swap stop every run until the user has looked at the earlier one.
fn clear_crossed_saves(unit: &Scratch, last: usize) {
    while let Some((_, rest)) = unit.run("bump --quiet").stderr.split_once("is kept as ") {
        let kept = rest.lines().next().unwrap();
        let text = std::fs::read_to_string(kept).unwrap();
        let number = text.strip_prefix(SAVE).and_then(|rest| rest.strip_suffix(";\n")).unwrap();
        assert!(number.parse::<usize>().unwrap() < last, "the newest save is the hidden one");
        std::fs::remove_file(kept).unwrap();
    }
}

fn is_left_right(unit: &Scratch, last: usize) {
    unit.bump();
    assert!(unit.read("m0.mjs").ends_with(&format!("= {last};\n")));
    unit.run("check").exits(0);
    assert_eq!(hidden_files(unit), [""; 0]);
}

fn race_bump(save: Save) {
    let (unit, is_done) = (wide(3), AtomicBool::new(false));
    let last = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::SeqCst) {
                unit.tool(&["bump", "--force"]).output().unwrap();
            }
        });
        let last = scope.spawn(|| keep_saving(&unit, save)).join();
        is_done.store(true, Ordering::SeqCst);
        last.unwrap()
    });
    is_left_right(&unit, last);
}

fn race_watch(save: Save) {
    let unit = wide(3);
    let mut bot = Bot::start(unit.host(&node(), Host::Hot).arg("index.mjs"));
    let _watcher = Watcher::start(&unit, "");
    let last = keep_saving(&unit, save);
    wait_until(|| bot.ask("saved") == last.to_string());
    is_left_right(&unit, last);
}

#[test]
fn no_save_in_place_is_lost_to_bump() {
    race_bump(in_place);
}

#[test]
fn no_save_by_rename_is_lost_to_bump() {
    race_bump(by_rename);
}

#[test]
fn no_save_in_place_is_lost_to_watch() {
    race_watch(in_place);
}

#[test]
fn no_save_by_rename_is_lost_to_watch() {
    race_watch(by_rename);
}
