//! From a save to the process answering with the new code, and the memory that this costs it.

use std::fs;
use std::io::Write;
use std::ops::Range;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Map, json};
use xtask::bot::Bot;

use super::hosts::{DYNOHOT, HOT, HOT_HOOK, RELOAD_FLOOR, RESTARTED, prepare};
use super::{Scratch, Target, Times, WARM_UP, app, print_row, row};

const RELOADS: usize = 200;
const SLOW_RELOADS: usize = 30;
const MEMORY: [(&str, &str); 2] = [("heap", "heapUsed"), ("resident memory", "rss")];

struct Contender {
    app: PathBuf,
    bot: Bot,
    watcher: Option<Child>,
    /// The socket of a probe that the bench itself asks to reload.
    socket: Option<PathBuf>,
    times: Times,
}

pub fn run(scratch: &Scratch) -> Result<()> {
    beside_the_best(scratch)?;
    beside_the_rest(scratch)
}

fn beside_the_best(scratch: &Scratch) -> Result<()> {
    let start = |folder, host| Contender::start(scratch, folder, host, "--expose-gc");
    let mut all = [
        start("loader", HOT)?.watched(scratch, "loader")?,
        start("source", HOT)?.watched(scratch, "source")?,
        start("hot-hook", HOT_HOOK)?,
        start("floor", RELOAD_FLOOR)?,
        start("probe", HOT)?.asked_directly(scratch),
    ];
    save_in_turns(&mut all, 0..WARM_UP)?;
    let before = memory(&mut all)?;
    save_in_turns(&mut all, WARM_UP..WARM_UP + RELOADS)?;
    let after = memory(&mut all)?;

    let [loader, source, peer, floor, probe] = all.each_ref().map(|one| &one.times);
    let title = |stamps| format!("save to answer under `watch`, {stamps} stamps");
    row(&title("loader"), loader, ("hot-hook", peer), Target::Ratio(0.5));
    row(&title("source"), source, ("hot-hook", peer), Target::Ratio(0.8));
    row("floor: Node alone", floor, ("hot-hook", peer), Target::None);
    row("floor: the probe, with no watcher or check", probe, ("hot-hook", peer), Target::None);

    for (kind, (name, _)) in MEMORY.iter().enumerate() {
        let grown = |one: usize| (after[one][kind] - before[one][kind]) / 1024.0 / RELOADS as f64;
        for (one, title, target) in [
            (0, format!("{name} per reload, loader stamps"), Target::Ratio(1.1)),
            (1, format!("{name} per reload, source stamps"), Target::Ratio(1.1)),
            (3, "floor: Node alone".into(), Target::None),
        ] {
            let (ours, peer) = (grown(one), grown(2));
            let peers = format!("hot-hook {peer:.0} KiB");
            print_row(&title, &format!("{ours:.0} KiB"), &peers, target.judge(ours, peer));
        }
    }
    Ok(())
}

/// In rounds of their own, since their long work would empty the caches under the others.
fn beside_the_rest(scratch: &Scratch) -> Result<()> {
    let nodemon = "node_modules/nodemon/bin/nodemon.js --quiet --no-stdin --no-update-notifier";
    let mut all = [
        Contender::start(scratch, "again", HOT, "")?.watched(scratch, "source")?,
        Contender::start(scratch, "dynohot", DYNOHOT, "--import dynohot")?,
        Contender::start(scratch, "nodemon", RESTARTED, nodemon)?,
    ];
    save_in_turns(&mut all, 0..WARM_UP + SLOW_RELOADS)?;
    for (name, peer) in ["dynohot", "nodemon"].into_iter().zip(&all[1..]) {
        let title = "save to answer under `watch`, source stamps";
        row(title, &all[0].times, (name, &peer.times), Target::Ratio(0.5));
    }
    Ok(())
}

fn save_in_turns(all: &mut [Contender], rounds: Range<usize>) -> Result<()> {
    for round in rounds {
        for contender in &mut *all {
            // A person's saves are far apart, and hot-hook drops one that follows another at once.
            std::thread::sleep(Duration::from_millis(if round == 0 { 500 } else { 30 }));
            contender.save(&round.to_string())?;
        }
    }
    Ok(())
}

/// Each one's bytes of each kind of `MEMORY`, after a full collection.
fn memory(all: &mut [Contender]) -> Result<Vec<Vec<f64>>> {
    let of = |one: &mut Contender| {
        let ask = |(_, key)| one.bot.ask(&format!("gc(), gc(), process.memoryUsage().{key}"));
        MEMORY.into_iter().map(ask).map(|bytes| Ok(bytes?.parse()?)).collect()
    };
    all.iter_mut().map(of).collect()
}

impl Contender {
    fn start(scratch: &Scratch, folder: &str, host: &str, flags: &str) -> Result<Self> {
        // dynohot tells of each reload there.
        let stderr = if host == DYNOHOT { Stdio::null() } else { Stdio::inherit() };
        let bot = Bot::start(prepare(scratch, folder, host, flags)?.stderr(stderr))?;
        let app = scratch.path(folder).join("app");
        Ok(Self { app, bot, watcher: None, socket: None, times: Times::default() })
    }

    fn watched(mut self, scratch: &Scratch, stamps: &str) -> Result<Self> {
        let mut watch = scratch.ours("", &format!("watch --memory-every 0 --stamps {stamps}"));
        self.watcher = Some(watch.current_dir(&self.app).stdout(Stdio::null()).spawn()?);
        Ok(self)
    }

    fn asked_directly(mut self, scratch: &Scratch) -> Self {
        let probes = scratch.path(".local/state/bump-reload/probes");
        self.socket = Some(probes.join(format!("{}-0.sock", self.bot.pid())));
        self
    }

    fn save(&mut self, value: &str) -> Result<()> {
        let stamp = |file| (self.app.join(file).to_string_lossy().into_owned(), value.into());
        let stamps = Map::from_iter(app::CHAIN.map(stamp));
        let request = json!({ "protocol": 1, "request": "reload", "handle": 0, "stamps": stamps });
        let mut stream = self.socket.as_ref().map(UnixStream::connect).transpose()?;

        let started = Instant::now();
        fs::write(self.app.join(app::LEAF), app::leaf(value))?;
        if let Some(stream) = &mut stream {
            stream.write_all(format!("{request}\n").as_bytes())?;
        }
        let answer = self.bot.ask(&format!("until('{value}')"))?;
        self.times.0.push(started.elapsed());
        ensure!(answer == value, "{} answered {answer} for {value}", self.app.display());
        Ok(())
    }
}

impl Drop for Contender {
    fn drop(&mut self) {
        let _ = self.watcher.as_mut().map(|watcher| watcher.kill().and_then(|()| watcher.wait()));
    }
}
