// Streams the log that a page shows. It only ever adds text nodes, so no line can become markup.

import { ask, refusal, unreachable } from "./server.js";

/** The characters that are kept. */
const most = 500_000;
/** The pause between two drawings of a log that pours in, and that before one is asked for again. */
const [drawPause, askPause] = [100, 1000];

/** @type {{view: HTMLElement, stop: AbortController} | undefined} */
let reading;

/** @param {number} length */
const pause = (length) => new Promise((resolve) => setTimeout(resolve, length));

/** Says above a log whether its beginning is left out. @param {HTMLElement} view @param {boolean} cut */
function markCut(view, cut) {
  /** @type {HTMLElement} */ (view.previousElementSibling).hidden = !cut;
}

/** Adds text, and stays at the end if the reader is there. @param {HTMLElement} view @param {string} text @param {boolean} anew */
function add(view, text, anew) {
  const atEnd = view.scrollHeight - view.scrollTop - view.clientHeight < 30;
  if (anew) view.replaceChildren();
  view.append(text);
  let length = [...view.childNodes].reduce((sum, node) => sum + (node.nodeValue?.length ?? 0), 0);
  for (let first = view.firstChild; length > most && first?.nextSibling; first = view.firstChild) {
    length -= first.nodeValue?.length ?? 0;
    first.remove();
    markCut(view, true);
  }
  delete view.dataset.note;
  if (atEnd) view.scrollTop = view.scrollHeight;
}

/** Reads one answer, and reports whether to ask again. @param {HTMLElement} view @param {AbortSignal} signal @param {boolean} wait for lines to come */
async function read(view, signal, wait) {
  const response = await ask(`${view.dataset.log}&follow=${wait}`, { signal });
  if (!response.ok || !response.body) {
    const reason = await refusal(response);
    view.dataset.note = reason.charAt(0).toUpperCase() + reason.slice(1);
    return response.status >= 500;
  }
  const chunks = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let [waiting, anew, cut] = ["", true, response.headers.has("Windlass-Cut")];
  const draw = () => {
    if (waiting && (anew || cut)) markCut(view, cut);
    if (waiting) add(view, waiting, anew);
    [waiting, anew] = ["", anew && !waiting];
  };
  const drawing = setInterval(draw, drawPause);
  try {
    for (let chunk = await chunks.read(); !chunk.done; chunk = await chunks.read()) {
      cut ||= waiting.length + chunk.value.length > most;
      waiting = (waiting + chunk.value).slice(-most);
    }
  } finally {
    clearInterval(drawing);
    draw();
  }
  const more = response.headers.has("Windlass-More");
  if (!view.firstChild) view.dataset.note = more ? "Nothing has been printed yet." : "Nothing was printed.";
  return more;
}

/** The first answer does not wait, so that a silent step is known to be one. @param {HTMLElement} view @param {AbortSignal} signal */
async function follow(view, signal) {
  for (let more = true, round = 0; more && !signal.aborted; round++) {
    if (round > 1) await pause(askPause);
    more = await read(view, signal, round > 0).catch(() => {
      if (!signal.aborted && !view.firstChild) view.dataset.note = unreachable;
      return true;
    });
  }
}

// A browser has only six connections to a server, so a tab that is hidden gives its own back.
function attend() {
  const view = document.hidden ? null : document.querySelector("[data-log]");
  if (view === (reading?.view ?? null)) return;
  reading?.stop.abort();
  reading = view instanceof HTMLElement ? { view, stop: new AbortController() } : undefined;
  if (reading) follow(reading.view, reading.stop.signal);
}

document.addEventListener("shown", attend);
document.addEventListener("visibilitychange", attend);
