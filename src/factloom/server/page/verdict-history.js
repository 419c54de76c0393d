// This tab's verdicts as the server has stored them, and their conflicts with other reviewers.
import { createElement, selectElement } from "./dom.js";
import { coalesceCalls, fetchResource } from "./http.js";

const POLL_INTERVAL_MS = 5000;
// sessionStorage survives a reload, and is separate for each tab.
export const REVIEWER_ID = (sessionStorage.reviewer ??= crypto.getRandomValues(new Uint32Array(4)).join("-"));
export let reviewerVerdicts = []; // oldest first

const formatNames = (entry) => entry.names.join(" → ");
const joinTextContent = (nodes) => [...nodes].map((node) => node.textContent).join();

export const loadHistory = coalesceCalls(async () => {
  reviewerVerdicts = await fetchResource("/api/verdicts", { reviewer: REVIEWER_ID });
  const last = reviewerVerdicts.at(-1);
  selectElement("#last-verdict").textContent = last ? `Last ${last.verdict}: ${formatNames(last)}` : "";
  showDisputes();
});

function showDisputes() {
  const entries = reviewerVerdicts.filter((entry) => entry.disputed && entry.verdict !== "skipped");
  const latestByFact = new Map(entries.map((entry) => [entry.fact, entry]));
  const disputes = [...latestByFact.values()].reverse().map(renderDispute);
  const container = selectElement("#disputes");
  if (joinTextContent(disputes) !== joinTextContent(container.children)) container.replaceChildren(...disputes);
  container.hidden = !disputes.length;
}

function renderDispute(entry) {
  const otherVerdict = entry.verdict === "accepted" ? "rejected" : "accepted";
  const outcome = entry.verdict === entry.current_verdict ? "Yours is later, and holds." : "Theirs is later, and holds.";
  return createElement("p", {},
    `You ${entry.verdict} `,
    createElement("a", { href: `/#fact/${entry.fact}` }, formatNames(entry)),
    `, and another reviewer ${otherVerdict} it. ${outcome}`);
}

// A failed poll is not reported: the next user action reports the same error.
setInterval(() => reviewerVerdicts.length && loadHistory().catch(() => {}), POLL_INTERVAL_MS);
