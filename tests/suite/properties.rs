//! Seeded random graphs with cycles.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;

use crate::support::*;

/// For each module, its imports: the target, and which of the spellings to use.
type Imports = Vec<Vec<(usize, usize)>>;

const SPELLINGS: [&str; 6] = [
    "import \"@\";",
    "import{ id as _# }from'@'",
    "export * from \"@\"; // import \"@\"",
    "export { id as from# } from '@';",
    "import(`@`).then(() => '@');",
    "import * as all# from \"./lib/../@\"",
];

fn graphs() -> impl Strategy<Value = Imports> {
    (2..12_usize).prop_flat_map(|count| {
        prop::collection::vec(prop::collection::vec((1..count, 0..SPELLINGS.len()), 0..4), count)
    })
}

fn name(id: usize) -> String {
    if id == 0 { "index.mjs".into() } else { format!("모듈{id}.mjs") }
}

fn write_all(imports: &Imports) -> Scratch {
    let unit = Scratch::new("");
    for (id, own) in imports.iter().enumerate() {
        let spell = |(at, (to, spelling)): (usize, &(usize, usize))| {
            let line = SPELLINGS[*spelling];
            line.replace('#', &at.to_string()).replace('@', &format!("./{}", name(*to)))
        };
        let mut lines: Vec<_> = own.iter().enumerate().map(spell).collect();
        lines.push(format!("export const id = {id};\nconsole.log(id);\n"));
        let (bom, line_end) = [("", "\n"), ("\u{feff}", "\r\n"), ("", "\n/* é */ ")][id % 3];
        unit.write(&name(id), bom.to_owned() + &lines.join(line_end));
    }
    unit
}

fn reach(imports: &Imports, from: usize) -> BTreeSet<usize> {
    let mut reached = BTreeSet::new();
    let mut pending = vec![from];
    while let Some(id) = pending.pop() {
        if reached.insert(id) {
            pending.extend(imports[id].iter().map(|(to, _)| *to));
        }
    }
    reached
}

/// The stamps that each module is imported under, and each file's text without them.
fn take_apart(unit: &Scratch, count: usize) -> (BTreeMap<usize, BTreeSet<String>>, Vec<String>) {
    let mut stamps: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    let mut texts = Vec::new();
    for id in 0..count {
        let text = unit.read(&name(id));
        let mut pieces = text.split("?v=");
        let mut bare = pieces.next().unwrap().to_owned();
        for piece in pieces {
            let target = (0..count).find(|&to| bare.ends_with(&name(to))).unwrap();
            let (stamp, rest) = piece.split_at(11);
            stamps.entry(target).or_default().insert(stamp.to_owned());
            bare += rest;
        }
        texts.push(bare);
    }
    (stamps, texts)
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn node_evaluates_each_file_once(imports in graphs()) {
        let unit = write_all(&imports);
        unit.bump();
        let mut evaluated: Vec<usize> =
            unit.node("import './index.mjs'").lines().map(|id| id.parse().unwrap()).collect();
        evaluated.sort_unstable();
        prop_assert_eq!(evaluated, Vec::from_iter(reach(&imports, 0)));
    }

    #[test]
    fn only_specifiers_change_and_an_edit_restamps_exactly_its_chain(imports in graphs(), pick: usize) {
        let (unit, count) = (write_all(&imports), imports.len());
        let (_, original) = take_apart(&unit, count);
        unit.bump();
        let (before, texts) = take_apart(&unit, count);
        prop_assert_eq!(&texts, &original);
        prop_assert!(before.values().all(|stamps| stamps.len() == 1));
        prop_assert!(before.keys().copied().eq(reach(&imports, 0).into_iter().skip(1)));

        let edited = pick % count;
        unit.edit(&name(edited), "console.log(id)", "console.log(+id)");
        unit.bump();
        let (after, _) = take_apart(&unit, count);
        for (id, stamps) in &after {
            prop_assert_eq!(*stamps != before[id], reach(&imports, *id).contains(&edited), "module {}", id);
        }
        prop_assert!(unit.bump().written().is_empty());
    }
}
