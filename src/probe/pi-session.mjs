// Part of the bump-reload companion. It reports which extensions a pi session has loaded, and
// reloads the session when the tool asks and the agent is idle.

import fs from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

import { internals } from "./bump-reload.mjs";
import { traceJiti } from "./jiti.mjs";

const SHARED = Symbol.for("bump-reload.pi");
const COMMAND = "bump-reload";
const IDLE_CHECK_MS = 25;
const { probe, attempt, bunName } = internals;
const { cache } = createRequire(import.meta.url);

/**
 * What we use of pi's API.
 *
 * @typedef {object} Context
 * @property {() => boolean} isIdle
 * @property {() => boolean} hasPendingMessages
 * @property {() => Promise<void>} reload Only in a command.
 * @property {() => Promise<void>} [requestReload] Only in senpi.
 *
 * @typedef {object} Api
 * @property {(name: string, handler: (event: any, context: Context) => unknown) => unknown} on
 * @property {(name: string, command: { description: string, handler: Handler }) => void} registerCommand
 * @property {() => { name: string }[]} getCommands
 * @property {(text: string, options: object) => void} sendUserMessage
 *
 * @typedef {(text: string, context: Context) => Promise<void>} Handler
 * @typedef {object} Loaded
 * @property {{ path: string, resolvedPath: string, commands: Map<string, { handler: Handler }> }[]} extensions
 * @property {{ path: string, error: string }[]} errors
 *
 * @typedef {{ isJiti: boolean, host: () => Promise<any>, stamped: () => Promise<unknown> }} Importer
 * @typedef {{ pi: Api, context: Context, loaded?: Loaded }} Session
 */

/**
 * Joins a session. pi calls this anew on every load, also for sessions that an extension opens.
 *
 * @param {Api} pi
 * @param {Importer} importer
 */
export async function join(pi, importer) {
  if (!probe.tracer) return;
  shared.companion ??= createCompanion(probe.tracer, importer);
  (await shared.companion)(pi);
}

/**
 * Calls `look` with the arguments and the result of each call of a class's method.
 *
 * @param {any} owner
 * @param {string} method
 * @param {(parameters: any[], result: any) => void} look
 */
function watch(owner, method, look) {
  owner.prototype[method] = new Proxy(owner.prototype[method], {
    apply(original, self, parameters) {
      const result = Reflect.apply(original, self, parameters);
      attempt(() => look(parameters, result));
      return result;
    },
  });
}

/** Where Bun imports for the host, it would answer a package's name by downloading another copy. */
function hostInBunCache() {
  const indexes = Object.keys(cache).filter((file) => file.endsWith("/dist/index.js"));
  return indexes.map((file) => cache[file]?.exports).find((one) => one?.DefaultResourceLoader);
}

/**
 * Before 0.84.2, pi hands an extension's message to the model even if it names a command.
 *
 * @param {string} version
 */
function runsCommandsForExtensions(version) {
  return version.localeCompare("0.84.2", "en", { numeric: true }) >= 0;
}

/**
 * @param {NonNullable<typeof probe.tracer>} tracer
 * @param {Importer} importer
 */
