// Submits forms. A GET form, such as a filter, changes the page's URL. A POST form, such as a run's buttons, is sent to
// the server.

import { discardDraft } from "./drafts.js";
import { navigate, refreshRapidly, showToast } from "./pages.js";
import { errorMessageOf, fetchWithToken, unreachableMessage } from "./server.js";

/** How long after the last keystroke a form with data-instant is submitted, in milliseconds. */
const typingDelay = 150;

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} [submitter] the button that was pressed
 */
function encodeForm(form, submitter) {
  return new URLSearchParams([...new FormData(form, submitter)].map(([name, value]) => [name, String(value)]));
}

/**
 * Returns the URL that a GET form leads to, without the fields that are empty.
 * @param {HTMLFormElement} form
 */
function targetURL(form) {
  const url = new URL(form.action);
  url.search = String(new URLSearchParams([...encodeForm(form)].filter(([, value]) => value)));
  return url;
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} submitter
 */
async function postForm(form, submitter) {
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  /** @type {HTMLElement | null} */ (form.querySelector(":popover-open"))?.hidePopover();
  let error = "";
  try {
    const response = await fetchWithToken(form.action, { method: "POST", body: encodeForm(form, submitter) });
    if (response.ok) {
      const nextURL = await response.text();
      discardDraft(form);
      await (nextURL ? navigate(nextURL) : refreshRapidly());
    } else {
      error = await errorMessageOf(response);
    }
  } catch {
    error = unreachableMessage;
  }
  form.ariaBusy = null;
  showFormError(form, error);
}

/**
 * Shows why a form was rejected, or clears that if error is empty. A line that starts with the name of a field and
 * a colon also highlights that field.
 * @param {HTMLFormElement} form
 * @param {string} error
 */
function showFormError(form, error) {
  const note = form.querySelector(".refusal");
  if (!(note instanceof HTMLElement) || !form.isConnected) {
    showToast("refusal", error);
    return;
  }
  note.textContent = error;
  note.hidden = !error;
  // "value." is fieldPrefix in form.go.
  const invalidNames = error.split("\n").map((line) => `value.${line.split(":")[0]}`);
  for (const field of form.querySelectorAll("[name]")) {
    field.ariaInvalid = invalidNames.includes(field.getAttribute("name") ?? "") ? "true" : null;
  }
  if (error) note.scrollIntoView({ block: "nearest" });
}

document.addEventListener("reset", ({ target }) => showFormError(/** @type {HTMLFormElement} */ (target), ""));

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.method === "post") {
    postForm(form, event.submitter);
  } else {
    navigate(targetURL(form), { isTyping: form.hasAttribute("data-instant") });
  }
});

let typingTimer = 0;
document.addEventListener("input", (event) => {
  const field = /** @type {HTMLInputElement} */ (event.target);
  const form = field.form;
  if (form?.hasAttribute("data-instant")) {
    clearTimeout(typingTimer);
    typingTimer = setTimeout(() => {
      if (form.isConnected) form.requestSubmit();
    }, typingDelay);
  }
  // Browsers report a pick from a datalist in one of these two ways.
  const wasPicked = !(event instanceof InputEvent) || event.inputType === "insertReplacementText";
  if (field.hasAttribute("data-picker") && wasPicked) form?.requestSubmit();
});

// A datalist offers only the suggestions that match the text, so a picker is emptied when it gets the focus. When it
// loses the focus, it shows the current value again, whatever was typed.
document.addEventListener("focusin", ({ target }) => {
  if (target instanceof HTMLInputElement && target.hasAttribute("data-picker")) target.value = "";
});
document.addEventListener("focusout", ({ target }) => {
  if (target instanceof HTMLInputElement && target.hasAttribute("data-picker")) target.value = target.defaultValue;
});

// Enter in the "Go to #" field opens the item with that index. data-open is the item's URL without the index.
document.addEventListener("keydown", ({ key, target }) => {
  if (key !== "Enter" || !(target instanceof HTMLInputElement) || !target.dataset.open) return;
  if (!target.value || !target.reportValidity()) return;
  const url = new URL(target.dataset.open, location.href);
  url.searchParams.set("stage", `${url.searchParams.get("stage")}${target.value}`);
  navigate(url);
});
