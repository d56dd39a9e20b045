// The pop-up list behind selects, overflow menus, shortcuts and @ completion, and the confirm dialog.
// Both live outside what gets redrawn, so an update never closes them.

import { h } from "./dom.js";
import { text } from "./text.js";

let current = null;

export function closeMenu() {
  current?.remove();
  current = null;
}

document.addEventListener("pointerdown", (event) => {
  if (!current?.contains(event.target)) closeMenu();
});

/**
 * Open a list at `anchor`. `load(query)` gives its entries: {label, detail, icon, pick}, {heading} or {note}.
 * With `driver`, that field keeps the focus and the menu only listens to its keys.
 */
export function openMenu(anchor, load, { searchable = false, driver = null } = {}) {
  closeMenu();
  const search = searchable && h("input", { placeholder: "Type to search", "aria-label": "Search options" });
  const list = h("div", { role: "listbox" });
  const menu = (current = h("div.menu", { tabIndex: -1 }, search, list));
  position(menu, anchor.getBoundingClientRect(), Boolean(driver));
  document.body.append(menu);

  const options = () => [...list.querySelectorAll("[role=option]")];
  const active = () => list.querySelector("[aria-selected=true]");
  const activate = (option) => options().forEach((each) => (each.ariaSelected = each === option));
  const dismiss = () => {
    closeMenu();
    (driver ?? anchor).focus({ preventScroll: true });
  };

  function entry({ label, detail, icon, pick, heading, note }) {
    if (!pick) return heading ? h("div.heading", {}, heading) : h("div.note", {}, note);
    const onclick = () => {
      dismiss();
      pick();
    };
    const words = h("div", {}, label, detail && h("small", {}, detail));
    const option = h("div", { role: "option", onclick, onpointermove: () => activate(option) }, icon, words);
    return option;
  }

  async function fill() {
    const query = search.value ?? "";
    list.ariaBusy = true;
    const entries = await load(query);
    if (query !== (search.value ?? "")) return;
    list.replaceChildren(...(entries.length ? entries : [{ note: "Nothing found." }]).map(entry));
    list.ariaBusy = false;
    activate(options()[0]);
  }

  menu.onKey = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      const all = options();
      activate(all.at((all.indexOf(active()) + step) % all.length));
      active()?.scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter" || (event.key === "Tab" && driver)) active()?.click();
    else if (event.key === "Escape" || event.key === "Tab") dismiss();
    else return;
    event.preventDefault();
    event.stopPropagation();
  };
  if (search) search.oninput = fill;
  if (!driver) (search || menu).focus();
  fill();
}

document.addEventListener("keydown", (event) => current?.onKey(event), { capture: true });

function position(menu, box, above) {
  const width = Math.min(Math.max(box.width, 280), 520, innerWidth - 16);
  const roomBelow = innerHeight - box.bottom;
  const up = above || (roomBelow < 260 && box.top > roomBelow);
  const left = box.left + width > innerWidth - 8 ? box.right - width : box.left;
  Object.assign(menu.style, {
    width: `${width}px`,
    left: `${Math.max(8, left)}px`,
    maxHeight: `${Math.min(340, (up ? box.top : roomBelow) - 12)}px`,
    [up ? "bottom" : "top"]: `${up ? innerHeight - box.top + 4 : box.bottom + 4}px`,
  });
}

/** Show a Block Kit confirmation, if there is one, and resolve to whether to go ahead. */
export function confirmed(confirm) {
  if (!confirm) return Promise.resolve(true);
  return new Promise((resolve) => {
    const answer = (style, label, value) => h(`button.button.${style}`, { onclick: () => dialog.close(value) }, text(label));
    const onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
    const dialog = h(
      "dialog.confirm",
      { role: "alertdialog", onclose },
      h("h1", {}, text(confirm.title)),
      text(confirm.text),
      h("footer", {}, answer("", confirm.deny, "no"), answer(confirm.style ?? "primary", confirm.confirm, "yes")),
    );
    document.body.append(dialog);
    dialog.showModal();
  });
}
