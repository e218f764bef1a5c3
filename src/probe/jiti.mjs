// Part of the bump-reload companion. jiti evaluates the files that it transpiles by itself, out of
// any hook's sight, and drops the query from their imports. This reports the first and undoes the
// second.

import fs from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { pathToFileURL } from "node:url";
import vm from "node:vm";

const SCRIPT = /\.[cm]?[jt]sx?$/;
const JITI_WRAPPER = /^\((async )?function \(exports, require, module, \w+, \w+, jitiImport/;


/**
 * @typedef {typeof import("./bump-reload.mjs").internals} Internals
 * @typedef {NonNullable<Internals["probe"]["tracer"]>} Tracer
 * @typedef {(specifier: string, options?: object) => Promise<unknown>} Import
 * @typedef {Map<string, string>} Tree
 *   The URL that we gave each transpiled file below one entry, within which jiti shares them.
 */

/**
 * Starts the tracing. Returns the URL of each entry that was last loaded by transpiling it.
 *
 * @param {Tracer} tracer
 * @param {Internals} internals
 */
export function traceJiti(tracer, { attempt, describe }) {
  const { cache } = createRequire(import.meta.url);
  /** @type {Map<string, string>} By file: the hash of the text that was last read. */
  const hashes = new Map();
  /** @type {Map<string, string>} */
  const entries = new Map();
  /** @type {WeakMap<object, Tree>} By module. */
  const trees = new WeakMap();
  /** @type {Map<string, string>} By file: the URL under which jiti first lets the runtime try. */
  const nativeUrls = new Map();
  /** @type {Map<string, string>} */
  const jsonUrls = new Map();
  let evaluations = 0;

  /**
   * jiti gets JSON from `require`, which knows no query.
   *
   * @param {string} file
   * @param {string} url
   */
  function renewJson(file, url) {
    if (!url.includes("?") || jsonUrls.get(file) === url) return;
    jsonUrls.set(file, url);
    delete cache[file];
    tracer.loaded(url, attempt(() => fs.readFileSync(file)), false);
  }

  /**
   * @param {Import} jitiImport
   * @param {(specifier: string) => string | undefined} resolve
   * @param {string} importer
   * @param {Tree} tree
   * @returns {Import}
   */
  const restoringQueries = (jitiImport, resolve, importer, tree) => async (named, options) => {
    const specifier = String(named);
    const file = attempt(() => resolve(specifier));
    if (!file) return jitiImport(named, options);
    const [bare, query] = [pathToFileURL(file).href, /\?.*/s.exec(specifier)?.[0] ?? ""];
    const url = tracer.stamped(new URL(bare + query).href);
    if (file.endsWith(".json")) renewJson(file, url);
    nativeUrls.set(file, url);
    tracer.override(["restored", bare, url.slice(bare.length)]);
    try {
      return await jitiImport(named, options);
    } catch (error) {
      tracer.record({ error: { url: tree.get(file) ?? url, message: describe(error) } });
      throw error;
    } finally {
      nativeUrls.delete(file);
      tracer.override(["restored", bare, undefined]);
      tracer.imported(importer, specifier, tree.get(file) ?? url);
    }
  };

  /**
   * @param {Function} evaluate
   * @param {string} named jiti does not always follow symlinks.
   */
  const traced = (evaluate, named) => /** @param {any[]} scope */ (...scope) => {
    const file = attempt(() => fs.realpathSync(named)) ?? named;
    const [, jiti, module, , , jitiImport, jitiResolve] = scope;
    const supplied = { ...jiti.options?.alias, ...jiti.options?.virtualModules };
    const resolve = (/** @type {string} */ name) =>
      isBuiltin(name) || name in supplied ? undefined : fs.realpathSync(new URL(jitiResolve(name)));
    const bare = pathToFileURL(file).href;
    const url = `${bare}?jiti=${++evaluations}`;
    const tree = trees.get(module.parent) ?? new Map();
    if (!module.parent) entries.set(file, url);
    trees.set(module, tree.set(file, url));
    const native = nativeUrls.get(file) ?? tracer.stamped(bare);
    tracer.record({ transpiled: { url, hash: hashes.get(named), native } });
    scope[5] = restoringQueries(jitiImport, resolve, url, tree);
    const result = evaluate(...scope);
    const finish = () => tracer.record({ evaluated: url });
    return result instanceof Promise ? result.then(finish) : finish();
  };

  fs.readFileSync = new Proxy(fs.readFileSync, {
    apply(read, self, parameters) {
      const [file, text] = [parameters[0], Reflect.apply(read, self, parameters)];
      if (typeof file === "string" && typeof text === "string" && SCRIPT.test(file)) {
        hashes.set(file, tracer.hashOf(Buffer.from(text)));
      }
      return text;
    },
  });
  vm.runInThisContext = new Proxy(vm.runInThisContext, {
    apply(run, self, parameters) {
      const [[code, options], result] = [parameters, Reflect.apply(run, self, parameters)];
      return JITI_WRAPPER.test(code) && options?.filename ? traced(result, options.filename) : result;
    },
  });
  return entries;
}
