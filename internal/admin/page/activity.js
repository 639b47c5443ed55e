// @ts-check
// A search of the audit logs of all running replicas.
/** @import { Cursor, Filter, View } from "./types.js" */
import { call, messageOf } from "./api.js";
import { chart } from "./chart.js";
import { h, notice, table } from "./dom.js";
import { readFilters, search, select } from "./filters.js";
import { showRecord } from "./record.js";
import { address, amended, replaceAddress, route } from "./route.js";
import { count } from "./text.js";

const hour = 3600e3;
const refreshInterval = 10_000;

/** @param {string} name A field for a time, in the reader's zone. The address has it in UTC. @param {string} label */
function timeField(name, label) {
  const field = h("input", { type: "datetime-local", step: "1", "data-part": name });
  field.addEventListener("change", () => replaceAddress(amended({ [name]: field.value ? new Date(field.value).toISOString() : null })));
  return h("label", "", label, field);
}

/** @param {string} name */
function routedTime(name) {
  const time = new Date(route().get(name) ?? NaN);
  return Number.isNaN(time.getTime()) ? undefined : time;
}

/** How many hours the address asks for, where NaN is all. */
const routedHours = () => Number(route().get("period") ?? 1);

/** @returns {Filter} */
function routedFilter() {
  const part = (/** @type {string} */ name) => route().get(name)?.trim() || undefined;
  const [from, until, id] = [routedTime("from"), routedTime("until"), part("id")];
  // An id names one thing, whenever it was.
  const since = from ?? (until || id || !(routedHours() > 0) ? undefined : new Date(Date.now() - Math.min(routedHours(), 1e5) * hour));
  const event = part("event") ?? "decision";
  return {
    Event: event === "any" ? undefined : event, Verdict: part("decision"), Reason: part("reason"), Caller: part("caller"), Tool: part("tool"), Server: part("server"),
    ID: id, Since: since?.toISOString(), Until: until?.toISOString(),
  };
}

/** @returns {View} */
export function activityView() {
  const total = h("p", { class: "total", role: "status" });
  const filters = h("div", "filters",
    select("event", "Records", [["", "Calls"], ["outcome", "Outcomes"], ["withheld", "Kept from clients"], ["operator", "Operators' decisions"], ["approval", "Call approvals"], ["pin", "Changes in lists"], ["any", "All records"]]),
    select("decision", "Decision", [["", "Any decision"], ["allow", "Allowed"], ["deny", "Denied"], ["would_deny", "Would be denied"], ["replay", "Replayed"]]),
    select("period", "Period", [["", "Last hour"], ["6", "Last 6 hours"], ["24", "Last 24 hours"], ["168", "Last 7 days"], ["all", "Any time"]]),
    timeField("from", "From"), timeField("until", "Until"),
    h("div", "terms", Object.entries({ reason: "Reason", caller: "Caller", tool: "Tool", server: "Server", id: "Call, request or trace id" }).map(([name, label]) => search(name, label, "change"))),
    h("a", { class: "reset", href: address({ view: "activity" }) }, "Clear the filters"), total);
  const [top, rows, end] = [h("div", ""), h("tbody", ""), h("div", "end")];
  const gap = h("p", { class: "banner", role: "alert", hidden: "" });
  const element = h("div", "activity", h("h1", "unseen", "Activity"), top, gap,
    h("div", "sheet", filters, h("div", "scroll", table("Time, Decision, Tool, Server, Who, Why", rows), end)));
  let turn = 0;
  /** @type {() => HTMLElement | string} */
  let drawChart = () => "";
  // A refresh would take away what the reader has opened or paged to.
  let isUntouched = true;

  /** @param {Filter} filter @param {Cursor} [after] */
  async function load(filter, after) {
    const mine = ++turn;
    try {
      const found = await call("audit/search", { filter, after });
      if (mine !== turn) return;
      if (!after) rows.replaceChildren();
      const added = found.records.map(showRecord);
      rows.append(...added);
      if (after) added[0]?.querySelector("button")?.focus();
      total.replaceChildren(`${count(rows.querySelectorAll(".record").length, "record")}${found.next ? " so far" : ""}, from ${count(found.replicas - found.silent, "replica")}`);
      const more = h("button", "more", "Older records");
      more.addEventListener("click", () => ((isUntouched = false), load(filter, found.next)));
      end.replaceChildren(found.next ? more : rows.childElementCount === 0 ? notice("No records", "None matches in this period. A text must match a whole value.") : "");
      gap.replaceChildren(`The records of ${count(found.silent, "replica")} are missing, since no answer came in time.`);
      gap.hidden = found.silent === 0;
    } catch (error) {
      if (mine !== turn) return;
      if (!after) rows.replaceChildren();
      total.replaceChildren();
      end.replaceChildren(notice("The audit log cannot be read", messageOf(error)));
    }
  }

  /** A replica's first count can take longer than a search, so the records do not wait for it. */
  async function loadAll() {
    load(routedFilter());
    // The chart's links keep the filters, so it is drawn again at once.
    top.replaceChildren(drawChart());
    const [asked, minutes] = [location.hash, routedHours() >= 1 ? Math.min(Math.floor(routedHours()), 24) : 24];
    const found = await call("audit/search", { filter: { Limit: 1 }, chart: { minutes, count: 60 } }).catch(() => undefined);
    if (asked !== location.hash) return;
    drawChart = () => (found?.chart ? chart(found.chart, minutes) : "");
    top.replaceChildren(drawChart());
  }

  function navigate() {
    readFilters(filters);
    for (const field of /** @type {NodeListOf<HTMLInputElement>} */ (filters.querySelectorAll("[data-part]"))) {
      const time = routedTime(field.dataset.part ?? "");
      if (field !== document.activeElement) field.valueAsNumber = time ? Math.floor(time.getTime() / 1000) * 1000 - time.getTimezoneOffset() * 60e3 : NaN;
    }
    isUntouched = true;
    total.replaceChildren("Searching…");
    loadAll();
  }

  rows.addEventListener("click", () => (isUntouched = false));
  // A search can read every log, so only the newest calls refresh by themselves.
  const showsNewest = () => [...route().keys()].every((part) => part === "view");
  const isInUse = () => rows.contains(document.activeElement) || top.contains(document.activeElement) || rows.matches(":hover");
  setInterval(() => element.isConnected && !document.hidden && isUntouched && showsNewest() && !isInUse() && loadAll(), refreshInterval);
  return { element, navigate, enter() {}, update() {} };
}
