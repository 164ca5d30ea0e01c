// Builds elements, and brings the page up to date without replacing what has not changed.
// Strings only ever become text nodes.

const CONTROLS = /[\u0000-\u0008\u000b-\u001f\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g;
const EVENTS = ["onclick", "oninput", "onchange", "onsubmit"];

// h("a.x.y", {href}, ...children). `key` says which element is which from one render to the next.
function h(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const given = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [key, value] of Object.entries(given)) {
    if (value === false || value == null) continue;
    if (key === "key" || EVENTS.includes(key)) element[key] = value;
    else if (key === "style") Object.assign(element.style, value);
    else if (key === "class") element.className += ` ${value}`;
    else element.setAttribute(key, value === true ? "" : value);
  }
  for (const child of rest.flat(Infinity)) {
    if (child instanceof Node) element.append(child);
    else if (child && child !== true) element.append(String(child).replace(CONTROLS, "\ufffd"));
  }
  return element;
}

// Keeping the elements keeps the focus, the selection and the scroll position.
function morphChildren(old, fresh) {
  const identity = (node) => `${node.nodeName} ${node.key ?? node.classList?.[0] ?? ""}`;
  const spare = new Map();
  for (const node of old.childNodes) {
    if (!spare.has(identity(node))) spare.set(identity(node), []);
    spare.get(identity(node)).push(node);
  }
  const wanted = [...fresh.childNodes].map((node) => {
    const match = spare.get(identity(node))?.shift();
    return match ? morph(match, node) : node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = old.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else old.insertBefore(node, next);
  }
}

function morph(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    // The security policy refuses the attribute, but not the property.
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  for (const event of EVENTS) old[event] = fresh[event];
  const isControlled = old.tagName === "SELECT" || fresh.hasAttribute("value");
  const value = fresh.value;
  morphChildren(old, fresh);
  const isTyping = old.tagName === "INPUT" && old === document.activeElement;
  if (isControlled && !isTyping && old.value !== value) old.value = value;
  return old;
}
