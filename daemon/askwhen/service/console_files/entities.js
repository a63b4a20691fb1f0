// Entities by risk, with search.

import { get } from "./api.js";
import { h } from "./dom.js";
import { amount, beliefBar, empty, entityName, filter, shownOf, words } from "./parts.js";
import { setOptions } from "./route.js";

const RISK = "The expected cost an hour of leaving the entity at its resting action";

function line(site, each) {
  return h("li", { "data-key": `${each.model}/${each.entity}` },
    h("div.who", entityName(each), " ", h("span.quiet", each.model)),
    beliefBar(site, each.model, each.belief),
    h("div.tags", h("span.tag", words(each.action)),
      each.asking && h("span.tag.accent", "asking"), each.held && h("span.tag.warn", `held: ${words(each.held)}`)),
    h("div.risk", { title: RISK }, h("b", amount(each.risk)), h("span.quiet", " /h")));
}

export async function entitiesPage(site, options) {
  const { entities, total } = await get("entities", { model: options.model, search: options.search });
  const oninput = (event) => setOptions({ search: event.target.value });
  return [
    h("div.toolbar", h("h1", "Entities by risk"), filter("model", Object.keys(site.models), options),
      h("input", { type: "search", placeholder: "Search names", "aria-label": "Search names", value: options.search, oninput })),
    total
      ? h("ol.card.rows.entities", entities.map((each) => line(site, each)))
      : empty("No entities", options.search ? "No name holds that text." : "An entity appears with its first observation."),
    shownOf(entities.length, total),
  ];
}
