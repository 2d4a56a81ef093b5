// The console's addresses. They live in the fragment, so the server needs only one page.

/**
 * @param {string} path
 * @param {Record<string, string | undefined>} [query]
 */
export function href(path, query = {}) {
  const given = Object.entries(query).flatMap(([key, value]) => (value ? [[key, value]] : []));
  return given.length ? `#${path}?${new URLSearchParams(given)}` : `#${path}`;
}

/** @param {string} name */
export const sequenceHref = (name) => href("/sequence", { name });

export function here() {
  const [, path, query] = /^#?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { path: path || "/", query: new URLSearchParams(query) };
}
