// Updates the document to match a new version of the page. It changes only what differs, so that the focus, scroll
// positions and selected text survive a refresh.

/** The scripts or the user set these attributes, so they are kept even though the server's version lacks them. */
const clientAttributes = new Set(["style", "open", "disabled", "aria-busy", "data-filtered-out", "data-zoomed-out"]);

/**
 * Makes a node in the document match its new version.
 * @param {Node} current
 * @param {Node} next
 * @param {boolean} navigated whether the user has gone to another URL, which resets the forms that show parts of it
 */
export function morph(current, next, navigated) {
  if (!(current instanceof Element && next instanceof Element)) {
    if (current.nodeValue !== next.nodeValue) current.nodeValue = next.nodeValue;
    return;
  }
  const keep = current.getAttribute("data-keep");
  if (keep === "form" && navigated) current.replaceWith(next);
  if (keep !== null || (!navigated && current.isEqualNode(next))) return;

  for (const name of current.getAttributeNames()) {
    if (!clientAttributes.has(name) && !next.hasAttribute(name)) current.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (current.getAttribute(name) !== value) current.setAttribute(name, value);
  }
  morphChildren(current, next, navigated);
}

/**
 * Returns the key that identifies an element across refreshes, or "" for a node that has no id.
 * @param {Node} node
 */
const keyOf = (node) => (node instanceof Element && node.id ? `${node.nodeName}#${node.id}` : "");

/**
 * Pairs the children of two elements and morphs each pair. Children with an id are paired by it, and the others by
 * their order.
 * @param {Element} current
 * @param {Element} next
 * @param {boolean} navigated
 */
function morphChildren(current, next, navigated) {
  const nextKeys = new Set([...next.children].map(keyOf));
  const currentByKey = new Map();
  for (const child of [...current.children].filter(keyOf)) {
    if (nextKeys.has(keyOf(child))) currentByKey.set(keyOf(child), child);
    else child.remove();
  }

  // Everything before the cursor already matches.
  let cursor = current.firstChild;
  for (const nextChild of [...next.childNodes]) {
    /** @type {ChildNode | undefined} */
    let match = currentByKey.get(keyOf(nextChild));
    // Moving an element would reset its focus and scrolling, so the nodes without an id in front of it are removed.
    while (match && cursor && !keyOf(cursor)) cursor = removeAndAdvance(cursor);
    if (!keyOf(nextChild) && cursor && !keyOf(cursor) && cursor.nodeName === nextChild.nodeName) match = cursor;

    if (cursor && match === cursor) cursor = cursor.nextSibling;
    else current.insertBefore(match ?? nextChild, cursor);
    if (match) morph(match, nextChild, navigated);
  }
  while (cursor) cursor = removeAndAdvance(cursor);
}

/**
 * Removes a node, and returns the sibling that came after it.
 * @param {ChildNode} node
 */
function removeAndAdvance(node) {
  const sibling = node.nextSibling;
  node.remove();
  return sibling;
}
