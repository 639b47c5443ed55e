// @ts-check
// A long list, built as far as the reader has come.

/** @template T */
export class LongList {
  /** @type {T[]} */
  items = [];

  /**
   * @param {HTMLElement} element
   * @param {(item: T) => HTMLElement} build
   * @param {number} step How many items are built at a time.
   */
  constructor(element, build, step = 100) {
    this.element = element;
    this.build = build;
    this.step = step;
    this.observer = new IntersectionObserver((entries) => {
      if (entries.some((entry) => entry.isIntersecting)) this.reach(element.childElementCount);
    });
  }

  /**
   * Replaces the items. With `keep`, as many are built as before, so the scroll position holds.
   * @param {T[]} items
   */
  show(items, keep = false) {
    const built = keep ? this.element.childElementCount : 0;
    this.items = items;
    this.element.replaceChildren();
    this.reach(Math.max(built - this.step, 0));
  }

  /**
   * Makes an item's link the list's only tab stop, and returns it.
   * @param {number} index
   */
  makeTabStop(index) {
    this.element.querySelector("[tabindex='0']")?.setAttribute("tabindex", "-1");
    const item = this.reach(index);
    const link = item?.querySelector("a") ?? item;
    link?.setAttribute("tabindex", "0");
    return link;
  }

  /**
   * Returns an item's element, after building what is missing up to it.
   * @param {number} index
   * @returns {HTMLElement | undefined}
   */
  reach(index) {
    const { children } = this.element;
    if (index >= children.length) {
      for (const item of this.items.slice(children.length, index + this.step)) this.element.append(this.build(item));
      this.observer.disconnect();
      if (children.length < this.items.length) {
        for (const near of [...children].slice(-Math.ceil(this.step / 4))) this.observer.observe(near);
      }
    }
    return /** @type {HTMLElement | undefined} */ (children[index]);
  }
}
