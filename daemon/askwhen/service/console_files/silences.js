// Silences in force, and the form for a new one.

import { change, get } from "./api.js";
import { h, notify } from "./dom.js";
import { choices, empty, timeLeft } from "./parts.js";

const OWNER_KEY = "askwhen.owner";

async function start(event) {
  event.preventDefault();
  const form = event.target;
  const told = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  if (await change("POST", "silences", () => told)) {
    localStorage.setItem(OWNER_KEY, told.owner);
    form.reason.value = "";
    notify("Silenced. Beliefs and actions go on.");
  }
}

async function end(silence) {
  if (await change("DELETE", `silences/${silence.id}`)) notify("The silence has ended.");
}

function line(site, silence) {
  const subject = [silence.model ?? "every model", silence.entity ?? "every entity", silence.query ?? "every query"];
  return h("li.spread", { "data-key": silence.id },
    h("div", h("b", subject.join(" · ")),
      h("p.quiet", `${silence.reason} · ${silence.owner} · ${timeLeft(site, silence.until)} left`)),
    h("button", { onclick: () => end(silence) }, "End"));
}

export async function silencesPage(site, options) {
  const silences = await get("silences");
  const queries = new Set(Object.values(site.models).flatMap((model) => Object.keys(model.queries)));
  const field = (label, name, attributes) => h("label", label, h("input", { name, maxlength: 256, ...attributes }));
  return [
    h("div.toolbar", h("h1", "Silences")),
    silences.length
      ? h("ul.card.rows", silences.map((silence) => line(site, silence)))
      : empty("No silences", "A silence holds back queries for a time. Beliefs and actions go on."),
    h("form.card", { onsubmit: start, "data-key": `${options.model}/${options.entity}` },
      h("h2", "New silence"),
      h("div.fields",
        h("label", "Model", h("select", { name: "model" }, choices(Object.keys(site.models), options.model, "Every model"))),
        field("Entity", "entity", { value: options.entity, placeholder: "Every entity" }),
        h("label", "Query", h("select", { name: "query" }, choices([...queries], null, "Every query"))),
        field("For", "for", { value: "1h", required: true }),
        field("Reason", "reason", { required: true }),
        field("Your name", "owner", { value: localStorage.getItem(OWNER_KEY), required: true })),
      h("div", h("button.primary", "Start silence"))),
  ];
}
