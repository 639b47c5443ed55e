// @ts-check
// The review of one pin.
/** @import { Detail, Key, PinEvent } from "./types.js" */
/** @import { Choice } from "./decide.js" */
import { call } from "./api.js";
import { decisionBar, frame } from "./decide.js";
import { showReview } from "./diff.js";
import { folded, h, table, tag } from "./dom.js";
import { awaits, holds, rowOf } from "./state.js";
import { abbreviate, count, moment } from "./text.js";

/** @param {string} state */
export const stateTag = (state) => tag(state, state === "pending" ? "new" : state);

export const unlessReviewer = () => !holds("reviewer") && "Deciding on this needs the role reviewer.";

/** @param {Key} key @returns {Promise<Detail>} */
export async function pinDetail(key) {
  const listed = JSON.stringify(rowOf(key));
  const [review, history] = await Promise.all([call("pins/diff", key), call("pins/history", key)]);

  /** @param {string} label @param {Choice["key"]} shortcut @param {"approve" | "reject" | "revoke"} verb @returns {Choice} */
  const choice = (label, shortcut, verb) => ({
    label,
    key: shortcut,
    async run(reason) {
      const pin = await call(`pins/${verb}`, { ...key, digest: review.to, image: review.image ?? "", version: review.version, contract: review.contract, reason });
      return `${key.name} is ${pin.state}${awaits(pin) ? ": another definition awaits review" : ""}`;
    },
  });
  const choices = [];
  if (awaits(review) && !review.imageOnly) choices.push(choice("Reject", "r", "reject"));
  if (review.state === "approved") choices.push(choice("Revoke", "r", "revoke"));
  else if (!review.flag) choices.push(choice("Approve", "a", "approve"));

  const changed = review.from && review.changes.length > 0;
  const element = frame(
    [h("span", "name", key.name), stateTag(review.state)],
    [`${key.kind} on `, h("strong", "", key.server), changed && ` · ${count(review.changes.length, "change")} since approval`],
    [...showReview(review), history.length > 0 && folded("History", () => showHistory(history))],
    decisionBar(["Definition ", h("code", "digest", review.to), review.image && " for image ", review.image && h("code", "digest", review.image)], choices, unlessReviewer()),
  );
  return { element, stale: () => JSON.stringify(rowOf(key)) !== listed };
}

/** @param {PinEvent[]} history */
function showHistory(history) {
  const rows = history.toReversed().map((e) =>
    h("tr", "", [moment(e.at), e.action, h("code", "", abbreviate(e.digest ?? "")), e.by, e.reason ?? e.changes?.join("; ")].map((cell) => h("td", "", cell))));
  return table("Time, Action, Digest, By, Reason", h("tbody", "", rows));
}
