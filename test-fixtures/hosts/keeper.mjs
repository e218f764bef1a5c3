// A supervisor with no commands: it runs its arguments, and again DELAY milliseconds after each end.
import { spawn } from "node:child_process";

let child;
function start() {
  child = spawn(process.argv[2], process.argv.slice(3), { stdio: ["ignore", "ignore", "inherit"] });
  child.on("exit", () => setTimeout(start, Number(process.env.DELAY ?? 20)));
}
start();
process.stdin.resume().on("end", () => {
  child.kill("SIGKILL");
  process.exit();
});
