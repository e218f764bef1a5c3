export interface HotOptions<T> {
  /** Awaited before `current` changes. If it throws, `current` stays as it was. */
  onSwap?: (next: T, previous: T) => unknown;
}

/** Imports a module by its `file:` URL, and imports it again whenever bump-reload asks. */
export function hot<T = any>(url: URL | string, options?: HotOptions<T>): Promise<{ readonly current: T }>;
