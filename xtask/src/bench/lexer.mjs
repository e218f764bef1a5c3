// The script that people write for this job: it follows an entry's relative imports, and sets their `?v=`.
import { readFileSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { init, parse } from "es-module-lexer/minimal";

const [entry, stamp] = process.argv.slice(2);
const files = new Set([resolve(entry)]);
await init();
for (const file of files) {
  const before = readFileSync(file, "utf8");
  let text = before;
  for (const { n: specifier, s: start, e: end, d: dynamic } of parse(before)[0].toReversed()) {
    if (!specifier?.startsWith(".") || dynamic !== -1) continue;
    const [path] = specifier.split("?");
    files.add(resolve(dirname(file), path));
    text = `${text.slice(0, start)}${path}?v=${stamp}${text.slice(end)}`;
  }
  if (text !== before) writeFileSync(file, text);
}
