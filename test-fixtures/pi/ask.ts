// A pi extension that answers questions about its session, as `hosts/service.mjs` does for a bot.
import { createServer } from "node:net";

const scope = (globalThis.asked ??= { starts: 0 });

async function answer(socket, expression) {
  try {
    const evaluate = new Function(...Object.keys(scope), `return (${expression})`);
    socket.end(String(await evaluate(...Object.values(scope))).replaceAll("\n", " "));
  } catch (error) {
    socket.end(`threw ${error.message}`);
  }
}

export default function (pi) {
  pi.on("resources_discover", (_, ctx) => {
    Object.assign(scope, { pi, ctx, starts: scope.starts + 1 });
    if (scope.starts > 1) return;
    const server = createServer((socket) => socket.once("data", (text) => answer(socket, text)));
    server.listen(`${process.env.HOME}/${process.pid}.ask`).unref();
  });
}
