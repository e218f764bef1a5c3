// Compiles the files given on standard input, and runs none of them.
// The first error is left uncaught, because only then does Node print its place.
// Node starts CommonJS sooner than an ES module.

const fs = require("node:fs");
const nodeModule = require("node:module");
const vm = require("node:vm");

/** @typedef {{ text: string, extension: string, isModule: boolean }} Source */

/**
 * The text as JavaScript, or nothing if a loader of the host's must make it so.
 *
 * @param {Source} source
 */
function forNode({ text, extension }) {
  if (extension.endsWith("x")) return undefined;
  if (!extension.endsWith("ts")) return text;
  try {
    return nodeModule.stripTypeScriptTypes(text);
  } catch {
    return undefined;
  }
}

/**
 * @param {Source} source
 * @param {string} name
 */
function compileWithNode(source, name) {
  const text = forNode(source);
  if (text === undefined) return;
  const parameters = ["exports", "require", "module", "__filename", "__dirname"];
  if (source.isModule) void new vm.SourceTextModule(text, { identifier: name });
  else vm.compileFunction(text, parameters, { filename: name });
}

/**
 * @param {Source} source
 * @param {string} name
 */
function compileWithBun({ text, extension }, name) {
  const loader = /** @type {Bun.JavaScriptLoader} */ (extension.replace(/^[cm]/, ""));
  try {
    new Bun.Transpiler({ loader }).transformSync(text);
  } catch (thrown) {
    const error = /** @type {BuildMessage & { errors?: BuildMessage[] }} */ (thrown);
    const { message, position } = error.errors?.[0] ?? error;
    const caret = "^".padStart(position?.column ?? 1);
    console.error(`${name}:${position?.line ?? 1}\n\n${caret}\n\nSyntaxError: ${message}`);
    process.exit(1);
  }
}

/** @type {Source[]} */
const sources = JSON.parse(fs.readFileSync(0, "utf8"));
const compile = process.versions.bun ? compileWithBun : compileWithNode;
sources.forEach((source, index) => compile(source, `bump-reload-source-${index}`));
