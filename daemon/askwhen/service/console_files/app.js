// Fetches and draws the present page, again and again.

import { Refused, askForToken, forgetToken, get, hasToken, keepToken, refresh } from "./api.js";
import { h, show } from "./dom.js";
import { entitiesPage } from "./entities.js";
import { entityPage } from "./entity.js";
import { healthPage } from "./health.js";
import { count, empty } from "./parts.js";
import { queriesPage, settleMovedCards } from "./queries.js";
import { currentOptions, link, setOptions } from "./route.js";
import { silencesPage } from "./silences.js";

const PAGES = new Map(Object.entries({
  queries: queriesPage, entities: entitiesPage, entity: entityPage, silences: silencesPage, sensors: healthPage,
}));
const POLL_MS = 1000;
const REST_FACTOR = 10; // a page that is slow to fetch is fetched less often, so that it never loads the daemon

const main = document.getElementById("main");
let site = null;

function showHeader(page, problem) {
  const tab = (name, label, number) => {
    const isCurrent = name === (page === "entity" ? "entities" : page);
    return h("a", { href: link({ page: name }), "aria-current": isCurrent && "page" },
      label, number > 0 && h("span.count", count(number)));
  };
  const signOut = () => {
    forgetToken();
    refresh();
  };
  show(document.getElementById("header"),
    h("a.brand", { href: "#" }, h("img", { src: "console/icon.svg", alt: "" }), "askwhen", h("span.quiet", site?.instance)),
    h("nav", tab("queries", "Queries", site?.open_queries), tab("entities", "Entities"),
      tab("silences", "Silences", site?.silences), tab("sensors", "Sensors")),
    h(problem ? "span.status.bad" : "span.status", problem ?? "live"),
    h("button.plain", { onclick: hasToken() ? signOut : askForToken }, hasToken() ? "Forget token" : "Enter token"));
  document.title = site?.open_queries ? `(${count(site.open_queries)}) askwhen` : "askwhen";
}

// Resolves to the page's content, or to null to keep what is shown, and to what is wrong.
async function fetchPage(page, options) {
  try {
    site = await get("site");
    return [await PAGES.get(page)(site, options), site.problem];
  } catch (error) {
    if (!(error instanceof Refused)) {
      console.warn(error);
      return [null, "no connection"];
    }
    if (error.status !== 401) return [empty("Cannot show this", `${error.message}.`), site?.problem];
    site = null;
    const ask = h("button.primary", { onclick: askForToken }, "Enter token");
    return [h("div.card.empty", h("h2", "This daemon needs its token"), h("div", ask)), "locked"];
  }
}

async function draw() {
  const { token, ...options } = currentOptions();
  if (token) {
    keepToken(token);
    setOptions({ token: null });
  }
  const [page, address] = [PAGES.has(options.page) ? options.page : "queries", location.hash];
  const [content, problem] = await fetchPage(page, options);
  if (address !== location.hash) return;
  showHeader(page, problem);
  main.classList.toggle("stale", !content);
  if (content) show(main, h("div.page", { "data-key": page }, content));
  settleMovedCards();
}

let wake = () => {};
let isDue = false;

function drawSoon() {
  isDue = true;
  wake();
}

addEventListener("refresh", drawSoon);
document.addEventListener("visibilitychange", drawSoon);
addEventListener("hashchange", () => {
  scrollTo(0, 0);
  drawSoon();
});

async function keepDrawing() {
  for (;;) {
    const started = performance.now();
    isDue = false;
    await draw();
    const restMs = Math.max(POLL_MS, Math.min(10 * POLL_MS, REST_FACTOR * (performance.now() - started)));
    if (!isDue) {
      await new Promise((resolve) => {
        wake = resolve;
        setTimeout(resolve, document.hidden ? 10 * POLL_MS : restMs);
      });
    }
  }
}

keepDrawing();
