#!/usr/bin/env node
// Runs the binary from this platform's package. Node starts CommonJS sooner than an ES module.

/** @type {NodeJS.Signals[]} */
const FORWARDED = ["SIGINT", "SIGTERM", "SIGHUP"];
const name = `bump-reload-${process.platform}-${process.arch}`;

function locate() {
  try {
    return require.resolve(`${name}/bin/bump-reload`);
  } catch {
    console.error(`error: ${name} is not installed\nhelp: install without --omit=optional, or with cargo`);
    return process.exit(2);
  }
}

const [program, parameters] = [locate(), process.argv.slice(2)];
// Where it can, the binary takes this process's place.
process.execve?.(program, [program, ...parameters], process.env);

const child = require("node:child_process").spawn(program, parameters, { stdio: "inherit" });
FORWARDED.forEach((signal) => process.on(signal, () => child.kill(signal)));
child.on("exit", (code, signal) => {
  FORWARDED.forEach((one) => process.removeAllListeners(one));
  if (signal) process.kill(process.pid, signal);
  process.exitCode = code ?? 2;
});
