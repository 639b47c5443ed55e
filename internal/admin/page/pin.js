// @ts-check
// The review of one pin.
/** @import { Detail, Key, PinEvent, Review, Row } from "./types.js" */
/** @import { Choice } from "./decide.js" */
import { call } from "./api.js";
import { decisionBar, frame } from "./decide.js";
import { showReview } from "./diff.js";
import { folded, h, row, table, tag } from "./dom.js";
import { awaits, holds, rowOf, state } from "./state.js";
import { abbreviate, count, moment, number } from "./text.js";

/** @param {string} state */
export const stateTag = (state) => tag(state, state === "pending" ? "new" : state);

export const unlessReviewer = () => !holds("reviewer") && "Deciding on this needs the role reviewer.";

const pasts = { approve: "Approved", reject: "Rejected", revoke: "Revoked" };

/** Says what a decision did, and how the pin stands if that does not follow. @param {keyof typeof pasts} verb @param {Row} pin */
function outcomeOf(verb, pin) {
  const name = pin.name || pin.kind;
  if (pin.state === (verb === "approve" ? "approved" : "rejected")) return `${name} is ${pin.state}`;
  const standing = awaits(pin) ? "Another awaits review" : `The one that the server lists is ${pin.state}`;
  return `${pasts[verb]} that definition of ${name}. ${standing}.`;
}

/** @param {Key} key @returns {Promise<Detail>} */
export async function pinDetail(key) {
  const listed = JSON.stringify(rowOf(key));
  const [review, history] = await Promise.all([call("pins/diff", key), call("pins/history", key)]);
  const { image = "", version, contract, standing } = review;

  /** @param {string} label @param {Choice["key"]} shortcut @param {keyof typeof pasts} verb @returns {Choice} */
  const choice = (label, shortcut, verb) => ({
    label,
    key: shortcut,
    run: async (reason) => outcomeOf(verb, await call(`pins/${verb}`, { ...key, digest: review.to, image, version, contract, standing, reason })),
    async happened() {
      const news = (await call("pins/history", key)).filter((event) => !history.some((old) => old.at === event.at));
      const isOwn = news.some((event) => event.action === verb && event.by === state.operator.name && (event.digest ?? review.to) === review.to);
      return isOwn && `${pasts[verb]} that definition of ${key.name || key.kind}`;
    },
  });
  const ruling = review.versions.find(({ digest }) => digest === review.to);
  const choices = [];
  if (!review.imageOnly && (awaits(review) || ruling?.ruling === "unreviewed")) choices.push(choice("Reject", "r", "reject"));
  const revocable = review.state === "approved" ? review.versions.filter((one) => one.ruling === "approved").length : 0;
  if (review.state === "approved") choices.push(choice(revocable > 1 ? `Revoke all ${number(revocable)} approvals` : "Revoke", "r", "revoke"));
  else if (!review.flag) choices.push(choice(ruling?.ruling === "rejected" ? "Approve after all" : "Approve", "a", "approve"));

  const changed = review.from && review.changes.length > 0;
  const element = frame(
    [h("span", "name", key.name || key.kind), stateTag(review.state)],
    [`${key.kind} on `, h("strong", "", key.server), changed && ` · ${count(review.changes.length, "change")} since ${review.fromRevoked ? "the approval that was revoked" : "approval"}`],
    [
      ruling?.ruling === "rejected" && h("p", "banner refused", `This definition was ${wordFor(ruling)} by ${ruling.by}, ${moment(ruling.at ?? "")}`, ruling.reason ? `: ${ruling.reason}` : "."),
      ...showReview(review),
      ...showOthers(review, revocable > 1),
      history.length > 0 && folded("History", () => showHistory(history)),
    ],
    decisionBar(["Definition ", h("code", "digest", review.to), image && " for image ", image && h("code", "digest", image), version && ` at version ${version}`], choices, unlessReviewer()),
  );
  return { element, stale: () => JSON.stringify(rowOf(key)) !== listed };
}

/** @param {Review["versions"][0]} version */
const wordFor = ({ ruling, revoked }) => (revoked ? "revoked" : ruling);

/** Lists the name's other definitions. @param {Review} review @param {boolean} areAffected Whether the choice on offer falls on some of them too. */
function showOthers({ versions, to, from, fromRevoked }, areAffected) {
  const others = versions.filter(({ digest }) => digest !== to);
  if (!areAffected && others.every(({ digest, served }) => digest === from && !fromRevoked && !served)) return [];
  return [
    h("h2", "", `Other definitions of this name, ${areAffected ? "whose approvals are revoked with this one" : "which stay as they are"}`),
    h("ul", "votes others", others.toReversed().map((version) => h("li", "", tag(wordFor(version)), h("span", "",
      h("code", "", abbreviate(version.digest)), version.served && " is the one that the server listed last",
      version.by && version.at && ` · by ${version.by}, ${moment(version.at)}`, version.reason && h("q", "", version.reason))))),
  ];
}

/** @param {PinEvent[]} history */
function showHistory(history) {
  const rows = history.toReversed().map((e) =>
    row([[moment(e.at)], [tag(e.action)], [h("code", "", abbreviate(e.digest ?? ""))], [e.by], [e.reason ?? e.changes?.join("; ")]]));
  return table("Time, Action, Digest, By, Reason", h("tbody", "", rows));
}
