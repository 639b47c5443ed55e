// @ts-check
// A call that waits for a person: for approval, or because its outcome is open.
/** @import { Child, Detail, Subject } from "./types.js" */
/** @import { Choice } from "./decide.js" */
import { Refusal, call } from "./api.js";
import { decisionBar, frame } from "./decide.js";
import { h, notice, tag } from "./dom.js";
import { unlessReviewer } from "./pin.js";
import { holds, state } from "./state.js";
import { callerOf, moment } from "./text.js";

/** @param {Subject} subject @param {Record<string, Child>} more */
function showFacts(subject, more) {
  const facts = {
    Caller: callerOf(subject.caller),
    Class: subject.permissionClass,
    Contract: subject.contract,
    "Side effects": subject.sideEffects?.join(", "),
    Rollback: subject.rollback,
    ...more,
  };
  return h("dl", "facts", Object.entries(facts).map(([name, value]) => value && h("div", "", h("dt", "", name), h("dd", "", value))));
}

/** @param {string} id @returns {Promise<Detail>} */
export async function approvalDetail(id) {
  const current = () => state.approvals.find((approval) => approval.id === id);
  const listed = current();
  // An operator who may not see the arguments still sees what waits, and for whom.
  const approval = await call("approvals/show", { id }).catch((error) => {
    if (listed && error instanceof Refusal && error.status === 403) return { ...listed, argumentsText: undefined };
    throw error;
  });
  const { missing = [], argumentsText } = approval;

  /** @param {string} label @param {Choice["key"]} key @param {"approve" | "deny"} verb @returns {Choice} */
  const choice = (label, key, verb) => ({
    label,
    key,
    async run(reason) {
      const after = await call(`approvals/${verb}`, { id, reason });
      return `The call of ${after.tool} ${after.missing ? `still needs ${after.missing.join(" and ")}` : `is ${after.state}`}`;
    },
  });
  const barred = approval.state !== "pending" ? `This request is ${approval.state}.` : !approval.roles.some(holds) && `Deciding on this needs the role ${missing.join(" or ")}.`;

  const element = frame(
    [h("span", "name", approval.tool), tag("call", approval.state === "pending" ? "needs approval" : approval.state)],
    ["call on ", h("strong", "", approval.server), ` · asked ${moment(approval.created)}`],
    [
      showFacts(approval, {
        "Still needs": missing.join(" and "),
        Decided: approval.decisions?.map((vote) => vote.by + (vote.reason ? `: ${vote.reason}` : "")).join("\n"),
        Expires: moment(approval.expires),
      }),
      h("h2", "", "Arguments, as the server will get them"),
      argumentsText === undefined ? h("p", "barred", "Only this call's approvers and auditors see its arguments.") : h("pre", "arguments", argumentsText),
    ],
    decisionBar(["One call, with these arguments. Request ", h("code", "digest", id)], [choice("Deny", "r", "deny"), choice("Approve", "a", "approve")], barred),
  );
  return { element, stale: () => JSON.stringify(current()) !== JSON.stringify(listed) };
}

/** @param {string} id @returns {Detail} */
export function runDetail(id) {
  const current = () => state.calls.find((run) => run.id === id);
  const run = current();
  if (!run) return { element: notice("Nothing to clear", "This call has no open outcome."), stale: () => Boolean(current()) };
  /** @type {Choice} */
  const clear = { label: "Clear", key: "c", run: async (reason) => `The call of ${(await call("calls/clear", { id, reason })).tool} can be repeated` };
  const element = frame(
    [h("span", "name", run.tool), tag("unknown", `outcome ${run.state}`)],
    ["call on ", h("strong", "", run.server), ` · started ${moment(run.started)}`],
    [
      h("p", "banner", "The server may have acted on this call, in whole or in part. Find out what it did before you clear it: the same call can then run again."),
      showFacts(run, {}),
    ],
    decisionBar(["Call ", h("code", "digest", id)], [clear], unlessReviewer()),
  );
  return { element, stale: () => !current() };
}
