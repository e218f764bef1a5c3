//! Random histories over random graphs, with two live processes and real git. A fresh Node says
//! what the current code is. Exit 0 must mean that both answer with it, and sound code must exit 0.

use fastrand::Rng;

use super::{random, size};
use crate::support::*;

const ROUNDS_PER_GRAPH: usize = 25;
const HOSTS: [Host; 2] = [Host::Hot, Host::Preloaded];
/// Lists the word of each instance that the entry reaches, so a second instance shows too.
const ASK: &str = "ext.visit(new Map()).then((seen) => [...seen.values()].sort())";
const BREAK: &str = "// broken\n";
const FAULTS: [&str; 5] = [
    "throw new Error('on purpose');",
    "await Promise.reject(new Error('later'));",
    "export const = ;",
    "import './missing.mjs';",
    "import { missing } from './m1.mjs';",
];

struct World {
    unit: Scratch,
    random: Rng,
    runtime: Runtime,
    stamps: &'static str,
    modules: usize,
    bots: [Option<Bot>; 2],
    /// What each file held before each edit.
    past: Vec<(String, String)>,
    branch: &'static str,
}

fn name(id: usize) -> String {
    if id == 0 { "extension.mjs".into() } else { format!("m{id}.mjs") }
}

impl World {
    fn new(mut random: Rng, runtime: Runtime, stamps: &'static str) -> Self {
        let (unit, modules) = (Scratch::repository(""), random.usize(3..12));
        let (bots, past) = Default::default();
        let mut world = Self { unit, random, runtime, stamps, modules, bots, past, branch: "main" };
        (0..modules).for_each(|id| world.rewire(id));
        world.unit.run(&format!("bump --stamps {stamps}")).exits(0);
        world.unit.sh("git add . && git commit -qm first && git branch side").exits(0);
        (0..HOSTS.len()).for_each(|index| world.crash(index));
        world
    }

    /// Writes the module anew, without stamps, as an editor's old buffer would.
    fn rewire(&mut self, id: usize) {
        let (mut imports, mut visits) = (String::new(), String::new());
        for at in 0..self.random.usize(usize::from(id == 0)..4) {
            let to = name(self.random.usize(1..self.modules));
            if self.random.u8(..5) == 0 {
                visits += &format!("  await (await import('./{to}')).visit(seen);\n");
            } else {
                imports += &format!("import * as to{at} from './{to}';\n");
                visits += &format!("  await to{at}.visit(seen);\n");
            }
        }
        let visit = format!(
            "export async function visit(seen) {{\n  if (seen.has(visit)) return seen;\n  \
             seen.set(visit, '{id}:w0');\n{visits}  return seen;\n}}\n"
        );
        self.unit.write(&name(id), imports + &visit);
    }

    /// Ends the process without warning, and starts another if the code allows it.
    fn crash(&mut self, index: usize) {
        self.bots[index] = None;
        let mut host = self.unit.host(&self.runtime, HOSTS[index]);
        let host = host
            .arg("extension.mjs")
            .stderr(std::fs::File::create(self.unit.home().join(format!("{index}.log"))).unwrap());
        self.bots[index] = xtask::bot::Bot::start(host).ok().map(Bot);
    }

    /// They read whatever the files hold now. Node 20 to 24 abort, with or without the probe, on
    /// some imports of a cycle that has rejected.
    fn use_lazy_imports(&mut self, index: usize) {
        if self.bots[index].as_mut().is_some_and(|bot| bot.0.ask(ASK).is_err()) {
            let log = self.unit.read(&format!("../home/{index}.log"));
            assert!(log.contains("Check failed: module->status()"), "{log}");
            println!("V8 aborted");
            self.crash(index);
        }
    }

    fn mend(&self) {
        for file in (0..self.modules).map(name) {
            if let Some((sound, _)) = self.unit.read(&file).split_once(BREAK) {
                self.unit.write(&file, sound);
            }
        }
    }

