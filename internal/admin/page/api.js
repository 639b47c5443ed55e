// @ts-check
// The admin API, and the session that it is called with.
/** @import { Ops } from "./types.js" */

// Unlike a cookie, localStorage belongs to one port of a host, and no request carries it by itself.
export const sessionSlot = "toolpin-session";

/** How long a request may take, in milliseconds. */
const patience = 20_000;

/** toolpin's own no. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** No word came from toolpin, so a request may or may not have taken effect. */
export class Silence extends Error {}

/**
 * @template {keyof Ops} Name
 * @param {Name} name
 * @param {Ops[Name]["in"]} input
 * @returns {Promise<Ops[Name]["out"]>}
 */
export async function call(name, input, token = localStorage.getItem(sessionSlot)) {
  const response = await fetch(`v1/${name}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: JSON.stringify(input),
    redirect: "error",
    signal: AbortSignal.timeout(patience),
  }).catch(() => undefined);
  const answer = await response?.json().catch(() => undefined);
  if (!response || (response.ok && answer === undefined)) throw new Silence("toolpin does not answer");
  if (response.ok) return answer;
  throw typeof answer?.error === "string" ? new Refusal(response.status, answer.error) : new Silence(`the admin address answered ${response.status}`);
}

export const hasSession = () => localStorage.getItem(sessionSlot) !== null;

export const forgetSession = () => localStorage.removeItem(sessionSlot);

/** @param {{ token: string }} pass */
export const keepSession = (pass) => localStorage.setItem(sessionSlot, pass.token);

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
