// @ts-check
// The queue: all that waits for a person, beside the item that is open.
/** @import { View } from "./types.js" */
/** @import { Entry } from "./entries.js" */
import { h, isNarrow, notice } from "./dom.js";
import { entries } from "./entries.js";
import { readFilters, search } from "./filters.js";
import { LongList } from "./list.js";
import { Pane } from "./pane.js";
import { itemAddress, itemId, replaceAddress } from "./route.js";

/** @param {Entry} entry */
const showEntry = ({ item, group, content }) => h("a", { href: itemAddress(item), class: group ? "group" : "entry", tabindex: "-1" }, content());

/** @returns {View} */
export function queueView() {
  const pane = new Pane("Queue", onward);
  const list = new LongList(h("nav", { class: "entries", "aria-label": "Queue" }), showEntry);
  const filter = search("q", "Filter by tool, caller or id");
  const filters = h("div", "filters", filter);
  const empty = h("div", "empty");
  const element = h("div", "queue", h("div", "listing", filters, list.element, empty), pane.element);
  /** @type {string | undefined} */
  let filtered;
  // Where the open item is, or was before it left the queue.
  let place = 0;

  const opened = () => list.items.findIndex((entry) => entry.id === pane.item);

  const nothing = () => (filter.value
    ? notice("Nothing matches", "Clear the filter to see the whole queue.")
    : notice("Nothing awaits review", "Changed tools, new tools and calls that need approval appear here."));

  /** @param {boolean} keep */
  function fill(keep) {
    const focused = list.element.contains(document.activeElement);
    list.show(entries(filter.value), keep);
    empty.replaceChildren(list.items.length === 0 ? nothing() : "");
    const link = mark();
    if (focused) link?.focus({ preventScroll: true });
  }

  /** Only the open item is a tab stop, so that Tab goes on to its review. */
  function mark() {
    const index = opened();
    if (index >= 0) place = index;
    const link = list.makeTabStop(Math.min(place, list.items.length - 1));
    list.element.querySelector("[aria-current]")?.removeAttribute("aria-current");
    if (index >= 0) link?.setAttribute("aria-current", "true");
    return link;
  }

  /** A server's whole set is opened only by its link. @param {number} step */
  function neighbour(step) {
    const from = opened() >= 0 || step < 0 ? place + step : place;
    return (step > 0 ? list.items.slice(from) : list.items.slice(0, from + 1).reverse()).find((entry) => !entry.group);
  }

  function onward() {
    const next = neighbour(1) ?? list.items.find((entry) => !entry.group && entry.id !== pane.item);
    return next
      ? h("a", { class: "button primary next", href: itemAddress(next.item) }, "Next item", h("kbd", { "aria-hidden": "true" }, "j"))
      : h("span", "done", filter.value ? "Nothing else matches." : "Nothing else awaits review.");
  }

  /** A narrow window shows the list first. */
  function openFirst() {
    if (pane.item) return;
    const first = list.items.find((entry) => !entry.group);
    if (first && !isNarrow()) replaceAddress(itemAddress(first.item));
    else pane.show(first ? h("div", "") : nothing());
  }

  return {
    element,
    enter() {
      [filtered, place] = [undefined, 0];
      pane.close();
    },
    navigate() {
      const before = filtered;
      filtered = readFilters(filters);
      if (filtered !== before) fill(false);
      const isHidden = before !== undefined && filtered !== before && itemId() !== "" && !list.items.some((entry) => entry.id === itemId());
      if (isHidden) return replaceAddress(itemAddress({}));
      const moved = pane.follow();
      element.classList.toggle("open", pane.item !== "");
      const link = mark();
      if (moved && isNarrow() && pane.item) pane.element.focus();
      else if (moved) link?.scrollIntoView({ block: "nearest" });
      openFirst();
    },
    update() {
      fill(true);
      pane.check();
      openFirst();
    },
    move(step) {
      const entry = neighbour(step) ?? (opened() < 0 ? list.items.find(({ group }) => !group) : undefined);
      if (!entry) return;
      replaceAddress(itemAddress(entry.item));
      if (!isNarrow()) mark()?.focus();
    },
    leave: () => (isNarrow() && replaceAddress(itemAddress({})), mark()?.focus()),
  };
}
