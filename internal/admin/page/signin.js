// @ts-check
// The three ways in: a provider, an operator's token, and the link of `toolpin ui`.
import { call, keepSession, messageOf } from "./api.js";
import { h } from "./dom.js";
import { route } from "./route.js";
import { sentence } from "./text.js";

// Both belong to the tab: where it was going, and the secret of a sign-in at the provider.
const [destinationSlot, secretSlot] = ["toolpin-destination", "toolpin-secret"];

/** @param {string} slot */
function take(slot) {
  const value = sessionStorage.getItem(slot);
  sessionStorage.removeItem(slot);
  return value;
}

/** Ends a sign-in that the address carries, and leaves no trace of it there. */
export async function finishSignIn() {
  const [link, back] = [route().get("signin"), new URLSearchParams(location.search)];
  if (link === null && !back.has("state")) return;
  history.replaceState(null, "", location.pathname + (take(destinationSlot) ?? ""));
  if (link !== null) return keepSession(await call("session/open", {}, link));
  const secret = take(secretSlot);
  // Anyone can make a link with an error in it, so its words are shown only to a tab that went to the provider.
  if (secret === null) throw new Error("this sign-in was not begun in this tab; sign in again");
  if (back.has("error")) throw new Error(`the provider refused: ${(back.get("error_description") ?? back.get("error"))?.slice(0, 300)}`);
  keepSession(await call("session/finish", { secret, state: back.get("state") ?? "", code: back.get("code") ?? "" }));
}

/** @param {string} page Where the provider sends people back to. */
async function goToProvider(page) {
  if (new URL(page).origin !== location.origin) return location.assign(page + location.hash);
  const secret = [...crypto.getRandomValues(new Uint8Array(32))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  sessionStorage.setItem(secretSlot, secret);
  location.assign(await call("session/begin", { secret }));
}

/**
 * @param {string} why Why the last session or attempt ended, if one did.
 * @param {() => void} signedIn
 */
export function signInScreen(why, signedIn) {
  const problem = h("p", { class: "problem", role: "alert" });
  /** @param {string} text */
  const complain = (text) => problem.replaceChildren(h("span", "", text && sentence(`${text[0].toUpperCase()}${text.slice(1)}.`)));
  complain(why);

  const token = h("input", { id: "token", type: "password", autocomplete: "current-password", required: "", placeholder: "tpo_…", pattern: "\\s*tpo_[A-Z2-7]+\\s*", title: "A token starts with tpo_" });
  const form = h("form", "", h("label", { for: "token" }, "Your operator token"), token, h("button", "", "Sign in"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    call("session/open", {}, token.value.trim()).then((pass) => {
      keepSession(pass);
      take(destinationSlot);
      signedIn();
    }, (error) => complain(error.status === 401 ? "that token is not known" : messageOf(error)));
  });
  const ways = h("div", "ways", form, h("p", "", sentence("An admin makes one with `toolpin operators add`. On toolpin's own machine, `toolpin ui` prints a link.")));

  const screen = h("div", "signin", h("h1", "", "Sign in to review"), problem, ways);
  call("session/provider", {}).then(({ host, page }) => {
    if (!host || !page) return;
    const button = h("button", { id: "provider", class: "primary" }, `Sign in with ${host}`);
    button.addEventListener("click", () => goToProvider(page).catch((error) => complain(messageOf(error))));
    screen.append(button, h("details", "", h("summary", "", "Use a token instead"), ways));
  }, (error) => complain(messageOf(error)));
  return screen;
}

/** Notes where a tab that is signed out was going. */
export const noteDestination = () => sessionStorage.setItem(destinationSlot, location.hash);
