//! Runs that are ended in the middle of a write or an inspection.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Instant;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{random, size};
use crate::inspect;
use crate::races::{hidden_files, wide};
use crate::support::*;

const MODULES: usize = 150;

type Tree = BTreeMap<PathBuf, Vec<u8>>;

/// Sends `signal` to runs of `bump`, while they stage, swap or clear up, until `wanted` were hit.
/// `judge` gets the tree before the run, after it, and as a whole run leaves it.
fn interrupt(signal: Signal, wanted: usize, mut judge: impl FnMut(&Tree, &Tree, &Tree)) {
    let (unit, twin, mut random) = (wide(MODULES), wide(MODULES), random());
    let mut hits = 0;
    for round in 0..wanted * 20 {
        [&unit, &twin].iter().for_each(|one| one.write("leaf.mjs", format!("// {round}")));
        twin.bump();
        let (old, new) = (unit.snapshot(), twin.snapshot());
        let (phase, step) = (random.u8(..5), random.usize(..MODULES));
        let watched = if phase == 4 { "index.mjs".into() } else { format!("m{step}.mjs") };
        let is_time = || match phase {
            0 | 1 => hidden_files(&unit).len() > step,
            _ => {
                unit.read(&watched) == twin.read(&watched)
                    && (phase < 4 || hidden_files(&unit).len() <= step.max(MODULES / 2))
            }
        };
        let mut run = unit.tool(&["bump"]).stdout(Stdio::null()).spawn().unwrap();
        while run.try_wait().unwrap().is_none() {
            if is_time() {
                kill(Pid::from_raw(run.id() as i32), signal).unwrap();
                break;
            }
        }
        hits += usize::from(!run.wait().unwrap().success());
        judge(&old, &unit.snapshot(), &new);
        unit.bump();
        assert!(unit.snapshot() == new, "the next run did not finish the job");
        if hits == wanted {
            return;
        }
    }
    panic!("the signals came too late");
}

#[test]
fn after_a_kill_every_file_is_whole_and_the_next_run_finishes() {
    let (wanted, mut left_something) = (size(24, 1_000), 0);
    interrupt(Signal::SIGKILL, wanted, |old, now, new| {
        for (name, bytes) in old {
            assert!(now[name] == *bytes || now[name] == new[name], "{name:?} is not whole");
        }
        left_something += usize::from(now.len() > old.len());
    });
    assert!(left_something > wanted / 8, "the kills never met a write");
}

#[test]
fn ctrl_c_leaves_the_tree_as_it_was_unless_the_write_is_through() {
    let (wanted, mut undone) = (size(12, 200), 0);
    interrupt(Signal::SIGINT, wanted, |old, now, new| {
        assert!(now == old || now == new, "the write is half done");
        undone += usize::from(now == old);
    });
    assert!(undone > wanted / 8, "no write was undone");
}

#[test]
fn a_process_outlives_an_inspection_that_is_killed() {
    let (unit, mut random) = (Scratch::stamped(CHAIN), random());
    let mut bot =
        inspect::start(&unit, &node(), &format!("--inspect=127.0.0.1:{}", inspect::free_port()));
    // With many scripts to announce, it is still sending when the kill comes.
    let script = "new (process.getBuiltinModule('vm').Script)(`${at}`, `/script${at}`)";
    bot.ask(&format!(
        "(globalThis.kept = Array.from({{ length: 5000 }}, (_, at) => {script})).length"
    ));
    let mut status = unit.tool(&["status", "--inspect", "--yes", "--pid", &bot.pid().to_string()]);
    let started = Instant::now();
    Run::from(status.output().unwrap()).says("4 as on disk");
    let whole = started.elapsed();
    for _ in 0..size(10, 600) {
        let mut run = status.stdout(Stdio::null()).spawn().unwrap();
        // The pause only varies where the kill lands.
        std::thread::sleep(whole.mul_f64(random.f64()));
        run.kill().and_then(|()| run.wait()).unwrap();
        assert_eq!(bot.value(), "one");
    }
}
