// The keyboard. An element with data-key is used by that key, and j and k go through those with data-step.

/** @param {Element | null | undefined} element */
function focus(element) {
  if (element instanceof HTMLElement || element instanceof SVGElement) element.focus();
}

/** @param {1 | -1} by */
function step(by) {
  const steps = [...document.querySelectorAll("[data-step]:not([data-passed])")];
  const from = [document.activeElement, document.querySelector("[data-step][aria-current]")].map((each) => (each ? steps.indexOf(each) : -1)).find((i) => i >= 0);
  focus(steps[from === undefined ? 0 : from + by]);
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector(":popover-open")) return;
  if (target instanceof HTMLElement && target.matches("input, select, textarea")) {
    if (key === "Escape") target.blur();
    return;
  }
  const owner = document.querySelector(`[data-key="${CSS.escape(key === "=" ? "+" : key)}"]`);
  if (key === "j" || key === "k") step(key === "j" ? 1 : -1);
  else if (owner instanceof HTMLInputElement) owner.focus();
  else if (owner instanceof HTMLElement) owner.click();
  else return;
  event.preventDefault();
});

// The focus goes to a stage's panel when that opens, and back to the stage when it closes.
let [opened, chosen] = ["", ""];
document.addEventListener("shown", () => {
  const landing = document.querySelector("[data-landing]");
  const name = landing?.textContent ?? "";
  if (name !== opened) focus(landing ?? document.getElementById(chosen));
  [opened, chosen] = [name, document.querySelector("[data-step][aria-current]")?.id ?? ""];
});
