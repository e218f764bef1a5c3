//! A state folder that is deleted, corrupt, or not the user's alone.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::{random, size};
use crate::support::*;

/// One consumer that is sound must not hide another that the damage has made invisible.
fn two_consumers() -> (Scratch, [Bot; 2]) {
    let (unit, first) = Scratch::running(CHAIN, &node(), Host::Hot);
    let second = unit.start(&node(), Host::Hot);
    (unit, [first, second])
}

/// Returns whether the run exited 0, which must then be true.
#[track_caller]
fn edit_and_apply(unit: &Scratch, bots: &mut [Bot], value: usize) -> bool {
    unit.write("b.mjs", format!("export const value = {value};"));
    let code = unit.apply("--timeout 5").code;
    assert!(matches!(code, Some(0..=3)));
    assert!(code != Some(0) || bots.iter_mut().all(|bot| bot.value() == value.to_string()));
    code == Some(0)
}

#[test]
fn after_it_is_deleted_no_consumer_is_overlooked() {
    let (unit, mut bots) = two_consumers();
    for round in 0..size(2, 20) {
        fs::remove_dir_all(unit.state()).unwrap();
        wait_until(|| bots.iter().any(|bot| unit.probe_file(bot, "sock").exists()));
        // With only two values, each edit is an undo.
        assert!(edit_and_apply(&unit, &mut bots, round % 2));
    }
}

#[test]
fn a_corrupt_file_in_it_never_passes_old_code_and_a_restart_mends_all() {
    let mut random = random();
    for round in 0..size(10, 300) {
        let (unit, mut bots) = two_consumers();
        assert!(edit_and_apply(&unit, &mut bots, 1));
        let files = walkdir::WalkDir::new(unit.state()).sort_by_file_name().into_iter().flatten();
        // Whatever is written to a displaced file is a late save, and rightly kept.
        let files = files.filter(|one| one.file_type().is_file() && one.depth() == 2);
        let file = random.choice(files.collect::<Vec<_>>()).unwrap().into_path();
        println!("damage {} to {}", round % 5, file.display());
        let mut bytes = fs::read(&file).unwrap();
        match round % 5 {
            0 => bytes.clear(),
            1 => random.fill(&mut bytes),
            2 => bytes.truncate(bytes[..random.usize(..bytes.len())].trim_ascii_end().len()),
            _ => bytes.extend(b"\0\xff\n"),
        }
        fs::write(&file, bytes).unwrap();
        if round % 5 == 4 {
            fs::remove_file(&file).unwrap();
            nix::unistd::mkfifo(&file, nix::sys::stat::Mode::S_IRWXU).unwrap();
        }
        edit_and_apply(&unit, &mut bots, 2);
        if round % 5 == 4 {
            let _ = fs::remove_file(&file);
        }
        bots = [(); 2].map(|()| unit.start(&node(), Host::Hot));
        assert!(edit_and_apply(&unit, &mut bots, 1));
    }
}

#[test]
fn one_that_others_own_or_can_write_is_refused() {
    let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    unit.edit("b.mjs", "one", "two");
    let before = unit.snapshot();
    for folder in ["", "probes", "projects"].map(|name| unit.state().join(name)) {
        fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
        unit.apply("").exits(2).says("other users can write");
        fs::set_permissions(&folder, Permissions::from_mode(0o700)).unwrap();
        // Only root can give a folder away.
        if std::os::unix::fs::chown(&folder, Some(12_345), None).is_ok() {
            unit.apply("").exits(2).says("belongs to another user");
            std::os::unix::fs::chown(&folder, Some(0), None).unwrap();
        }
    }
    assert!(unit.snapshot() == before && bot.value() == "one");
    unit.apply("").is("verified");
}

#[test]
fn a_journal_cut_at_the_end_of_a_line_is_noticed_by_its_probe() {
    on_each_runtime(|runtime| {
        let (unit, _first) = Scratch::running(CHAIN, runtime, Host::Hot);
        let second = unit.start(runtime, Host::Hot);
        let journal = unit.probe_file(&second, "journal");
        let text = fs::read_to_string(&journal).unwrap();
        fs::write(&journal, text.split_inclusive('\n').next().unwrap()).unwrap();
        wait_until(|| journal.metadata().unwrap().permissions().readonly());
        unit.edit("b.mjs", "one", "two");
        unit.apply("").is("unknown verified");
    });
}

#[test]
fn a_probe_that_can_neither_write_nor_mark_its_journal_throws_nothing_and_proves_nothing() {
    let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    let refuse = "import('node:fs').then(({ default: fs }) => {
        fs.writeSync = fs.fchmodSync = () => { throw new Error('refused'); }; })";
    bot.ask(&refuse.replace('\n', ""));
    unit.edit("b.mjs", "one", "two");
    assert_eq!(unit.apply("--timeout 1").code, Some(3));
    assert_eq!(bot.value(), "two");
}
