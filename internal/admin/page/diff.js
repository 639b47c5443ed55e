// @ts-check
// One review: its findings, and each change side by side.
/** @import { Change, Child, Finding, Mention, Review } from "./types.js" */
import { folded, h, tag } from "./dom.js";
import { count } from "./text.js";

// More would push the changes out of a laptop's window. The most severe come first.
const openWarnings = 3;

/** @param {Review} review @returns {Child[]} */
export function showReview(review) {
  if (review.flag) return [h("p", "banner", `toolpin does not hold this definition (${review.flag}), so it can only be rejected.`)];
  const { definition, diff } = review;
  const compared = Boolean(review.from) && review.changes.length > 0;
  const warnings = review.findings.filter(isWarning);
  return [
    review.schemaFault && h("p", "banner", `Calls will be denied, because a schema cannot be used: ${review.schemaFault}`),
    review.noLongerServed && h("p", "banner", "This definition is no longer served, so approving all leaves it out."),
    review.origin?.frees && h("p", "banner", `This looks like ${review.origin.name} under a new name. Approval frees it from ${review.origin.frees.map(mention).join(" and ")}.`),
    showFindings(warnings.slice(0, openWarnings)),
    foldFindings(warnings.slice(openWarnings), "more warning"),
    compared ? showChanges(review.changes) : showDefinition(definition ?? review.changes[0]?.after ?? ""),
    !compared && review.changes.length > 1 && showChanges(review.changes.slice(1)),
    review.varies && showVaries(review.varies),
    foldFindings(review.findings.filter((finding) => !isWarning(finding)), "note"),
    compared && definition && folded("Whole definition", () => showDefinition(definition)),
    compared && diff && folded("Unified diff", () => showUnified(diff)),
  ];
}

/** @param {NonNullable<Review["varies"]>} entries */
const showVaries = (entries) =>
  h("div", "definition",
    h("p", "", "The same text keeps changing. If that is by design, add this to the tool in the config:"),
    h("pre", "", ["varies:", ...entries.map((entry) => `  - ${JSON.stringify(entry)}`)].join("\n")));

/** @param {Mention} setting */
export const mention = ({ what, name, where }) => `the ${what} "${name}" (${where})`;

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
  const legend = h("div", "sides legend", h("span", "", "Approved"), h("span", "", "Observed"));
  return h("div", "changes", changes.some((change) => !change.told) && legend, changes.map(showChange));
}

/** @param {Change} change */
function showChange(change) {
  const spans = change.words ?? [{ removed: change.before, added: change.after }];
  const prose = change.class === "text" || change.class === "whitespace";
  /** @param {"del" | "ins"} mark @param {"removed" | "added"} part @param {string} whole */
  const side = (mark, part, whole) =>
    whole === ""
      ? h("div", "side absent", "not set")
      : h("div", `side ${part}${change.words ? "" : " whole"}`, spans.map((span) => span.same ?? (span[part] && h(mark, "", span[part].replaceAll("\n", prose && change.words ? "↵\n" : "\n")))));
  return h("section", "change",
    h("header", "", tag(change.class), h("h3", "", sentence(change.sentence)), h("code", "path", change.path)),
    !change.told && h("div", prose ? "sides" : "sides code", side("del", "removed", change.before), side("ins", "added", change.after)));
}

/**
 * Sets the names in one of toolpin's sentences as code.
 * @param {string} text
 */
export const sentence = (text) => text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? h("code", "", part) : part));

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
