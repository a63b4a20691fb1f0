// One entity: its belief and the reason, its open queries, its timeline and its history.

import { get, refresh } from "./api.js";
import { h } from "./dom.js";
import { healthTags } from "./health.js";
import { beliefBar, clock, count, percent, words } from "./parts.js";
import { queryCard } from "./queries.js";
import { link } from "./route.js";
import { timeline } from "./timeline.js";

const MOST_STEPS = 240;
const HISTORY_LINES = 12;
const SEARCH_SHARE = 0.05; // of the time: a search of the audit log can take a second

let memory = {};

// Fetches the history without holding up the page, and only when something has happened.
async function followHistory(kept, entity) {
  const news = JSON.stringify([entity.observations, entity.action, entity.cause, entity.open_queries]);
  if (news === kept.news || performance.now() < kept.searchAt) return;
  const started = performance.now();
  kept.searchAt = Infinity;
  const entries = await get(`audit/${entity.model}`, { entity: entity.entity }).catch(() => null);
  kept.searchAt = started + (performance.now() - started) / SEARCH_SHARE;
  if (entries) {
    Object.assign(kept, { entries, news });
    refresh();
  }
}

function historyLine(site, entry) {
  let text = [h("span.tag.accent", entry.event), ` ${entry.query}: ${entry.answer ?? words(entry.reason)}`];
  if (entry.event === "decided") {
    const [state, chance] = Object.entries(entry.belief).sort((a, b) => b[1] - a[1])[0];
    const readings = Object.entries(entry.readings).map((pair) => ` · ${pair.join(": ")}`);
    text = [h("span.tag", { title: entry.reason }, words(entry.action)), ` ${state} ${percent(chance)}`, readings];
  }
  return h("li", h("span.quiet", clock(site, entry.time)), h("span", text));
}

export async function entityPage(site, { model, entity: name }) {
  const key = `${model}/${name}`;
  if (memory.key !== key) memory = { key, entries: [], chosen: null };
  const kept = memory;
  const [entity, steps] = await Promise.all([
    get(`entities/${encodeURIComponent(model)}`, { entity: name }),
    get(`windows/${encodeURIComponent(model)}`, { entity: name, steps: MOST_STEPS }),
  ]);
  followHistory(kept, entity);
  const requests = [...entity.open_queries, ...kept.entries.filter((entry) => entry.event === "asked")];
  const choose = (time) => {
    kept.chosen = time;
    refresh();
  };
  return [
    h("div.toolbar", h("h1", h("bdi", name), " ", h("span.quiet", model)),
      h("a.button", { href: link({ page: "silences", model, entity: name }) }, "Silence")),
    h("div.grid.halves",
      h("section.card.standing",
        h("div.spread", h("h2", "Action: ", h("b", words(entity.action))),
          h("span.quiet", `Observations: ${count(entity.observations)}`)),
        beliefBar(site, model, entity.belief, 12),
        h("p", `${entity.reason}.`),
        h("p.tags", healthTags(entity.sensors),
          entity.trust !== null && h("span.quiet", `Trust in its sensors: ${percent(entity.trust)}`))),
      entity.open_queries.map((request) => queryCard(site, request))),
    steps.length > 0 && h("section.card", h("h2", "Timeline"), timeline(site, model, steps, requests, kept.chosen, choose)),
    kept.entries.length > 0 && h("section.card", h("h2", "History"),
      h("ol.history", kept.entries.slice(-HISTORY_LINES).reverse().map((entry) => historyLine(site, entry)))),
  ];
}
