//! Writes that the disk refuses.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::{random, size};
use crate::races::wide;

#[test]
fn a_read_only_file_leaves_the_tree_as_it_was() {
    let (unit, mut random) = (wide(300), random());
    let before = unit.snapshot();
    for _ in 0..size(3, 50) {
        let name = format!("m{}.mjs", random.usize(..300));
        let set_mode = |mode| fs::set_permissions(unit.path(&name), Permissions::from_mode(mode));
        set_mode(0o444).unwrap();
        unit.run("bump").exits(2).says(&format!("{name} is read-only"));
        assert!(unit.snapshot() == before);
        set_mode(0o644).unwrap();
    }
}

/// The unit and the state folder share a small file system, with each amount of room in turn.
#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_leaves_the_tree_as_it_was() {
    let modules = size(4, 150);
    let unit = wide(modules);
    if unit.sh("unshare --user --map-root-user --mount true").code != Some(0) {
        return xtask::tools::leave_out("a full disk", "this needs a mount namespace").unwrap();
    }
    let script = format!(
        r#"mkdir ../small && mount -t tmpfs -o size=4m none ../small && cd ../small || exit 9
        export HOME=$PWD/home
        for pages in $(seq 0 {}); do
          rm -rf ./* && mkdir home && cp -R ../unit unit
          head -c $((pages * $(getconf PAGESIZE))) /dev/zero > room
          cat /dev/zero > filler 2> /dev/null
          rm room
          said=$("$TOOL" bump --set one unit 2>&1); echo "$? $(diff -rq ../unit unit | wc -l)" $said
        done"#,
        modules + 6
    );
    unit.write("../sweep.sh", script);
    let run = unit.sh("unshare --user --map-root-user --mount sh ../sweep.sh").exits(0);
    let is_refused = |line: &&str| line.starts_with("2 0 ") && line.contains("No space left");
    let (refused, written): (Vec<_>, Vec<_>) = run.stdout.lines().partition(is_refused);
    assert!(refused.len() > modules && !written.is_empty());
    assert!(written.iter().all(|line| line.starts_with(&format!("0 {} ", modules + 1))));
}
