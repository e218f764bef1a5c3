//! Input at and past the stated limits, and things that are not files.

use std::fs;

use crate::support::*;

/// A file's ending, what begins it, and what opens, stands inside and closes each level.
const NESTINGS: [[&str; 5]; 11] = [
    ["mjs", "x = ", "(/*)*/", "1", ")"],
    ["mjs", "x = ", "{a: [", "1", "]}"],
    ["mjs", "x = ", "!", "1", ""],
    ["mjs", "x = ", "a ? b : ", "1", ""],
    ["mjs", "x = ", "a => ", "1", ""],
    ["mjs", "x = ", "`${", "1", "}`"],
    ["mjs", "", "function f() {", "", "}"],
    ["mjs", "", "if (a) ", ";", ""],
    ["mjs", "", "if (a); else ", ";", ""],
    ["ts", "let x: ", "A<", "B", ">"],
    ["jsx", "x = ", "<a>", "", "</a>"],
];

#[test]
fn nesting_of_2000_is_taken_and_far_deeper_is_refused_under_a_memory_cap() {
    let unit = Scratch::new("");
    for [ending, start, open, inside, close] in NESTINGS {
        let file = format!("index.{ending}");
        let check = |depth: usize| {
            unit.write(&file, [start, &open.repeat(depth), inside, &close.repeat(depth)].concat());
            unit.sh(&format!("ulimit -d 8000000; $TOOL check --entry {file}"))
        };
        check(2_000).exits(0);
        check(1_000_000 / open.len()).exits(2).says(&format!("{file}:1 nests too deeply"));
    }
}

#[test]
fn what_only_looks_deep_is_taken() {
    let unit = Scratch::new("--- a.mjs");
    let long = ["'(' + ", "a.", "a``+"].map(|link| link.repeat(400_000) + "a");
    for text in long {
        unit.write("index.mjs", format!("import('./a.mjs'); x = {text}"));
        assert_eq!(unit.bump().written(), ["index.mjs"]);
    }
}

#[test]
fn too_large_a_file_and_too_many_tokens_are_refused() {
    let unit = Scratch::new(CHAIN);
    fs::File::create(unit.path("b.mjs")).unwrap().set_len(65 << 20).unwrap();
    unit.run("bump").exits(2).says("over the limit of 64 MiB");
    unit.write("b.mjs", ";".repeat(5_000_100));
    unit.run("bump").exits(2).says("b.mjs:1 has over 5 million tokens");
}

#[test]
fn a_column_far_into_a_line_counts_characters() {
    let unit = Scratch::new("");
    unit.write("index.mjs", format!("// 한\nx = '{}'; import './no.mjs';", "한".repeat(5_000)));
    assert_eq!(unit.run("check --json").exits(1).problems(), ["missing-file index.mjs:2:5017"]);
}

#[test]
fn a_fifo_or_a_device_in_place_of_a_file_hangs_no_command() {
    let files = [
        "b.mjs",
        "extension.mjs",
        "index.html",
        "package.json",
        "bump-reload.toml",
        "consumer.lock",
        "state",
        "a.test.mjs",
    ];
    let (unit, bot) = Scratch::running(CHAIN, &node(), Host::Plain);
    let main_job =
        format!("--pid {} --state-file state --signal HUP --timeout 0 --settle 0", bot.pid());
    for (file, make) in files.iter().flat_map(|file| [(file, "mkfifo"), (file, "ln -s /dev/zero")])
    {
        unit.sh(&format!("cp {file} ../kept; rm -f {file}; {make} {file}")).exits(0);
        for line in [
            "",
            &main_job,
            "status",
            "doctor",
            "init --dry-run",
            &format!("merge {file} {file} {file} b.mjs"),
        ] {
            assert!(matches!(unit.run(line).code, Some(0..=3)));
        }
        if (*file, make) == ("b.mjs", "mkfifo") {
            unit.run("bump").exits(2).says("not a regular file");
        }
        unit.sh(&format!("rm {file}; mv ../kept {file}"));
    }
}

#[test]
fn code_that_the_parser_takes_for_impossible_is_a_syntax_error() {
    let unit = Scratch::new("--- index.jsx\nx = <a:b.c />;");
    let run = unit.run("check").exits(1).says("index.jsx:1");
    assert!(!run.stderr.contains("panicked"));
}
