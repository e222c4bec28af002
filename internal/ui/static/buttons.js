// Keeps a click from giving an order that the user did not aim at.

/** How long a form's buttons stay disabled after they have changed by themselves, in milliseconds. */
const settling = 1000;

// The second click of a double click would land on whatever the first one has put under the pointer.
document.addEventListener("click", (event) => {
  const onButton = event.target instanceof Element && event.target.closest('form[method="post"] button');
  if (event.detail < 2 || !onButton) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });

// A question opens with the focus on the button that closes it, so that Enter does nothing rash.
document.addEventListener("toggle", ({ target }) => {
  if (!(target instanceof Element && target.matches(":popover-open"))) return;
  /** @type {HTMLElement | null} */ (target.querySelector("[popovertarget]"))?.focus();
}, { capture: true });

/** What each form's buttons said when it was last shown. @type {WeakMap<Element, string>} */
const labels = new WeakMap();

// Suspend turns into Resume, for example, when the order has taken effect or when someone else gives it.
document.addEventListener("shown", (event) => {
  const { moved } = /** @type {CustomEvent<{moved: boolean}>} */ (event).detail;
  for (const form of document.querySelectorAll('form[method="post"]')) {
    const buttons = [...form.querySelectorAll("button")].filter((button) => !button.hidden);
    const label = buttons.map((button) => button.textContent).join();
    if (!moved && label !== labels.get(form)) disableBriefly(buttons);
    labels.set(form, label);
  }
});

/** @param {HTMLButtonElement[]} buttons */
function disableBriefly(buttons) {
  for (const button of buttons) button.disabled = true;
  setTimeout(() => {
    for (const button of buttons) button.disabled = false;
  }, settling);
}
