//! Seeded random histories against live processes: exit 0 exactly when the current code answers.

use proptest::prelude::*;

use crate::support::*;

const MODULES: [&str; 5] = ["extension.mjs", "main.mjs", "left.mjs", "right.mjs", "lazy.mjs"];

/// `left` and `right` form a cycle. Each module has a word, and throws while it is named in `broken`.
const FIXTURE: &str = r#"
--- extension.mjs
import { words } from "./main.mjs";
export { activate } from "./main.mjs";
export const all = async () => [word, ...(await words())];
--- main.mjs
import fs from "node:fs";
import { word as left } from "./left.mjs";
import { word as right } from "./right.mjs";
export const words = async () => [word, left, right, (await import("./lazy.mjs")).word];
export const activate = () => fs.writeFileSync("../state", `${process.pid} ${import.meta.url}`);
--- left.mjs
import "./right.mjs";
--- right.mjs
import "./left.mjs";
--- lazy.mjs
--- bump-reload.toml
# Without this, a state file proves no edit to the entry.
verify = "true"
"#;

#[derive(Clone, Debug)]
enum Step {
    /// With only three words, many edits are undos.
    Edit(usize, u8),
    Break(usize),
    Bump,
    ReloadByHand,
    UseLazyImport,
    Apply,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        6 => (0..MODULES.len(), 0..3_u8).prop_map(|(module, word)| Step::Edit(module, word)),
        1 => (0..MODULES.len() - 1).prop_map(Step::Break),
        1 => Just(Step::Bump),
        2 => Just(Step::ReloadByHand),
        1 => Just(Step::UseLazyImport),
        3 => Just(Step::Apply),
    ];
    prop::collection::vec(step, 24)
}

fn play(steps: &[Step], runtime: &Runtime, host: Host) {
    let unit = Scratch::new(FIXTURE);
    let mut words = [0; MODULES.len()];
    for (id, name) in MODULES.iter().enumerate() {
        let own = format!(
            "export const word = 'w0';\nif (globalThis.broken === {id}) throw new Error();\n"
        );
        unit.write(name, unit.read(name) + &own);
    }
    unit.bump();
    let mut bot = unit.start(runtime, host);
    let flags = format!("--pid {} --signal HUP --state-file ../state", bot.pid());
    let mut may_throw = false;
    for step in steps.iter().chain([&Step::Apply]) {
        println!("{step:?}");
        match *step {
            Step::Edit(id, word) => {
                unit.edit(MODULES[id], &format!("'w{}'", words[id]), &format!("'w{word}'"));
                words[id] = word;
            }
            Step::Break(id) => {
                may_throw = bot.ask(&format!("globalThis.broken = {id}")) == id.to_string()
            }
            Step::Bump => drop(unit.bump()),
            Step::ReloadByHand if host != Host::Hot => drop(bot.ask("reload()")),
            Step::ReloadByHand | Step::UseLazyImport => drop(bot.ask("ext.all()")),
            Step::Apply => {
                let current = words.map(|word| format!("w{word}")).join(",");
                if std::mem::take(&mut may_throw) {
                    if unit.apply(&format!("{flags} --timeout 0.3")).code == Some(0) {
                        assert_eq!(bot.ask("ext.all()"), current);
                    }
                    bot.ask("globalThis.broken = undefined");
                }
                // A URL that threw during a reload by hand shows only in a run that brings no proof.
                if host == Host::Plain {
                    unit.apply(&format!("{flags} --timeout 0.3"));
                }
                unit.apply(&flags).is("verified");
                assert_eq!(bot.ask("ext.all()"), current);
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(3) })]

    #[test]
    fn with_hot(steps in steps()) {
        on_each_runtime(|runtime| play(&steps, runtime, Host::Hot));
    }

    #[test]
    fn with_the_preloaded_probe(steps in steps()) {
        on_each_runtime(|runtime| play(&steps, runtime, Host::Preloaded));
    }

    #[test]
    fn with_a_state_file(histories in [steps(), steps(), steps(), steps()]) {
        histories.iter().for_each(|steps| play(steps, &node(), Host::Plain));
    }
}
