// Block Kit's interactive elements. `held` is the value that the server says each one has now.

import { avatar, h } from "./dom.js";
import { confirmed, openMenu } from "./menu.js";
import { act, refresh, state } from "./server.js";
import { safeUrl, text } from "./text.js";

// Choices on their way to the server. A redraw meanwhile must not undo them, or a quick second tick is lost.
const unconfirmed = new Map();

export function element(spec, block, surface) {
  const target = { surface, control: { block_id: block.block_id, action_id: spec.action_id }, button: spec.value };
  const key = JSON.stringify([state.who, target]);
  const control = {
    spec,
    target,
    dispatches: block.type !== "input" || block.dispatch_action,
    clearable: block.optional,
    name: (block.label ?? spec.placeholder)?.parts,
    key,
    held: () => [(unconfirmed.has(key) ? unconfirmed.get(key) : spec.held) ?? []].flat(),
    async operate(value, url) {
      if (!(await confirmed(spec.confirm))) return false;
      if (safeUrl(url)) window.open(url, "_blank", "noreferrer");
      unconfirmed.set(key, value);
      await act("operate", { ...target, value });
      await refresh();
      if (unconfirmed.get(key) === value) unconfirmed.delete(key);
      return true;
    },
  };
  const draw = { button, overflow, datepicker, checkboxes: ticks, radio_buttons: ticks, plain_text_input: typed };
  return (draw[spec.type] ?? select)(control);
}

function button({ spec, key, operate }) {
  const properties = { "data-key": key, "aria-label": spec.accessibility_label, onclick: () => operate(null, spec.url) };
  return h(`button.button.${spec.style ?? ""}`, properties, text(spec.text));
}

const optionEntry = (option, pick) => ({ label: text(option.text), detail: text(option.description), pick });

function overflow({ spec, key, operate }) {
  const entries = () => spec.options.map((option) => optionEntry(option, () => operate(option, option.url)));
  const onclick = (event) => openMenu(event.currentTarget, entries);
  return h("button.button.overflow", { "data-key": key, "aria-label": "More options", onclick }, "•••");
}

function datepicker({ spec, key, name, operate }) {
  async function onchange({ target }) {
    // While a year is being typed, the field passes through dates such as 0002-01-31.
    if (target.value.startsWith("0")) return;
    if (!(await operate(target.value || null))) target.value = spec.held ?? "";
  }
  return h("input.field", { type: "date", value: spec.held, "data-key": key, "aria-label": name, onchange });
}

function ticks({ spec, key, name, held, operate }) {
  const many = spec.type === "checkboxes";
  const ticked = held().map((option) => option.value);
  async function onchange() {
    const chosen = spec.options.filter((_, index) => boxes[index].checked);
    if (!(await operate(many ? chosen : chosen[0]))) boxes.forEach((box) => (box.checked = box.defaultChecked));
  }
  const boxes = spec.options.map(({ value }) => {
    const type = many ? "checkbox" : "radio";
    return h("input", { type, name: key, defaultChecked: ticked.includes(value), "data-key": key + value, onchange });
  });
  const rows = spec.options.map((option, index) => {
    const detail = option.description && h("small", {}, text(option.description));
    return h("label", {}, boxes[index], h("div", {}, text(option.text), detail));
  });
  return h("div.ticks", { role: "group", "aria-label": name }, rows);
}

function typed({ spec, key, name, target, dispatches, operate }) {
  const triggers = dispatches ? (spec.dispatch_action_config?.trigger_actions_on ?? ["on_enter_pressed"]) : [];
  const field = h(spec.multiline ? "textarea.field.typed" : "input.field.typed", {
    value: spec.held,
    placeholder: spec.placeholder?.parts,
    "data-key": key,
    "aria-label": name,
    async oninput() {
      await act("type", { ...target, value: field.value });
      if (triggers.includes("on_character_entered")) operate(field.value);
    },
    onkeydown(event) {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      if (triggers.includes("on_enter_pressed")) {
        event.preventDefault();
        operate(field.value);
      } else if (!spec.multiline) field.closest("#modal")?.querySelector("footer .primary")?.click();
    },
  });
  return field;
}

function select(control) {
  const { spec, key, name, operate } = control;
  const many = spec.type.startsWith("multi_");
  const held = control.held();
  const idOf = (value) => value.value ?? value;
  const without = (value) => control.held().filter((each) => idOf(each) !== idOf(value));
  const label = (value) => text(value.text) ?? state.people.find(({ id }) => id === value)?.name ?? value;
  const pick = (value) => operate(many ? [...without(value), value] : value);

  const prompt = held.length ? "Add…" : (text(spec.placeholder) ?? "Select");
  const words = held.length && !many ? label(held[0]) : h("span.placeholder", {}, prompt);
  const searchable = many || spec.type !== "static_select" || (spec.options?.length ?? Infinity) > 8;
  const onclick = () => openMenu(box, (query) => entries(control, query, pick), { searchable });
  const opener = h("button.opener", { role: "combobox", "data-key": key, "aria-label": name ?? "Select", onclick }, words);
  const remover = (title, value) => h("button.remove", { "aria-label": title, onclick: () => operate(value) }, "✕");
  const chips = many && held.map((value) => h("span.chip", {}, label(value), remover("Remove", without(value))));
  const clear = !many && held.length > 0 && control.clearable && remover("Clear", null);
  const box = h("div.field.select", {}, chips, opener, clear);
  box.focus = (options) => opener.focus(options);
  return box;
}

async function entries({ spec, target }, query, pick) {
  const matches = (words) => words.toLowerCase().includes(query.toLowerCase());
  if (spec.type.endsWith("users_select")) {
    const people = state.people.filter(({ name, handle }) => matches(`${name} ${handle}`));
    return people.map((person) => ({ label: person.name, icon: avatar(person), pick: () => pick(person.id) }));
  }
  const external = spec.type.endsWith("external_select");
  const least = spec.min_query_length ?? 3;
  if (external && query.length < least) return [{ note: `Type at least ${least} character${least > 1 ? "s" : ""}.` }];
  const offered = external ? await act("suggest", { ...target, value: query }) : spec;
  return (offered.option_groups ?? [offered]).flatMap(({ label, options = [] }) => {
    const found = options.filter((option) => external || matches(option.text.parts));
    const heading = label && found.length ? [{ heading: text(label) }] : [];
    return [...heading, ...found.map((option) => optionEntry(option, () => pick(option)))];
  });
}
