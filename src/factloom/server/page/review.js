// The view of one fact, from the queue or from the search results, with its verdict controls.
import { createCard, createNote, selectElement } from "./dom.js";
import { renderContributions, renderFactDetails } from "./fact-rendering.js";
import { coalesceCalls, fetchResource, sendRequest } from "./http.js";
import { showSummary } from "./summary.js";
import { REVIEWER_ID, loadHistory, reviewerVerdicts } from "./verdict-history.js";

const VERDICT_BY_KEY = { a: "accepted", r: "rejected", s: "skipped" };
const QUEUE_SEED = Math.floor(Math.random() * 2 ** 31); // random, so that reviewers get different facts
const PREFETCH_COUNT = 12;
const MIN_BUFFERED_FACTS = 4;
const MAX_QUEUE_COUNT = 500; // the server's limit

const factContainer = selectElement("#current-fact");
const orderSelect = selectElement("#queue-order");
const undoButton = selectElement("#undo");

let bufferedFacts = []; // The first is the next to display.
let displayedFact = null;
let currentViewId = 0; // A response for an earlier view id is ignored.
let pendingUndo = null; // the verdict whose deletion has not been confirmed
let isQueueView = true;
let isUpdating = false;

const fetchFact = (code) => fetchResource(`/api/facts/${encodeURIComponent(code)}`);
export const showQueue = () => openView(true, () => []);
export const showFact = (code) => openView(false, async () => [await fetchFact(code)]);

async function openView(isQueue, loadFacts) {
  const viewId = ++currentViewId;
  isQueueView = isQueue;
  bufferedFacts = [];
  displayedFact = null;
  pendingUndo = null;
  orderSelect.hidden = !isQueue;
  factContainer.replaceChildren();
  const [facts] = await Promise.all([loadFacts(), loadHistory()]);
  if (viewId !== currentViewId) return;
  bufferedFacts = facts;
  await showNextFact();
}

const prefetchFacts = coalesceCalls(async () => {
  const order = orderSelect.value;
  // The order `top` returns skipped facts again, so request that many more.
  const skippedCount = reviewerVerdicts.filter((entry) => entry.verdict === "skipped").length;
  const count = Math.min(MAX_QUEUE_COUNT, PREFETCH_COUNT + skippedCount);
  const facts = await fetchResource("/api/queue", { order, seed: QUEUE_SEED, count });
  if (!isQueueView || order !== orderSelect.value) return;
  const excludedCodes = new Set([...bufferedFacts, ...reviewerVerdicts].map((item) => item.fact));
  bufferedFacts.push(...facts.filter((fact) => !excludedCodes.has(fact.fact)).slice(0, PREFETCH_COUNT));
});

// A fact is first rendered from the buffer. This adds its current probability and its contributions.
const refreshFactDetails = coalesceCalls(async () => {
  const fact = displayedFact;
  if (!fact) return;
  const path = `/api/facts/${fact.fact}`;
  const [latest, scores] = await Promise.all([fetchResource(path), fetchResource(`${path}/contributions`)]);
  if (fact === displayedFact) factContainer.replaceChildren(...renderFactDetails(latest), ...renderContributions(scores));
});

// Returns the verdict that Undo deletes. Outside the queue, it is always one on the displayed fact.
function getUndoTarget() {
  if (isQueueView) return reviewerVerdicts.at(-1);
  const entry = reviewerVerdicts.findLast(({ fact }) => fact === displayedFact?.fact);
  return entry ?? (displayedFact?.verdict_id && { id: displayedFact.verdict_id, fact: displayedFact.fact });
}

async function showNextFact() {
  const viewId = currentViewId;
  if (isQueueView && bufferedFacts.length < MIN_BUFFERED_FACTS) {
    const prefetch = prefetchFacts();
    if (!bufferedFacts.length) await prefetch;
  }
  if (viewId !== currentViewId) return;
  displayedFact = bufferedFacts[0];
  const emptyState = createCard("Nothing is left to judge", createNote("Write the accepted facts with factloom export --accepted."));
  factContainer.replaceChildren(...(displayedFact ? renderFactDetails(displayedFact) : [emptyState]));
  for (const button of document.querySelectorAll("[data-verdict]")) button.disabled = !displayedFact;
  undoButton.disabled = !getUndoTarget();
  refreshFactDetails();
}

// Input is ignored until the server has stored the update, so a verdict is always on a displayed fact.
async function applyUpdate(update) {
  if (isUpdating) return;
  isUpdating = true;
  try {
    await update();
    selectElement("#error-banner").hidden = true;
    showSummary();
    await showNextFact();
  } finally {
    isUpdating = false;
  }
}

const submitVerdict = (verdict) => displayedFact && applyUpdate(async () => {
  const viewId = currentViewId;
  const code = displayedFact.fact;
  const picked = !isQueueView || Boolean(displayedFact.picked);
  pendingUndo = null;
  undoButton.disabled = false; // The verdict may be stored even if the response is lost.
  await sendRequest("POST", "/api/verdicts", { fact: code, verdict, reviewer: REVIEWER_ID, picked });
  const [latest] = await Promise.all([isQueueView || fetchFact(code), loadHistory()]);
  if (viewId !== currentViewId) return;
  scrollTo(0, 0);
  bufferedFacts = isQueueView ? bufferedFacts.slice(1) : [latest];
});

// After a lost response, the next call repeats the same deletion.
const undoVerdict = () => applyUpdate(async () => {
  const viewId = currentViewId;
  if (!pendingUndo) {
    await loadHistory();
    if (viewId !== currentViewId) return;
    pendingUndo = getUndoTarget();
    if (!pendingUndo) return;
  }
  const { id, fact: code, picked } = pendingUndo;
  await sendRequest("DELETE", `/api/verdicts/${id}`).catch((error) => {
    if (error.status !== 404) throw error;
  });
  const [fact] = await Promise.all([fetchFact(code), loadHistory()]);
  pendingUndo = null;
  if (viewId !== currentViewId) return;
  bufferedFacts = [{ ...fact, picked }, ...bufferedFacts.filter((other) => other.fact !== code)];
});

// The second click of a double click, and an auto-repeated Enter, would act on an unread fact.
for (const button of document.querySelectorAll(".toolbar button")) {
  button.onclick = (event) =>
    event.detail < 2 && (button === undoButton ? undoVerdict() : submitVerdict(button.dataset.verdict));
  button.onkeydown = (event) => {
    if (event.repeat && event.key === "Enter") event.preventDefault();
  };
}
orderSelect.onchange = () => {
  orderSelect.blur();
  showQueue();
};
addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input, select, textarea");
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (selectElement("#fact").hidden || isTyping || event.repeat || hasModifier) return;
  const key = event.key.toLowerCase();
  if (key === "u") undoVerdict();
  else if (key in VERDICT_BY_KEY) submitVerdict(VERDICT_BY_KEY[key]);
});
