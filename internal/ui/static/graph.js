// Zooms and pans a graph, and finds a stage in a graph or a timeline. The graph is an SVG element inside a scrolling
// box, the canvas. Zooming changes the SVG's size, and panning scrolls the canvas.

/** Below this scale, the names of stages are hard to read. */
const minReadableScale = 0.7;
const maxScale = 2;
/** The factor by which the zoom buttons change the scale. */
const zoomStep = 1.3;

/**
 * The canvas that is on the page.
 * @type {Element | null}
 */
let currentCanvas = null;
let scale = 1;
/** Once the user has zoomed, the graph is not fitted to the canvas again. */
let hasUserZoomed = false;
let isDragging = false;

/** @param {Element} canvas */
const svgOf = (canvas) => /** @type {SVGSVGElement} */ (canvas.firstElementChild);

/**
 * Returns the scale at which the whole graph is visible, but no more than 1.
 * @param {Element} canvas
 */
function scaleToFit(canvas) {
  const { width, height } = svgOf(canvas).viewBox.baseVal;
  const viewport = canvas.getBoundingClientRect();
  return Math.min(1, (viewport.width - 2) / width, (viewport.height - 2) / height);
}

/** @param {DOMRect} rect */
const centreOf = (rect) => ({ x: rect.left + rect.width / 2, y: rect.top + rect.height / 2 });

/**
 * Changes the scale, and scrolls so that what was at the anchor stays there.
 * @param {Element} canvas
 * @param {number} newScale
 * @param {{x: number, y: number}} anchor a point in the window
 */
function zoom(canvas, newScale, anchor = centreOf(canvas.getBoundingClientRect())) {
  const svg = svgOf(canvas);
  const before = svg.getBoundingClientRect();
  const minScale = Math.min(0.5, scaleToFit(canvas));
  scale = Math.min(maxScale, Math.max(minScale, newScale));
  svg.style.width = `${svg.viewBox.baseVal.width * scale}px`;
  svg.style.height = `${svg.viewBox.baseVal.height * scale}px`;
  svg.toggleAttribute("data-zoomed-out", scale < minReadableScale / 2);

  const after = svg.getBoundingClientRect();
  const movedX = after.left + ((anchor.x - before.left) / before.width) * after.width;
  const movedY = after.top + ((anchor.y - before.top) / before.height) * after.height;
  canvas.scrollBy(movedX - anchor.x, movedY - anchor.y);
}

/**
 * Scrolls a stage to the middle of the canvas, unless it is fully visible. Unlike scrollIntoView, this does not scroll
 * the page.
 * @param {Element} canvas
 * @param {Element} stage
 */
function revealStage(canvas, stage) {
  const viewport = canvas.getBoundingClientRect();
  const box = stage.getBoundingClientRect();
  const fitsAcross = box.left >= viewport.left && box.right <= viewport.right;
  const fitsDown = box.top >= viewport.top && box.bottom <= viewport.bottom;
  if (fitsAcross && fitsDown) return;
  canvas.scrollBy(centreOf(box).x - centreOf(viewport).x, centreOf(box).y - centreOf(viewport).y);
}

/**
 * Shows the whole graph if it is readable at that size, and otherwise the most important stage. An ordinary refresh of
 * the same graph changes nothing.
 * @param {boolean} navigated
 */
function positionGraph(navigated) {
  const canvas = document.querySelector(".canvas");
  const isNewGraph = canvas !== currentCanvas;
  currentCanvas = canvas;
  if (!canvas || !(isNewGraph || navigated)) return;
  if (isNewGraph) hasUserZoomed = false;
  if (!hasUserZoomed) zoom(canvas, Math.max(minReadableScale, scaleToFit(canvas)));

  const byImportance = ["[aria-current]"];
  if (isNewGraph) byImportance.push(".failed, .error", ".waiting", ".running", ".node");
  const stage = byImportance.map((selector) => canvas.querySelector(`.node:is(${selector})`)).find(Boolean);
  if (stage) revealStage(canvas, stage);
}

/** Marks the stages that do not match the search field. Returns the first match, or null if the field is empty. */
function applySearch() {
  const field = /** @type {HTMLInputElement | null} */ (document.getElementById("finder"));
  const text = field?.value.trim().toLowerCase() ?? "";
  for (const stage of document.querySelectorAll("[data-name]")) {
    stage.toggleAttribute("data-filtered-out", !stage.getAttribute("data-name")?.includes(text));
  }
  return text ? document.querySelector("[data-name]:not([data-filtered-out])") : null;
}

/** @param {EventTarget | null} target */
const isSearchField = (target) => target instanceof Element && target.id === "finder";

/** @param {EventTarget | null} target */
const isInCanvas = (target) => target instanceof Node && Boolean(currentCanvas?.contains(target));

document.addEventListener("shown", (event) => {
  positionGraph(/** @type {CustomEvent<{navigated: boolean}>} */ (event).detail.navigated);
  applySearch();
});
addEventListener("resize", () => positionGraph(true));

document.addEventListener("input", ({ target }) => {
  if (!isSearchField(target)) return;
  const firstMatch = applySearch();
  if (firstMatch && currentCanvas) revealStage(currentCanvas, firstMatch);
});

document.addEventListener("keydown", ({ key, target }) => {
  if (key !== "Enter" || !isSearchField(target)) return;
  // An SVG link has no click method.
  applySearch()?.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true }));
});

document.addEventListener("click", ({ target }) => {
  const action = target instanceof HTMLElement && target.dataset.zoom;
  if (!action || !currentCanvas) return;
  hasUserZoomed = true;
  if (action === "fit") zoom(currentCanvas, scaleToFit(currentCanvas));
  else zoom(currentCanvas, action === "in" ? scale * zoomStep : scale / zoomStep);
});

// Ctrl with the mouse wheel zooms. Browsers report a pinch on a trackpad in the same way.
document.addEventListener("wheel", (event) => {
  if (!(event.ctrlKey || event.metaKey) || !currentCanvas || !isInCanvas(event.target)) return;
  event.preventDefault();
  hasUserZoomed = true;
  // One notch of a wheel has a far larger delta than a pinch does, so the delta is limited.
  const delta = Math.max(-30, Math.min(30, event.deltaY));
  zoom(currentCanvas, scale * Math.exp(-delta / 150), { x: event.clientX, y: event.clientY });
}, { passive: false });

// Dragging the background with the mouse pans the graph. Touch scrolls the canvas without any help.
document.addEventListener("pointerdown", ({ target, pointerType, offsetX, offsetY }) => {
  isDragging = false;
  if (pointerType !== "mouse" || !currentCanvas || !(target instanceof Element) || !isInCanvas(target)) return;
  const isPastContent = offsetX > currentCanvas.clientWidth || offsetY > currentCanvas.clientHeight;
  const isOnScrollbar = target === currentCanvas && isPastContent;
  isDragging = !isOnScrollbar && !target.closest("a");
});
document.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
  if (isDragging && buttons === 1) currentCanvas?.scrollBy(-movementX, -movementY);
});
