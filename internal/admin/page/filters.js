// @ts-check
// Filters. Each is a part of the address, so what they select can be linked to.
import { h } from "./dom.js";
import { amended, replaceAddress, route } from "./route.js";

/** @param {HTMLInputElement | HTMLSelectElement} field @param {"input" | "change"} when */
function bind(field, when) {
  field.addEventListener(when, () => replaceAddress(amended({ [field.name]: field.value || null })));
  return field;
}

/** @param {string} name @param {string} label @param {[value: string, text: string][]} options */
export const select = (name, label, options) =>
  bind(h("select", { name, "aria-label": label }, options.map(([value, text]) => h("option", { value }, text))), "change");

/** @param {string} name @param {string} label @param {"input" | "change"} when "change" is for a filter that costs a request. */
export const search = (name, label, when = "input") =>
  bind(h("input", { type: "search", name, placeholder: label, "aria-label": label, spellcheck: "false", autocapitalize: "off" }), when);

/**
 * Sets the fields under an element from the address, and returns what they say together.
 * @param {HTMLElement} element
 */
export function readFilters(element) {
  const fields = /** @type {(HTMLInputElement | HTMLSelectElement)[]} */ ([...element.querySelectorAll("[name]")]);
  for (const field of fields) {
    const value = route().get(field.name) ?? "";
    if (field instanceof HTMLSelectElement && ![...field.options].some((option) => option.value === value)) field.append(h("option", { value }, value));
    if (field.value !== value) field.value = value;
  }
  return JSON.stringify(fields.map((field) => field.value));
}
