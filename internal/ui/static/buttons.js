// Protects the buttons that change a run from clicks that the user did not intend.

/** How long a form's buttons are disabled after a refresh has changed them, in milliseconds. */
const disableDuration = 1000;

// Ignore the second click of a double click. It would land on whatever the first click has put under the pointer.
document.addEventListener("click", (event) => {
  const isOnButton = event.target instanceof Element && event.target.closest('form[method="post"] button');
  if (event.detail < 2 || !isOnButton) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });

// When a confirmation opens, focus the button that closes it, so that pressing Enter changes nothing.
document.addEventListener("toggle", ({ target }) => {
  if (!(target instanceof Element && target.matches(":popover-open"))) return;
  /** @type {HTMLElement | null} */ (target.querySelector("[popovertarget]"))?.focus();
}, { capture: true });

/**
 * The labels that each form's buttons had when the page was last shown.
 * @type {WeakMap<Element, string>}
 */
const previousLabels = new WeakMap();

// A refresh can change a button just before it is clicked. For example, Suspend turns into Resume when someone else
// suspends the run.
document.addEventListener("shown", (event) => {
  const { navigated } = /** @type {CustomEvent<{navigated: boolean}>} */ (event).detail;
  for (const form of document.querySelectorAll('form[method="post"]')) {
    const buttons = [...form.querySelectorAll("button")].filter((button) => !button.hidden);
    const labels = buttons.map((button) => button.textContent).join();
    if (!navigated && labels !== previousLabels.get(form)) disableBriefly(buttons);
    previousLabels.set(form, labels);
  }
});

/** @param {HTMLButtonElement[]} buttons */
function disableBriefly(buttons) {
  for (const button of buttons) button.disabled = true;
  setTimeout(() => {
    for (const button of buttons) button.disabled = false;
  }, disableDuration);
}
