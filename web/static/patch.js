// Makes a part of the page match new markup while touching as little as possible,
// so that scroll positions, focus and selected text survive an update.

// patchChildren pairs children by id, and those without one by position.
// It takes nodes out of next.
export function patchChildren(current, next) {
  const wanted = [...next.childNodes];
  const wantedIDs = new Set(wanted.map((node) => node.id));
  const byID = new Map();
  // Removing first spares the rest a move, which would lose a selection in them.
  for (const child of [...current.children]) {
    if (!wantedIDs.has(child.id) && child.id) child.remove();
    else byID.set(child.id, child);
  }

  let cursor = current.firstChild;
  for (const node of wanted) {
    const match = node.id ? byID.get(node.id) : cursor?.id ? null : cursor;
    byID.delete(node.id);
    if (match?.nodeName !== node.nodeName) {
      current.insertBefore(node, cursor);
      continue;
    }
    if (match === cursor) cursor = cursor.nextSibling;
    else current.insertBefore(match, cursor);
    patch(match, node);
  }
  while (cursor) {
    const surplus = cursor;
    cursor = cursor.nextSibling;
    surplus.remove();
  }
}

function patch(current, next) {
  // What is marked data-keep belongs to the user, who may be typing in it.
  if (current.isEqualNode(next) || current.dataset?.keep !== undefined) return;
  if (current.nodeType !== Node.ELEMENT_NODE) {
    current.nodeValue = next.nodeValue;
    return;
  }
  for (const name of current.getAttributeNames()) {
    if (!next.hasAttribute(name)) current.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (current.getAttribute(name) !== value) current.setAttribute(name, value);
  }
  patchChildren(current, next);
}
