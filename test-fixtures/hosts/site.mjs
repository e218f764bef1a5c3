import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { serve } from "./serve.mjs";

// Serves the working folder, with all but the pages cached for good.
const types = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css" };
const fetched = [];
const server = createServer(async (request, response) => {
  const path = decodeURIComponent(new URL(request.url, "http://site").pathname);
  const body = await readFile(join(".", path)).catch(() => null);
  if (!body) return response.writeHead(404).end();
  fetched.push(path);
  const caching = path.endsWith(".html") ? "no-store" : "max-age=31536000, immutable";
  response.writeHead(200, { "Content-Type": types[extname(path)] ?? "text/plain", "Cache-Control": caching });
  response.end(body);
});
server.listen(0, "127.0.0.1", () => serve(() => ({ port: server.address().port, fetched })));
