// Loads the page for the current URL, and refreshes it for as long as the tab is visible.

import { morph } from "./morph.js";
import { fetchWithToken, unreachableMessage } from "./server.js";

// After the user has pressed a button, the page refreshes every rapidInterval for rapidDuration, in milliseconds.
const rapidInterval = 250;
const rapidDuration = 3000;
/** The refresh interval of a page that does not set one. */
const defaultInterval = 2000;

/**
 * Aborts the request that is in progress.
 * @type {AbortController | undefined}
 */
let requestController;
let refreshTimer = 0;
let rapidUntil = 0;
/** The URL and the ETag of the page that is shown. The URL differs from location.href until a new page has loaded. */
let shownURL = "";
let shownETag = "";
/** Whether the user has gone to a URL whose page has not arrived yet. It stays true through failed requests. */
let isNavigating = false;

/** @param {string} id */
const elementByID = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Shows a message at the bottom of the window, or hides it if text is empty.
 * @param {"offline" | "refusal"} id
 * @param {string} text
 */
export function showToast(id, text) {
  const toast = elementByID(id);
  // A screen reader would announce the same text again.
  if (toast.textContent !== text) toast.textContent = text;
  toast.hidden = !text;
}

/**
 * Goes to another URL. While the user is typing into a filter, the forms are not reset and the browser's history gets
 * no new entry.
 * @param {string | URL} url
 * @param {{isTyping?: boolean}} options
 */
export function navigate(url, { isTyping = false } = {}) {
  if (isTyping) history.replaceState(null, "", url);
  else history.pushState(null, "", url);
  showToast("refusal", "");
  return loadPage(!isTyping);
}

/** Refreshes the page now, and more often for a moment, so that the effect of a button shows quickly. */
export function refreshRapidly() {
  rapidUntil = performance.now() + rapidDuration;
  return loadPage(false);
}

/**
 * Loads the page, and schedules the next refresh.
 * @param {boolean} startsNavigation whether the user has just gone to another URL
 */
export async function loadPage(startsNavigation) {
  if (startsNavigation) isNavigating = true;
  if (startsNavigation || (shownURL !== location.href && !isNavigating)) elementByID("loading").hidden = false;
  clearTimeout(refreshTimer);
  requestController?.abort();
  requestController = new AbortController();
  const { signal } = requestController;

  const startedAt = performance.now();
  try {
    await fetchAndShow(signal, isNavigating);
  } catch {
    if (signal.aborted) return; // A newer call has taken over.
    showToast("offline", unreachableMessage);
  }
  elementByID("loading").hidden = true;
  scheduleRefresh(performance.now() - startedAt);
}

/**
 * @param {AbortSignal} signal
 * @param {boolean} navigated
 */
async function fetchAndShow(signal, navigated) {
  const isRefresh = shownURL === location.href && !navigated;
  const headers = isRefresh ? { "If-None-Match": shownETag } : undefined;
  const response = await fetchWithToken(location.href, { signal, headers });
  const text = await response.text();
  if (response.redirected) history.replaceState(null, "", response.url);
  // Any other type of response may be a user's text, such as a log, and must not be parsed as HTML.
  const isHTML = response.headers.get("Content-Type")?.startsWith("text/html");
  const nextDocument = new DOMParser().parseFromString(isHTML ? text : "", "text/html");

  // If a refresh fails for a reason that may pass, the page stays as it is, with whatever the user has typed.
  if (isRefresh && response.status >= 500 && !document.getElementById("problem")) {
    showToast("offline", `This page is out of date: ${nextDocument.getElementById("cause")?.textContent ?? text}`);
    return;
  }
  showToast("offline", "");
  if (response.status !== 304) showDocument(nextDocument, navigated);
  shownURL = location.href;
  shownETag = response.headers.get("ETag") ?? "";
  isNavigating = false;
}

/**
 * @param {Document} nextDocument
 * @param {boolean} navigated
 */
function showDocument(nextDocument, navigated) {
  const nextApp = nextDocument.getElementById("app");
  if (!nextApp) throw new Error("not a page");
  const previousPageID = document.querySelector("main")?.id;
  document.title = nextDocument.title;
  morph(elementByID("app"), nextApp, navigated);
  if (previousPageID !== document.querySelector("main")?.id) scrollTo(0, 0);
  document.dispatchEvent(new CustomEvent("shown", { detail: { navigated } }));
}

/** @param {number} loadDuration how long the last load took, in milliseconds */
function scheduleRefresh(loadDuration) {
  const pageInterval = Number(elementByID("app").dataset.refreshInterval) || defaultInterval;
  const interval = performance.now() < rapidUntil ? rapidInterval : pageInterval;
  // A page that is slow to build is requested less often.
  refreshTimer = setTimeout(refreshIfVisible, Math.max(interval, 3 * loadDuration));
}

function refreshIfVisible() {
  if (!document.hidden) loadPage(false);
}

addEventListener("popstate", () => loadPage(true));
document.addEventListener("visibilitychange", refreshIfVisible);
