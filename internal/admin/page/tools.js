// @ts-check
// The table of every pin.
/** @import { Row, View } from "./types.js" */
import { h, row, table } from "./dom.js";
import { warningTags } from "./entries.js";
import { readFilters, search, select } from "./filters.js";
import { LongList } from "./list.js";
import { Pane } from "./pane.js";
import { stateTag } from "./pin.js";
import { address, itemAddress, itemId, pinItem, replaceAddress } from "./route.js";
import { awaits, state } from "./state.js";
import { abbreviate, count, matcher, number, sentence } from "./text.js";

/** @param {Row} pin */
const showRow = (pin) => row([
  [h("a", { class: "name opens", href: itemAddress(pinItem(pin)), tabindex: "-1" }, pin.name || "(no name)")],
  [pin.server],
  [pin.kind],
  [stateTag(pin.state), ...warningTags(pin)],
  [h("span", "gist", sentence([pin.permissionClass, ...(pin.flags ?? []), pin.summary].filter(Boolean).join(" · ")))],
  [h("code", "path", abbreviate(pin.observed))],
]);

/** @returns {View} */
export function toolsView() {
  const list = new LongList(h("tbody", ""), showRow);
  const pane = new Pane("Tools", () => h("a", { class: "button primary", href: itemAddress({}) }, "Back to the table"));
  const text = search("q", "Filter by name, server or note");
  const server = select("on", "Server", [["", "All servers"]]);
  const standing = select("state", "State", [["", "All states"], ["approved", "Approved"], ["drifted", "Drifted"], ["pending", "New"], ["rejected", "Rejected"]]);
  const kind = select("of", "Kind", [["", "All kinds"], ["tool", "Tools"], ["prompt", "Prompts"], ["instructions", "Instructions"], ["skill", "Skills"], ["app", "Apps"]]);
  const total = h("p", { class: "total", role: "status" });
  const filters = h("div", "filters", text, server, standing, kind, total);
  const sheet = h("div", "sheet listing", h("h1", "unseen", "Tools"), filters, h("div", "scroll", table("Name, Server, Kind, State, Notes, Digest", list.element)));
  const element = h("div", "tools", sheet, pane.element);
  /** @type {string | undefined} */
  let filtered;
  // The row that is open, or was last.
  let place = 0;

  const opened = () => (pane.item ? list.items.findIndex((pin) => itemId(pinItem(pin)) === pane.item) : -1);

  /** @param {boolean} keep */
  function fill(keep) {
    const matches = matcher(text.value);
    const onServer = state.pins.filter((pin) => !server.value || pin.server === server.value);
    const rows = onServer.filter((pin) => (!standing.value || pin.state === standing.value) && (!kind.value || pin.kind === kind.value) &&
      matches(pin.name, pin.server, pin.permissionClass, pin.flags?.join(), pin.summary));
    const focused = list.element.contains(document.activeElement);
    list.show(rows, keep);
    if (!keep) place = 0;
    const link = mark();
    if (focused) link?.focus({ preventScroll: true });
    const waiting = server.value ? onServer.filter(awaits).length : 0;
    total.replaceChildren(
      waiting ? h("a", { href: address({ server: server.value }) }, `Review all ${number(waiting)} waiting`) : "",
      (rows.length < state.pins.length ? `${number(rows.length)} of ` : "") + count(state.pins.length, "definition"));
  }

  /** Only one row is a tab stop, so that Tab goes on to its definition. */
  function mark() {
    const index = opened();
    place = index >= 0 ? index : Math.max(Math.min(place, list.items.length - 1), 0);
    list.element.querySelector("[data-open]")?.removeAttribute("data-open");
    list.reach(place)?.toggleAttribute("data-open", index >= 0);
    return list.makeTabStop(place);
  }

  function listServers() {
    const known = new Set([...server.querySelectorAll("option")].map((option) => option.value));
    for (const name of new Set(state.pins.map((pin) => pin.server))) {
      if (!known.has(name)) server.append(h("option", { value: name }, name));
    }
  }

  return {
    element,
    enter() {
      filtered = undefined;
      pane.close();
      listServers();
    },
    navigate() {
      const [before, wasOpen] = [filtered, pane.item !== ""];
      filtered = readFilters(filters);
      if (filtered !== before) fill(false);
      const moved = pane.follow();
      if (before !== undefined && filtered !== before && pane.item && opened() < 0) return replaceAddress(itemAddress({}));
      element.classList.toggle("open", pane.item !== "");
      const link = mark();
      if (!moved || filtered !== before) return;
      link?.scrollIntoView({ block: "nearest" });
      if (!pane.item) link?.focus();
      else if (!wasOpen) pane.element.focus();
    },
    update() {
      listServers();
      fill(true);
      pane.check();
    },
    move(step) {
      const isAtRow = opened() >= 0 || (!pane.item && list.element.contains(document.activeElement));
      place = Math.max(Math.min(place + (isAtRow || step < 0 ? step : 0), list.items.length - 1), 0);
      if (pane.item && list.items[place]) replaceAddress(itemAddress(pinItem(list.items[place])));
      mark()?.focus();
    },
    leave: () => replaceAddress(itemAddress({})),
  };
}
