// @ts-check
// The keyboard. index.html lists the keys.
/** @import { View } from "./types.js" */
import { find } from "./dom.js";
import { address } from "./route.js";

/** @param {() => View | undefined} current */
export function listenToKeys(current) {
  /** @param {string} key */
  const arm = (key) => () => document.querySelector(`[data-key="${key}"]`)?.dispatchEvent(new Event("arm"));
  /** @param {string} view */
  const go = (view) => () => location.assign(address({ view }));
  /** @type {Record<string, () => void>} */
  const actions = {
    j: () => current()?.move?.(1),
    k: () => current()?.move?.(-1),
    a: arm("a"),
    r: arm("r"),
    c: arm("c"),
    1: go("queue"),
    2: go("tools"),
    3: go("activity"),
    "/": () => /** @type {HTMLElement | null} */ (document.querySelector("[type=search]"))?.focus(),
    Escape: () => current()?.leave?.(),
    "?": () => find("#keys").togglePopover(),
  };

  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (!current() || (key === "Escape" && find("#keys").matches(":popover-open"))) return;
    if (event.ctrlKey || event.metaKey || event.altKey || !(target instanceof HTMLElement)) return;
    let action = actions[key];
    if (target.matches("input, select")) {
      if (key !== "Escape" && !(key === "Enter" && target.matches("[type=search]"))) return;
      action = () => target.blur();
    } else if (target.closest(".entries, .tools .sheet tbody") && (key === "ArrowDown" || key === "ArrowUp")) {
      action = actions[key === "ArrowDown" ? "j" : "k"];
    }
    if (!action) return;
    event.preventDefault();
    action();
  });
}