    fn step(&mut self) {
        let (id, index) = (self.random.usize(..self.modules), self.random.usize(..HOSTS.len()));
        let (file, kind) = (name(id), self.random.u8(..20));
        let text = self.unit.read(&file);
        println!("step {kind} on {file}, or process {index}");
        if kind < 9 {
            self.past.push((file.clone(), text.clone()));
        }
        match kind {
            // With only three words, many edits are undos too.
            0..=4 => {
                let at = text.find(":w").unwrap() + 2;
                self.unit.write(
                    &file,
                    format!("{}{}{}", &text[..at], self.random.u8(..3), &text[at + 1..]),
                );
            }
            5 | 6 => self.rewire(id),
            7 | 8 => {
                self.unit.write(&file, text + BREAK + self.random.choice(FAULTS).unwrap() + "\n")
            }
            9 | 10 => {
                self.past.pop().into_iter().for_each(|(file, text)| self.unit.write(&file, text))
            }
            11..=13 => self.mend(),
            14 => {
                self.branch = if self.branch == "main" { "side" } else { "main" };
                let switch =
                    format!("git commit -qam work --allow-empty && git switch -q {}", self.branch);
                self.unit.sh(&switch).exits(0);
            }
            15 => drop(self.unit.run(&format!("bump --stamps {}", self.stamps))),
            16 => drop(self.bots[1].as_mut().map(|bot| bot.ask("reload()"))),
            17 | 18 => self.use_lazy_imports(index),
            _ => self.crash(index),
        }
    }

    /// `None` where it does not load. Without stamps, each module loads once.
    fn current_code(&self) -> Option<String> {
        let copy = "rm -rf ../fresh; mkdir ../fresh; for file in *.mjs; do sed 's/?v=[a-z0-9.]*//' $file > ../fresh/$file; done";
        let script = format!(
            "import * as ext from '../fresh/extension.mjs'; console.log(String(await {ASK}))"
        );
        let run =
            self.unit.sh(&format!("{copy}; node --input-type=module -e \"{script}\" 2> /dev/null"));
        (run.code == Some(0)).then(|| run.stdout.trim_end().to_owned())
    }

    /// Returns whether it exited 0.
    fn apply(&mut self) -> bool {
        let current = self.current_code();
        let run = self.unit.apply(&format!("--signal HUP --stamps {}", self.stamps));
        assert!(matches!(run.code, Some(0 | 1 | 3)));
        // A host that has failed to load anything may have shown no sign of this unit.
        let is_serving =
            self.bots.iter_mut().flatten().any(|bot| bot.ask("typeof ext") == "object");
        assert!(
            run.code == Some(0) || current.is_none() || !is_serving,
            "sound code was not proven"
        );
        for bot in self.bots.iter_mut().flatten().filter(|_| run.code == Some(0)) {
            let answer = bot.ask(ASK);
            // A fault behind an import that has not run yet is part of the current code.
            assert_eq!(
                Some(&answer).filter(|answer| !answer.starts_with("threw")),
                current.as_ref(),
                "{answer}"
            );
        }
        run.code == Some(0)
    }
}

fn play(stamps: &'static str) {
    let (mut random, runtimes) = (random(), xtask::tools::runtimes().unwrap());
    let (graphs, mut proven) = (size(2, 500 / ROUNDS_PER_GRAPH), 0);
    for runtime in runtimes.iter().rev().cycle().take(graphs) {
        println!("on {}", runtime.name);
        let mut world = World::new(random.fork(), runtime.clone(), stamps);
        for _ in 0..ROUNDS_PER_GRAPH {
            (0..random.usize(1..5)).for_each(|_| world.step());
            proven += usize::from(world.apply());
        }
        world.mend();
        (0..HOSTS.len())
            .filter(|&index| world.bots[index].is_none())
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|index| world.crash(index));
        assert!(world.apply(), "the mended code was not proven");
    }
    assert!(proven > graphs && proven < graphs * ROUNDS_PER_GRAPH, "the rounds were all alike");
}

#[test]
fn with_source_stamps() {
    play("source");
}

#[test]
fn with_loader_stamps() {
    play("loader");
}
