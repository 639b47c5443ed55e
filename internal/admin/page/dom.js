// @ts-check
// Builds elements. A string is only ever a text node, and always has its hidden characters shown.
/** @import { Child } from "./types.js" */
import { reveal } from "./text.js";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string> | string} attributes A string is the class.
 * @param {(Child | Child[])[]} children
 */
export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (value !== "" || name !== "class") element.setAttribute(name, value);
  }
  for (const child of children.flat()) {
    if (child) element.append(typeof child === "string" ? reveal(child) : child);
  }
  return element;
}

/** @param {string} selector One that index.html has. */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @param {string} word One of toolpin's own, which picks the colour. */
export const tag = (word, label = word) => h("span", { class: "tag", "data-tag": word }, label);

/** @param {string} title @param {Child[]} text */
export const notice = (title, ...text) => h("div", "notice", h("h2", "", title), h("p", "", text));

/** @param {string} headings Separated by commas. @param {HTMLElement} body */
export const table = (headings, body) =>
  h("table", "", h("thead", "", h("tr", "", headings.split(", ").map((text) => h("th", { scope: "col" }, text)))), body);

/**
 * A section that is built when it is first opened.
 * @param {string} title
 * @param {() => Node} build
 */
export function folded(title, build) {
  const details = h("details", "", h("summary", "", title));
  details.addEventListener("toggle", () => details.append(build()), { once: true });
  return details;
}

/** @param {Child[][]} cells Returns a row, all of which works as the element in it of the class "opens". */
export function row(cells) {
  const element = h("tr", "", cells.map((cell) => h("td", "", cell)));
  element.addEventListener("click", ({ target }) => {
    const isOwn = target instanceof Element && target.closest("a, button");
    if (!isOwn && getSelection()?.isCollapsed) /** @type {HTMLElement | null} */ (element.querySelector(".opens"))?.click();
  });
  return element;
}

/** @param {Record<string, Child>} all Those with no value are left out. */
export const facts = (all) => h("dl", "facts", Object.entries(all).map(([name, value]) => value && h("div", "", h("dt", "", name), h("dd", "", value))));

/** Says whether there is room for only one pane. layout.css has the same width. */
export const isNarrow = () => matchMedia("(width < 800px)").matches;

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  find("#toast").replaceChildren(reveal(text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => find("#toast").replaceChildren(), 5000);
}
