// Building and updating the page. Strings only ever become text nodes, never HTML.

export const $ = (selector) => document.querySelector(selector);

/** h("button.primary", {onclick}, "Approve"). Children may be nested, and empty ones are skipped. */
export function h(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(properties)) {
    if (value === undefined || value === null) continue;
    if (key.includes("-")) node.setAttribute(key, value);
    else node[key] = value;
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

const drawnFrom = new WeakMap();

/**
 * Make a container hold one node for each of `items`, a list of [data, draw].
 * A node whose data is unchanged stays, and with it the focus, the selection and a click under way.
 */
export function sync(container, items) {
  const old = new Map([...container.children].map((node) => [drawnFrom.get(node), node]));
  const fields = new Map([...container.querySelectorAll("[data-key]")].map((node) => [node.dataset.key, node]));
  const focused = document.activeElement;
  const nodes = items.map(([data, draw]) => {
    const signature = JSON.stringify(data);
    const node = old.get(signature) ?? draw();
    old.delete(signature);
    drawnFrom.set(node, signature);
    return node;
  });
  const wanted = new Set(nodes);
  for (const node of [...container.children]) if (!wanted.has(node)) node.remove();
  nodes.forEach((node, index) => {
    if (container.children[index] !== node) container.insertBefore(node, container.children[index] ?? null);
  });
  for (const field of container.querySelectorAll("[data-key]")) {
    const before = fields.get(field.dataset.key);
    if (before && before !== field && field.matches(".typed")) {
      field.value = before.value;
      field.setSelectionRange(before.selectionStart, before.selectionEnd);
    }
    if (before && before === focused && document.activeElement !== field) field.focus({ preventScroll: true });
  }
}

export function avatar({ id, name, bot }) {
  if (bot && name === "Metamend") return h("img.avatar", { src: "/static/metamend.svg", alt: "" });
  const initials = name.split(/\s+/, 2).map((word) => [...word][0]).join("");
  const node = h("span.avatar", { "aria-hidden": true }, initials.toUpperCase());
  const hue = [...id].reduce((sum, letter) => ((sum + letter.charCodeAt(0)) * 137) % 359, 0);
  node.style.background = `oklch(0.55 0.13 ${hue})`;
  return node;
}

let toastTimer;

export function toast(text) {
  Object.assign($("#toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").hidden = true), 6000);
}
