// Builds and updates the page. Text only ever becomes text nodes, never markup.

const SVG_TAGS = new Set(["svg", "rect", "path"]);
const EVENTS = ["onclick", "oninput", "onsubmit"];

// h("a.big", {href}, "text", ...children). Attributes and children that are null or false are left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  for (const [name, value] of Object.entries(children[0]?.constructor === Object ? children.shift() : {})) {
    if (EVENTS.includes(name)) node[name] = value;
    else if (isShown(value)) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat(Infinity).filter(isShown));
  return node;
}

function isShown(value) {
  return value !== null && value !== undefined && value !== false;
}

// Shows `children` in `parent`, keeping the nodes that are there, so that focus, typing and a tap survive an update.
export function show(parent, ...children) {
  updateChildren(parent, h("div", ...children));
}

function updateChildren(parent, model) {
  const spare = [...parent.childNodes];
  const nodes = [...model.childNodes].map((wanted) => {
    const place = spare.findIndex((old) => old.nodeName === wanted.nodeName && old.dataset?.key === wanted.dataset?.key);
    return place < 0 ? wanted : update(spare.splice(place, 1)[0], wanted);
  });
  for (const old of spare) old.remove();
  nodes.forEach((node, place) => {
    if (parent.childNodes[place] !== node) parent.insertBefore(node, parent.childNodes[place] ?? null);
  });
}

function update(old, wanted) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== wanted.data) old.data = wanted.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name of EVENTS) old[name] = wanted[name];
  updateChildren(old, wanted);
  return old;
}

let noticeTimer;

export function notify(text, isBad = false) {
  const notice = document.getElementById("notice");
  notice.textContent = text;
  notice.className = isBad ? "bad" : "";
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.replaceChildren(), 6000);
}
