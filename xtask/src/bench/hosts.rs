//! The generated app under each of the hosts that are compared, on Node 24.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};
use xtask::tools;

use super::{Scratch, app};

/// Each host answers `until(VALUE)` once its extension has that value.
const SERVE: &str = "
import { serve } from '../hosts/serve.mjs';
serve(() => ({ until }));
";
pub const PLAIN: &str = "
await import('./app/extension.mjs');
function until() {}";
pub const HOT: &str = "
import { hot } from '../hosts/bump-reload.mjs';
let swapped = () => {};
const extension = await hot(new URL('./app/extension.mjs', import.meta.url), { onSwap: () => setImmediate(swapped) });
async function until(value) {
  while (extension.current.value !== value) await new Promise((resolve) => (swapped = resolve));
}";
pub const HOT_HOOK: &str = "
import { setTimeout as sleep } from 'node:timers/promises';
import { hot } from 'hot-hook';
await hot.init({ root: import.meta.filename, boundaries: ['./app/extension.mjs'] });
await import('./app/extension.mjs');
async function until(value) {
  while ((await import('./app/extension.mjs')).value !== value) await sleep(0);
}";
/// Node's own share of a reload: it is told of the save, and knows the chain beforehand.
pub const FLOOR: &str = "
import { registerHooks } from 'node:module';
let query = '';
registerHooks({ resolve: (name, context, next) => next(/(-0|extension).mjs$/.test(name) ? name + query : name, context) });
await import('./app/extension.mjs');
async function until(value) {
  query = `?v=${value}`;
  if ((await import('./app/extension.mjs')).value !== value) process.exit(1);
}";

/// Writes the app and the host into `folder`, and returns the command that starts them.
pub fn prepare(scratch: &Scratch, folder: &str, host: &str, flags: &str) -> Result<Command> {
    let top = scratch.path(folder);
    app::write(&top.join("app"))?;
    fs::write(top.join("package.json"), r#"{"name": "app"}"#)?;
    fs::write(top.join("host.mjs"), format!("{host}{SERVE}"))?;
    std::os::unix::fs::symlink(tools::node_modules()?, top.join("node_modules"))?;
    let node = tools::node("24")?.context("this needs Node 24")?.program;
    Ok(scratch.command(folder, node, &format!("{flags} host.mjs")))
}
