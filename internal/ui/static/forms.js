// Forms: a filter changes the address, and an order is posted.

import { forgetDraft } from "./drafts.js";
import { go, hurry, toast } from "./pages.js";
import { ask, refusal, unreachable } from "./server.js";

/** @param {HTMLFormElement} form @param {HTMLElement | null} [button] */
function fieldsOf(form, button) {
  return new URLSearchParams([...new FormData(form, button)].map(([name, value]) => [name, String(value)]));
}

/** @param {HTMLFormElement} form */
function addressOf(form) {
  const address = new URL(form.action);
  address.search = String(new URLSearchParams([...fieldsOf(form)].filter(([, value]) => value)));
  return address;
}

/** @param {HTMLFormElement} form @param {HTMLElement | null} button */
async function post(form, button) {
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  /** @type {HTMLElement | null} */ (form.querySelector(":popover-open"))?.hidePopover();
  let problem = "";
  try {
    const response = await ask(form.action, { method: "POST", body: fieldsOf(form, button) });
    if (response.ok) {
      const next = await response.text();
      forgetDraft(form);
      await (next ? go(next) : hurry());
    } else {
      problem = await refusal(response);
    }
  } catch {
    problem = unreachable;
  }
  form.ariaBusy = null;
  showRefusal(form, problem);
}

/**
 * Shows why a form was refused, or with no text that it was not.
 * A line that begins with a field's name marks that field.
 * @param {HTMLFormElement} form @param {string} problem
 */
function showRefusal(form, problem) {
  const note = form.querySelector(".refusal");
  if (!(note instanceof HTMLElement) || !form.isConnected) return toast("refusal", problem);
  Object.assign(note, { textContent: problem, hidden: !problem });
  const faulty = problem.split("\n").map((line) => `value.${line.split(":")[0]}`);
  for (const field of form.querySelectorAll("[name]")) {
    field.ariaInvalid = faulty.includes(field.getAttribute("name") ?? "") ? "true" : null;
  }
  if (problem) note.scrollIntoView({ block: "nearest" });
}

document.addEventListener("reset", ({ target }) => showRefusal(/** @type {HTMLFormElement} */ (target), ""));

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.method === "post") post(form, event.submitter);
  else go(addressOf(form), { typing: form.hasAttribute("data-instant") });
});

let typing = 0;
document.addEventListener("input", (event) => {
  const field = /** @type {HTMLInputElement} */ (event.target);
  const form = field.form;
  if (form?.hasAttribute("data-instant")) {
    clearTimeout(typing);
    typing = setTimeout(() => form.isConnected && form.requestSubmit(), 150);
  }
  // A choice from the list comes with no key.
  if (field.hasAttribute("data-picker") && (!(event instanceof InputEvent) || event.inputType === "insertReplacementText")) form?.requestSubmit();
});

// A list offers only what matches the text, so a picker is empty while it has the focus.
// Without the focus it names what is in force, whatever was typed into it.
document.addEventListener("focusin", ({ target }) => {
  if (target instanceof HTMLInputElement && target.hasAttribute("data-picker")) target.value = "";
});
document.addEventListener("focusout", ({ target }) => {
  if (target instanceof HTMLInputElement && target.hasAttribute("data-picker")) target.value = target.defaultValue;
});

// The field for an item's index.
document.addEventListener("keydown", ({ key, target }) => {
  if (key !== "Enter" || !(target instanceof HTMLInputElement) || !target.dataset.open || !target.value || !target.reportValidity()) return;
  const address = new URL(target.dataset.open, location.href);
  address.searchParams.set("stage", `${address.searchParams.get("stage")}${target.value}`);
  go(address);
});
