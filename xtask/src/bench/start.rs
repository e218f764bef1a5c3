//! From starting the app to its first answer, with the probe and without.

use std::time::Instant;

use anyhow::Result;
use xtask::bot::Bot;

use super::hosts::{HOT, HOT_HOOK, PLAIN, START_FLOOR, prepare};
use super::{Scratch, Target, Times, WARM_UP, row};

pub fn run(scratch: &Scratch) -> Result<()> {
    let mut contenders = [
        prepare(scratch, "plain", PLAIN, "")?,
        prepare(scratch, "hot", HOT, "")?,
        prepare(scratch, "preloaded", PLAIN, "--import ../hosts/bump-reload.mjs")?,
        prepare(scratch, "hot-hook", HOT_HOOK, "")?,
        prepare(scratch, "floor", START_FLOOR, "")?,
    ]
    .map(|command| (command, Times::default()));
    for _ in 0..WARM_UP + 40 {
        for (command, times) in &mut contenders {
            let started = Instant::now();
            let _bot = Bot::start(command)?;
            times.0.push(started.elapsed());
        }
    }
    let [plain, hot, preloaded, peer, floor] = contenders.map(|(_, times)| times);
    row("start-up with `hot()`", &hot, ("plain", &plain), Target::Ratio(1.15));
    row("start-up with `--import`", &preloaded, ("plain", &plain), Target::Ratio(1.15));
    row("floor: hooks, hashes and a socket", &floor, ("plain", &plain), Target::None);
    row("start-up with `hot()`", &hot, ("hot-hook", &peer), Target::Ratio(0.5));
    Ok(())
}
