// @ts-check
// The frame of everything that is decided on: a heading, the evidence, and a bar with the choices.
/** @import { Child } from "./types.js" */
import { Silence, messageOf } from "./api.js";
import { h, toast } from "./dom.js";
import { refresh } from "./state.js";
import { sentence } from "./text.js";

/**
 * @typedef {object} Choice
 * @property {string} label
 * @property {"a" | "r" | "c"} key The key that arms it.
 * @property {(reason: string) => Promise<string>} run Returns what happened.
 * @property {() => Promise<string | false>} happened Finds that out where no answer came.
 * @property {string} [barred] Why this operator cannot choose it.
 */

/** How long a bar takes no click, in milliseconds, so that one meant for what stood there before decides nothing. */
const settling = 1200;

/** @param {Child[]} title @param {Child[]} subtitle @param {Child[]} body @param {HTMLElement} bar */
export const frame = (title, subtitle, body, bar) =>
  h("article", "detail",
    h("div", { class: "scroll", tabindex: "0", role: "group", "aria-labelledby": "title" }, h("header", "heading", h("h1", { id: "title" }, title), h("p", "", subtitle)), body),
    bar);

/** @param {Choice} choice @param {string} reason @returns {Promise<string>} */
async function carryOut(choice, reason) {
  try {
    return await choice.run(reason);
  } catch (error) {
    if (!(error instanceof Silence)) throw new Error(`Not done: ${messageOf(error)}`);
  }
  const outcome = await choice.happened().catch(() => false);
  if (typeof outcome === "string") return outcome;
  throw new Error("No answer came, so this may or may not have been done. It is safe to try again: it cannot be done twice.");
}

/**
 * A choice's key only arms it, and Enter in the reason confirms, so that no stray key decides.
 * Once one has run, the bar sends "decided" up the page, with what happened. It takes "relabel" when a label has changed.
 * @param {Child[]} binding What exactly the decision is on.
 * @param {Choice[]} choices
 * @param {string | false} barred Why this operator cannot decide.
 */
export function decisionBar(binding, choices, barred) {
  if (barred) return h("div", "decide", h("p", "barred", sentence(barred)));
  const reason = h("input", { name: "reason", placeholder: "Reason, for the audit log", "aria-label": "Reason", autocomplete: "off" });
  const problem = h("p", { class: "problem", role: "alert" });
  const fields = h("fieldset", "settling", reason);
  const notes = choices.map((choice) => choice.barred && h("p", "barred", sentence(choice.barred)));
  const bar = h("div", "decide", problem, notes, fields, h("p", "binding", binding));
  setTimeout(() => fields.classList.remove("settling"), settling);
  /** @type {Choice | undefined} */
  let armed;

  /** @param {Choice} choice */
  async function decide(choice) {
    fields.disabled = true;
    problem.replaceChildren();
    const subject = bar.closest(".detail")?.querySelector("h1 .name")?.textContent;
    const outcome = await carryOut(choice, reason.value.trim()).catch((error) => void problem.append(h("span", "", messageOf(error))));
    // The reader has gone on to something else, and would take silence for success.
    if (!bar.isConnected) toast(outcome ?? `${subject}: ${problem.textContent}`);
    // The poll reports an overview that cannot be read.
    const refreshed = refresh().catch(() => {});
    if (outcome !== undefined) return void bar.dispatchEvent(new CustomEvent("decided", { bubbles: true, detail: { outcome, refreshed } }));
    fields.disabled = bar.classList.contains("outdated");
    reason.focus();
  }

  for (const choice of choices.filter(({ barred }) => !barred)) {
    const hint = h("kbd", { "aria-hidden": "true" }, choice.key);
    const label = h("span", "", choice.label);
    const button = h("button", { "data-key": choice.key, "aria-keyshortcuts": choice.key }, label, hint);
    bar.addEventListener("relabel", () => label.replaceChildren(choice.label));
    /** @param {boolean} on */
    const arm = (on) => {
      armed = on ? choice : undefined;
      button.classList.toggle("armed", on);
      hint.replaceChildren(on ? "Enter" : choice.key);
    };
    button.addEventListener("click", () => decide(choice));
    button.addEventListener("arm", () => !fields.disabled && (reason.focus(), arm(true)));
    reason.addEventListener("blur", () => arm(false));
    fields.append(button);
  }
  reason.addEventListener("keydown", (event) => event.key === "Enter" && !event.repeat && !event.isComposing && armed && decide(armed));
  return bar;
}
