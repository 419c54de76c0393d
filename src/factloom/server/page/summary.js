// The sidebar with the estimated precision, the verdict counts and manual P@N.
import { createElement, createNote, createRow, createTable, formatCount, formatPercent, selectElement } from "./dom.js";
import { coalesceCalls, fetchResource } from "./http.js";

const COUNT_LABELS = ["Accepted", "Rejected", "Skipped", "Candidates"];

export const showSummary = coalesceCalls(async () => {
  const summary = await fetchResource("/api/summary", { threshold: selectElement("#threshold").value });
  const { precision, verdicts_needed: missingCount } = summary;
  const intervalText = precision
    ? `90% interval ${formatPercent(precision.low)} to ${formatPercent(precision.high)}`
    : missingCount > 0 && `known after ${missingCount} more verdicts in the queue`;
  selectElement("#precision").replaceChildren(
    createElement("p", { class: "metric-value" }, precision ? formatPercent(precision.estimate) : "–"),
    createNote(`of ${formatCount(summary.offered)} facts`),
    createNote(intervalText));

  selectElement("#verdict-counts").replaceChildren(
    ...COUNT_LABELS.map((label) => createRow(label, formatCount(summary[label.toLowerCase()]))));

  const rows = Object.entries(summary.precision_at).map(([cutoff, value]) => createRow(`P@${cutoff}`, value.toFixed(2)));
  const caption = rows.length
    ? `The model's best ${summary.top_judged} facts are judged.`
    : "Appears once the model's best 10 facts are judged.";
  selectElement("#manual-precision").replaceChildren(createTable(rows), createNote(caption));
});

selectElement("#threshold").onchange = showSummary;
