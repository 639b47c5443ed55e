// @ts-check
// A call that waits for a person: for approval, or because its outcome is open.
/** @import { Approval, Child, Detail, Subject } from "./types.js" */
/** @import { Choice } from "./decide.js" */
import { Refusal, call } from "./api.js";
import { decisionBar, frame } from "./decide.js";
import { facts, h, notice, tag } from "./dom.js";
import { unlessReviewer } from "./pin.js";
import { address } from "./route.js";
import { holds, refresh, state } from "./state.js";
import { callerOf, moment } from "./text.js";

/** @param {Approval} a */
export function approvalTag(a) {
  if (a.outdated) return tag("outdated");
  return a.state === "pending" ? tag("call", "needs approval") : tag(a.state, a.state === "approved" ? "approved, unused" : a.state);
}

/** @param {string} id */
const activityOf = (id) => h("a", { href: address({ view: "activity", event: "any", period: "all", id }) }, id);

/** @param {Subject} subject @param {Record<string, Child>} more */
const showFacts = (subject, more) => facts({
  Caller: callerOf(subject.caller),
  Class: subject.permissionClass,
  Contract: subject.contract,
  "Side effects": subject.sideEffects?.join(", "),
  Rollback: subject.rollback,
  ...more,
});

/** @param {string | undefined} description */
const showDescription = (description) => (description ? [h("h2", "", "What the server says of this tool"), h("p", "description", description)] : []);

/** @param {Approval} approval */
function showVotes({ decisions, missing = [] }) {
  const votes = (decisions ?? []).map((vote) => h("li", "",
    tag(vote.approves ? "approved" : "denied"), h("span", "", h("strong", "", vote.by), ` as ${vote.roles?.join(" or ")}, ${moment(vote.at)}`, vote.reason && h("q", "", vote.reason))));
  const open = missing.map((role) => h("li", "", tag("missing"), h("span", "", "someone with the role ", h("strong", "", role))));
  return [h("h2", "", "Approvals"), h("ul", "votes", votes, open)];
}

/** @param {string} title @param {string | undefined} text @param {string} absent */
const showArguments = (title, text, absent) => [h("h2", "", title), text === undefined ? h("p", "barred", absent) : h("pre", "arguments", text)];

const onlyApprovers = "Only this call's approvers and auditors see its arguments.";

/** @param {Approval} a */
const standingOf = (a) => `The call of ${a.tool} ${a.missing ? `still needs ${a.missing.join(" and ")}` : `is ${a.state}`}`;

/** @param {string} id @returns {Promise<Detail>} */
export async function approvalDetail(id) {
  const current = () => state.approvals.find((approval) => approval.id === id);
  const listed = current();
  // An operator who may not see the arguments still sees what waits, and for whom.
  const approval = await call("approvals/show", { id }).catch((error) => {
    if (listed && error instanceof Refusal && error.status === 403) return { ...listed, argumentsText: undefined, description: undefined };
    throw error;
  });
  const { missing = [], outdated, repeats } = approval;

  /** @param {string} label @param {Choice["key"]} key @param {"approve" | "deny"} verb @param {string} [barred] @returns {Choice} */
  const choice = (label, key, verb, barred) => ({
    label,
    key,
    barred,
    run: async (reason) => standingOf(await call(`approvals/${verb}`, { id, reason })),
    async happened() {
      const now = await call("approvals/show", { id });
      const news = now.decisions?.slice(approval.decisions?.length ?? 0) ?? [];
      return news.some((vote) => vote.by === state.operator.name && vote.approves === (verb === "approve")) && standingOf(now);
    },
  });
  const choices = approval.state === "approved"
    ? [choice("Take the approval back", "r", "deny")]
    : [choice("Deny", "r", "deny"), choice("Approve", "a", "approve", outdated ? "Approving this would have no effect." : approval.barred && `You cannot approve this: ${approval.barred}.`)];
  const isLive = approval.state === "pending" || approval.state === "approved";
  const barred = isLive ? !approval.roles.some(holds) && `Deciding on this needs the role ${(missing.length ? missing : approval.roles).join(" or ")}.` : `This request is ${approval.state}.`;

  const element = frame(
    [h("span", "name", approval.tool), approvalTag(approval)],
    ["call on ", h("strong", "", approval.server), ` · asked ${moment(approval.created)}`],
    [
      outdated && h("p", "banner", `No call can use this request, since ${outdated}. A repeat of the call opens another.`),
      repeats && h("p", "banner repeats", `This call may already have run. The same one, with the same arguments, started ${moment(repeats.started)} and its outcome was ${repeats.state}: `, activityOf(repeats.id)),
      showFacts(approval, { Expires: isLive && moment(approval.expires), "Used by": approval.usedBy && activityOf(approval.usedBy) }),
      ...showDescription(approval.description),
      ...showVotes(approval),
      ...showArguments("Arguments, as the server will get them", approval.argumentsText, onlyApprovers),
    ],
    decisionBar(["One call, with these arguments. Request ", h("code", "digest", id)], choices, barred),
  );
  element.classList.add("call");
  return { element, stale: () => JSON.stringify(current()) !== JSON.stringify(listed) };
}

/** @type {Record<string, string>} */
const causes = {
  lost: "toolpin stopped, or lost its store, while the call ran",
  timeout: "no reply came in the time that the contract allows",
};

/** @param {string} id @returns {Promise<Detail>} */
export async function runDetail(id) {
  const isOpen = () => state.calls.some((run) => run.id === id);
  if (!isOpen()) return { element: notice("Nothing to clear", "This call has no open outcome. Its records: ", activityOf(id)), stale: isOpen };
  const run = await call("calls/inspect", { id });
  const cleared = `The call of ${run.tool} can be repeated`;
  /** @type {Choice} */
  const clear = {
    label: "Clear",
    key: "c",
    run: (reason) => call("calls/clear", { id, reason }).then(() => cleared),
    happened: () => refresh().then(() => !isOpen() && "This call's outcome is no longer open"),
  };
  const cause = run.cause ?? (run.state === "partial" ? "the tool failed after it had reported progress" : "not recorded");
  const element = frame(
    [h("span", "name", run.tool), tag("unknown", `outcome ${run.state}`)],
    ["call on ", h("strong", "", run.server), ` · started ${moment(run.started)}`],
    [
      h("p", "banner", "The server may have acted on this call, in whole or in part. Find out what it did before you clear it: the same call can then run again."),
      showFacts(run, { Cause: Object.hasOwn(causes, cause) ? causes[cause] : cause.replace(/^(?:http_)?(\d{3})$/, "the response had the HTTP status $1, and no result"), Records: activityOf(id), Request: run.approval && h("a", { href: address({ approval: run.approval }) }, run.approval) }),
      ...showDescription(run.description),
      ...(run.request ? showVotes(run.request) : []),
      ...showArguments("Arguments, as the server got them", run.argumentsText, run.withheld ? onlyApprovers : "They were not kept. A checkpoint in the contract keeps them."),
    ],
    decisionBar(["Call ", h("code", "digest", id)], [clear], unlessReviewer()),
  );
  element.classList.add("call");
  return { element, stale: () => !isOpen() };
}
