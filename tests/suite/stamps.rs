//! `bump` and `strip`.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

use crate::support::*;

#[test]
fn an_edit_restamps_its_chain_and_nothing_else() {
    let unit = Scratch::new(CHAIN);
    unit.bump();
    let stamps = || {
        [("a.mjs", "b.mjs"), ("extension.mjs", "a.mjs"), ("extension.mjs", "state.mjs")]
            .map(|(from, to)| unit.stamp(from, to))
    };
    let before = stamps();
    assert!(unit.bump().written().is_empty());
    unit.edit("b.mjs", "one", "two");
    assert_eq!(unit.bump().written(), ["a.mjs", "extension.mjs"]);
    let after = stamps();
    assert_eq!([0, 1, 2].map(|index| before[index] == after[index]), [false, false, true]);
}

/// Stamps are stored in users' sources. Node works these out here from `docs/stamps.md`.
#[test]
fn the_digest_is_the_documented_format() {
    let unit = Scratch::new(
        "--- index.mjs\nimport './top.mjs';\n--- top.mjs\nimport './leaf.mjs?x=1';\nimport './lib/a.mjs';
--- leaf.mjs\nexport {};\n--- lib/a.mjs\nimport './b/b.mjs';\n--- lib/b/b.mjs\nimport '../a.mjs';\nimport '../../leaf.mjs';",
    );
    let expected = unit.node(
        r#"import { createHash } from "node:crypto"; import fs from "node:fs";
        const sha = (...parts) => parts.reduce((hash, part) => hash.update(part), createHash("sha256")).digest();
        const own = (file) => sha(fs.readFileSync(file));
        const leaf = sha(own("leaf.mjs"));
        const cycle = sha("a.mjs\0", own("lib/a.mjs"), "b/b.mjs\0", own("lib/b/b.mjs"), leaf);
        console.log([leaf, cycle, sha(own("top.mjs"), leaf, cycle)].map((d) => "h" + d.toString("hex", 0, 5)).join());"#,
    );
    unit.bump();
    let stamps = [("lib/b/b.mjs", "leaf.mjs"), ("lib/a.mjs", "b.mjs"), ("index.mjs", "top.mjs")];
    assert_eq!(stamps.map(|(from, to)| unit.stamp(from, to)).join(","), expected);
    assert_eq!(expected, "h3b24fbda0f,h6ba0094a0a,hef5d32f9b5");
    assert_eq!(unit.stamp("lib/b/b.mjs", "a.mjs"), unit.stamp("lib/a.mjs", "b.mjs"));
}

#[test]
fn bom_line_ends_and_location_survive_and_change_no_stamp() {
    let (clean, saved) = (Scratch::new(CHAIN), Scratch::new(CHAIN));
    let as_saved = |text: String| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let names = ["extension.mjs", "a.mjs", "b.mjs", "state.mjs"];
    names.iter().for_each(|name| saved.write(name, as_saved(saved.read(name))));
    clean.bump();
    saved.bump();
    assert_eq!(names.map(|name| saved.read(name)), names.map(|name| as_saved(clean.read(name))));
}

#[test]
fn mode_owner_attributes_and_symlinks_survive() {
    let unit = Scratch::new(CHAIN);
    fs::rename(unit.path("a.mjs"), unit.path("real.mjs")).unwrap();
    symlink("real.mjs", unit.path("a.mjs")).unwrap();
    let real = unit.path("real.mjs");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o751)).unwrap();
    // Only root can give a file away, and not every file system has attributes.
    let _ = (chown(&real, Some(1234), Some(4321)), xattr::set(&real, "user.note", b"kept"));
    let facts = || {
        let metadata = real.metadata().unwrap();
        (metadata.mode(), metadata.uid(), metadata.gid(), xattr::get(&real, "user.note").ok())
    };
    let before = facts();
    assert_eq!(unit.bump().written(), ["real.mjs", "extension.mjs"]);
    assert_eq!(facts(), before);
    assert!(unit.path("a.mjs").is_symlink());
}

#[test]
fn hand_written_and_split_stamps_become_one_url() {
    let unit = Scratch::new(
        "--- index.mjs\nimport { x } from './x.mjs?v=1790756477591';\nimport { y } from './y.mjs';\nconsole.log(x === y);
--- y.mjs\nexport { x as y } from './x.mjs';\n--- x.mjs\nexport const x = {};",
    );
    assert_eq!(unit.node("import './index.mjs'"), "false");
    unit.bump();
    assert_eq!(unit.node("import './index.mjs'"), "true");
    assert!(unit.stamp("index.mjs", "x.mjs").starts_with('h'));
}

#[test]
fn a_stamp_in_two_positions_is_brought_to_one() {
    let unit = Scratch::new(
        "--- index.mjs\nimport { x } from './x.mjs?v=1&raw';\nimport { x as y } from './x.mjs?raw';\nconsole.log(x === y);
--- x.mjs\nexport const x = {};",
    );
    unit.bump();
    assert_eq!(unit.node("import './index.mjs'"), "true");
    assert!(unit.bump().written().is_empty());
}

#[test]
fn set_and_time_put_one_value_on_the_whole_unit() {
    let unit = Scratch::new(CHAIN);
    let stamps = || [unit.stamp("a.mjs", "b.mjs"), unit.stamp("extension.mjs", "state.mjs")];
    unit.run("bump --set 1.4.0-rc_1").exits(0);
    assert_eq!(stamps(), ["1.4.0-rc_1"; 2]);
    let now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_millis();
    let before = now();
    unit.run("bump --time").exits(0);
    assert_eq!(stamps()[0], stamps()[1]);
    assert!((before..=now()).contains(&stamps()[0].parse().unwrap()));
    for flags in [
        "--set a\"b",
        "--set a&b",
        "--set=",
        "--set h0123456789",
        "--set h0123456789.2",
        "--set 1 --time",
    ] {
        unit.run(&format!("bump {flags}")).exits(2);
    }
}

#[test]
fn force_gives_new_urls_that_check_accepts() {
    let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Hot);
    let first = unit.stamp("a.mjs", "b.mjs");
    unit.run("bump --force").exits(0);
    assert_eq!(unit.stamp("a.mjs", "b.mjs"), format!("{first}.2"));
    unit.run("check").exits(0);
    unit.apply("--force").is("verified");
    assert_eq!(unit.stamp("a.mjs", "b.mjs"), format!("{first}.3"));
    assert_eq!(bot.ask("evaluations"), "2");
}

#[test]
fn a_dry_run_prints_the_patch_that_a_real_run_applies() {
    let (dry, real) = (Scratch::new(CHAIN), Scratch::new(CHAIN));
    let before = dry.snapshot();
    dry.write("../patch", dry.run("bump --dry-run --quiet").exits(0).stdout);
    assert_eq!(dry.snapshot(), before);
    dry.git("apply ../patch");
    real.bump();
    assert_eq!(dry.snapshot(), real.snapshot());
}