async function createCompanion(tracer, importer) {
  const transpiled = traceJiti(tracer, internals);
  const takesQueries = await importer.stamped().then(() => true, () => false);
  const isBunNative = process.versions.bun && takesQueries && !importer.isJiti;
  const host = isBunNative ? hostInBunCache() : await importer.host();
  /** @type {WeakMap<Handler, Loaded>} By the handler of our command, which each load makes anew. */
  const loads = new WeakMap();
  /** @type {Map<string, string>} */
  const startErrors = new Map();
  /** @type {Session | undefined} The user's session, not one that an extension has opened. */
  let session;
  let [isServing, isWanted, dialogs] = [false, false, 0];
  let canRunCommand = runsCommandsForExtensions(String(host.VERSION));
  let loadBegan = Date.now() - process.uptime() * 1000;
  let allReadSince = loadBegan;
  /** @type {string[]} */
  let entries = [];
  /** @type {NodeJS.Timeout | undefined} */
  let timer;

  /** @param {string} state @param {object} [details] */
  const report = (state, details) => tracer.record({ session: { state, ...details } });

  /** @param {Session} of */
  function way({ context }) {
    if (context.requestReload || canRunCommand) return "request";
    return process.stdin.isTTY && process.stdout.isTTY && !process.argv.includes("rpc") ? "typed" : "none";
  }

  /** @param {string} named @param {string | undefined} error */
  function extension(named, error) {
    const file = attempt(() => fs.realpathSync(named)) ?? named;
    return { named, file, url: transpiled.get(file), error: error?.slice(0, 1000) };
  }

  /** @param {Session} of @param {Loaded} loaded */
  function reportServing(of, loaded) {
    const extensions = [
      ...loaded.extensions.map((one) => ({
        ...extension(one.resolvedPath, startErrors.get(one.path)),
        isLoaded: true,
      })),
      ...loaded.errors.map((one) => extension(one.path, one.error)),
    ].filter((one) => one.file.startsWith("/"));
    entries = extensions.map((one) => one.file);
    // An importer that evaluates this very file again has read everything else again too.
    if (shared.evaluatedAt >= loadBegan) allReadSince = loadBegan;
    const since = takesQueries ? undefined : Math.floor(allReadSince);
    report("serving", { extensions, reload: way(of), since });
  }

  /** A reload closes an extension's dialog, with whatever was typed into it. */
  const isIdle = (/** @type {Context} */ context) =>
    isServing && dialogs === 0 && context.isIdle() && !context.hasPendingMessages();

  function reloadWhenIdle() {
    clearTimeout(timer);
    if (!session || !isWanted || way(session) !== "request") return;
    const { pi, context } = session;
    if (!isIdle(context)) {
      timer = setTimeout(() => attempt(reloadWhenIdle), IDLE_CHECK_MS).unref();
    } else if (context.requestReload) {
      context.requestReload().catch(() => {});
    } else if (pi.getCommands().some(({ name }) => name === COMMAND)) {
      pi.sendUserMessage(`/${COMMAND}`, { expandPromptTemplates: true });
    }
  }

  /** @param {string} reason */
  function end(reason) {
    [session, isServing, dialogs, loadBegan] = [undefined, false, 0, Date.now()];
    if (reason === "reload") {
      isWanted = false;
      transpiled.clear();
    }
    // On Bun, pi forgets each entry once it has loaded, but only by its bare name.
    for (const file of isBunNative ? entries : []) {
      delete cache[bunName(tracer.stamped(pathToFileURL(file).href))];
    }
    report(reason === "quit" ? "closed" : "loading");
  }

  watch(host.DefaultResourceLoader, "getExtensions", (_, /** @type {Loaded} */ loaded) => {
    const handlers = loaded.extensions.flatMap(({ commands }) => commands.get(COMMAND)?.handler ?? []);
    handlers.forEach((handler) => loads.set(handler, loaded));
    if (!session && entries.length > 0 && handlers.length === 0) report("left");
  });
  watch(host.ExtensionRunner, "emitError", ([{ extensionPath, event, error }]) => {
    if (event === "session_start") startErrors.set(extensionPath, `in session_start: ${error}`);
  });
  probe.host.reload = () => {
    isWanted = true;
    if (!session || !isIdle(session.context)) report("queued");
    reloadWhenIdle();
  };

  return (/** @type {Api} */ pi) => {
    /** @type {Handler} */
    const handler = async (_, context) => {
      isWanted = true;
      if (isIdle(context)) await context.reload();
      else reloadWhenIdle();
    };
    /** @param {string} name @param {(event: any) => unknown} act */
    const onOurs = (name, act) =>
      pi.on(name, (event) => (session?.pi === pi ? attempt(() => act(event)) : undefined));

    pi.registerCommand(COMMAND, { description: "Reload once the agent is idle", handler });
    pi.on("session_start", (_, context) => void (session ??= { pi, context }));
    // This follows the `session_start` of every extension.
    onOurs("resources_discover", () => {
      const loaded = loads.get(handler);
      if (session && loaded && !isServing) reportServing(session, loaded);
      isServing = true;
      startErrors.clear();
      // pi's own reload is not over until this event has returned.
      timer = setTimeout(() => attempt(reloadWhenIdle), IDLE_CHECK_MS).unref();
    });
    onOurs("session_shutdown", ({ reason }) => end(reason));
    onOurs("ui_prompt_start", () => void dialogs++);
    onOurs("ui_prompt_end", () => void (dialogs = 0));
    // Should a fork not run the command after all, its name must not reach the model.
    onOurs("input", ({ source, text }) => {
      if (source !== "extension" || text !== `/${COMMAND}` || !session) return undefined;
      canRunCommand = false;
      report("refused", { reload: way(session) });
      return { action: "handled" };
    });
  };
}

/**
 * One companion serves the process, even where the host evaluates this file on every load.
 *
 * @type {{ companion?: ReturnType<typeof createCompanion>, evaluatedAt: number }}
 */
const shared = (/** @type {any} */ (globalThis)[SHARED] ??= {});
shared.evaluatedAt = Date.now();
