// The view that lists the facts, with filters and pagination.
import { createElement, createNote, formatCount, selectElement } from "./dom.js";
import { highlightMentions, renderProbability, renderTriple, renderVerdictBadge } from "./fact-rendering.js";
import { coalesceCalls, fetchResource } from "./http.js";

const PAGE_SIZE = 25;
const form = selectElement("#search-form");
let offset = 0;

const renderResult = (fact) =>
  createElement("tr", {},
    createElement("td", {},
      createElement("a", { href: `/#fact/${fact.fact}` }, renderTriple(fact, "span")), " ", renderVerdictBadge(fact),
      createNote(fact.evidence.slice(0, 1).flatMap(highlightMentions))),
    createElement("td", { class: "numeric" }, renderProbability(fact.probability)));

const loadResults = coalesceCalls(async () => {
  if (!form.checkValidity()) return;
  const query = { ...Object.fromEntries(new FormData(form)), offset, limit: PAGE_SIZE };
  const { total, facts } = await fetchResource("/api/facts", query);
  const range = total > PAGE_SIZE ? `${formatCount(query.offset + 1)}–${formatCount(query.offset + facts.length)} of ` : "";
  selectElement("#result-count").textContent = `${range}${formatCount(total)} ${total === 1 ? "fact" : "facts"}`;
  selectElement("#previous-page").disabled = !query.offset;
  selectElement("#next-page").disabled = query.offset + PAGE_SIZE >= total;
  selectElement("#search-results").replaceChildren(...facts.map(renderResult));
});

function setOffset(newOffset) {
  offset = Math.max(0, newOffset);
  loadResults();
}

export async function showSearch() {
  loadResults();
  if (form.relation.length > 1) return; // The relations are already loaded.
  const relations = await fetchResource("/api/relations");
  const options = relations.map((relation) =>
    createElement("option", { value: relation.id }, `${relation.name} (${formatCount(relation.facts)})`));
  form.relation.replaceChildren(form.relation[0], ...options);
}

form.oninput = () => setOffset(0);
form.onsubmit = (event) => event.preventDefault();
selectElement("#previous-page").onclick = () => setOffset(offset - PAGE_SIZE);
selectElement("#next-page").onclick = () => setOffset(offset + PAGE_SIZE);
