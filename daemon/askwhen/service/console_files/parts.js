// Wording and small pieces that several pages share.

import { h } from "./dom.js";
import { entityLink, setOptions } from "./route.js";

const CALM = ["calm-0", "calm-1", "calm-2", "calm-3"];
const COSTLY = ["costly-0", "costly-1", "costly-2"];
const UNITS_S = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];

export const words = (code) => code.replaceAll("_", " ");
export const count = (number) => number.toLocaleString();
export const amount = (number) =>
  Math.abs(number) < 0.001 ? "0" : number.toLocaleString(undefined, { maximumSignificantDigits: 3 });
export const percent = (chance) =>
  chance < 0.001 ? "<0.1%" : chance > 0.999 ? ">99.9%" : `${(100 * chance).toFixed(chance < 0.1 || chance > 0.99 ? 1 : 0)}%`;

// Times are measured against the daemon's clock: a phone's may be wrong, and a replay has its own.
export function timeLeft(site, time) {
  const seconds = Math.max(0, (Date.parse(time) - Date.parse(site.time)) / 1000);
  const [unit, size] = UNITS_S.find(([, size]) => seconds >= 2 * size) ?? UNITS_S.at(-1);
  return `${Math.round(seconds / size)} ${unit}`;
}

export function clock(site, time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date(site.time).toDateString();
  const day = isToday ? {} : { month: "short", day: "numeric" };
  return date.toLocaleString(undefined, { ...day, hour: "2-digit", minute: "2-digit", second: "2-digit" });
}

// Warm colours where a few states are costly to leave alone, the costliest in red. Where most are, none is an alarm.
export function colourOf(site, model, state) {
  const stakes = site.models[model]?.stakes ?? { [state]: 0 };
  const [states, least] = [Object.keys(stakes), Math.min(...Object.values(stakes))];
  const costly = states.filter((each) => stakes[each] > least).sort((a, b) => stakes[b] - stakes[a]);
  const pick = (colours, among) => colours[Math.max(0, among.indexOf(state)) % colours.length];
  if (2 * costly.length > states.length) return pick([...CALM, ...[...COSTLY].reverse()], states);
  return costly.includes(state) ? pick(COSTLY, costly) : pick(CALM, states.filter((each) => !costly.includes(each)));
}

// A bar, and the `most` likeliest states in words.
export function beliefBar(site, model, belief, most = 3) {
  const entries = Object.entries(belief);
  const named = [...entries].sort((a, b) => b[1] - a[1]).slice(0, most);
  let left = 0;
  return h("div.belief",
    h("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" },
      entries.map(([state, chance]) =>
        h(`rect.${colourOf(site, model, state)}`, { x: (left += chance) - chance, width: chance, height: 1 }))),
    h("ul.legend", entries.filter((entry) => named.includes(entry)).map(([state, chance]) =>
      h("li", h(`i.${colourOf(site, model, state)}`), `${state} `, h("b", percent(chance))))));
}

export const entityName = (subject) => h("a.name", { href: entityLink(subject) }, h("bdi", subject.entity));

export const empty = (title, text) => h("div.card.empty", h("h2", title), h("p.quiet", text));

export function choices(names, chosen, all) {
  return [h("option", { value: "" }, all), names.map((name) => h("option", { value: name, selected: name === chosen }, name))];
}

// Narrows a list by one option of the address. Shown only where there is a choice.
export function filter(key, names, options, least = 2) {
  const oninput = (event) => setOptions({ [key]: event.target.value });
  return names.length >= least &&
    h("select", { "data-key": key, "aria-label": key, oninput }, choices(names, options[key], `All ${key}s`));
}

export const shownOf = (shown, total) => total > shown && h("p.quiet.more", `The first ${shown} of ${count(total)}`);
