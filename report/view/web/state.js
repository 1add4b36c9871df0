// What the reader has chosen. All of it is text, and is kept in the fragment of the address.

import { fullName, moduleName, page } from "viewer/data";

const { function: chosen, ...given } = page.defaults;
const defaults = {
  view: "overview",
  sort: "self",
  threshold: "1",
  limit: "200",
  ...Object.fromEntries(Object.entries(given).map(([name, value]) => [name, String(value)])),
  ...(chosen === undefined ? {} : { function: fullName(chosen), module: moduleName(chosen) }),
};

// A notebook shows the page in a frame that has no address of its own.
const hasAddress = location.protocol !== "about:";
let listener = () => {};

export const state = Object.create(null);

function readAddress() {
  for (const name of Object.keys(state)) delete state[name];
  Object.assign(state, defaults, Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
}

function writeAddress(isStep) {
  const changed = Object.entries(state).filter(([name, value]) => value !== (defaults[name] ?? ""));
  const address = `${location.href.split("#")[0]}#${new URLSearchParams(changed)}`;
  if (address === location.href) return;
  try {
    history[isStep ? "pushState" : "replaceState"](null, "", address);
  } catch (error) {
    // Browsers refuse very frequent changes. The next one brings the address up to date.
    if (error.name !== "SecurityError") throw error;
  }
}

// The browser's Back button undoes a step. Typing and dragging make no steps.
export function update(changes, { isStep = true } = {}) {
  for (const [name, value] of Object.entries(changes)) state[name] = String(value ?? "");
  if (hasAddress) writeAddress(isStep);
  listener();
}

export function watch(draw) {
  listener = draw;
  addEventListener("hashchange", () => {
    readAddress();
    draw();
  });
}

// An address can be edited, so a number in it may be anything.
export function numberIn(name, fallback, most = Infinity) {
  const value = state[name] ? Number(state[name]) : NaN;
  return value >= 0 && value <= most ? value : fallback;
}

export const indexIn = (name, fallback, count) => Math.floor(numberIn(name, fallback, count - 1));

readAddress();
