// Open queries, with their answer buttons.

import { change, get } from "./api.js";
import { h, notify } from "./dom.js";
import { amount, beliefBar, clock, empty, entityName, filter, shownOf, timeLeft, words } from "./parts.js";

const SETTLE_MS = 600;
const sending = new Set();
let earlierIds = [];

const isAboutNow = (site, request) => site.models[request.model]?.queries[request.query] !== "past";

async function reply(site, request, told) {
  if (sending.has(request.id)) return;
  sending.add(request.id);
  // A person reports what they see now, which may be some steps after the request.
  const looked = async () => (isAboutNow(site, request) ? { time: (await get("site")).time } : {});
  const result = await change("POST", "answers", async () => ({ id: request.id, ...told, ...(await looked()) }));
  sending.delete(request.id);
  if (result) {
    const said = told.declined ? "declined" : `answered ${result.answer}`;
    notify(`${request.entity}: ${said}.${result.action ? ` The action is ${words(result.action)}.` : ""}`);
  }
}

export function queryCard(site, request) {
  const button = (selector, label, told) => h(selector, { onclick: () => reply(site, request, told) }, label);
  return h("article.card.query", { "data-key": request.id },
    h("div.spread", h("h2", entityName(request)), h("span.quiet", `${timeLeft(site, request.expires)} left`)),
    h("p.tags",
      h("span.tag.accent", request.query),
      request.cause !== "worth_it" && h(request.cause === "must_ask" ? "span.tag.bad" : "span.tag", words(request.cause)),
      h("span.quiet", { title: request.reason },
        [request.model, request.responder, `worth ${amount(request.value)}, costs ${amount(request.cost)}`]
          .filter(Boolean).join(" · "))),
    beliefBar(site, request.model, request.belief),
    h("p.prompt", isAboutNow(site, request) ? "What do you find now?" : `What was it at ${clock(site, request.about)}?`),
    h("div.buttons",
      request.answers.map((answer) => button("button.primary", answer, { answer })),
      button("button", "Decline", { declined: true })));
}

// An answer cannot be taken back, so a card that has just moved under a finger takes no tap for a moment.
export function settleMovedCards() {
  const cards = [...document.querySelectorAll(".query")];
  cards.forEach((card, place) => {
    if (earlierIds[place] && earlierIds[place] !== card.dataset.key) card.settlesAt = performance.now() + SETTLE_MS;
    const wait = card.settlesAt - performance.now();
    if (wait > 0) {
      const buttons = card.querySelectorAll("button");
      for (const button of buttons) button.disabled = true;
      clearTimeout(card.settling);
      card.settling = setTimeout(() => buttons.forEach((button) => (button.disabled = false)), wait);
    }
  });
  earlierIds = cards.map((card) => card.dataset.key);
}

export async function queriesPage(site, options) {
  const { queries, total } = await get("queries", { model: options.model, responder: options.responder });
  return [
    h("div.toolbar", h("h1", "Open queries"),
      filter("model", Object.keys(site.models), options), filter("responder", site.responders, options, 1)),
    total
      ? h("div.grid", queries.map((request) => queryCard(site, request)))
      : empty("Nothing to ask", "A query appears here as soon as its answer is worth more than it costs."),
    shownOf(queries.length, total),
  ];
}
