// @ts-check
// One audit record: a row, which opens what else is known of its call.
/** @import { AuditRecord, Child } from "./types.js" */
import { call, messageOf } from "./api.js";
import { facts, h, row, tag } from "./dom.js";
import { address, amended } from "./route.js";
import { callerOf, moment, number } from "./text.js";

/** @param {string} part @param {string | undefined} value @param {Child} label Returns a link that narrows the search to a value. */
const narrowing = (part, value, label = value) => value && h("a", { href: amended({ [part]: value }), tabindex: "-1" }, label);

/** @param {AuditRecord} r */
export function showRecord(r) {
  const word = r.decision ?? r.action ?? r.outcome ?? r.event;
  const label = tag(word, word.replaceAll("_", " "));
  const opener = h("button", { class: "opens", "aria-expanded": "false" }, moment(r.time));
  const line = row([
    [opener],
    [narrowing("decision", r.decision, label) || label, (r.count ?? 0) > 1 && ` × ${number(r.count ?? 0)}`],
    [h("span", "name", narrowing("tool", r.tool) || r.method)],
    [narrowing("server", r.server)],
    [r.operator ?? (narrowing("caller", r.user ?? r.agent ?? r.tenant, callerOf(r)) || (r.decisionId ? callerOf(r) : "toolpin"))],
    [narrowing("reason", r.reason, h("code", "", r.reason)), " ", r.note ?? (r.to && `now ${r.to}`)],
  ]);
  line.classList.add("record");
  const cell = h("td", { colspan: "6" });
  const story = h("tr", "story", cell);
  opener.addEventListener("click", async () => {
    opener.ariaExpanded = String(!story.isConnected);
    if (story.isConnected) return story.remove();
    line.after(story);
    cell.replaceChildren(tell(r, [], r.decisionId && "…"));
    if (!r.decisionId) return;
    // A call's other records can be in another replica's log.
    const since = new Date(Date.parse(r.time) - (r.event === "decision" ? 60e3 : 86_400e3)).toISOString();
    await call("audit/search", { filter: { DecisionID: r.decisionId, Since: since } }).then(
      ({ records }) => cell.replaceChildren(tell(r, records, r.decision === "allow" ? "none recorded yet" : r.decision === "deny" && "not run")),
      (error) => cell.replaceChildren(tell(r, [], `cannot be read: ${messageOf(error)}`)));
  });
  return line;
}

/** @param {AuditRecord} r @param {AuditRecord[]} related Those of the same call, the newest first. @param {Child} noOutcome */
function tell(r, related, noOutcome) {
  const all = [r, ...related];
  const ended = all.find((other) => other.event === "outcome");
  const approval = all.find((other) => other.approval)?.approval;
  const approvers = all.find((other) => other.approvers)?.approvers;
  /** @param {string | undefined} id */
  const byId = (id) => id && h("a", { href: address({ view: "activity", event: "any", id }) }, h("code", "", id));
  return facts({
    Cause: r.detail,
    Outcome: ended ? [ended.outcome, ended.reason, ended !== r && ended.detail, ended.durationMs && `after ${number(ended.durationMs)} ms`].filter(Boolean).join(" · ") : noOutcome,
    Approval: approval && h("a", { href: address({ approval }) }, h("code", "", approval), approvers && ` by ${approvers.join(" and ")}`),
    Changes: r.changes?.join("\n"),
    "Config line": r.config,
    "Lifted by": r.setting,
    Hidden: r.names?.join(", "),
    Method: r.method,
    Contract: r.contract,
    Definition: r.digest && h("code", "", r.digest),
    "Decision id": byId(r.decisionId),
    "Trace id": byId(all.find((other) => other.traceId)?.traceId),
    "Only this": h("span", "", ["reason", "tool", "server"].map((part) => {
      const value = r[/** @type {"reason" | "tool" | "server"} */ (part)];
      return value && h("a", { class: "only", href: amended({ [part]: value }) }, part);
    }), (r.user ?? r.agent) && h("a", { class: "only", href: amended({ caller: r.user ?? r.agent ?? null }) }, "caller")),
  });
}
