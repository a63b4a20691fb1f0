// Sensor health: failed gateways, counts by kind of sensor, and the entities concerned.

import { get } from "./api.js";
import { h } from "./dom.js";
import { count, entityName, shownOf } from "./parts.js";

export function healthTags(sensors) {
  const failing = Object.entries(sensors).filter(([, state]) => state !== "ok");
  return failing.map(([sensor, state]) => h("span.tag.warn", `${sensor} ${state}`));
}

function modelCard(model, { sensors, failing, failing_total, distrusted }) {
  const states = Object.keys(Object.values(sensors)[0] ?? {});
  const cell = (state, number) => h(number ? (state === "ok" ? "td" : "td.warn") : "td.quiet", count(number));
  return h("section.card", { "data-key": model },
    h("h2", model),
    h("div.scrolls", h("table",
      h("thead", h("tr", h("th", "sensor"), states.map((state) => h("th", state)))),
      h("tbody", Object.entries(sensors).map(([sensor, counts]) =>
        h("tr", h("th", { scope: "row" }, sensor), states.map((state) => cell(state, counts[state]))))))),
    distrusted > 0 && h("p", `Entities whose answers keep contradicting their sensors: ${count(distrusted)}`),
    failing.map((each) => h("p.tags", entityName({ model, entity: each.entity }), healthTags(each.sensors))),
    shownOf(failing.length, failing_total));
}

export async function healthPage() {
  const { offline, offline_total, models } = await get("health");
  return [
    h("div.toolbar", h("h1", "Sensor health")),
    offline_total > 0 && h("section.card.alarm", h("h2", "Gateways and devices that are offline"),
      offline.map((topic) => h("p", h("code", topic))), shownOf(offline.length, offline_total)),
    h("div.grid.halves", Object.entries(models).map(([model, health]) => modelCard(model, health))),
  ];
}
