//! From a save to the process answering with the new code, under `watch` and under hot-hook.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use xtask::bot::Bot;
use xtask::{repository, tools};

use super::{Target, Times, WARM_UP, app, row};

/// Each host answers `until(VALUE)` once its extension has that value.
const UNTIL: &str = "
import { setTimeout as sleep } from 'node:timers/promises';
import { serve } from './serve.mjs';
serve(() => ({ until }));
";
const OURS: &str = "
import { hot } from './bump-reload.mjs';
let swapped = () => {};
const extension = await hot(new URL('./app/extension.mjs', import.meta.url), { onSwap: () => setImmediate(swapped) });
async function until(value) {
  while (extension.current.value !== value) await new Promise((resolve) => (swapped = resolve));
}";
const HOT_HOOK: &str = "
import { hot } from 'hot-hook';
await hot.init({ root: import.meta.filename, boundaries: ['./app/extension.mjs'] });
await import('./app/extension.mjs');
async function until(value) {
  while ((await import('./app/extension.mjs')).value !== value) await sleep(0);
}";

struct Contender {
    leaf: PathBuf,
    bot: Bot,
    watcher: Option<Child>,
    times: Times,
}

pub fn run(tool: &Path) -> Result<()> {
    let scratch = super::scratch()?;
    let node = tools::node("24")?.context("this needs Node 24")?.program;
    let start = |name: &str, host: &str| -> Result<Contender> {
        let folder = scratch.path().join(name);
        app::write(&folder.join("app"))?;
        let command = |program: &Path| {
            let mut command = Command::new(program);
            command.env("BUMP_RELOAD_STATE_DIR", folder.join("state")).current_dir(&folder);
            command
        };
        fs::write(folder.join("package.json"), r#"{"name": "app"}"#)?;
        fs::write(folder.join("host.mjs"), format!("{host}{UNTIL}"))?;
        fs::write(folder.join("bump-reload.mjs"), command(tool).arg("probe").output()?.stdout)?;
        fs::copy(repository().join("test-fixtures/hosts/serve.mjs"), folder.join("serve.mjs"))?;
        std::os::unix::fs::symlink(tools::node_modules()?, folder.join("node_modules"))?;
        let watch =
            || command(tool).args(["watch", "app", "--stamps", name]).stdout(Stdio::null()).spawn();
        let bot = Bot::start(command(&node).arg("host.mjs"))?;
        let watcher = (host == OURS).then(watch).transpose()?;
        Ok(Contender {
            leaf: folder.join("app").join(app::LEAF),
            bot,
            watcher,
            times: Times::default(),
        })
    };
    let mut contenders =
        [start("loader", OURS)?, start("source", OURS)?, start("hot-hook", HOT_HOOK)?];
    for round in 0..WARM_UP + 60 {
        for Contender { leaf, bot, times, .. } in &mut contenders {
            // A person's saves are far apart, and hot-hook drops one that follows another at once.
            std::thread::sleep(Duration::from_millis(if round == 0 { 500 } else { 40 }));
            let started = Instant::now();
            fs::write(&leaf, app::leaf(&round.to_string()))?;
            bot.ask(&format!("until('{round}')"))?;
            times.0.push(started.elapsed());
        }
    }
    let [loader, source, peer] = &contenders;
    for (ours, name, target) in [(loader, "loader", 0.5), (source, "source", 0.8)] {
        let title = format!("save to answer under `watch`, 200 modules, {name} stamps");
        row(&title, &ours.times, ("hot-hook", &peer.times), Target::Ratio(target));
    }
    Ok(())
}

impl Drop for Contender {
    fn drop(&mut self) {
        let _ = self.watcher.as_mut().map(|watcher| watcher.kill().and_then(|()| watcher.wait()));
    }
}
