// A host with a reload of its own. It says "Reloaded" whatever happens.
import { pathToFileURL } from "node:url";
import { serve } from "./serve.mjs";

const entry = pathToFileURL(process.argv[2]);
let ext;
let loads = 0;

async function reload() {
  loads += 1;
  try {
    ext = await import(process.env.SAME_URL ? entry.href : `${entry}?t=${loads}`);
    await ext.activate?.();
  } catch {
    // The previous extension serves on.
  }
  return "Reloaded";
}

await reload();
process.on("SIGHUP", reload);
serve(() => ({ ext, loads, reload }));
