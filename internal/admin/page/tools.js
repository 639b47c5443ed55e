// @ts-check
// The table of every pin.
/** @import { Row, View } from "./types.js" */
import { sentence } from "./diff.js";
import { h, search, select, table } from "./dom.js";
import { severityTag } from "./entries.js";
import { LongList } from "./list.js";
import { Pane } from "./pane.js";
import { stateTag } from "./pin.js";
import { address, pinAddress, routedPin } from "./route.js";
import { awaits, state } from "./state.js";
import { abbreviate, count, matcher, number } from "./text.js";

/** @param {Row} pin */
function showRow(pin) {
  const cells = [
    [h("a", { class: "name", href: pinAddress(pin, "tools") }, pin.name || "(no name)")],
    [pin.server],
    [pin.kind],
    [stateTag(pin.state), severityTag(pin)],
    [h("span", "gist", sentence([pin.permissionClass, ...(pin.flags ?? []), pin.summary].filter(Boolean).join(" · ")))],
    [h("code", "path", abbreviate(pin.observed))],
  ];
  return h("tr", pinAddress(pin, "tools") === location.hash ? { "data-open": "" } : "", cells.map((cell) => h("td", "", cell)));
}

/** @returns {View} */
export function toolsView() {
  const list = new LongList(h("tbody", ""), showRow);
  const pane = new Pane();
  const refilter = () => fill(false);
  const text = search("Filter by name, server or note", refilter);
  const server = select("Server", [["", "All servers"]], refilter);
  const standing = select("State", [["", "All states"], ["approved", "Approved"], ["drifted", "Drifted"], ["pending", "New"], ["rejected", "Rejected"]], refilter);
  const kind = select("Kind", [["", "All kinds"], ["tool", "Tools"], ["prompt", "Prompts"], ["instructions", "Instructions"], ["skill", "Skills"], ["app", "Apps"]], refilter);
  const total = h("p", { class: "total", role: "status" });
  const sheet = h("div", "sheet", h("div", "filters", text, server, standing, kind, total),
    h("div", "scroll", table("Name, Server, Kind, State, Notes, Digest", list.element)));
  const element = h("div", "tools", sheet, pane.element);

  /** @param {boolean} keep */
  function fill(keep) {
    const matches = matcher(text.value);
    const onServer = state.pins.filter((pin) => !server.value || pin.server === server.value);
    const rows = onServer.filter((pin) => (!standing.value || pin.state === standing.value) && (!kind.value || pin.kind === kind.value) &&
      matches(pin.name, pin.server, pin.permissionClass, pin.flags?.join(), pin.summary));
    const focused = focusedRow();
    list.show(rows, keep);
    if (focused >= 0) list.reach(focused)?.querySelector("a")?.focus({ preventScroll: true });
    const waiting = server.value ? onServer.filter(awaits).length : 0;
    total.replaceChildren(
      waiting ? h("a", { href: address({ server: server.value }) }, `Review all ${number(waiting)} waiting`) : "",
      (rows.length < state.pins.length ? `${number(rows.length)} of ` : "") + count(state.pins.length, "definition"));
  }

  const focusedRow = () => [...list.element.children].findIndex((row) => row.contains(document.activeElement));

  function navigate() {
    element.classList.toggle("open", Boolean(routedPin()));
    for (const link of list.element.querySelectorAll("a")) link.closest("tr")?.toggleAttribute("data-open", link.hash === location.hash);
    if (!routedPin()) return void pane.show(h("div", ""));
    pane.load();
  }

  element.addEventListener("decided", navigate);
  sheet.prepend(h("a", { class: "close", href: address({ view: "tools" }) }, "← Whole table"));
  return {
    element,
    navigate,
    update() {
      const known = new Set([...server.options].map((option) => option.value));
      for (const name of new Set(state.pins.map((pin) => pin.server))) {
        if (!known.has(name)) server.append(h("option", { value: name }, name));
      }
      fill(true);
      pane.check();
    },
    move(step) {
      const link = list.reach(Math.max(focusedRow() + step, 0))?.querySelector("a");
      link?.focus();
      if (routedPin()) link?.click();
    },
  };
}
