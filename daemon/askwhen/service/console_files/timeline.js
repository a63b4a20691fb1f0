// One entity's window: its belief as stacked bands, and under it a lane for each sensor and each query.

import { h } from "./dom.js";
import { clock, colourOf, percent } from "./parts.js";

const MOST_SENSOR_LANES = 24;

const plot = (selector, steps, ...shapes) =>
  h(selector, { viewBox: `0 0 ${steps.length} 1`, preserveAspectRatio: "none" }, shapes);

function bands(site, model, steps) {
  // The costliest state lies on the axis, where a small rise is easiest to see.
  const stakes = site.models[model].stakes;
  const states = Object.keys(stakes).sort((a, b) => stakes[a] - stakes[b]);
  const tops = steps.map(() => 0);
  return states.map((state) => {
    const edge = tops.map((top, place) => `V${top.toFixed(4)}H${place + 1}`).join("");
    steps.forEach((step, place) => (tops[place] += step.belief[state]));
    return h(`path.${colourOf(site, model, state)}`, { d: `M0 1${edge}V1Z` });
  });
}

// Numbers are bars to scale, and each word has a height of its own.
function sensorLane(steps, sensor, { kind, values }) {
  const readings = steps.map((step) => (Object.hasOwn(step.readings, sensor) ? step.readings[sensor] : null));
  const size = (reading) => (values.length ? values.indexOf(reading) : reading);
  const seen = values.length ? [0, values.length - 1] : readings.filter((reading) => reading !== null);
  const [low, high] = [kind === "event" ? 0 : Math.min(...seen), Math.max(...seen)];
  const bars = readings.map((reading, place) => {
    const height = high > low ? 0.12 + (0.88 * (size(reading) - low)) / (high - low) : 0.12 + 0.4 * Boolean(reading);
    return reading !== null && h("rect.reading", { x: place + 0.1, width: 0.8, y: 1 - height, height });
  });
  return [h("span", sensor), plot("svg.lane", steps, bars)];
}

function queryLane(steps, query, askedPlaces) {
  const marks = steps.map((step, place) => {
    const selector = Object.hasOwn(step.answers, query) ? "rect.answered" : askedPlaces.has(place) && "rect.asked";
    return selector && h(selector, { x: place + 0.1, width: 0.8, height: 1 });
  });
  return [h("span", query), plot("svg.lane", steps, marks)];
}

function describe(site, step) {
  const belief = Object.entries(step.belief).sort((a, b) => b[1] - a[1]).slice(0, 3);
  const told = [...Object.entries(step.readings), ...Object.entries(step.answers)];
  const parts = [...belief.map(([state, chance]) => `${state} ${percent(chance)}`), ...told.map((pair) => pair.join(": "))];
  return [h("b", clock(site, step.time)), ` ${parts.join(" · ")}`];
}

// `requests` have a `query` and the time that they are `about`. `chosen` is the time of the step to describe.
export function timeline(site, model, steps, requests, chosen, choose) {
  const { sensors, queries, step_seconds } = site.models[model];
  const placeOf = (time) => Math.floor((Date.parse(time) - Date.parse(steps[0].time)) / (1000 * step_seconds));
  const askedPlaces = (query) => new Set(requests.filter((each) => each.query === query).map((each) => placeOf(each.about)));
  const place = steps.findIndex((step) => step.time === chosen);
  const onclick = (event) => {
    const box = event.currentTarget.querySelector("svg").getBoundingClientRect();
    const time = steps[Math.floor(((event.clientX - box.left) / box.width) * steps.length)]?.time;
    choose(time === chosen ? null : time);
  };
  return [
    h("div.timeline", { onclick, role: "img", "aria-label": "Belief, readings and queries over the window" },
      h("span", "belief"),
      plot("svg.bands", steps, bands(site, model, steps), place >= 0 && h("rect.cursor", { x: place, width: 1, height: 1 })),
      Object.entries(sensors).slice(0, MOST_SENSOR_LANES).map(([sensor, outline]) => sensorLane(steps, sensor, outline)),
      Object.keys(queries).map((query) => queryLane(steps, query, askedPlaces(query))),
      h("span"),
      h("div.spread", h("span", clock(site, steps[0].time)), h("span", clock(site, steps.at(-1).time)))),
    h("ul.legend", h("li", h("i.asked"), "asked"), h("li", h("i.answered"), "answered"), h("li", "Tap a step to read it")),
    h("p.step", describe(site, steps.at(place))),
  ];
}
