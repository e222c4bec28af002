// Keeps what was entered into a form with data-draft, in this tab's session storage, until the form has been sent.
// Only the fields that were changed are kept, so the others always show the current defaults.

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Field */

/** @param {HTMLFormElement} form */
const keyOf = (form) => `draft ${form.dataset.draft}`;

/** @param {HTMLFormElement} form */
const fieldsOf = (form) => /** @type {Field[]} */ ([...form.querySelectorAll(".field > [name]")]);

/** @param {Field} field */
function defaultOf(field) {
  if (!(field instanceof HTMLSelectElement)) return field.defaultValue;
  return ([...field.options].find((option) => option.defaultSelected) ?? field.options[0]).value;
}

/**
 * Shows or hides one of a form's notes, if it has that note.
 * @param {HTMLFormElement} form @param {string} selector @param {boolean} visible
 */
function showNote(form, selector, visible) {
  form.querySelector(selector)?.toggleAttribute("hidden", !visible);
}

/** @param {HTMLFormElement} form */
function save(form) {
  const changed = fieldsOf(form).filter((field) => field.value !== defaultOf(field));
  try {
    sessionStorage.setItem(keyOf(form), JSON.stringify(changed.map((field) => [field.name, field.value])));
  } catch {
    forgetDraft(form); // it is too large, and an older draft must not come back in its place
  }
}

/** @param {HTMLFormElement} form */
export function forgetDraft(form) {
  sessionStorage.removeItem(keyOf(form));
  showNote(form, ".restored", false);
}

/** @param {HTMLFormElement} form */
function restore(form) {
  const draft = new Map(JSON.parse(sessionStorage.getItem(keyOf(form)) ?? "[]"));
  for (const field of fieldsOf(form).filter(({ name }) => draft.has(name))) {
    field.value = draft.get(field.name);
    // If the choice is offered no more, the user has to make another.
    if (field instanceof HTMLSelectElement && field.selectedIndex < 0) field.required = true;
    showNote(form, ".restored", true);
  }
}

/** The form that is shown, and the name of its field that last had the focus. @type {HTMLFormElement | null} */
let current = null;
let focused = "";

document.addEventListener("shown", (event) => {
  const { moved } = /** @type {CustomEvent<{moved: boolean}>} */ (event).detail;
  const previous = current;
  const form = (current = /** @type {HTMLFormElement | null} */ (document.querySelector("form[data-draft]")));
  if (!form || form === previous) return;
  restore(form);
  if (moved || previous?.dataset.draft !== form.dataset.draft) return;
  // The server has replaced the form under the user's hands.
  showNote(form, ".changed", true);
  if (document.activeElement === document.body) fieldsOf(form).find(({ name }) => name === focused)?.focus();
});

document.addEventListener("focusin", ({ target }) => {
  focused = /** @type {Element} */ (target).getAttribute("name") ?? "";
});

document.addEventListener("input", ({ target }) => {
  if (current?.contains(/** @type {Node} */ (target))) save(current);
});

document.addEventListener("reset", ({ target }) => {
  if (current && target === current) forgetDraft(current);
});
