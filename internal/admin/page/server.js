// @ts-check
// The review of a release: all that awaits it on one server, under one digest.
/** @import { Child, Detail, Member, Release, Review, Section } from "./types.js" */
/** @import { Choice } from "./decide.js" */
import { call } from "./api.js";
import { decisionBar, frame } from "./decide.js";
import { isWarning, showEvidence, showNotes, showReview, showVaries } from "./diff.js";
import { folded, h, notice, tag } from "./dom.js";
import { LongList } from "./list.js";
import { stateTag, unlessReviewer } from "./pin.js";
import { awaits, state } from "./state.js";
import { abbreviate, count, number, sentence } from "./text.js";

/** How many names of a list stand open. */
const openNames = 24;

/** @param {{ kind: string, name: string }} member @param {string} digest */
const idOf = ({ kind, name }, digest) => JSON.stringify([kind, name, digest]);

/** What a reader has seen of a review: the definition, and the setup that its approval is for. @param {Review} review */
const sightOf = (review) => JSON.stringify([idOf(review, review.to), review.image, review.version, review.contract]);

/** @param {Review} review @returns {Member} */
const memberOf = ({ kind, name, to }) => ({ kind, name, digest: to });

/** @param {Member} member */
const labelOf = ({ kind, name, was, argument }) => [
  was && `${was} → `, kind !== "tool" && `${kind} `, h("span", "name", name), argument && ` (argument ${argument})`,
];

/** The names that a decision leaves as they are. A box beside each mention of a name keeps it in. */
class Exceptions extends EventTarget {
  /** @param {Set<string>} names */
  constructor(names) {
    super();
    this.names = names;
  }

  /** @param {Member} member */
  box(member) {
    const box = h("input", { type: "checkbox" });
    const follow = () => (box.checked = !this.names.has(member.name));
    follow();
    this.addEventListener("change", follow);
    box.addEventListener("change", () => {
      if (box.checked) this.names.delete(member.name);
      else this.names.add(member.name);
      this.dispatchEvent(new Event("change"));
    });
    return h("label", "chip", box, h("span", "", labelOf(member)));
  }
}

/** @param {Member[]} members @param {(member: Member) => HTMLElement} show */
function showNames(members, show) {
  const rest = members.slice(openNames);
  return h("div", "names", members.slice(0, openNames).map(show), rest.length > 0 && folded(`${number(rest.length)} more`, () => h("div", "names", rest.map(show))));
}

/** @param {Release} release @param {Exceptions} exceptions */
function showSummary({ summary, unmatched, reviews }, exceptions) {
  /** @param {Member} member */
  const plain = (member) => h("span", "chip", h("span", "", labelOf(member)));
  /** @param {Member} member */
  const box = (member) => exceptions.box(member);
  /** @param {string} word @param {string} label @param {Member[]} members @param {(member: Member) => HTMLElement} show */
  const line = (word, label, members, show = box) =>
    members.length > 0 && h("div", "", h("dt", "", tag(word, `${number(members.length)} ${label}`)), h("dd", "", showNames(members, show)));
  /** @param {(review: Review) => unknown} test */
  const those = (test) => reviews.filter((review) => !review.noLongerServed && test(review)).map(memberOf);
  return [
    ...(unmatched ?? []).map((u) => h("p", "banner", `The ${u.what} `, h("code", "", u.name), ` (${u.where}) matches no ${u.kind} that the server lists.`, u.near && ` It may mean ${u.near}.`)),
    h("dl", "totals",
      line("warning", "with warnings", those((review) => review.findings.some(isWarning))),
      line("warning", "freed from a rule or contract", those((review) => review.origin?.frees?.length)),
      line("warning", "with an unusable schema", those((review) => review.schemaFault)),
      summary.gains.map(({ power, members }) => line("widened", `· ${power}`, members)),
      line("pending", "new", summary.new),
      line("text", "renamed", summary.renamed),
      line("drifted", "changed", summary.changed),
      line("gone", "gone", summary.gone, plain),
      line("gone", "no longer served, and left out", summary.noLongerServed, plain)),
  ];
}

/** @param {Review} review @param {Exceptions} exceptions @param {Child[]} body */
function showMember(review, exceptions, body) {
  const name = review.noLongerServed ? h("span", "name", review.name) : exceptions.box({ ...memberOf(review), was: review.origin?.listed ? undefined : review.origin?.name });
  return h("section", "member", h("h2", "", name, stateTag(review.state), h("code", "path", abbreviate(review.to))), body);
}

