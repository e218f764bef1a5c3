// A host whose child holds the code. On SIGHUP it starts a new child, or only says so.
import { fork } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { serve } from "./serve.mjs";

let child;
let answers;
let loads = 1;

function start() {
  const host = fileURLToPath(new URL("./reloading.mjs", import.meta.url));
  child = fork(host, [process.argv[2]], { stdio: ["pipe", "pipe", "inherit", "ipc"] });
  answers = createInterface({ input: child.stdout });
}

async function askChild(expression) {
  child.stdin.write(`${expression}\n`);
  const [answer] = await once(answers, "line");
  return answer;
}

process.on("SIGHUP", () => {
  loads += 1;
  if (!process.env.RESPAWN) return;
  child.once("exit", start).kill();
});
start();
await askChild("'ready'");
serve(() => ({ askChild, loads }));
