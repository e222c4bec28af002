// Streams a log into the element with data-log. It adds only text nodes, so nothing in a log can become markup.

import { errorMessageOf, fetchWithToken, unreachableMessage } from "./server.js";

/** How many characters of a log are kept on the page. */
const maxLength = 500_000;
/** How often incoming text is added to the page, in milliseconds. */
const flushInterval = 100;
/** The pause before a log is requested again, in milliseconds. */
const retryDelay = 1000;

/**
 * The log that is being streamed.
 * @type {{view: HTMLElement, controller: AbortController} | undefined}
 */
let currentStream;

/** @param {number} milliseconds */
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Shows or hides the note, just above a log, that says that its beginning is left out.
 * @param {HTMLElement} view
 * @param {boolean} isCut
 */
function toggleCutNote(view, isCut) {
  /** @type {HTMLElement} */ (view.previousElementSibling).hidden = !isCut;
}

/**
 * Adds text to a log and drops the oldest text beyond maxLength. If the user was at the end, it scrolls to the new end.
 * @param {HTMLElement} view
 * @param {string} text
 * @param {boolean} replace whether to remove what the log has shown so far
 */
function appendText(view, text, replace) {
  const wasAtEnd = view.scrollHeight - view.scrollTop - view.clientHeight < 30;
  if (replace) view.replaceChildren();
  view.append(text);
  let length = [...view.childNodes].reduce((sum, node) => sum + (node.nodeValue?.length ?? 0), 0);
  while (length > maxLength && view.firstChild?.nextSibling) {
    length -= view.firstChild.nodeValue?.length ?? 0;
    view.firstChild.remove();
    toggleCutNote(view, true);
  }
  delete view.dataset.note;
  if (wasAtEnd) view.scrollTop = view.scrollHeight;
}

/**
 * Shows a response's text as it arrives. Each response starts the log again, so its text replaces what was there.
 * @param {HTMLElement} view
 * @param {ReadableStream} body
 * @param {boolean} isCut whether the server has left out the first lines
 */
async function streamBody(view, body, isCut) {
  let pendingText = "";
  let isFirstFlush = true;
  const flush = () => {
    if (!pendingText) return;
    if (isFirstFlush || isCut) toggleCutNote(view, isCut);
    appendText(view, pendingText, isFirstFlush);
    pendingText = "";
    isFirstFlush = false;
  };
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  const flushTimer = setInterval(flush, flushInterval);
  try {
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      if (pendingText.length + chunk.value.length > maxLength) isCut = true;
      pendingText = (pendingText + chunk.value).slice(-maxLength);
    }
  } finally {
    clearInterval(flushTimer);
    flush();
  }
}

/**
 * Makes one request for a log, and returns whether another is needed.
 * @param {HTMLElement} view
 * @param {AbortSignal} signal
 * @param {boolean} follow whether the server should keep sending new lines
 */
async function requestLog(view, signal, follow) {
  const response = await fetchWithToken(`${view.dataset.log}&follow=${follow}`, { signal });
  if (!response.ok || !response.body) {
    const message = await errorMessageOf(response);
    view.dataset.note = message.charAt(0).toUpperCase() + message.slice(1);
    return response.status >= 500;
  }
  await streamBody(view, response.body, response.headers.has("Windlass-Cut"));
  const mayGrow = response.headers.has("Windlass-More");
  if (!view.firstChild) view.dataset.note = mayGrow ? "Nothing has been printed yet." : "Nothing was printed.";
  return mayGrow;
}

/**
 * Streams a log until it is complete. The first request does not follow the log, so it ends at once. That lets the page
 * say that a silent step has printed nothing, instead of showing "Loading…".
 * @param {HTMLElement} view
 * @param {AbortSignal} signal
 */
async function followLog(view, signal) {
  let needsRequest = true;
  for (let requestCount = 0; needsRequest && !signal.aborted; requestCount++) {
    if (requestCount > 1) await sleep(retryDelay);
    try {
      needsRequest = await requestLog(view, signal, requestCount > 0);
    } catch {
      if (!signal.aborted && !view.firstChild) view.dataset.note = unreachableMessage;
    }
  }
}

/**
 * Streams the log that is on the page, and stops streaming any other. A hidden tab streams nothing, because a browser
 * allows only six connections to one server across all tabs.
 */
function updateStream() {
  const view = document.hidden ? null : document.querySelector("[data-log]");
  if (view === (currentStream?.view ?? null)) return;
  currentStream?.controller.abort();
  currentStream = view instanceof HTMLElement ? { view, controller: new AbortController() } : undefined;
  if (currentStream) followLog(currentStream.view, currentStream.controller.signal);
}

document.addEventListener("shown", updateStream);
document.addEventListener("visibilitychange", updateStream);
