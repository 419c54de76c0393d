// The view that extracts facts from a pasted text.
import { createCard, createNote, selectElement } from "./dom.js";
import { renderFactCard } from "./fact-rendering.js";
import { sendRequest } from "./http.js";

const form = selectElement("#extraction-form");
const results = selectElement("#extraction-results");

export const showExtractionForm = () => form.text.focus();

form.onsubmit = async (event) => {
  event.preventDefault();
  results.replaceChildren(createNote("Reading…"));
  const body = { text: form.text.value, threshold: form.threshold.valueAsNumber };
  const { facts } = await sendRequest("POST", "/extract", body).finally(() => results.replaceChildren());
  const emptyState = createCard("No new fact",
    createNote("Facts that the graph has, or that were rejected, are left out."));
  results.replaceChildren(...(facts.length ? facts.map(renderFactCard) : [emptyState]));
};
