// Builds elements. Every string becomes a text node, so nothing that an agent wrote is ever parsed.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("on")) element[name] = value;
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const byId = id => document.getElementById(id);
export const quiet = text => html("p", {class: "quiet"}, text);
export const pill = (tone, text = tone) => html("span", {class: `pill ${tone}`}, text);

const drawn = new Map();

/** Redraws an element when what it shows has changed. The focus stays, and so does what the user has typed. */
export function draw(id, shown, build) {
  const element = byId(id), fingerprint = JSON.stringify(shown);
  if (drawn.get(id) === fingerprint) return;
  drawn.set(id, fingerprint);
  const keyed = () => [...element.querySelectorAll("[data-key]")];
  const before = new Map(keyed().map(old => [old.dataset.key, {value: old.value, hasFocus: old === document.activeElement}]));
  element.replaceChildren(...[build()].flat(Infinity).filter(Boolean));
  for (const control of keyed()) {
    const old = before.get(control.dataset.key);
    if (old?.value) control.value = old.value;
    if (old?.hasFocus) control.focus({preventScroll: true});
  }
}

export const count = number => Math.round(number).toLocaleString("en");
export const dollars = usd => `$${usd.toLocaleString("en", {minimumFractionDigits: 2, maximumFractionDigits: 2})}`;

export function duration(seconds) {
  const whole = Math.max(0, Math.round(seconds)), minutes = Math.floor(whole / 60);
  const two = number => String(number % 60).padStart(2, "0");
  return minutes >= 60 ? `${Math.floor(minutes / 60)}h${two(minutes)}m` : minutes ? `${minutes}m${two(whole)}s` : `${whole}s`;
}
