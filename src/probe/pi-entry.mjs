// The bump-reload companion for pi and its forks. `bump-reload init --remove` takes it out.

/**
 * The imports are made here, because only an entry is sure to go through the host's importer.
 *
 * @param {import("./pi-session.mjs").Api} pi
 */
export default async function companion(pi) {
  try {
    const { join } = await import("./pi-session.mjs");
    await join(pi, {
      // @ts-expect-error jiti puts this in the scope of each file that it transpiles.
      isJiti: typeof jitiImport === "function",
      // @ts-expect-error The host supplies this package, in every version and fork.
      host: () => import("@mariozechner/pi-coding-agent"),
      // @ts-expect-error The query is the test.
      stamped: () => import("./jiti.mjs?v=1"),
    });
  } catch {
    // An extension that throws would keep pi from starting.
  }
}
