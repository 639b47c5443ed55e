// @ts-check
// The page's address. It is all in the fragment, so Back works, every view can be linked to, and no server sees it.
/** @import { Key } from "./types.js" */

/** @typedef {Record<string, string | null>} Parts A null takes a part out. */

export const route = () => new URLSearchParams(location.hash.slice(1));

/** @param {Parts} parts @param {URLSearchParams} base */
export function address(parts, base = new URLSearchParams({ view: "queue" })) {
  for (const [name, value] of Object.entries(parts)) {
    if (value === null) base.delete(name);
    else base.set(name, value);
  }
  return `#${base}`;
}

/** @param {Parts} parts The address as it is, but for these. */
export const amended = (parts) => address(parts, route());

/** The parts that name what is open in the pane. */
const noItem = { server: null, kind: null, name: null, approval: null, call: null };

/** @param {Parts} item Opens an item, or none, and keeps the view and its filters. */
export const itemAddress = (item) => amended({ ...noItem, ...item });

/** @param {Parts} [item] Returns a text that is the same for the same item, and empty for none. By default, the open one's. */
export function itemId(item = Object.fromEntries(route())) {
  const parts = Object.keys(noItem).map((part) => item[part] ?? null);
  return parts.some((part) => part !== null) ? JSON.stringify(parts) : "";
}

/** @param {Key} key @returns {Parts} */
export const pinItem = ({ server, kind, name }) => ({ server, kind, name });

/** @returns {Key | undefined} The pin that the address names. */
export function routedPin() {
  const [server, kind, name] = ["server", "kind", "name"].map((part) => route().get(part));
  return server !== null && kind !== null && name !== null ? { server, kind, name } : undefined;
}

/** @param {string} next Changes the address without a step for Back, and tells the page. */
export function replaceAddress(next) {
  history.replaceState(null, "", next);
  dispatchEvent(new HashChangeEvent("hashchange"));
}