/** @param {Section} section @param {Map<string, Review>} reviews @param {Exceptions} exceptions */
function showSection({ members, changes, findings }, reviews, exceptions) {
  const review = members.length === 1 && reviews.get(idOf(members[0], members[0].digest));
  if (review) return showMember(review, exceptions, [...showNotes(review), ...showEvidence(changes, findings, review.diff), review.varies && showVaries(review.varies)]);
  const title = h("h2", "", `Shared by ${count(members.length, "definition")}`);
  return h("section", "member", title, showNames(members, (member) => exceptions.box(member)), showEvidence(changes, findings));
}

/**
 * @param {string} server
 * @param {Detail} [before] What the reader saw last. What has changed since comes first, and their exceptions stay.
 * @returns {Promise<Detail>}
 */
export async function serverDetail(server, before) {
  const waiting = () => JSON.stringify(state.pins.filter((pin) => pin.server === server && awaits(pin)));
  const listed = waiting();
  const release = await call("review/show", { server });
  const { digest, image } = release;
  const stale = () => waiting() !== listed;
  if (release.reviews.length === 0) return { element: notice("Nothing awaits review", `There is nothing to decide on ${server}.`), stale };

  const reviews = new Map(release.reviews.map((review) => [idOf(review, review.to), review]));
  const names = new Set(release.reviews.map((review) => review.name));
  const exceptions = new Exceptions(new Set([...(before?.except ?? [])].filter((name) => names.has(name))));
  const news = release.reviews.filter((review) => before?.seen?.has(sightOf(review)) === false);
  /** @type {LongList<() => HTMLElement>} */
  const list = new LongList(h("div", "members"), (build) => build(), 12);
  list.show(release.sections.map((section) => () => showSection(section, reviews, exceptions)));
  const latest = new LongList(h("div", ""), (/** @type {Review} */ review) => showMember(review, exceptions, showReview(review)), 12);
  latest.show(news);

  /** @param {"approve" | "reject"} verb */
  const affected = (verb) => release.reviews.filter((review) =>
    !exceptions.names.has(review.name) && (verb === "approve" ? !review.flag && !review.noLongerServed : !review.imageOnly));
  /** @param {string} word @param {Choice["key"]} key @param {"approve" | "reject"} verb @param {string} done @returns {Choice} */
  const choice = (word, key, verb, done) => ({
    get label() {
      const n = affected(verb).length;
      return n === reviews.size ? `${word} all ${number(n)}` : `${word} ${number(n)} of ${number(reviews.size)}`;
    },
    key,
    async run(reason) {
      const decided = await call(`review/${verb}`, { server, digest, except: [...exceptions.names], reason });
      return `${done} ${count(decided.length, "definition")} on ${server}`;
    },
    async happened() {
      const [first] = affected(verb);
      // The history alone can tell of an approval for an earlier setup.
      const isWaiting = (await call("review/show", { server })).reviews.some((review) => idOf(review, review.to) === idOf(first, first.to));
      const last = (await call("pins/history", { server, kind: first.kind, name: first.name })).findLast((event) => event.digest === first.to);
      return !isWaiting && last?.action === verb && last.by === state.operator.name && `${done} ${count(affected(verb).length, "definition")} on ${server}`;
    },
  });
  const choices = [choice("Reject", "r", "reject", "Rejected"), choice("Approve", "a", "approve", "Approved")]
    .filter(({ key }) => release.reviews.some((review) => (key === "a" ? !review.flag : !review.imageOnly)));
  const bar = decisionBar(["This set ", h("code", "digest", digest), image && " for image ", image && h("code", "digest", image)], choices, unlessReviewer());
  exceptions.addEventListener("change", () => bar.dispatchEvent(new Event("relabel")));

  const element = frame(
    [h("span", "name", server)],
    sentence(`${count(reviews.size, "definition")} to review, the riskiest first. Clear a name's box to leave it out.`),
    [
      news.length > 0 && h("section", "news", h("p", "banner", `Changed since you last looked: ${count(news.length, "definition")}`), latest.element),
      ...showSummary(release, exceptions),
      list.element,
    ],
    bar,
  );
  return { element, stale, seen: new Set(release.reviews.map(sightOf)), except: exceptions.names };
}
