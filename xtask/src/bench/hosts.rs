//! The generated app under each of the hosts that are compared, on Node 24.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use xtask::tools;

use super::{Scratch, app};

/// Each host answers `until(VALUE)` with its extension's value, once that is `VALUE`.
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
  return extension.current.value;
}";
pub const HOT_HOOK: &str = "
import { setTimeout as sleep } from 'node:timers/promises';
import { hot } from 'hot-hook';
await hot.init({ root: import.meta.filename, boundaries: ['./app/extension.mjs'] });
await import('./app/extension.mjs');
async function until(value) {
  while ((await import('./app/extension.mjs')).value !== value) await sleep(0);
  return value;
}";
pub const DYNOHOT: &str = "
import * as extension from './app/extension.mjs';
let swapped = () => {};
import.meta.hot.accept('./app/extension.mjs', () => swapped());
async function until(value) {
  while (extension.value !== value) await new Promise((resolve) => (swapped = resolve));
  return extension.value;
}";
/// For nodemon. The process that was asked is ended, and the next one answers as it starts.
pub const RESTARTED: &str = "
import { value } from './app/extension.mjs';
console.log(value);
process.stdin.resume().on('end', () => process.exit());
await new Promise(() => {});
function until() {}";
/// Node's own share of a reload: it is told of the save, and knows the chain beforehand.
pub const RELOAD_FLOOR: &str = "
import { registerHooks } from 'node:module';
let query = '';
registerHooks({ resolve: (name, context, next) => next(/(-0|extension).mjs$/.test(name) ? name + query : name, context) });
await import('./app/extension.mjs');
async function until(value) {
  query = `?v=${value}`;
  return (await import('./app/extension.mjs')).value;
}";
/// What any probe must do at the start: hook the loader, hash each module, and listen.
pub const START_FLOOR: &str = "
import { createRequire, registerHooks } from 'node:module';
const require = createRequire(import.meta.url);
const { hash } = require('node:crypto');
require('node:net').createServer().listen({ path: `${process.pid}.sock`, exclusive: true });
registerHooks({
  resolve: (name, context, next) => next(name, context),
  load(url, context, next) {
    const result = next(url, context);
    if (result.source) hash('sha256', result.source);
    return result;
  },
});
await import('./app/extension.mjs');
function until() {}";

/// Writes the app and the host into `folder`, and returns the command that starts them.
pub fn prepare(scratch: &Scratch, folder: &str, host: &str, flags: &str) -> Result<Command> {
    let top = scratch.path(folder);
    app::write(&top.join("app"))?;
    fs::write(top.join("package.json"), r#"{"name": "app"}"#)?;
    fs::write(top.join("host.mjs"), format!("{host}{SERVE}"))?;
    std::os::unix::fs::symlink(tools::node_modules()?, top.join("node_modules"))?;
    let node = node()?;
    let mut command = scratch.command(folder, &node, &format!("{flags} host.mjs"));
    // nodemon starts the `node` that it finds there.
    command.env("PATH", xtask::path_with_first(node.parent().expect("it lies in a folder"), None)?);
    Ok(command)
}

pub fn node() -> Result<PathBuf> {
    Ok(tools::node("24")?.context("this needs Node 24")?.program)
}
