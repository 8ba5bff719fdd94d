// Building elements, and bringing the document into line with them. Hosts and clients choose much of
// what the page shows, so every string goes in as a text node, and none is ever parsed as markup.

export const byId = (id) => document.getElementById(id);

// Lists are flattened, and whatever a failed `condition && child` leaves is dropped.
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

// el("a.quiet", { href }, "text"). The attributes are optional. Among siblings, `key` or `id` says
// which element is the same one as in the last drawing.
export function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  const { key, style, ...attributes } = children[0]?.constructor === Object ? children.shift() : {};
  node.className = classes.join(" ");
  if (key !== undefined) node.dataset.key = key;
  Object.assign(node.style, style);
  for (const [attribute, value] of Object.entries(attributes))
    if (value !== undefined && value !== false) node.setAttribute(attribute, value);
  node.append(...present(children));
  return node;
}

// Only the part that differs is replaced, so that a selection in the rest stays.
function patchText(node, text) {
  const old = node.data, shorter = Math.min(old.length, text.length);
  if (old === text) return;
  let start = 0, end = 0;
  while (start < shorter && old[start] === text[start]) start++;
  while (end < shorter - start && old.at(-1 - end) === text.at(-1 - end)) end++;
  node.replaceData(start, old.length - start - end, text.slice(start, text.length - end));
}

function patchElement(node, model) {
  const value = model.value;
  for (const name of node.getAttributeNames())
    if (!model.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value: text } of model.attributes) {
    if (node.getAttribute(name) === text) continue;
    // The content security policy allows styles to be set only through the object model.
    if (name === "style") node.style.cssText = text;
    else node.setAttribute(name, text);
  }
  patch(node, [...model.childNodes]);
  if (node.matches("input, select") && node.value !== value) node.value = value;
}

const identity = (node) => `${node.nodeName} ${node.id ?? ""} ${node.dataset?.key ?? ""}`;

// Makes the children of `parent` like `models`, keeping every node that it can. Moving a node would
// take its focus and its selection away, so the others are moved around one that has either.
export function patch(parent, models) {
  const spare = new Map();
  for (const node of parent.childNodes) {
    if (!spare.has(identity(node))) spare.set(identity(node), []);
    spare.get(identity(node)).push(node);
  }
  const nodes = present(models).map((child) => {
    const model = child instanceof Node ? child : new Text(child);
    const node = spare.get(identity(model))?.shift();
    if (node instanceof Text) patchText(node, model.data);
    else if (node) patchElement(node, model);
    return node ?? model;
  });
  for (const node of [...spare.values()].flat()) node.remove();

  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || isInUse(node)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function isInUse(node) {
  const selection = getSelection();
  return node.contains(selection.isCollapsed ? document.activeElement : selection.anchorNode);
}
