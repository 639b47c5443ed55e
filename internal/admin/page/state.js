// @ts-check
// What the page knows: who is signed in, and the last overview.
/** @import { Operator, Overview, Row, Key } from "./types.js" */
import { call } from "./api.js";

/** @type {Overview & { operator: Operator, readAt: string }} */
export const state = { operator: { name: "", roles: [] }, readAt: "", revision: "", pins: [], approvals: [], calls: [] };

/** Fires "change" when the overview differs from the last. */
export const changes = new EventTarget();

let latest = Promise.resolve();

/** Reads the overview. Reads take turns, so that an old answer never replaces a newer one. */
export function refresh() {
  latest = latest.then(read, read);
  return latest;
}

async function read() {
  const { revision, pins, approvals, calls } = await call("review/overview", { revision: state.revision });
  state.readAt = new Date().toISOString();
  if (revision === state.revision && JSON.stringify([approvals, calls]) === JSON.stringify([state.approvals, state.calls])) return;
  if (revision !== state.revision) state.pins = pins ?? [];
  Object.assign(state, { revision, approvals, calls });
  changes.dispatchEvent(new Event("change"));
}

/**
 * Says which buttons to offer. The API decides for itself.
 * @param {string} role
 */
export function holds(role) {
  const roles = state.operator.roles ?? [];
  return state.operator.name === "local" || roles.includes(role) || (role === "reviewer" && roles.includes("admin"));
}

/** @param {{ state: string }} pin */
export const awaits = (pin) => pin.state === "drifted" || pin.state === "pending";

/** @param {Key} key @returns {Row | undefined} */
export const rowOf = (key) => state.pins.find((p) => p.name === key.name && p.server === key.server && p.kind === key.kind);
