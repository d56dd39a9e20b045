// Talking to the sandbox, and what it last said.

import { $, toast } from "./dom.js";

/** Who is looking at what. It is kept in the address, so a reload or a second tab works. */
export const place = { who: "", where: "", thread: "", ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
export let state;

let draw;
let latest = 0;
let shown = 0;
let queue = Promise.resolve();

export async function refresh() {
  const number = ++latest;
  const asked = JSON.stringify(place);
  const answer = await (await fetch(`/page/state?${new URLSearchParams(place)}`)).json();
  if (answer.problem) throw new Error(answer.problem);
  if (number < shown || asked !== JSON.stringify(place)) return;
  shown = number;
  state = answer;
  Object.assign(place, { who: state.who, where: state.where });
  history.replaceState(null, "", `/#${new URLSearchParams(place)}`);
  draw();
}

/** Draw now, and again after every change. */
export async function follow(drawPage) {
  draw = drawPage;
  for (;;) {
    let pause = 40;
    try {
      await fetch(`/page/changes?since=${state?.version}`).then((response) => response.json());
      await refresh();
      $("#offline").hidden = true;
    } catch (error) {
      console.error(error);
      $("#offline").hidden = false;
      pause = 1000;
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

async function post(action) {
  // `parts` is the sandbox's addition to Block Kit, and must not travel back to the bot inside an option.
  const body = JSON.stringify(action, (key, value) => (key === "parts" ? undefined : value));
  const answer = await fetch("/page/act", { method: "POST", body })
    .then((response) => response.json())
    .catch(() => ({ problem: "The sandbox did not answer." }));
  if (answer.problem) toast(answer.problem);
  return answer;
}

/** Do something as the current person. Actions arrive in order, so a submit follows the last keystroke. */
export function act(what, details = {}) {
  const action = { who: place.who, do: what, ...details };
  return (queue = queue.then(() => post(action)));
}
