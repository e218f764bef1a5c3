//! Saves, kills and other runs that meet a write.

use std::fs;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::*;

/// `index.mjs` imports `count` modules, and each of those imports `leaf.mjs`.
fn wide(count: usize) -> Scratch {
    let unit = Scratch::new("--- leaf.mjs\n// 0");
    unit.write(
        "index.mjs",
        (0..count).map(|id| format!("import './m{id}.mjs';\n")).collect::<String>(),
    );
    (0..count).for_each(|id| {
        unit.write(&format!("m{id}.mjs"), format!("import './leaf.mjs';\n// {id}\n"))
    });
    unit
}

fn hidden_files(unit: &Scratch) -> Vec<String> {
    let names = fs::read_dir(&unit.unit)
        .unwrap()
        .flatten()
        .map(|entry| entry.file_name().into_string().unwrap());
    names.filter(|name| name.starts_with('.')).collect()
}

/// Saves `m0.mjs` again and again, as an editor with an unstamped buffer would, beside runs of
/// `bump`. Before each save, the previous one must still be there.
fn race(save: impl Fn(&Scratch, &str) + Sync) {
    let unit = wide(3);
    let is_done = AtomicBool::new(false);
    let mut restamped = 0;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::SeqCst) {
                unit.tool(&["bump", "--force"]).output().unwrap();
            }
        });
        let _stop = OnDrop(|| is_done.store(true, Ordering::SeqCst));
        for number in 0..600_u64 {
            let mark = format!("// save {number}\n");
            save(&unit, &format!("import './leaf.mjs';\n{mark}"));
            // The pause only varies where in a run the next save lands.
            std::thread::sleep(std::time::Duration::from_micros(number * 7919 % 25_000));
            // For an instant a swap can hide a save that it is about to put back.
            wait_until(|| unit.read("m0.mjs").ends_with(&mark));
            restamped += usize::from(unit.read("m0.mjs").contains("?v="));
        }
    });
    assert!(restamped > 10, "the saves and the writes never met");
    unit.bump();
    assert!(unit.read("m0.mjs").ends_with("// save 599\n"));
    unit.run("check").exits(0);
    assert_eq!(hidden_files(&unit), [""; 0]);
}

struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

#[test]
fn no_save_in_place_is_lost() {
    race(|unit, text| unit.write("m0.mjs", text));
}

#[test]
fn no_save_by_rename_is_lost() {
    race(|unit, text| {
        unit.write("m0.tmp", text);
        fs::rename(unit.path("m0.tmp"), unit.path("m0.mjs")).unwrap();
    });
}

#[test]
#[cfg(target_os = "linux")]
fn an_editor_that_holds_the_file_open_can_still_write_to_it() {
    use std::io::Write;

    let unit = wide(1);
    let mut editor = fs::File::options().append(true).open(unit.path("m0.mjs")).unwrap();
    unit.run("bump").exits(2).says("m0.mjs keeps changing, or is held open");
    editor.write_all(b"// late\n").unwrap();
    drop(editor);
    unit.bump();
    assert!(unit.read("m0.mjs").ends_with("// late\n"));
}

/// Starts `bump`, and sends it `signal` as soon as `is_time` says so. Returns whether it was in time.
fn interrupt(unit: &Scratch, signal: Signal, is_time: impl Fn() -> bool) -> bool {
    let mut run = unit.tool(&["bump"]).stdout(Stdio::null()).spawn().unwrap();
    while run.try_wait().unwrap().is_none() {
        if is_time() {
            kill(Pid::from_raw(run.id() as i32), signal).unwrap();
            break;
        }
    }
    !run.wait().unwrap().success()
}

