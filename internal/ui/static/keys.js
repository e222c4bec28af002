// Keyboard shortcuts. A key clicks or focuses the element whose data-key names it. The keys j and k move the focus
// through the elements with data-step.

/** @param {Element | null | undefined} element */
function focusElement(element) {
  if (element instanceof HTMLElement || element instanceof SVGElement) element.focus();
}

/**
 * Moves the focus from the focused element, or else from the selected one. If there is neither, it goes to the first.
 * @param {1 | -1} direction
 */
function moveFocus(direction) {
  const elements = [...document.querySelectorAll("[data-step]:not([data-filtered-out])")];
  const candidates = [document.activeElement, document.querySelector("[data-step][aria-current]")];
  const start = candidates.find((candidate) => candidate && elements.includes(candidate));
  focusElement(start ? elements[elements.indexOf(start) + direction] : elements[0]);
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector(":popover-open")) return;
  if (target instanceof HTMLElement && target.matches("input, select, textarea")) {
    if (key === "Escape") target.blur();
    return;
  }
  // On many keyboards, = is + without Shift.
  const element = document.querySelector(`[data-key="${CSS.escape(key === "=" ? "+" : key)}"]`);
  if (key === "j" || key === "k") moveFocus(key === "j" ? 1 : -1);
  else if (element instanceof HTMLInputElement) element.focus();
  else if (element instanceof HTMLElement) element.click();
  else return;
  event.preventDefault();
});

// The focus moves to a stage's panel when the panel opens, and back to the stage when it closes.
let openPanelTitle = "";
let selectedStageID = "";
document.addEventListener("shown", () => {
  const heading = document.querySelector("[data-landing]");
  const title = heading?.textContent ?? "";
  if (title !== openPanelTitle) focusElement(heading ?? document.getElementById(selectedStageID));
  openPanelTitle = title;
  selectedStageID = document.querySelector("[data-step][aria-current]")?.id ?? "";
});
