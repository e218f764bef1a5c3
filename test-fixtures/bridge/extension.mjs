import { commands } from "./commands.mjs";
import { parse } from "./lib/parse.mjs";

export function handle(message) {
  const { name, argument } = parse(message);
  return commands[name]?.(argument) ?? `I do not know ${name}.`;
}
