// @ts-check
// Turns values into text for people.
/** @import { Caller } from "./types.js" */

const invisible = String.raw`[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]`;
// What shows as nothing or as something else. A tab or a line's end does not, nor what holds an emoji together.
const hidden = new RegExp(String.raw`\p{RGI_Emoji}|\r\n|((?:\\u000a|(?!\r\n)[${invisible}--[\t\n]])+)`, "gv");
const mayBeHidden = new RegExp(String.raw`\\u|[${invisible}--[\t\n]]`, "v");
const neededEscaping = new RegExp(String.raw`^[[${invisible}\p{Extended_Pictographic}]--\n]$`, "v");

/** Undoes the escapes that the API has put in place of such characters. A line feed's stays, so that no value can draw lines. @param {string} text */
const unescaped = (text) => text.replace(/\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\u[0-9a-f]{4}/g, (escape) => {
  const character = JSON.parse(`"${escape}"`);
  return neededEscaping.test(character) ? character : escape;
});

/** @param {string} text */
const escaped = (text) => text.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

/**
 * Returns text with each hidden character as a marked escape.
 * @param {string} given
 */
export function reveal(given) {
  if (!mayBeHidden.test(given)) return given;
  const [text, nodes] = [unescaped(given), document.createDocumentFragment()];
  let shown = 0;
  for (const { 1: run, index } of text.matchAll(hidden)) {
    if (!run) continue;
    nodes.append(text.slice(shown, index), Object.assign(document.createElement("mark"), { className: "hidden", title: "Hidden characters", textContent: escaped(run) }));
    shown = index + run.length;
  }
  nodes.append(text.slice(shown));
  return nodes;
}

/**
 * Sets the names in one of toolpin's sentences as code.
 * @param {string} text
 */
export const sentence = (text) => text.split(/`([^`]+)`/).map((part, i) => {
  if (i % 2 === 0) return part;
  const code = document.createElement("code");
  code.append(reveal(part));
  return code;
});

/** @param {number} n */
export const number = (n) => n.toLocaleString("en");

/** @param {number} n @param {string} noun */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {string} digest */
export const abbreviate = (digest) => digest.slice(0, digest.indexOf(":") + 13);

/** @param {string} time */
export const moment = (time) =>
  new Date(time).toLocaleString("en", { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });

/** @param {string} time */
export const clock = (time) => new Date(time).toLocaleTimeString("en", { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });

/** @param {Caller} caller */
export const callerOf = ({ user, agent, tenant }) =>
  [user, agent && `via ${agent}`, tenant && `in ${tenant}`].filter(Boolean).join(" ") || "anonymous";

/**
 * Returns a test for whether each word of a filter is in one of some texts.
 * @param {string} filter
 * @returns {(...texts: (string | undefined)[]) => boolean}
 */
export function matcher(filter) {
  const words = filter.toLowerCase().split(" ").filter(Boolean);
  return (...texts) => words.every((word) => texts.some((text) => text?.toLowerCase().includes(word)));
}
