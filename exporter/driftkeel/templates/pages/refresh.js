// Fetches the page again, and changes only the nodes that differ, so that focus, selection and scrolling stay.
const EVERY = 5000, PATIENCE = 10000;
let latest = 0, timer;

function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    const selection = getSelection();
    if (selection.isCollapsed || !selection.containsNode(old, true)) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const spare = new Map([...old.childNodes].map((node) => [keyOf(node), []]));
  for (const node of old.childNodes) spare.get(keyOf(node)).push(node);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(keyOf(node))?.shift(), node]);
  for (const nodes of spare.values()) nodes.forEach((node) => node.remove());
  const children = pairs.map(([own, node]) => (own ? (update(own, node), own) : node));
  // Moving a node drops its focus and selection, so the others move around the one that has them.
  const { anchorNode, isCollapsed } = getSelection();
  const fixed = children.find((node) => node.contains(isCollapsed ? document.activeElement : anchorNode));
  let next = null;
  for (const node of children.reverse()) {
    if (node !== fixed && (node.parentNode !== old || node.nextSibling !== next)) old.insertBefore(node, next);
    next = node;
  }
}

function keyOf(node) {
  return `${node.nodeName} ${node.id ?? ""}`;
}

async function refresh() {
  const turn = ++latest;
  clearTimeout(timer);
  const fresh = await fetch(location.origin + location.pathname + location.search, { signal: AbortSignal.timeout(PATIENCE) })
    .then((answer) => answer.text())
    .then((text) => new DOMParser().parseFromString(text, "text/html"))
    .catch(() => null);
  if (turn !== latest) return;
  // An error, or a proxy's own page, has no such element.
  if (fresh?.querySelector("#page.driftkeel")) {
    update(document.getElementById("page"), fresh.getElementById("page"));
    document.title = fresh.title;
  } else {
    document.getElementById("offline").hidden = false;
  }
  if (!document.hidden) timer = setTimeout(refresh, EVERY);
}

document.addEventListener("input", ({ target }) => {
  history.replaceState(null, "", `?${new URLSearchParams([...new FormData(target.form)].filter(([, value]) => value))}`);
  refresh();
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
timer = setTimeout(refresh, EVERY);
