// Shows the page of the address, and keeps it current while it can be seen.

import { morph } from "./morph.js";
import { ask, unreachable } from "./server.js";

/** @type {AbortController | undefined} */
let loading;
let timer = 0;
let version = "";
/** The address that is shown, which a page that failed to load leaves behind. */
let shown = "";
/** Whether the user has gone to an address whose page has not come yet. */
let moving = false;
/** Until then the page asks more often, since an order is taking effect. */
let eager = 0;

const app = () => /** @type {HTMLElement} */ (document.getElementById("app"));

/** Shows a note at the foot of the page, or with no text hides it. @param {"offline" | "refusal"} id @param {string} text */
export function toast(id, text) {
  const note = /** @type {HTMLElement} */ (document.getElementById(id));
  if (note.textContent !== text) note.textContent = text;
  note.hidden = !text;
}

/** @param {string | URL} address @param {{typing?: boolean}} how typing leaves the forms, and the browser's history, as they are */
export function go(address, { typing = false } = {}) {
  history[typing ? "replaceState" : "pushState"](null, "", address);
  toast("refusal", "");
  return load(!typing);
}

/** Loads the page at once, and again soon. */
export function hurry() {
  eager = performance.now() + 3000;
  return load(false);
}

/** @param {boolean} visible */
function showLoading(visible) {
  /** @type {HTMLElement} */ (document.getElementById("loading")).hidden = !visible;
}

/** @param {boolean} move whether the user has just gone to another address */
export async function load(move) {
  // A move stays one until its page has come, however often that has to be asked for.
  const moved = (moving ||= move);
  if (move || (shown !== location.href && !moved)) showLoading(true);
  clearTimeout(timer);
  loading?.abort();
  const { signal } = (loading = new AbortController());
  const began = performance.now();
  const same = shown === location.href && !moved;
  try {
    const response = await ask(location.href, { signal, headers: same ? { "If-None-Match": version } : {} });
    const text = await response.text();
    if (response.redirected) history.replaceState(null, "", response.url);
    // Any other answer may be a user's text.
    const next = new DOMParser().parseFromString(response.headers.get("Content-Type")?.startsWith("text/html") ? text : "", "text/html");
    // A passing failure leaves what is there, with whatever has been typed into it.
    const stale = same && response.status >= 500 && !document.getElementById("problem");
    toast("offline", stale ? `This page is out of date: ${next.getElementById("cause")?.textContent ?? text}` : "");
    if (response.status !== 304 && !stale) show(next, moved);
    if (!stale) [shown, version, moving] = [location.href, response.headers.get("ETag") ?? "", false];
  } catch {
    if (signal.aborted) return;
    toast("offline", unreachable);
  }
  showLoading(false);
  // A page that takes long to make is asked for less often.
  const pause = performance.now() < eager ? 250 : Number(app().dataset.pause) || 2000;
  timer = setTimeout(() => document.hidden || load(false), Math.max(pause, 3 * (performance.now() - began)));
}

/** @param {Document} next @param {boolean} moved */
function show(next, moved) {
  const page = next.getElementById("app");
  if (!page) throw new Error("not a page");
  const before = document.querySelector("main")?.id;
  document.title = next.title;
  morph(app(), page, moved);
  if (before !== document.querySelector("main")?.id) scrollTo(0, 0);
  document.dispatchEvent(new CustomEvent("shown", { detail: { moved } }));
}

addEventListener("popstate", () => load(true));
document.addEventListener("visibilitychange", () => document.hidden || load(false));
