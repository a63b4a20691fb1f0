// Calls the daemon, and keeps the token.

import { notify } from "./dom.js";

export class Refused extends Error {
  constructor(status, document) {
    super(document.error ?? document.outcome?.replaceAll("_", " "));
    this.status = status;
  }
}

const TOKEN_KEY = "askwhen.token";
const PATIENCE_MS = 15000;

export const hasToken = () => localStorage.getItem(TOKEN_KEY) !== null;
export const keepToken = (token) => localStorage.setItem(TOKEN_KEY, token.trim());
export const forgetToken = () => localStorage.removeItem(TOKEN_KEY);

// Asks the page to fetch and draw again.
export const refresh = () => dispatchEvent(new Event("refresh"));

// Resolves to whether a token was entered.
export function askForToken() {
  const dialog = document.getElementById("sign-in");
  const form = dialog.querySelector("form");
  dialog.returnValue = "";
  if (!dialog.open) dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      if (dialog.returnValue === "use") keepToken(form.token.value);
      form.reset();
      resolve(dialog.returnValue === "use");
      refresh();
    };
  });
}

async function call(method, path, body) {
  const token = localStorage.getItem(TOKEN_KEY);
  const response = await fetch(`api/${path}`, {
    method,
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (response.status === 401 && token && token === localStorage.getItem(TOKEN_KEY)) {
    forgetToken();
    notify("The daemon refused that token.", true);
  }
  const document = await response.json();
  if (!response.ok) throw new Refused(response.status, document);
  return document;
}

export function get(path, parameters = {}) {
  return call("GET", `${path}?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value))}`);
}

// Makes a change, asking for the token if need be. Resolves to the reply, or to null once the user has been told why not.
export async function change(method, path, makeBody = () => undefined) {
  try {
    while (hasToken() || (await askForToken())) {
      try {
        return await call(method, path, await makeBody());
      } catch (error) {
        if (error.status !== 401) throw error;
      }
    }
  } catch (error) {
    notify(error instanceof Refused ? `Not accepted: ${error.message}.` : "The daemon did not reply. Try again.", true);
  } finally {
    refresh();
  }
  return null;
}
