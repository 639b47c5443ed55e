// @ts-check
// One review: its findings, and each change side by side.
/** @import { Change, Child, Finding, Mention, Review } from "./types.js" */
import { folded, h, tag } from "./dom.js";
import { count, sentence } from "./text.js";

// More would push the changes out of a laptop's window. The most severe come first.
const openWarnings = 3;

/** @param {Review} review @returns {Child[]} */
export function showReview(review) {
  if (review.flag) return showNotes(review);
  const { definition, diff } = review;
  const compared = Boolean(review.from) && review.changes.length > 0;
  return [
    ...showNotes(review),
    ...showEvidence(compared ? review.changes : [], review.findings, compared ? diff : "", !compared && showDefinition(definition ?? review.changes[0]?.after ?? "")),
    !compared && review.changes.length > 1 && showChanges(review.changes.slice(1)),
    review.varies && showVaries(review.varies),
    compared && definition && folded("Whole definition", () => showDefinition(definition)),
  ];
}

/** What a reviewer must know beside a definition's changes. @param {Review} review @returns {Child[]} */
export function showNotes({ flag, noLongerServed, schemaFault, undeclared = [], origin }) {
  /** @param {Mention[]} mentions */
  const named = (mentions) => mentions.map(({ what, name, where }) => `the ${what} "${name}" (${where})`).join(" and ");
  const relation = origin && `It ${origin.listed ? "looks like a copy of" : "was most likely"} ${origin.name}`;
  const notes = [
    flag && `toolpin does not hold this definition (${flag}), so it can only be rejected.`,
    noLongerServed && "The server no longer serves this definition. It is not the newest one.",
    schemaFault && `Calls will be denied, and the tool hidden, because a schema cannot be used: ${schemaFault}`,
    ...undeclared,
    origin?.frees?.length ? `${relation}. Approving it frees it from ${named(origin.frees)}.` : origin?.settings?.length && `${relation}, which ${named(origin.settings)} covers.`,
  ];
  return notes.map((note) => typeof note === "string" && note && h("p", "banner", note));
}

/**
 * @param {Change[]} changes
 * @param {Finding[]} findings
 * @param {string} [diff] The unified diff.
 * @param {Child} [instead] What stands in the changes' place.
 * @returns {Child[]}
 */
export function showEvidence(changes, findings, diff, instead) {
  const warnings = findings.filter(isWarning);
  return [
    showFindings(warnings.slice(0, openWarnings)),
    foldFindings(warnings.slice(openWarnings), "more warning"),
    changes.length > 0 ? showChanges(changes) : instead,
    foldFindings(findings.filter((finding) => !isWarning(finding)), "note"),
    diff && folded("Unified diff", () => showUnified(diff)),
  ];
}

/** @param {NonNullable<Review["varies"]>} entries */
export const showVaries = (entries) =>
  h("div", "definition",
    h("p", "side", "The same text keeps changing. If that is by design, add this to the tool in the config:"),
    h("pre", "", ["varies:", ...entries.map((entry) => `  - ${JSON.stringify(entry)}`)].join("\n")));

/** @param {Finding} finding */
export const isWarning = (finding) => finding.severity !== "info";

/** @param {Finding[]} findings */
const showFindings = (findings) => findings.length > 0 && h("ul", { class: "findings", "aria-label": "Scan findings" }, findings.map(showFinding));

/** @param {Finding[]} findings @param {string} noun */
function foldFindings(findings, noun) {
  const rules = [...new Set(findings.map((finding) => finding.rule))].join(", ");
  return findings.length > 0 && folded(`${count(findings.length, noun)}: ${rules}`, () => h("div", "", showFindings(findings)));
}

/** @param {Finding} finding */
function showFinding({ severity, message, rule, path, excerpt }) {
  return h("li", { "data-tag": severity },
    tag(severity),
    h("div", "", h("p", "", message), excerpt && h("q", "", excerpt)),
    h("code", "path", `${rule} ${path}`));
}

/** @param {Change[]} changes */
function showChanges(changes) {
  const legend = h("div", "sides legend", h("span", "", "Last approved"), h("span", "", "Under review"));
  return h("div", "changes", changes.some((change) => !change.told) && legend, changes.map(showChange));
}

/** Makes a changed line's end or tab show. @param {string} text */
const withSpacing = (text) => text.replace(/\\u000d(?=\n|$)/g, "␍").replaceAll("\n", "↵\n").replaceAll("\\u0009", "⇥");

/** @param {Change} change */
function showChange(change) {
  const spans = change.words ?? [{ removed: change.before, added: change.after }];
  const prose = change.class === "text" || change.class === "whitespace";
  /** @param {"del" | "ins"} mark @param {"removed" | "added"} part @param {string} whole */
  const side = (mark, part, whole) =>
    whole === ""
      ? h("div", "side absent", "not set")
      : h("div", `side ${part}${change.words ? "" : " whole"}`, spans.map((span) => span.same ?? (span[part] && h(mark, "", prose && change.words ? withSpacing(span[part]) : span[part]))));
  return h("section", "change",
    h("header", "", tag(change.class), h("p", "said", sentence(change.sentence)), h("code", "path", change.path)),
    !change.told && h("div", prose ? "sides" : "sides code", side("del", "removed", change.before), side("ins", "added", change.after)));
}

/**
 * Shows the description as prose, above the exact text.
 * @param {string} text
 */
function showDefinition(text) {
  let prose;
  try {
    const value = JSON.parse(text);
    prose = typeof value === "string" ? value : (value.frontmatter ?? value).description;
  } catch {
    // Instructions can come as their own text.
  }
  return h("div", "definition", typeof prose === "string" && prose && h("p", "side", prose), h("pre", "", text));
}

/** @param {string} diff */
function showUnified(diff) {
  const marks = /** @type {const} */ ({ "+": "ins", "-": "del" });
  return h("pre", "unified", diff.trimEnd().split("\n").map((line) => h(marks[/** @type {"+" | "-"} */ (line[0])] ?? "span", "", line)));
}
