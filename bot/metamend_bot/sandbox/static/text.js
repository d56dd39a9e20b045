// Text objects and rich text. The server has already read mrkdwn into `parts`.

import { h } from "./dom.js";
import { state } from "./server.js";

const MARKS = { code: "code", bold: "b", italic: "i", strike: "s" };

export const safeUrl = (url) => (/^(https?|mailto):/i.test(url ?? "") ? url : null);

export function text(object) {
  if (!object) return null;
  return object.type === "mrkdwn" ? richText(object.parts) : h("span.plain", {}, object.parts);
}

export function richText(parts) {
  return h("div.rich", {}, parts.map(part));
}

function part(node) {
  if (node.type !== "rich_text_list") {
    const tag = { rich_text_quote: "blockquote", rich_text_preformatted: "pre" }[node.type] ?? "p";
    return h(tag, {}, node.elements.map(inline));
  }
  const items = node.elements.map((item) => h("li", {}, item.elements.map(inline)));
  const list = node.style === "ordered" ? h("ol", { start: (node.offset ?? 0) + 1 }, items) : h("ul", {}, items);
  list.style.marginLeft = `${(node.indent ?? 0) * 24}px`;
  return list;
}

function inline(element) {
  const marks = Object.keys(MARKS).filter((mark) => element.style?.[mark]);
  return marks.reduce((inner, mark) => h(MARKS[mark], {}, inner), unstyled(element));
}

function unstyled(element) {
  switch (element.type) {
    case "text":
      return element.text;
    case "emoji":
      return element.parts;
    case "link":
      return link(element.url, element.text ?? element.url);
    case "date":
      return link(element.url, date(element));
    default: {
      const mine = element.user_id === state.who || element.type === "broadcast";
      return h(mine ? "span.mention.mine" : "span.mention", {}, element.parts);
    }
  }
}

function link(url, label) {
  return safeUrl(url) ? h("a", { href: url, target: "_blank", rel: "noreferrer" }, label) : label;
}

/** A moment as the current person's clock shows it. */
export function clock(seconds, options, locale = "en-US") {
  return new Date(seconds * 1000).toLocaleString(locale, { timeZone: state.tz, ...options });
}

function date({ timestamp, format, fallback }) {
  const now = Date.now() / 1000;
  const day = (seconds) => clock(seconds, { dateStyle: "short" }, "en-CA");
  const near = { [day(now - 86400)]: "yesterday", [day(now)]: "today", [day(now + 86400)]: "tomorrow" }[day(timestamp)];
  const distance = timestamp - now;
  const [unit, size] = [["day", 86400], ["hour", 3600]].find(([, size]) => Math.abs(distance) >= size) ?? ["minute", 60];
  const tokens = {
    date_num: day(timestamp),
    date: clock(timestamp, { dateStyle: "long" }),
    date_short: clock(timestamp, { dateStyle: "medium" }),
    date_long: clock(timestamp, { dateStyle: "full" }),
    time: clock(timestamp, { timeStyle: "short" }),
    time_secs: clock(timestamp, { timeStyle: "medium" }),
    ago: new Intl.RelativeTimeFormat("en").format(Math.trunc(distance / size), unit),
  };
  for (const name of ["date", "date_short", "date_long"]) tokens[`${name}_pretty`] = near ?? tokens[name];
  const known = [...format.matchAll(/\{(\w+)\}/g)].every(([, name]) => Object.hasOwn(tokens, name));
  return known ? format.replace(/\{(\w+)\}/g, (_, name) => tokens[name]) : fallback;
}
