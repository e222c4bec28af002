// Makes a page like its next version by changing only what differs, so that focus, scrolling and selections last.

// The script and the user set these, and the server never takes them away.
const local = new Set(["style", "open", "disabled", "aria-busy", "data-passed", "data-far"]);

/**
 * @param {Node} old
 * @param {Node} next
 * @param {boolean} moved whether the address has changed, which resets the forms that show it
 */
export function morph(old, next, moved) {
  if (!(old instanceof Element && next instanceof Element)) {
    if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
    return;
  }
  const keep = old.getAttribute("data-keep");
  if (keep === "form" && moved) old.replaceWith(next);
  if (keep !== null || (!moved && old.isEqualNode(next))) return;
  for (const name of old.getAttributeNames()) {
    if (!local.has(name) && !next.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morphChildren(old, next, moved);
}

/** @param {Node} node */
const keyOf = (node) => (node instanceof Element && node.id ? `${node.nodeName}#${node.id}` : "");

/** Pairs children by their ids, and those with none by their order. @param {Element} old @param {Element} next @param {boolean} moved */
function morphChildren(old, next, moved) {
  const wanted = new Set([...next.children].map(keyOf));
  const keyed = new Map();
  for (const child of [...old.children].filter(keyOf)) {
    if (wanted.has(keyOf(child))) keyed.set(keyOf(child), child);
    else child.remove();
  }
  let place = old.firstChild;
  for (const child of [...next.childNodes]) {
    /** @type {ChildNode | undefined} */
    let match = keyed.get(keyOf(child));
    while (match && place && !keyOf(place)) place = removed(place);
    if (!keyOf(child) && place && !keyOf(place) && place.nodeName === child.nodeName) match = place;
    if (place && match === place) place = place.nextSibling;
    else old.insertBefore(match ?? child, place);
    if (match) morph(match, child, moved);
  }
  while (place) place = removed(place);
}

/** Removes a node, and returns the next. @param {ChildNode} node */
function removed(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}
