// A list of messages: a conversation or a thread.

import { blockItems, file } from "./blocks.js";
import { shortcutEntries } from "./composer.js";
import { avatar, h, sync } from "./dom.js";
import { openMenu } from "./menu.js";
import { state } from "./server.js";
import { clock } from "./text.js";

const shownIn = new WeakMap();

/** `key` names the conversation, `intro` stands above it, and `openThread` is absent within a thread. */
export function drawMessages(container, messages, { key, intro, openThread }) {
  const atEnd = container.scrollHeight - container.scrollTop - container.clientHeight < 60;
  const before = shownIn.get(container);
  const last = messages.at(-1);
  // What I just wrote, or the private answer to it, is worth scrolling to. Other news waits.
  const mine = last?.id !== before?.last && (last?.ephemeral || last?.author.id === state.who);
  const items = messages.map((each) => [[state.who, each], () => message(each, openThread)]);
  sync(container, intro ? [[intro, () => h("p.intro", {}, intro)], ...items] : items);
  shownIn.set(container, { key, last: last?.id });
  if (atEnd || mine || key !== before?.key) {
    const toEnd = () => (container.scrollTop = container.scrollHeight);
    toEnd();
    for (const picture of container.querySelectorAll("figure img")) picture.onload = toEnd;
  }
}

function message(data, openThread) {
  const { id, author, ephemeral, edited, reactions } = data;
  const byline = h(
    "div.byline",
    {},
    h("b", {}, author.name),
    author.bot && h("span.tag", {}, "App"),
    h("time", {}, clock(id, { timeStyle: "short" })),
    edited && h("small", {}, "(edited)"),
    ephemeral && h("small", {}, "· Only visible to you"),
  );
  const body = h(
    "div.body",
    {},
    byline,
    h("div.blocks", {}, blockItems(data).map(([, draw]) => draw()), data.files.map(file)),
    reactions.length > 0 && h("div.reactions", {}, reactions.map((glyph) => h("span", {}, `${glyph} 1`))),
    openThread && data.replies > 0 && replies(data, openThread),
  );
  const name = ephemeral ? "article.message.ephemeral" : "article.message";
  return h(name, { "data-ts": id }, avatar(author), body, !ephemeral && tools(id, openThread));
}

function replies({ id, replies, repliers }, openThread) {
  const faces = [state.bot, ...state.people].filter((person) => repliers.includes(person.id)).slice(0, 4);
  const label = replies === 1 ? "1 reply" : `${replies} replies`;
  return h("button.replies", { onclick: () => openThread(id) }, faces.map(avatar), label);
}

function tools(id, openThread) {
  const onclick = (event) => openMenu(event.currentTarget, () => shortcutEntries(id));
  const buttons = [
    openThread && h("button.quiet", { onclick: () => openThread(id) }, "Reply in thread"),
    shortcutEntries(id).length > 0 && h("button.quiet", { "aria-label": "Message shortcuts", onclick }, "•••"),
  ];
  return buttons.some(Boolean) && h("div.tools", {}, buttons);
}
