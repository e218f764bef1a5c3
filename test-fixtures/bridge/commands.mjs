import { count } from "./lib/store.mjs";
import { greeting } from "./lib/words.mjs";

export const commands = {
  greet: (name) => `${greeting}, ${name}!`,
  count: () => String(count()),
};
