// A stand-in for the importer that senpi has on Bun, put in the place of jiti with `--preload`.
// Like that one, it reads every file anew on each load, out of sight of other plugins, and fails
// on a query.
import { readFileSync, realpathSync } from "node:fs";
import { dirname } from "node:path";

let generation = 0;

globalThis.locate = (specifier, from, load, aliases) => {
  if (!/^[./]/.test(specifier)) return aliases[specifier] ?? specifier;
  const file = realpathSync(Bun.resolveSync(specifier, dirname(from)));
  return `graph:${Buffer.from(JSON.stringify([file, load, aliases])).toString("hex")}`;
};

function source(name) {
  const [file, load, aliases] = JSON.parse(Buffer.from(name, "hex"));
  const rest = JSON.stringify([file, load, aliases]);
  return readFileSync(file, "utf8")
    .replaceAll("import.meta.url", JSON.stringify(`file://${file}`))
    .replace(/(from|import) "(\.[^"]+)"/g, (_, word, to) => `${word} "${locate(to, file, load, aliases)}"`)
    .replace(/ import\(("[^"]+")\)/g, ` (async () => import(locate($1, ...${rest})))()`);
}

const createJiti = (_, { alias }) => ({
  import: async (file) => (await import(locate(file, file, ++generation, alias))).default,
});

Bun.plugin({
  name: "whole-graph",
  setup(build) {
    build.module("jiti/static", () => ({ exports: { createJiti }, loader: "object" }));
    build.onResolve({ filter: /./, namespace: "graph" }, ({ path }) => ({ path, namespace: "graph" }));
    build.onLoad({ filter: /./, namespace: "graph" }, ({ path }) => ({ contents: source(path), loader: "ts" }));
  },
});
