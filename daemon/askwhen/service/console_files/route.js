// The page and its options live in the address's fragment, so that a view can be bookmarked.

import { refresh } from "./api.js";

export const currentOptions = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const link = (options) => `#${new URLSearchParams(Object.entries(options).filter(([, value]) => value))}`;

export const entityLink = ({ model, entity }) => link({ page: "entity", model, entity });

// Changes options without adding to the browser's history.
export function setOptions(changes) {
  history.replaceState(null, "", link({ ...currentOptions(), ...changes }));
  refresh();
}
