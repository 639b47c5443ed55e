// @ts-check
// The review of all that awaits it on one server, under one digest.
/** @import { Detail, Review } from "./types.js" */
/** @import { Choice } from "./decide.js" */
import { call } from "./api.js";
import { decisionBar, frame } from "./decide.js";
import { isWarning, mention, showReview } from "./diff.js";
import { h, notice, tag } from "./dom.js";
import { LongList } from "./list.js";
import { stateTag, unlessReviewer } from "./pin.js";
import { awaits, state } from "./state.js";
import { abbreviate, count, number } from "./text.js";

/** @param {Review} review */
const suspect = (review) => review.findings.some(isWarning);

/** @param {string} server @returns {Promise<Detail>} */
export async function serverDetail(server) {
  const waiting = () => JSON.stringify(state.pins.filter((pin) => pin.server === server && awaits(pin)));
  const listed = waiting();
  const { digest, image, reviews, unmatched } = await call("review/show", { server });
  const stale = () => waiting() !== listed;
  if (reviews.length === 0) return { element: notice("Nothing awaits review", `There is nothing to decide on ${server}.`), stale };

  const list = new LongList(h("div", "members"), showMember, 12);
  list.show(reviews.toSorted((a, b) => Number(suspect(b)) - Number(suspect(a))));

  /** @param {string} label @param {Choice["key"]} key @param {"approve" | "reject"} verb @param {string} done @returns {Choice} */
  const choice = (label, key, verb, done) => ({
    label,
    key,
    run: async (reason) => `${done} ${count((await call(`review/${verb}`, { server, digest, reason })).length, "definition")} on ${server}`,
  });
  const held = reviews.filter((review) => !review.flag && !review.noLongerServed).length;
  const changed = reviews.filter((review) => !review.imageOnly).length;
  const choices = [];
  if (changed > 0) choices.push(choice(changed < reviews.length ? `Reject the ${number(changed)} changed` : `Reject all ${number(changed)}`, "r", "reject", "Rejected"));
  if (held > 0) choices.push(choice(`Approve all ${number(held)}`, "a", "approve", "Approved"));

  const element = frame(
    [h("span", "name", server)],
    [`${count(reviews.length, "definition")} to review, those with warnings first`],
    [showTotals(reviews), ...unmatched.map((setting) => h("p", "banner", `Nothing that is served matches ${mention(setting)}.`)), list.element],
    decisionBar(["This set ", h("code", "digest", digest), image && " for image ", image && h("code", "digest", image)], choices, unlessReviewer()),
  );
  return { element, stale };
}

/** @param {Review[]} reviews */
function showTotals(reviews) {
  const totals = new Map([["warning", reviews.filter(suspect).length], ["pending", 0]]);
  for (const review of reviews) {
    for (const word of review.from ? new Set(review.changes.map((change) => change.class)) : ["pending"]) {
      totals.set(word, (totals.get(word) ?? 0) + 1);
    }
  }
  /** @type {Record<string, string>} */
  const labels = { warning: "with warnings", pending: "new" };
  return h("p", "totals", [...totals].map(([word, n]) => n > 0 && tag(word, `${number(n)} ${labels[word] ?? word}`)));
}

/** @param {Review} review */
function showMember(review) {
  const title = h("h2", "", h("span", "name", review.name), review.kind !== "tool" && tag(review.kind), stateTag(review.state), h("code", "path", abbreviate(review.to)));
  return h("section", "member", title, showReview(review));
}
