//! Saves that meet a write at one particular point. `stress` has the random ones.

use std::fs;

use crate::support::*;

/// `index.mjs` imports `count` modules, and each of those imports `leaf.mjs`.
pub fn wide(count: usize) -> Scratch {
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

pub fn hidden_files(unit: &Scratch) -> Vec<String> {
    let names = fs::read_dir(&unit.unit)
        .unwrap()
        .flatten()
        .map(|entry| entry.file_name().into_string().unwrap());
    names.filter(|name| name.starts_with('.')).collect()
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

#[test]
fn a_save_while_the_process_starts_ends_up_running() {
    let unit = Scratch::stamped(CHAIN);
    // The first load goes on only once the run has written its stamps.
    let hold = "import fs from 'node:fs';
        const read = () => fs.readFileSync('a.mjs', 'utf8'), before = read();
        fs.writeFileSync('../loading', '');
        while (!globalThis.held && read() === before) await new Promise((go) => setTimeout(go, 2));
        globalThis.held = true;";
    unit.write("extension.mjs", unit.read("extension.mjs") + hold);
    let mut host = unit.host(&node(), Host::Hot);
    let starting = std::thread::spawn(move || Bot::start(host.arg("extension.mjs")));
    wait_until(|| unit.path("../loading").exists());
    unit.edit("b.mjs", "one", "two");
    unit.apply("").is("verified");
    assert_eq!(starting.join().unwrap().value(), "two");
}
