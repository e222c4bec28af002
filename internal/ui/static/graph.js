// Zooming and panning a graph, and finding a stage in it or in a timeline. The canvas scrolls as any box does.

/** Below this, names cannot be read. */
const legible = 0.7;
/** The canvas that has been placed, and its scale. @type {Element | null} */
let placed = null;
let scale = 1;
/** Whether the user has zoomed, and so the scale is theirs. */
let manual = false;

const drawing = () => /** @type {SVGSVGElement} */ (placed?.firstElementChild);

/** The scale at which all of it shows. @param {Element} canvas */
function fitting(canvas) {
  const { width, height } = drawing().viewBox.baseVal;
  const room = canvas.getBoundingClientRect();
  return Math.min(1, (room.width - 2) / width, (room.height - 2) / height);
}

/** Zooms, and keeps a point of the window in place. @param {Element} canvas @param {number} to @param {{x: number, y: number}} [point] */
function zoom(canvas, to, point) {
  const room = canvas.getBoundingClientRect();
  const { x, y } = point ?? { x: room.left + room.width / 2, y: room.top + room.height / 2 };
  const before = drawing().getBoundingClientRect();
  const { width, height } = drawing().viewBox.baseVal;
  scale = Math.min(2, Math.max(Math.min(0.5, fitting(canvas)), to));
  Object.assign(drawing().style, { width: `${width * scale}px`, height: `${height * scale}px` });
  drawing().toggleAttribute("data-far", scale < legible / 2);
  const after = drawing().getBoundingClientRect();
  canvas.scrollBy(after.left + ((x - before.left) / before.width) * after.width - x, after.top + ((y - before.top) / before.height) * after.height - y);
}

/** Scrolls the canvas alone, so that a node is in its middle. @param {Element} canvas @param {Element} node */
function centre(canvas, node) {
  const [room, box] = [canvas.getBoundingClientRect(), node.getBoundingClientRect()];
  if (box.left >= room.left && box.right <= room.right && box.top >= room.top && box.bottom <= room.bottom) return;
  canvas.scrollBy(box.left + box.width / 2 - room.left - room.width / 2, box.top + box.height / 2 - room.top - room.height / 2);
}

/** Shows the whole graph if it can then be read, and otherwise the stage that matters most. @param {boolean} moved */
function place(moved) {
  const canvas = document.querySelector(".canvas");
  const fresh = canvas !== placed;
  placed = canvas;
  if (!canvas || !(fresh || moved)) return;
  manual &&= !fresh;
  if (!manual) zoom(canvas, Math.max(legible, fitting(canvas)));
  const interests = fresh ? ["[aria-current]", ".failed, .error", ".waiting", ".running", ".node"] : ["[aria-current]"];
  const node = interests.map((interest) => canvas.querySelector(`.node:is(${interest})`)).find(Boolean);
  if (node) centre(canvas, node);
}

/** Marks the stages that the finder passes over, and returns the first of the others. */
function find() {
  const text = /** @type {HTMLInputElement | null} */ (document.getElementById("finder"))?.value.trim().toLowerCase() ?? "";
  for (const stage of document.querySelectorAll("[data-name]")) stage.toggleAttribute("data-passed", !stage.getAttribute("data-name")?.includes(text));
  return text ? document.querySelector("[data-name]:not([data-passed])") : null;
}

document.addEventListener("shown", (event) => {
  place(/** @type {CustomEvent<{moved: boolean}>} */ (event).detail.moved);
  find();
});
addEventListener("resize", () => place(true));

document.addEventListener("input", ({ target }) => {
  const first = target instanceof Element && target.id === "finder" && find();
  if (first && placed) centre(placed, first);
});

document.addEventListener("keydown", ({ key, target }) => {
  if (key === "Enter" && target instanceof Element && target.id === "finder") find()?.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true }));
});

document.addEventListener("click", ({ target }) => {
  const how = target instanceof HTMLElement && target.dataset.zoom;
  if (!how || !placed) return;
  manual = true;
  zoom(placed, how === "fit" ? fitting(placed) : scale * (how === "in" ? 1.3 : 1 / 1.3));
});

// A pinch on a trackpad comes as a wheel with Ctrl.
document.addEventListener("wheel", (event) => {
  if (!(event.ctrlKey || event.metaKey) || !(event.target instanceof Node) || !placed?.contains(event.target)) return;
  event.preventDefault();
  manual = true;
  zoom(placed, scale * Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 150), { x: event.clientX, y: event.clientY });
}, { passive: false });

let dragging = false;
document.addEventListener("pointerdown", ({ target, pointerType, offsetX, offsetY }) => {
  const onScrollbar = placed !== null && target === placed && (offsetX > placed.clientWidth || offsetY > placed.clientHeight);
  dragging = pointerType === "mouse" && target instanceof Element && Boolean(placed?.contains(target)) && !target.closest("a") && !onScrollbar;
});
document.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
  if (dragging && buttons === 1) placed?.scrollBy(-movementX, -movementY);
});
