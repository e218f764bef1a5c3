// A stand-in for launchd with one job, written from launchctl(1) and launchd.plist(5). Its argument
// is the job as JSON, with the keys of a property list. `launchctl` beside it is its client.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { openSync } from "node:fs";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { serve } from "../hosts/serve.mjs";

const job = JSON.parse(process.argv[2]);
const target = `${process.getuid() === 0 ? "system" : `gui/${process.getuid()}`}/${job.Label}`;
let [child, lastExit, startedAt, isKicked] = [undefined, 0, 0, false];

async function start() {
  await sleep(Math.max(0, startedAt + (job.ThrottleInterval ?? 10) * 1000 - Date.now()));
  if (child) return;
  startedAt = Date.now();
  const [program, ...rest] = job.ProgramArguments;
  child = spawn(program, rest, { stdio: ["ignore", "ignore", openSync(job.StandardErrorPath, "a")] });
  child.on("exit", (code, signal) => {
    [child, lastExit] = [undefined, signal ? -15 : code];
    const keeps = job.KeepAlive === true || (job.KeepAlive?.SuccessfulExit === false && code !== 0);
    if (keeps && !isKicked) void start();
  });
}

async function launchctl([verb, ...rest]) {
  const others = "-\t0\tcom.example.idle\n";
  if (verb === "list") return [0, `PID\tStatus\tLabel\n${others}${child?.pid ?? "-"}\t${lastExit}\t${job.Label}\n`];
  if (rest.at(-1) !== target) return [113, "Could not find service\n"];
  if (verb === "print") return [0, "This output is not an interface.\n"];
  if (verb !== "kickstart") return [64, "Unrecognized subcommand\n"];
  isKicked = true;
  if (child && rest[0] === "-k") await Promise.all([once(child, "exit"), child.kill("SIGTERM")]);
  await start();
  isKicked = false;
  return [0, ""];
}

createServer((socket) => {
  socket.once("data", async (text) => socket.end(JSON.stringify(await launchctl(JSON.parse(text)))));
}).listen(`${process.env.HOME}/launchd.sock`);
await start();
process.on("exit", () => child?.kill("SIGKILL"));
serve(() => ({}));
