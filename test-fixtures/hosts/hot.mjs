// An application that owns its loading. `bump-reload probe` writes the file that it imports.
import { pathToFileURL } from "node:url";
import { hot } from "./bump-reload.mjs";
import { serve } from "./serve.mjs";

let loads = 1;
const extension = await hot(pathToFileURL(process.argv[2]), {
  async onSwap(next) {
    loads += 1;
    await next.activate?.();
  },
});
serve(() => ({ ext: extension.current, loads }));
