// The page as a whole: people, conversations, the Home tab, the thread and the tour.

import { blockItems } from "./blocks.js";
import { Composer } from "./composer.js";
import { $, avatar, h, sync } from "./dom.js";
import { closeMenu } from "./menu.js";
import { drawMessages } from "./messages.js";
import { drawModal } from "./modal.js";
import { act, follow, place, refresh, state } from "./server.js";

const composer = new Composer($("#composer"), "Message");
const threadComposer = new Composer($("#thread-composer"), "Reply");
const tried = new Set();
let announced;

async function go(changes) {
  closeMenu();
  Object.assign(place, { thread: "" }, changes);
  // Coming back to Home, or pressing its tab again, asks the bot for a fresh one.
  if (changes.where) announced = null;
  await refresh();
  (place.thread ? threadComposer : composer).field.focus();
}

function draw() {
  document.body.dataset.place = `${state.who} ${state.where}`;
  drawSidebar();
  drawMain();
  drawThread();
  drawHints();
  drawModal();
  $("#violations").hidden = !state.violations.length;
  sync($("#violations ul"), state.violations.map((line) => [line, () => h("li", {}, line)]));

  const tab = { home: "home", dm: "messages" }[state.where];
  if (tab && announced !== state.who + tab) act("open", { tab });
  announced = state.who + tab;
}

const badge = (count) => count > 0 && h("span.badge", { title: `${count} unread` }, String(count));
const channelName = ({ name, is_private }) => (is_private ? `🔒 ${name}` : `# ${name}`);

function row(current, changes, ...content) {
  return h("button.row", { "aria-current": current, "data-key": JSON.stringify(changes), onclick: () => go(changes) }, content);
}

function drawSidebar() {
  const person = (each, current) => {
    const words = h("span.name", {}, each.name, each.title && h("small", {}, each.title));
    return row(current, { who: each.id }, avatar(each), words, badge(each.badge));
  };
  const conversation = (each, current) => {
    const name = h(each.unread ? "b.name" : "span.name", {}, each.is_im ? state.bot.name : channelName(each));
    return row(current, { where: each.is_im ? "dm" : each.id }, each.is_im && avatar(state.bot), name, badge(each.badge));
  };
  const rows = (list, currentId, drawRow) =>
    list.map((each) => [[each, each.id === currentId], () => drawRow(each, each.id === currentId)]);
  const group = (title, list) =>
    list.length ? [[title, () => h("h2", {}, title)], ...rows(list, state.channel, conversation)] : [];

  sync($("#people"), rows(state.people, state.who, person));
  sync($("#places"), [
    ...group("Apps", state.channels.filter((each) => each.is_im)),
    ...group("Channels", state.channels.filter((each) => !each.is_im)),
  ]);
}

function drawMain() {
  const channel = state.channels.find(({ id }) => id === state.channel);
  const me = state.people.find(({ id }) => id === state.who);
  const name = channel.is_im ? state.bot.name : channelName(channel);
  const atHome = state.where === "home";
  const tab = (label, where) =>
    h("button", { role: "tab", ariaSelected: state.where === where, onclick: () => go({ where }) }, label);
  const title = () => h("h1", {}, channel.is_im && avatar(state.bot), name);
  const tabs = () => h("div", { role: "tablist" }, tab("Home", "home"), tab("Messages", "dm"));
  const external = () => h("small", {}, "Shared with another company");
  sync($("#heading"), [
    [name, title],
    ...(channel.is_im ? [[[state.where], tabs]] : []),
    ...(channel.is_ext_shared ? [[["shared"], external]] : []),
  ]);

  $("#home").hidden = !atHome;
  $("#messages").hidden = $("#composer").hidden = atHome;
  const waiting = ["waiting", () => h("p.intro", {}, `${state.bot.name} has not put anything here yet.`)];
  sync($("#home"), state.home ? blockItems(state.home) : [waiting]);

  const start = channel.is_im ? `This is your conversation with ${name}. Try /meta help.` : `This is the start of ${name}.`;
  drawMessages($("#messages"), state.messages, {
    key: state.who + state.where,
    intro: state.hidden ? `${state.hidden} earlier messages are not shown.` : start,
    openThread: (thread) => go({ thread }),
  });
  composer.aim({ channel: state.channel }, `Message ${name} as ${me.name}`);
}

function drawThread() {
  const thread = state.thread[0]?.id;
  $("#thread").hidden = !thread;
  drawMessages($("#replies"), state.thread, { key: thread });
  threadComposer.aim({ channel: state.channel, thread }, "Reply…");
}

function drawHints() {
  const step = ({ who, where, text, note }, index) => {
    const person = state.people.find(({ id }) => id === who);
    async function onclick() {
      tried.add(index);
      await go({ who, where });
      if (text) composer.fill(text);
    }
    const words = h("span", {}, h("b", {}, `As ${person?.name ?? who}`), note && h("span", {}, note), text && h("code", {}, text));
    const mark = h("span.number", {}, tried.has(index) ? "✓" : String(index + 1));
    return h(tried.has(index) ? "button.step.tried" : "button.step", { onclick }, mark, words);
  };
  $("#hints").hidden = !state.hints.length;
  sync($("#steps"), state.hints.map((hint, index) => [[index, tried.has(index)], () => step(hint, index)]));
}

/** Where a permalink leads, if the path is one. */
function permalink(path) {
  const [, where, seconds, micros] = path.match(/^\/archives\/(\w+)\/p(\d+)(\d{6})$/) ?? [];
  return where && { where, thread: `${seconds}.${micros}` };
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  const target = link?.hostname === "127.0.0.1" && permalink(link.pathname);
  if (!target) return;
  event.preventDefault();
  go(target);
});
$("#thread > header button").onclick = () => go({});
Object.assign(place, permalink(location.pathname));
follow(draw);
