// The box in which people write, with completion after @ and #.

import { avatar, h } from "./dom.js";
import { closeMenu, openMenu } from "./menu.js";
import { act, state } from "./server.js";

export function shortcutEntries(message) {
  return state.shortcuts
    .filter((shortcut) => shortcut.on_message === Boolean(message))
    .map(({ name, description, callback_id }) => ({
      label: name,
      detail: description,
      pick: () => act("shortcut", { callback_id, message }),
    }));
}

export class Composer {
  #drafts = new Map();
  #target;
  #key;

  constructor(container, label) {
    this.field = h("textarea", {
      rows: 1,
      "aria-label": label,
      oninput: () => this.#complete(),
      onkeydown: (event) => {
        if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
        event.preventDefault();
        this.#send();
      },
    });
    const onclick = () => openMenu(this.shortcuts, () => shortcutEntries());
    this.shortcuts = h("button.quiet", { onclick }, "Shortcuts");
    const send = h("button.button.primary", { onclick: () => this.#send() }, "Send");
    this.box = h("div.composer", {}, this.field, h("div", {}, this.shortcuts, send));
    container.append(this.box);
  }

  /** Point it at a conversation or thread. Each person has a draft in each. */
  aim(target, placeholder) {
    const key = JSON.stringify([state.who, target]);
    if (key !== this.#key) {
      this.#drafts.set(this.#key, this.field.value);
      this.field.value = this.#drafts.get(key) ?? "";
    }
    [this.#target, this.#key] = [target, key];
    this.field.placeholder = placeholder;
    this.shortcuts.hidden = !shortcutEntries().length;
  }

  fill(text) {
    this.field.value = text;
    this.field.focus();
  }

  async #send() {
    const [text, key] = [this.field.value.trim(), this.#key];
    if (!text) return;
    this.fill("");
    const { problem } = await act("send", { ...this.#target, text });
    if (problem && key === this.#key && !this.field.value) this.fill(text);
  }

  #complete() {
    const end = this.field.selectionStart;
    const word = this.field.value.slice(0, end).match(/(?<!\S)[@#][\p{L}\d._-]*$/u)?.[0];
    const entries = (word ? mentions(word[0]) : [])
      .filter(({ typed, label }) => [typed, ...label.split(" ").map((part) => word[0] + part)].some(startsWith(word)))
      .slice(0, 8)
      .map(({ typed, ...entry }) => ({
        ...entry,
        pick: () => this.field.setRangeText(`${typed} `, end - word.length, end, "end"),
      }));
    if (entries.length) openMenu(this.box, () => entries, { driver: this.field });
    else closeMenu();
  }
}

const startsWith = (start) => (text) => text.toLowerCase().startsWith(start.toLowerCase());

function mentions(sign) {
  const named = (name) => ({ typed: sign + name, label: sign + name });
  if (sign === "#") return state.channels.filter((channel) => channel.name).map(({ name }) => named(name));
  const person = (each, typed) => ({ typed: `@${typed}`, label: each.name, detail: each.title, icon: avatar(each) });
  return [
    person(state.bot, state.bot.name),
    ...state.people.map((each) => person(each, each.handle)),
    ...state.groups.map(named),
  ];
}