#[test]
fn after_a_kill_every_file_is_whole_and_the_next_run_finishes() {
    let (unit, twin) = (wide(150), wide(150));
    twin.bump();
    unit.bump();
    let mut left_something = 0;
    for round in 1..=24 {
        [&unit, &twin].iter().for_each(|one| one.write("leaf.mjs", format!("// {round}")));
        twin.bump();
        let (old, new) = (unit.snapshot(), twin.snapshot());
        let watched = format!("m{}.mjs", round * 37 % 150);
        let is_swapped = || unit.read(&watched) == twin.read(&watched);
        let is_staging = || hidden_files(&unit).len() > round * 6;
        interrupt(
            &unit,
            Signal::SIGKILL,
            || if round % 2 == 0 { is_swapped() } else { is_staging() },
        );
        for (name, bytes) in &old {
            let now = fs::read(unit.unit.join(name)).unwrap();
            assert!(now == *bytes || now == new[name], "{name:?} is not whole");
        }
        left_something += usize::from(!hidden_files(&unit).is_empty());
        unit.bump();
        assert!(unit.snapshot() == new);
    }
    assert!(left_something > 3, "the kills never met a write");
}

#[test]
fn ctrl_c_leaves_no_write_half_done() {
    let unit = wide(300);
    let was_in_time = (0..20).any(|round| {
        unit.write("leaf.mjs", format!("// {round}"));
        interrupt(&unit, Signal::SIGINT, || !hidden_files(&unit).is_empty())
    });
    assert!(was_in_time);
    assert_eq!(hidden_files(&unit), [""; 0]);
    unit.run("check").exits(0);
}

/// The state after a kill between the swap and the look at what it displaced.
fn killed_over_a_save() -> (Scratch, String) {
    let unit = wide(1);
    let read = unit.read("m0.mjs");
    unit.bump();
    let hash = |text: &str| hex::encode(&<sha2::Sha256 as sha2::Digest>::digest(text)[..8]);
    let leftover =
        format!(".m0.mjs.bump-reload-{}-{}-{}", i32::MAX, hash(&read), hash(&unit.read("m0.mjs")));
    unit.write(&leftover, read + "// saved\n");
    (unit, leftover)
}

#[test]
fn a_save_that_a_killed_run_had_displaced_is_put_back() {
    let (unit, _) = killed_over_a_save();
    unit.bump();
    assert!(unit.read("m0.mjs").ends_with("// saved\n"));
    assert_eq!(hidden_files(&unit), [""; 0]);
    unit.run("check").exits(0);
}

#[test]
fn a_displaced_save_is_kept_and_named_if_the_file_was_saved_again() {
    let (unit, leftover) = killed_over_a_save();
    unit.write("m0.mjs", "// newer");
    unit.run("bump").exits(2).says(&leftover);
    assert!(unit.read(&leftover).ends_with("// saved\n"));
    assert_eq!(unit.read("m0.mjs"), "// newer");
}

#[test]
fn runs_at_once_take_turns_and_reload_once() {
    let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    unit.edit("b.mjs", "one", "two");
    let written: usize = std::thread::scope(|scope| {
        let runs: Vec<_> =
            (0..8).map(|_| scope.spawn(|| unit.apply("").is("verified").written().len())).collect();
        runs.into_iter().map(|run| run.join().unwrap()).sum()
    });
    assert_eq!((written, bot.ask("[ext.value, loads]")), (2, "two,2".into()));
}

#[test]
fn a_save_during_the_reload_ends_up_running() {
    let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    let save = "import fs from 'node:fs'; fs.writeFileSync('b.mjs', 'export const value = 3;');";
    unit.write("b.mjs", format!("{save} export const value = 2;"));
    unit.apply("").is("verified");
    assert_eq!(bot.value(), "3");
}

#[test]
fn a_save_that_reaches_the_old_file_after_the_run_is_put_back_by_the_next() {
    let unit = wide(1);
    let original = unit.read("m0.mjs");
    unit.bump();
    let kept = || {
        let files = walkdir::WalkDir::new(unit.top.join("home")).into_iter().flatten();
        files
            .map(|entry| entry.into_path())
            .find(|path| path.to_string_lossy().contains(".m0.mjs."))
    };
    fs::write(kept().unwrap(), original + "// late\n").unwrap();
    unit.bump();
    assert!(unit.read("m0.mjs").ends_with("// late\n"));
    unit.run("check").exits(0);
    unit.bump();
    assert_eq!((kept(), hidden_files(&unit).len()), (None, 0));
}
