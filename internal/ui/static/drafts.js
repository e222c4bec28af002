// Saves what the user types into a form with data-draft, so that it survives a reload. A draft stays in this tab's
// session storage until the form has been sent. It has only the fields that were changed, so the other fields always
// show the current defaults.

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Field */

/**
 * The form with data-draft that is on the page.
 * @type {HTMLFormElement | null}
 */
let currentForm = null;
/** The name of the field that last had the focus. */
let focusedName = "";

/** @param {HTMLFormElement} form */
const storageKey = (form) => `draft ${form.dataset.draft}`;

/** @param {HTMLFormElement} form */
const fieldsOf = (form) => /** @type {Field[]} */ ([...form.querySelectorAll(".field > [name]")]);

/** @param {Field} field */
function defaultValueOf(field) {
  if (!(field instanceof HTMLSelectElement)) return field.defaultValue;
  const option = [...field.options].find(({ defaultSelected }) => defaultSelected) ?? field.options[0];
  return option.value;
}

/**
 * Shows or hides one of a form's notes, if the form has that note.
 * @param {HTMLFormElement} form
 * @param {string} selector
 * @param {boolean} isVisible
 */
function toggleNote(form, selector, isVisible) {
  form.querySelector(selector)?.toggleAttribute("hidden", !isVisible);
}

/** @param {HTMLFormElement} form */
function saveDraft(form) {
  const changedFields = fieldsOf(form).filter((field) => field.value !== defaultValueOf(field));
  try {
    sessionStorage.setItem(storageKey(form), JSON.stringify(changedFields.map(({ name, value }) => [name, value])));
  } catch {
    // The draft is too large to store. An older draft must not be restored in its place.
    discardDraft(form);
  }
}

/** @param {HTMLFormElement} form */
export function discardDraft(form) {
  sessionStorage.removeItem(storageKey(form));
  toggleNote(form, ".restored", false);
}

/** @param {HTMLFormElement} form */
function restoreDraft(form) {
  const draft = new Map(JSON.parse(sessionStorage.getItem(storageKey(form)) ?? "[]"));
  for (const field of fieldsOf(form).filter(({ name }) => draft.has(name))) {
    field.value = draft.get(field.name);
    // If the saved choice has been removed from the list, the user has to make another.
    if (field instanceof HTMLSelectElement && field.selectedIndex < 0) field.required = true;
    toggleNote(form, ".restored", true);
  }
}

document.addEventListener("shown", (event) => {
  const { navigated } = /** @type {CustomEvent<{navigated: boolean}>} */ (event).detail;
  const previousForm = currentForm;
  currentForm = /** @type {HTMLFormElement | null} */ (document.querySelector("form[data-draft]"));
  if (!currentForm || currentForm === previousForm) return;
  restoreDraft(currentForm);
  if (navigated || previousForm?.dataset.draft !== currentForm.dataset.draft) return;

  // A refresh has replaced the form while the user was filling it in, because its fields have changed.
  toggleNote(currentForm, ".changed", true);
  if (document.activeElement === document.body) {
    fieldsOf(currentForm).find(({ name }) => name === focusedName)?.focus();
  }
});

document.addEventListener("focusin", ({ target }) => {
  focusedName = /** @type {Element} */ (target).getAttribute("name") ?? "";
});

document.addEventListener("input", ({ target }) => {
  if (currentForm?.contains(/** @type {Node} */ (target))) saveDraft(currentForm);
});

document.addEventListener("reset", ({ target }) => {
  if (currentForm && target === currentForm) discardDraft(currentForm);
});
