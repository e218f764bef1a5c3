// A bot for a supervisor to run: no standard input, so it answers on a socket named after its PID.
// The first argument is its entry; `probe` or `lock` as the second is how it can be found.
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { pathToFileURL } from "node:url";

const [entry, by] = [pathToFileURL(process.argv[2]), process.argv[3]];
const extension =
  by === "probe"
    ? await (await import("./bump-reload.mjs")).hot(entry)
    : { current: await import(entry) };
if (by === "lock") writeFileSync(new URL("consumer.lock", entry), String(process.pid));

const answer = (expression) => new Function("ext", `return (${expression})`)(extension.current);
createServer((socket) => {
  socket.on("error", () => {}).once("data", (text) => socket.end(String(answer(text))));
}).listen({ path: `${process.env.HOME}/${process.pid}.ask`, exclusive: true });
