// @ts-check
// A bar chart of allowed and denied calls. Each bar and each total leads to its records.
/** @import { Bucket } from "./types.js" */
import { h } from "./dom.js";
import { amended } from "./route.js";
import { clock, number } from "./text.js";

const series = /** @type {const} */ ([["allowed", "allowed", "allow"], ["denied", "denied", "deny"], ["wouldDeny", "would be denied", "would_deny"]]);

/** @param {Bucket[]} buckets @param {number} minutes How long each is. */
export function chart(buckets, minutes) {
  const peak = Math.max(1, ...buckets.map((b) => b.allowed + b.denied + b.wouldDeny));
  const totals = series
    .map(([key, label, decision]) => ({ key, label, decision, sum: buckets.reduce((sum, bucket) => sum + bucket[key], 0) }))
    .filter(({ key, sum }) => key !== "wouldDeny" || sum > 0);

  /** @param {Bucket} bucket */
  function bar(bucket) {
    const title = `${clock(bucket.start)}: ${totals.map(({ key, label }) => `${number(bucket[key])} ${label}`).join(", ")}`;
    if (totals.every(({ key }) => bucket[key] === 0)) return h("div", "bar");
    const from = new Date(bucket.start);
    const href = amended({ event: null, from: from.toISOString(), until: new Date(from.getTime() + minutes * 60e3).toISOString() });
    return h("a", { class: "bar", title, "aria-label": title, href }, totals.filter(({ key }) => bucket[key] > 0).map(({ key }) => {
      const part = h("span", key);
      part.style.height = `${(100 * bucket[key]) / peak}%`;
      return part;
    }));
  }

  const ticks = buckets.filter((_, i) => i % (buckets.length / 6) === 0);
  return h("figure", "chart",
    h("figcaption", "", totals.map(({ key, label, decision, sum }) =>
      h("a", { href: amended({ event: null, decision }) }, h("strong", "", number(sum)), h("span", "", h("i", key), label)))),
    h("div", "plot",
      h("span", "peak", number(peak)),
      h("div", { class: "bars", role: "group", "aria-label": `All calls over time, at most ${number(peak)} to a bar` }, buckets.map(bar)),
      h("div", "ticks", ticks.map((bucket) => h("span", "", clock(bucket.start))))));
}
