import { createInterface } from "node:readline";

// Answers each line on standard input with the value of that expression.
export function serve(scope) {
  const lines = createInterface({ input: process.stdin });
  lines.on("close", () => process.exit());
  lines.on("line", async (expression) => {
    try {
      const names = scope();
      const evaluate = new Function(...Object.keys(names), `return (${expression})`);
      console.log(String(await evaluate(...Object.values(names))).replaceAll("\n", " "));
    } catch (error) {
      console.log(`threw ${error.message}`.replaceAll("\n", " "));
    }
  });
}
