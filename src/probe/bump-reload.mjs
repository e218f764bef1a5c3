// bump-reload probe. Written by `bump-reload probe`; this line tells the tool not to stamp it.
//
// It records which bytes this process evaluates, and takes reload requests on a Unix socket.
// It judges nothing: the tool reads the journal and decides.

import nodeModule from "node:module";

// Importing a built-in loads all that it could ever need, which would show in the start-up time.
const require = nodeModule.createRequire(import.meta.url);
const crypto = require("node:crypto");
const fs = require("node:fs");
const net = require("node:net");
const path = require("node:path");
const { fileURLToPath, pathToFileURL } = require("node:url");
const { types } = require("node:util");
const { MessageChannel, threadId } = require("node:worker_threads");

const PROTOCOL = 1;
const SHARED = Symbol.for("bump-reload");
const MAX_SOCKET_PATH = 100;
const MAX_REQUEST = 16 << 20;
const REGISTRATION_CHECK_MS = 2000;

/**
 * @template T
 * @typedef {object} HotOptions
 * @property {(next: T, previous: T) => unknown} [onSwap] Awaited before `current` changes.
 */

/**
 * @typedef {{ fs: typeof fs, crypto: typeof crypto }} Builtins
 * @typedef {ReturnType<typeof createTracer>} Tracer
 * @typedef {object} Request
 * @property {string} [request]
 * @property {number} [protocol]
 * @property {number} [handle]
 * @property {string} [url]
 * @property {Record<string, string>} [stamps]
 * @property {Record<string, string | null>} [former]
 *
 * @typedef {["stamps" | "restored", string, string | undefined]} Override
 *   Sets or clears a file's value in one of the tracer's two tables.
 */

/**
 * Imports a module, and imports it again whenever bump-reload asks. A reload that fails leaves
 * `current` as it was. The first load rejects as a plain `import()` would.
 *
 * @template [T=any]
 * @param {URL | string} url A `file:` URL.
 * @param {HotOptions<T>} [options]
 * @returns {Promise<{ readonly current: T }>}
 */
export function hot(url, options = {}) {
  return probe.hot(url, options);
}

/**
 * Writes the journal. It uses nothing from this file's scope, because older Node runs hooks on
 * another thread, which gets this function as text.
 *
 * @param {Builtins} builtins
 * @param {{ shared: Int32Array, self: string }} settings
 *   `shared` holds the journal's descriptor, 1 if an event was lost, and the bytes written.
 */
