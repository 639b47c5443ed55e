// @ts-check
// Shows the view that the address names, and keeps it up to date.
/** @import { View } from "./types.js" */
import { activityView } from "./activity.js";
import { Refusal, call, forgetSession, hasSession, messageOf, sessionSlot } from "./api.js";
import { find, h, toast } from "./dom.js";
import { listenToKeys } from "./keys.js";
import { queueView } from "./queue.js";
import { route } from "./route.js";
import { finishSignIn, noteDestination, signInScreen } from "./signin.js";
import { awaits, changes, refresh, state } from "./state.js";
import { moment, number } from "./text.js";
import { toolsView } from "./tools.js";

const pollInterval = 3000;
const views = new Map([["queue", queueView()], ["tools", toolsView()], ["activity", activityView()]]);
/** @type {View | undefined} It is unset while nobody is signed in. */
let view;

function navigate() {
  const asked = route().get("view") ?? "";
  const name = views.has(asked) ? asked : "queue";
  const next = /** @type {View} */ (views.get(name));
  for (const tab of document.querySelectorAll("[data-view]")) tab.ariaCurrent = tab.getAttribute("data-view") === name ? "page" : null;
  if (next !== view) {
    view = next;
    find("main").replaceChildren(view.element);
    view.enter();
  }
  view.navigate();
}

function update() {
  const waiting = state.pins.filter(awaits).length + state.approvals.filter((a) => a.state === "pending" && !a.outdated).length + state.calls.length;
  find("#waiting").textContent = waiting ? number(waiting) : "";
  document.title = waiting ? `(${number(waiting)}) toolpin` : "toolpin";
  view?.update();
}

/** @param {boolean} signedIn */
function showControls(signedIn) {
  for (const control of document.querySelectorAll("[data-signed-in]")) control.toggleAttribute("hidden", !signedIn);
}

/** @param {string} why */
function showSignIn(why) {
  view = undefined;
  document.title = "toolpin";
  showControls(false);
  find("#stale").hidden = true;
  noteDestination();
  // A reload leaves nothing of the last operator.
  find("main").replaceChildren(signInScreen(why, () => location.reload()));
}

/** @param {string} why */
function showStale(why) {
  find("#stale").replaceChildren(h("span", "", `This page may be out of date: ${why}.`, state.readAt && ` It was last updated ${moment(state.readAt)}.`));
  find("#stale").hidden = false;
}

/** @param {unknown} error */
function report(error) {
  const ended = error instanceof Refusal && error.status === 401;
  if (ended) forgetSession();
  if (hasSession()) showStale(messageOf(error));
  else showSignIn(messageOf(error));
}

async function poll() {
  const slow = setTimeout(showStale, 2 * pollInterval, "toolpin is slow to answer");
  try {
    if (!view) {
      state.operator = await call("operators/self", {});
      find("#operator").replaceChildren(h("strong", "", state.operator.name), " ", h("span", "", state.operator.roles?.join(", ")));
    }
    await refresh();
  } finally {
    clearTimeout(slow);
  }
  find("#stale").hidden = true;
  if (view || !hasSession()) return;
  showControls(true);
  navigate();
}

const pollIfSignedIn = () => hasSession() && poll().catch(report);

find("#sign-out").addEventListener("click", async () => {
  try {
    await call("session/close", {});
    forgetSession();
    location.reload();
  } catch (error) {
    toast(`Not signed out: ${messageOf(error)}`);
  }
});
changes.addEventListener("change", update);
addEventListener("hashchange", () => {
  if (route().has("signin")) location.reload();
  else if (view) navigate();
  else noteDestination();
});
// Another tab has signed in or out, maybe as someone else.
addEventListener("storage", (event) => event.key === sessionSlot && location.reload());
// A browser slows the timers of a tab that is not in view.
document.addEventListener("visibilitychange", () => document.hidden || pollIfSignedIn());
listenToKeys(() => view);

// A used link or a failed return from the provider ends no session that the browser has.
const failure = await finishSignIn().then(() => "", messageOf);
if (!hasSession()) showSignIn(failure);
else if (failure) toast(`You are still signed in as before: ${failure}`);
for (;;) {
  await pollIfSignedIn();
  await new Promise((resume) => setTimeout(resume, pollInterval));
}
