// @ts-check
// What the queue lists, and in what order.
/** @import { Approval, Child, Row, Run } from "./types.js" */
/** @import { Parts } from "./route.js" */
import { approvalTag } from "./call.js";
import { h, tag } from "./dom.js";
import { stateTag } from "./pin.js";
import { itemId, pinItem } from "./route.js";
import { awaits, state } from "./state.js";
import { callerOf, clock, matcher, number, sentence } from "./text.js";

/** @typedef {{ item: Parts, id: string, group?: boolean, content: () => Child[] }} Entry */

/** @param {Row} pin */
const urgency = (pin) => (pin.severity === "high" ? 4 : pin.severity === "warning" ? 2 : 0) + (pin.state === "drifted" ? 1 : 0);

/** @param {Row} pin */
export const warningTags = ({ severity, schemaFault, noLongerServed }) => [
  severity && severity !== "info" && tag(severity, severity === "high" ? "hidden text" : severity),
  schemaFault && tag("warning", "unusable schema"),
  noLongerServed && tag("gone", "no longer served"),
];

/** @param {Parts} item @param {() => Child[]} content @returns {Entry} */
const entry = (item, content) => ({ item, id: itemId(item), content });

/** @param {string} name @param {Child[]} tags @param {Child[]} gist */
const lines = (name, tags, gist) => [h("span", "line", h("span", "name", name), tags), h("span", "gist", gist)];

/** @param {Row} pin */
function pinEntry(pin) {
  const more = (pin.changes ?? 0) - 1;
  const gist = () => [more > 0 && h("span", "more", `+${more}`), ...sentence(pin.summary ?? pin.flags?.[0] ?? `new ${pin.kind}`)];
  return entry(pinItem(pin), () => lines(pin.name || pin.kind, [...warningTags(pin), stateTag(pin.state)], gist()));
}

/** Two calls of one tool by one caller differ in their time and id. @param {Approval | Run} call @param {string} time */
const callGist = (call, time) => [h("span", "more", `${clock(time)} · ${call.id.slice(0, 6)}`), `${callerOf(call.caller)} on ${call.server}`];

/**
 * Calls come first, since a caller waits on each. Then come each server's pins, the suspect ones first, and last what needs nobody.
 * A server's whole set is not offered under a filter, which would hide some of it.
 * @param {string} filter
 * @returns {Entry[]}
 */
export function entries(filter) {
  const matches = matcher(filter);
  /** An id is random, and so is found only by its start. @param {string} id */
  const ifBegun = (id) => (filter.toLowerCase().split(" ").some((word) => word.length > 3 && id.toLowerCase().startsWith(word)) ? id : "");
  /** @param {Approval | Run} call */
  const wanted = (call) => matches(call.server, call.tool, "call", call.state, ifBegun(call.id), callerOf(call.caller));
  /** @param {boolean} waiting */
  const requests = (waiting) => state.approvals.toReversed().filter((a) => wanted(a) && (a.state === "pending" && !a.outdated) === waiting)
    .map((a) => entry({ approval: a.id }, () => lines(a.tool, [a.repeats && tag("warning", "repeat"), approvalTag(a)], callGist(a, a.created))));
  return [
    ...requests(true),
    ...state.calls.filter(wanted).map((run) => entry({ call: run.id }, () => lines(run.tool, [tag("unknown", `outcome ${run.state}`)], callGist(run, run.started)))),
    ...[...Map.groupBy(state.pins.filter(awaits), (pin) => pin.server)].flatMap(([server, pins]) => {
      const shown = pins.filter((pin) => matches(server, pin.name, pin.summary, ifBegun(pin.observed), pin.state === "pending" ? "new" : pin.state));
      const all = { ...entry({ server }, () => [h("span", "name", server), h("span", "all", `Review all ${number(pins.length)}`)]), group: true };
      return [...(filter.trim() ? [] : [all]), ...shown.sort((a, b) => urgency(b) - urgency(a)).map(pinEntry)];
    }),
    ...requests(false),
  ];
}