function createTracer({ fs, crypto }, { shared, self }) {
  /** @type {Map<string, Map<string, string>>} Importer to imported file to its latest import. */
  const imports = new Map();
  const tables = {
    /** @type {Map<string, string>} The stamps that the tool has sent for us to add. */
    stamps: new Map(),
    /** @type {Map<string, string>} The queries that the host's loader is about to drop. */
    restored: new Map(),
  };
  /** @param {string} url */
  const fileOf = (url) => url.replace(/[?#].*/s, "");
  /** @param {Uint8Array} bytes */
  const hashOf = (bytes) =>
    crypto.hash?.("sha256", bytes) ?? crypto.createHash("sha256").update(bytes).digest("hex");

  /** @param {object} event */
  function record(event) {
    try {
      const line = `${JSON.stringify(event)}\n`;
      const written = fs.writeSync(shared[0], line);
      Atomics.add(shared, 2, written);
      if (written < Buffer.byteLength(line)) markIncomplete();
    } catch {
      markIncomplete();
    }
  }

  /** A read-only journal says so, which takes no room on a full disk. */
  function markIncomplete() {
    shared[1] = 1;
    try {
      fs.fchmodSync(shared[0], 0o400);
    } catch {
      // The answer to a ping says so too.
    }
  }

  /** No reader can tell that a journal was cut at the end of a line. */
  function isComplete() {
    if (Atomics.load(shared, 2) > fs.fstatSync(shared[0]).size) markIncomplete();
    return shared[1] === 0;
  }

  /**
   * @param {string | undefined} importer
   * @param {string} specifier
   * @param {string} url
   */
  function imported(importer = "", specifier, url) {
    const from = fileOf(importer);
    if (!url.startsWith("file:") || from === self) return;
    // The companion records this one, under the name of the file that really made it.
    if (specifier.startsWith("/") && tables.restored.has(fileOf(url))) return;
    // An `import()` in a hot path must not grow the journal.
    const known = imports.get(from) ?? new Map();
    const [file, spelled] = [fileOf(url), `${importer} ${specifier} ${url}`];
    if (known.get(file) === spelled) return;
    imports.set(from, known.set(file, spelled));
    record({ import: { from: importer, specifier, url } });
  }

  /** @param {Override} change */
  function override([table, file, value]) {
    if (value === undefined) tables[table].delete(file);
    else tables[table].set(file, value);
  }

  /** @param {string} url */
  function stamped(url) {
    const file = fileOf(url);
    const stamp = tables.stamps.get(file);
    if (stamp === undefined) return url;
    if (file === url) return `${url}?v=${stamp}`;
    const parsed = new URL(url);
    parsed.searchParams.set("v", stamp);
    return parsed.href;
  }

  /**
   * The URL to load in place of the one that was resolved.
   *
   * @param {string | undefined} importer
   * @param {string} specifier
   * @param {string} url
   */
  function redirect(importer, specifier, url) {
    const restored = specifier.startsWith("/") ? tables.restored.get(url) : undefined;
    return fileOf(importer ?? "") === self ? url : stamped(url + (restored ?? ""));
  }

  /**
   * @template {{ url: string }} Result
   * @param {string} specifier
   * @param {{ parentURL?: string, conditions: readonly string[] }} context
   * @param {Result} result What Node's next resolve hook gave.
   * @returns {Result}
   */
  function afterResolve(specifier, { parentURL, conditions }, result) {
    const isRequire = [...conditions].includes("require");
    const url = isRequire ? result.url : redirect(parentURL, specifier, result.url);
    imported(parentURL, specifier, url);
    return url === result.url ? result : { ...result, url };
  }

  /**
   * @param {string} url
   * @param {Uint8Array | undefined} bytes
   * @param {boolean} marked
   */
  function loaded(url, bytes, marked) {
    imports.delete(fileOf(url));
    record({ load: { url, hash: bytes && hashOf(bytes), marked } });
  }

  /**
   * A last statement, which runs only if evaluation gets to the end.
   * The empty export keeps it from completing an unfinished one.
   *
   * @param {string} url
   */
  const marker = (url) =>
    `\nexport{};globalThis[Symbol.for("bump-reload")]?.evaluated(${JSON.stringify(url)});`;

  /**
   * The file behind a source that Node or another hook has made into text.
   *
   * @param {string} url
   * @param {unknown} source
   * @param {number} askedAt
   */
  function fileBehind(url, source, askedAt) {
    try {
      const bytes = fs.readFileSync(new URL(url));
      const isSame = bytes.toString() === source || fs.statSync(new URL(url)).ctimeMs < askedAt;
      return isSame ? bytes : undefined;
    } catch {
      return undefined;
    }
  }

  /**
   * @template {{ format?: string | null, source?: unknown }} Result
   * @param {string} url
   * @param {Result} result What Node's next load hook gave.
   * @param {number} askedAt
   * @returns {Result}
   */
  function afterLoad(url, result, askedAt) {
    const { format, source } = result;
    // Without a source, it is left to `require`, and recorded there.
    if (!url.startsWith("file:") || source === null || source === undefined) return result;
    const view = source instanceof ArrayBuffer ? new Uint8Array(source) : source;
    const bytes = view instanceof Uint8Array ? view : undefined;
    const text = bytes ? Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length) : source;
    const marked = format === "module" || format === "module-typescript";
    loaded(url, bytes ?? fileBehind(url, source, askedAt), marked);
    return marked ? { ...result, source: `${text}${marker(url)}` } : result;
  }

  /**
   * Whether the host itself imported `url`. The journal knows, whichever thread saw it.
   *
   * @param {string} url
   */
  const wasImported = (url) => history().includes(`,"url":${JSON.stringify(url)}}}\n`);

  function history() {
    const bytes = Buffer.alloc(fs.fstatSync(shared[0]).size);
    fs.readSync(shared[0], bytes, 0, bytes.length, 0);
    return bytes;
  }

  const hooks = { afterResolve, afterLoad, redirect, marker };
  const journal = { record, imported, loaded, wasImported, history, isComplete };
  return { ...hooks, ...journal, override, stamped, hashOf };
}

/** Before these releases, any `registerHooks` load hook breaks `require` in imported CommonJS. */
function hasSoundSyncHooks() {
  const [major, minor, patch] = process.versions.node.split(".").map(Number);
  const mended = { 22: 22_003, 24: 11_001, 25: 2_001 }[major];
  return mended ? minor * 1000 + patch >= mended : major > 25;
}

/** @param {Tracer} tracer */
function hookNode(tracer) {
  nodeModule.registerHooks({
    resolve(specifier, context, next) {
      // Later hooks may change the context in place.
      return tracer.afterResolve(specifier, { ...context }, next(specifier, context));
    },
    load(url, context, next) {
      const askedAt = Date.now();
      return tracer.afterLoad(url, next(url, context), askedAt);
    },
  });
}

/**
 * Asynchronous hooks do not see `require`.
 *
 * @param {Tracer} tracer
 */
function wrapRequire(tracer) {
  const { prototype, _resolveFilename } = /** @type {any} */ (nodeModule);
  const { load, require } = prototype;
  prototype.load = function (/** @type {string} */ file) {
    const url = pathToFileURL(file).href;
    tracer.loaded(url, attempt(() => fs.readFileSync(file)), false);
    const result = Reflect.apply(load, this, arguments);
    // What `require` loads as an ES module imports the rest out of any hook's sight.
    if (types.isModuleNamespaceObject(this.exports)) tracer.record({ untraced: url });
    return result;
  };
  prototype.require = function (/** @type {string} */ specifier) {
    const exported = Reflect.apply(require, this, arguments);
    attempt(() => {
      const file = _resolveFilename(specifier, this);
      if (path.isAbsolute(file)) tracer.imported(urlOf(this.filename), specifier, urlOf(file));
    });
    return exported;
  };
}

/**
 * @param {Tracer} tracer
 * @param {Parameters<typeof createTracer>[1]} settings
 */
function hookOlderNode(tracer, settings) {
  const hooks = `
    import fs from "node:fs";
    import crypto from "node:crypto";
    import { receiveMessageOnPort } from "node:worker_threads";
    let tracer, port;
    export function initialize(data) {
      tracer = (${createTracer})({ fs, crypto }, data);
      port = data.port;
    }
    export async function resolve(specifier, context, next) {
      for (let next; (next = receiveMessageOnPort(port)); ) tracer.override(next.message);
      return tracer.afterResolve(specifier, { ...context }, await next(specifier, context));
    }
    export async function load(url, context, next) {
      const askedAt = Date.now();
      return tracer.afterLoad(url, await next(url, context), askedAt);
    }`;
  const { port1, port2: port } = new MessageChannel();
  const options = { data: { ...settings, port }, transferList: [port] };
  nodeModule.register(`data:text/javascript,${encodeURIComponent(hooks)}`, options);
  const { override } = tracer;
  tracer.override = (change) => (override(change), port1.postMessage(change));
  wrapRequire(tracer);
}

/**
 * Bun and `require.cache` name a module by its path, with any query appended.
 *
 * @param {string} name
 */
function urlOf(name) {
  const file = name.replace(/\?.*/s, "");
  return pathToFileURL(file).href + name.slice(file.length).replace(/&\.\w+$/, "");
}

/**
 * Bun skips `onLoad` unless a name ends like an extension, which `?v=1.2` does not.
 *
 * @param {string} url
 */
function bunName(url) {
  const name = fileURLToPath(url) + url.replace(/^[^?]*/, "");
  const extension = /(\.\w+)\?.*\.[^a-z.][^.]*$/i.exec(name)?.[1];
  return extension ? `${name}&${extension}` : name;
}

/**
 * @param {Tracer} tracer
 * @param {object} cache `require.cache`, which on Bun lists ES modules too.
 */
function hookBun(tracer, cache) {
  /** @type {Map<string, Bun.OnResolveArgs>} Bun hides the query of a `file:` URL until it loads. */
  const awaitingQuery = new Map();
  /** @type {Map<string, string>} Bun names an importer without its query, so we take the newest. */
  const newest = new Map();
  const importerOf = (/** @type {string} */ file) => newest.get(file) ?? urlOf(file);
  let isResolving = false;

  /** @param {Bun.OnResolveArgs} request */
  function onResolve(request) {
    const { importer, path: specifier } = request;
    if (isResolving || !path.isAbsolute(importer)) return undefined;
    isResolving = true;
    try {
      const found = Bun.resolveSync(specifier, path.dirname(importer));
      if (!path.isAbsolute(found)) return undefined;
      const resolved = urlOf(found);
      const isRequire = request.kind?.startsWith("require");
      const url = isRequire ? resolved : tracer.redirect(urlOf(importer), specifier, resolved);
      const name = bunName(url);
      const mayHideQuery = path.isAbsolute(specifier) && /\.(m?[jt]s|json)$/.test(name);
      if (mayHideQuery) awaitingQuery.set(found, request);
      if (!mayHideQuery || found in cache) tracer.imported(importerOf(importer), specifier, url);
      if (url !== resolved || (name !== found && !(found in cache))) return { path: name };
    } catch {
      // Bun's own attempt will report it.
    } finally {
      isResolving = false;
    }
    return undefined;
  }

  /** @param {Bun.OnLoadArgs} request */
  function onLoad({ path: name }) {
    const [url, file] = [urlOf(name), name.replace(/\?.*/s, "")];
    const asked = awaitingQuery.get(file);
    if (asked) tracer.imported(importerOf(asked.importer), asked.path, url);
    newest.set(file, url);
    awaitingQuery.delete(file);
    const bytes = attempt(() => fs.readFileSync(file));
    // Supplying a file's contents overrides import attributes and the host's own plugins.
    const isReloadable = name !== file || asked?.kind === "dynamic-import";
    const loader = bytes && isReloadable ? bunModuleLoader(name, bytes) : undefined;
    tracer.loaded(url, bytes, loader !== undefined);
    return loader && { loader, contents: `${bytes}${tracer.marker(url)}` };
  }

  Bun.plugin({
    name: "bump-reload",
    setup(build) {
      build.onResolve({ filter: /./ }, onResolve);
      build.onLoad({ filter: /\.([cm]?[jt]s|[jt]sx|json)($|\?)/ }, onLoad);
    },
  });
}

/**
 * The loader for an ES module. Bun takes whatever a plugin returns for one, so others get none.
 *
 * @param {string} name
 * @param {Buffer} bytes
 */
function bunModuleLoader(name, bytes) {
  const [, sure, language] = /\.(m?)([jt]sx?)($|\?)/.exec(name) ?? [];
  if (!language || /^export\s*=/m.test(bytes.toString())) return undefined;
  const loader = /** @type {Bun.JavaScriptLoader} */ (language === "js" && !sure ? "jsx" : language);
  if (sure) return loader;
  const found = attempt(() => new Bun.Transpiler({ loader }).scan(bytes));
  const imports = found?.imports.some(({ kind }) => kind === "import-statement");
  return imports || found?.exports.length ? loader : undefined;
}

/**
 * @template T
 * @param {() => T} action
 * @returns {T | undefined} Nothing if it throws.
 */
function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** @param {unknown} error */
function describe(error) {
  const frame = attempt(() => /^\s+(at .*\/.*)$/m.exec(/** @type {Error} */ (error).stack ?? ""));
  const place = frame && !frame[1].includes("node:") ? ` ${frame[1]}` : "";
  const text = `${attempt(() => String(error)) ?? "an error"}${place}`;
  return Buffer.from(text.slice(0, 1000)).toString();
}

/**
 * When CommonJS throws during an import, Node 20 rejects a promise of its own as well, which
 * would end the process.
 *
 * @param {unknown} error
 */
function absorbEcho(error) {
  /** @param {unknown} reason */
  const listener = (reason) => {
    if (reason !== error && process.listenerCount("unhandledRejection") === 1) throw reason;
  };
  process.on("unhandledRejection", listener);
  setImmediate(() => process.off("unhandledRejection", listener));
}

/** The folder in which probes register, once it is known to be ours alone. */
function privateFolder() {
  const home = () => process.env.HOME || require("node:os").homedir();
  const byDefault = () => path.join(home(), ".local/state/bump-reload");
  const folder = path.resolve(process.env.BUMP_RELOAD_STATE_DIR || byDefault(), "probes");
  fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
  for (const { uid, mode } of [fs.statSync(folder), fs.statSync(path.dirname(folder))]) {
    if (uid !== process.geteuid?.() || mode & 0o022) throw new Error("not private");
  }
  return folder;
}

/**
 * @param {string} file
 * @param {(request: Request) => object} answer
 */
function listen(file, answer) {
  const server = net.createServer((socket) => {
    let text = "";
    socket.unref().setEncoding("utf8");
    socket.on("error", () => {});
    socket.on("data", (chunk) => {
      text += chunk;
      if (text.length > MAX_REQUEST) socket.destroy();
      if (!text.endsWith("\n")) return;
      const reply = attempt(() => answer(JSON.parse(text)));
      socket.end(`${JSON.stringify({ protocol: PROTOCOL, ...reply })}\n`);
    });
  });
  // A socket's path is short. On Linux an open folder has a short name, whatever its own.
  const isLong = Buffer.byteLength(file) > MAX_SOCKET_PATH && process.platform === "linux";
  const folder = isLong && `/proc/self/fd/${fs.openSync(path.dirname(file), "r")}`;
  const address = folder ? path.join(folder, path.basename(file)) : file;
  // Without `exclusive`, a cluster's primary would listen on the worker's behalf.
  return server.on("error", () => {}).listen({ path: address, exclusive: true }).unref();
}

/**
 * Opens the journal and the socket, and does so again should someone delete them.
 *
 * @param {Tracer} tracer
 * @param {Int32Array} shared
 * @param {object} header
 * @param {(request: Request) => object} answer
 */
function register(tracer, shared, header, answer) {
  /** @type {string[]} */
  let files = [];
  /** @type {net.Server | undefined} */
  let server;
  const remove = () => files.forEach((file) => attempt(() => fs.unlinkSync(file)));

  /** @param {string | Buffer} history */
  function open(history) {
    const base = path.join(privateFolder(), `${process.pid}-${threadId}`);
    files = [`${base}.sock`, `${base}.journal`];
    server?.close();
    remove();
    const journal = fs.openSync(files[1], "ax+", shared[1] ? 0o400 : 0o600);
    fs.writeFileSync(journal, history);
    shared[0] = journal;
    server = attempt(() => listen(files[0], answer));
  }

  function check() {
    tracer.isComplete();
    if (fs.existsSync(files[1])) return;
    // The tool then waits for the other probes to come back too.
    fs.writeFileSync(path.join(privateFolder(), "restored"), `${Date.now()}`);
    open(tracer.history());
  }

  open(`${JSON.stringify(header)}\n`);
  shared[2] = fs.fstatSync(shared[0]).size;
  process.on("exit", remove);
  setInterval(() => attempt(check), REGISTRATION_CHECK_MS).unref();
}

/**
 * The file that changes when the host is upgraded: its package's manifest, or its own binary.
 *
 * @param {Tracer} tracer
 * @param {string | undefined} main
 */
function installOf(tracer, main = "") {
  if (process.argv[1]?.startsWith("/$bunfs/")) return { file: process.execPath };
  const folder = /^.*\/node_modules\/(@[^/]+\/)?[^/]+\//.exec(main)?.[0];
  if (!folder) return undefined;
  const file = `${folder}package.json`;
  const isAsStarted = fs.statSync(file).ctimeMs < Date.now() - process.uptime() * 1000;
  return { file, hash: isAsStarted ? tracer.hashOf(fs.readFileSync(file)) : undefined };
}

/**
 * Registers this process and hooks its loader. Returns nothing on a runtime without hooks.
 *
 * @param {(request: Request) => void} onRequest
 */
function startTracing(onRequest) {
  const isBun = Boolean(process.versions.bun);
  const hasSyncHooks = !isBun && hasSoundSyncHooks();
  const canHook = isBun ? Bun.semver.satisfies(Bun.version, ">=1.5") : "register" in nodeModule;
  if (!canHook && !hasSyncHooks) return undefined;

  const shared = new Int32Array(new SharedArrayBuffer(12));
  const self = import.meta.url.replace(/[?#].*/s, "");
  const settings = { shared, self };
  const tracer = createTracer({ fs, crypto }, settings);
  const main = threadId === 0 ? attempt(() => require.resolve(process.argv[1])) : undefined;
  const header = {
    protocol: PROTOCOL,
    runtime: isBun ? "bun" : "node",
    main,
    install: attempt(() => installOf(tracer, main)),
    takesStamps: true,
    earlier: Object.keys(require.cache).filter(path.isAbsolute).map(urlOf),
  };
  register(tracer, shared, header, (request) => {
    if (request.protocol === PROTOCOL) onRequest(request);
    return { complete: tracer.isComplete() };
  });
  if (isBun) hookBun(tracer, require.cache);
  else if (hasSyncHooks) hookNode(tracer);
  else hookOlderNode(tracer, settings);
  return tracer;
}

function createProbe() {
  /** @type {(() => Promise<void>)[]} */
  const reloads = [];
  let handles = 0;
  let generation = 0;

  /** What a companion fills in, for a host that reloads itself. */
  const host = { reload() {} };

  const tracer = attempt(() =>
    startTracing(({ request, handle, url, former, stamps = former }) => {
      if (stamps) setStamps(stamps);
      if (request === "reload" && handle !== undefined) void reloads[Number(handle)]?.();
      if (request === "reload-host") host.reload();
      if (request === "outcome" && url !== undefined) askOutcome(url);
    }),
  );
  /** @param {object} event */
  const record = (event) => tracer?.record(event);

  /** @param {Record<string, string | null>} stamps By file. */
  function setStamps(stamps) {
    for (const [file, stamp] of Object.entries(stamps)) {
      tracer?.override(["stamps", pathToFileURL(file).href, stamp?.toString()]);
    }
    record({ stamps });
  }

  /**
   * Importing a URL again gives the result of the host's own import, error included.
   *
   * @param {string} url
   */
  function askOutcome(url) {
    if (!tracer?.wasImported(url)) return;
    record({ asked: url });
    import(url).catch((error) => record({ error: { url, message: describe(error) } }));
  }

  /** @type {typeof hot} */
  async function load(named, { onSwap } = {}) {
    if (!String(named).startsWith("file:")) {
      throw new TypeError('hot() takes a file URL, such as new URL("./x.mjs", import.meta.url)');
    }
    const first = new URL(named);
    // Node keeps to a symlink's first target, so all generations may as well name that.
    first.pathname = pathToFileURL(fs.realpathSync(fileURLToPath(first))).pathname;
    const handle = handles++;

    /**
     * @param {string} url
     * @param {string} state
     * @param {string} [message]
     */
    const report = (url, state, message) =>
      record({ hot: { handle, named: String(named), url, state, message } });

    /** @param {string} url */
    function start(url) {
      report(url, "loading");
      return import(url).catch((error) => {
        report(url, "load-failed", describe(error));
        throw error;
      });
    }

    let current = await start(first.href);
    let newest = first.href;
    let swaps = Promise.resolve();
    report(first.href, "serving");

    /**
     * @param {string} url
     * @param {any} next
     */
    async function swap(url, next) {
      if (url !== newest) return;
      report(url, "swapping");
      try {
        await onSwap?.(next, current);
        current = next;
        report(url, "serving");
      } catch (error) {
        report(url, "swap-failed", describe(error));
      }
    }

    reloads[handle] = async () => {
      const url = new URL(first);
      url.search += `${url.search && "&"}reload=${++generation}`;
      newest = url.href;
      // Only swaps take turns: a load that never ends must not hold up the one that mends it.
      const next = await start(url.href).catch(absorbEcho);
      if (next) swaps = swaps.then(() => swap(url.href, next));
    };
    return {
      get current() {
        return current;
      },
    };
  }

  const evaluated = (/** @type {string} */ url) => record({ evaluated: url });
  return { hot: load, evaluated, tracer, host };
}

/** One probe serves the process, however many copies of this file it imports. */
const probe = /** @type {Record<symbol, ReturnType<typeof createProbe>>} */ (
  /** @type {unknown} */ (globalThis)
)[SHARED] ??= createProbe();

/** For the companions that `bump-reload init` installs. It may change in any release. */
export const internals = { probe, attempt, describe, bunName };
