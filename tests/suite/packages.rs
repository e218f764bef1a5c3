//! Real ESM packages as input.

use crate::support::*;

/// `leaf` is edited so that `call` on the package's exports gives "edited".
fn round_trip(package: &str, entry: &str, leaf: &str, (from, to): (&str, &str), call: &str) {
    let unit = Scratch::new("");
    let installed = xtask::tools::node_modules().unwrap();
    xtask::copy_folder(&installed.join(package).join("."), &unit.unit).unwrap();
    let original = unit.snapshot();
    let describe = format!(
        "const all = await import('./{entry}');
        for (const [name, value] of Object.entries(all)) console.log(name, typeof value, String(value).length);"
    );
    let exports = unit.node(&describe);
    assert!(exports.lines().count() > 50);

    assert!(unit.bump().written().len() > 20);
    assert_eq!(unit.node(&describe), exports);
    assert!(unit.bump().written().is_empty());
    unit.run("check").exits(0);

    let mut bot = Bot::start(unit.host(&node(), Host::Hot).arg(entry));
    assert_ne!(bot.ask(call), "edited");
    unit.edit(leaf, from, to);
    unit.apply("").is("verified");
    assert_eq!(bot.ask(call), "edited");

    unit.edit(leaf, to, from);
    unit.run("strip").exits(0);
    assert!(unit.snapshot() == original, "strip did not restore every byte");
}

#[test]
fn lodash_es() {
    let edit = ("  return number;", "  return 'edited';");
    round_trip("lodash-es", "lodash.js", "_baseClamp.js", edit, "ext.clamp(5, 1, 3)");
}

#[test]
fn ramda() {
    let edit = ("return result;", "return functor[0] === 'probe' ? 'edited' : result;");
    round_trip("ramda", "es/index.js", "es/internal/_map.js", edit, "ext.map((n) => n, ['probe'])");
}

#[test]
fn date_fns() {
    let edit = ("return sign + output;", "return 'edited';");
    round_trip("date-fns", "index.js", "_lib/addLeadingZeros.js", edit, "ext.format(0, 'dd')");
}
