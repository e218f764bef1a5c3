// A stand-in for an OpenAI-style endpoint on the loopback. It holds each request until told how
// to answer, which keeps the agent busy for as long as a test needs.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { serve } from "../hosts/serve.mjs";

const requests = [];
const waiting = [];
const server = createServer(async (request, response) => {
  requests.push(await text(request));
  waiting.push(response);
});
await once(server.listen(0, "127.0.0.1"), "listening");

function reply(delta, reason) {
  const chunk = { id: "1", choices: [{ index: 0, delta, finish_reason: reason }] };
  const response = waiting.shift().writeHead(200, { "content-type": "text/event-stream" });
  response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
}

const say = (content) => reply({ content }, "stop");
const run = (command) => {
  const call = { name: "bash", arguments: JSON.stringify({ command }) };
  reply({ tool_calls: [{ index: 0, id: "call", type: "function", function: call }] }, "tool_calls");
};
serve(() => ({ port: server.address().port, requests, waiting, say, run }));
