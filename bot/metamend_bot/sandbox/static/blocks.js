// Block Kit's blocks.

import { h } from "./dom.js";
import { element } from "./elements.js";
import { state } from "./server.js";
import { richText, text } from "./text.js";

/** The blocks of a surface, in the form that `sync` takes. */
export function blockItems({ id, blocks, errors = {} }) {
  return blocks.map((spec) => {
    // What is being typed is ahead of what the server holds, and is no reason to redraw.
    const typed = spec.element?.type === "plain_text_input";
    const data = typed ? { ...spec, element: { ...spec.element, held: null } } : spec;
    const error = Object.hasOwn(errors, spec.block_id) ? errors[spec.block_id] : null;
    return [[state.who, id, data, error], () => block(spec, id, error)];
  });
}

function block(spec, surface, error) {
  const inner = (each) => {
    if (each.type === "image") return image(each);
    return "parts" in each ? text(each) : element(each, spec, surface);
  };
  switch (spec.type) {
    case "header":
      return h("h3.block.header", {}, text(spec.text));
    case "divider":
      return h("hr.block");
    case "rich_text":
      return h("div.block", {}, richText(spec.elements));
    case "context":
    case "actions":
      return h(`div.block.${spec.type}`, {}, spec.elements.map(inner));
    case "image":
      return h("figure.block", {}, spec.title && h("figcaption", {}, text(spec.title)), image(spec));
    case "input": {
      const label = h("div.label", {}, text(spec.label), spec.optional && h("small", {}, " (optional)"));
      const notes = [spec.hint && h("small", {}, text(spec.hint)), error && h("div.error", {}, error)];
      return h("div.block.input", {}, label, inner(spec.element), notes);
    }
    default: {
      const fields = spec.fields && h("div.fields", {}, spec.fields.map(text));
      const accessory = spec.accessory && h("div.accessory", {}, inner(spec.accessory));
      return h("div.block.section", {}, h("div.words", {}, text(spec.text), fields), accessory);
    }
  }
}

/** The page asks no other host for anything, so a picture from elsewhere shows as its description. */
function image({ image_url, slack_file, alt_text }) {
  const id = slack_file?.id ?? (slack_file?.url ?? image_url).match(/^http:\/\/127\.0\.0\.1:\d+\/files\/(\w+)$/)?.[1];
  return id ? h("img", { src: `/files/${encodeURIComponent(id)}`, alt: alt_text }) : h("span.picture", {}, alt_text);
}

export function file({ id, name, title, mimetype, size }) {
  if (/^image\/(png|jpeg|gif)$/.test(mimetype)) {
    return h("figure.block", {}, h("figcaption", {}, title), image({ slack_file: { id }, alt_text: title }));
  }
  const facts = h("small", {}, `Download · ${Math.ceil(size / 1000)} kB`);
  return h("a.block.file", { href: `/files/${id}`, download: name }, h("b", {}, title), facts);
}
