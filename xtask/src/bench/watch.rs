//! From a save to the process answering with the new code, and the memory that this costs it.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::Result;
use xtask::bot::Bot;

use super::hosts::{FLOOR, HOT, HOT_HOOK, prepare};
use super::{Scratch, Target, Times, WARM_UP, app, print_row, row};

const RELOADS: usize = 200;

struct Contender {
    leaf: PathBuf,
    bot: Bot,
    watcher: Option<Child>,
    times: Times,
}

pub fn run(scratch: &Scratch) -> Result<()> {
    let start = |name: &str, host: &str| -> Result<Contender> {
        let bot = Bot::start(&mut prepare(scratch, name, host, "--expose-gc")?)?;
        let mut watch = scratch.ours(name, &format!("watch app --memory-every 0 --stamps {name}"));
        let watcher = (host == HOT).then(|| watch.stdout(Stdio::null()).spawn()).transpose()?;
        let leaf = scratch.path(name).join("app").join(app::LEAF);
        Ok(Contender { leaf, bot, watcher, times: Times::default() })
    };
    let mut all = [
        start("loader", HOT)?,
        start("source", HOT)?,
        start("hot-hook", HOT_HOOK)?,
        start("floor", FLOOR)?,
    ];
    save_in_turns(&mut all, 0..WARM_UP)?;
    let before = memory(&mut all)?;
    save_in_turns(&mut all, WARM_UP..WARM_UP + RELOADS)?;
    let grown: Vec<_> = (memory(&mut all)?.iter().zip(before))
        .map(|(after, before)| (after - before) / 1024.0 / RELOADS as f64)
        .collect();

    let peer = ("hot-hook", &all[2].times);
    for (index, name, target) in [(0, "loader", 0.5), (1, "source", 0.8)] {
        let title = format!("save to answer under `watch`, 200 modules, {name} stamps");
        row(&title, &all[index].times, peer, Target::Ratio(target));
    }
    row("the same with no tool at all: the floor", &all[3].times, peer, Target::None);
    for (index, name) in ["loader", "source"].iter().enumerate() {
        let (ours, peer) = (grown[index], grown[2]);
        print_row(
            &format!("memory per reload, {name} stamps"),
            &format!("{ours:.0} KiB"),
            &format!("hot-hook {peer:.0} KiB"),
            Target::Ratio(1.1).judge(ours, peer),
        );
    }
    Ok(())
}

fn save_in_turns(all: &mut [Contender], rounds: std::ops::Range<usize>) -> Result<()> {
    for round in rounds {
        for Contender { leaf, bot, times, .. } in &mut *all {
            // A person's saves are far apart, and hot-hook drops one that follows another at once.
            std::thread::sleep(Duration::from_millis(if round == 0 { 500 } else { 30 }));
            let started = Instant::now();
            fs::write(&leaf, app::leaf(&round.to_string()))?;
            bot.ask(&format!("until('{round}')"))?;
            times.0.push(started.elapsed());
        }
    }
    Ok(())
}

/// Each one's resident bytes, after a full collection.
fn memory(all: &mut [Contender]) -> Result<Vec<f64>> {
    all.iter_mut()
        .map(|one| Ok(one.bot.ask("gc(), gc(), process.memoryUsage.rss()")?.parse()?))
        .collect()
}

impl Drop for Contender {
    fn drop(&mut self) {
        let _ = self.watcher.as_mut().map(|watcher| watcher.kill().and_then(|()| watcher.wait()));
    }
}
