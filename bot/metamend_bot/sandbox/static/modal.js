// The modal on top of the current person's stack.

import { blockItems } from "./blocks.js";
import { $, h, sync } from "./dom.js";
import { act, refresh, state } from "./server.js";
import { text } from "./text.js";

const cancel = (everything) => () => act("cancel", { everything });
let shownId;

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && state?.modal && !$("dialog[open]")) cancel(true)();
});

export function drawModal() {
  const { modal } = state;
  const opened = modal?.id !== shownId;
  shownId = modal?.id;
  $("#backdrop").hidden = !modal;
  $("#columns").inert = Boolean(modal);
  sync($("#modal > .blocks"), modal ? blockItems(modal) : []);
  if (!modal) return;

  sync($("#modal > header"), [
    [modal.stacked, () => h("button.icon", { hidden: !modal.stacked, ariaLabel: "Back", onclick: cancel(false) }, "←")],
    [modal.title, () => h("h1", { id: "modal-title" }, text(modal.title))],
    ["close", () => h("button.icon", { ariaLabel: "Close form", onclick: cancel(true) }, "✕")],
  ]);
  const close = text(modal.close) ?? (modal.submit ? "Cancel" : "Close");
  sync($("#modal > footer"), [
    [["close", modal.close, !modal.submit], () => h("button.button", { onclick: cancel(false) }, close)],
    ...(modal.submit ? [[modal.submit, () => h("button.button.primary", { onclick: submit }, text(modal.submit))]] : []),
  ]);
  if (opened) {
    const wanted = modal.blocks.findIndex((block) => block.element?.focus_on_load);
    $("#modal > .blocks").scrollTop = 0;
    ($("#modal > .blocks").children[wanted]?.querySelector("[data-key]") ?? $("#modal")).focus();
  }
}

async function submit({ currentTarget: button }) {
  button.disabled = true;
  await act("submit", { surface: state.modal.id });
  await refresh().finally(() => (button.disabled = false));
  $("#modal .error")?.parentElement.scrollIntoView({ block: "nearest" });
}
