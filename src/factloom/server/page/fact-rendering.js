// Rendering of a fact: its triple, evidence, paths and score contributions.
import { createBar, createCard, createElement, createNote, createTable } from "./dom.js";
import { renderPathDiagram } from "./path-diagram.js";

const FEATURE_LABELS = {
  sentences: "Text",
  vectors: "Entity vectors",
  types: "Types",
  paths: "Paths in the graph",
  text_paths: "Paths in the text",
  context: "Context",
  relations: "Other relations",
};

export const renderTriple = (fact, tag) =>
  createElement(tag, { class: "triple" },
    createElement("bdi", { class: "head" }, fact.head_name),
    createElement("span", { class: "relation" }, " → ", createElement("bdi", {}, fact.relation_name), " → "),
    createElement("bdi", { class: "tail" }, fact.tail_name));

export const renderVerdictBadge = (fact) => fact.verdict &&
  createElement("span", { class: `badge ${fact.verdict}` }, fact.verdict, fact.disputed && ", disputed");

export const renderProbability = (probability) =>
  createElement("span", { class: "numeric" }, probability.toFixed(2), createBar(probability));

// Returns the sentence of `evidence` as strings and <mark> elements.
export function highlightMentions(evidence) {
  const codePoints = [...evidence.sentence]; // Spans count code points, whereas strings count UTF-16 units.
  const spans = { head: evidence.head_span, tail: evidence.tail_span };
  const boundaries = [...new Set([0, ...spans.head, ...spans.tail, codePoints.length])].sort((a, b) => a - b);
  return boundaries.slice(1).map((end, index) => {
    const text = codePoints.slice(boundaries[index], end).join("");
    const role = Object.keys(spans).find((key) => spans[key][0] < end && end <= spans[key][1]);
    return role ? createElement("mark", { class: role }, text) : text;
  });
}

const renderSentence = (evidence) => createElement("blockquote", { dir: "auto" }, highlightMentions(evidence));

export const renderFactCard = (fact) =>
  createElement("article", { class: "card stack" },
    createElement("div", { class: "split-row" }, renderTriple(fact, "h3"), renderProbability(fact.probability)),
    fact.evidence.map(renderSentence));

const renderEvidence = (evidence) =>
  createElement("div", { class: "evidence" },
    renderSentence(evidence),
    createElement("div", { class: "split-row note" },
      createElement("span", {}, evidence.document),
      createElement("span", { class: "numeric" }, "support ", renderProbability(evidence.support))));

export function renderFactDetails(fact) {
  const probability = fact.probability.toFixed(2);
  const modelProbability = fact.model_probability.toFixed(2);
  const caption = probability === modelProbability ? "probability" : `probability; ${modelProbability} before verdicts`;
  const paths = fact.paths.length ? renderPathDiagram(fact) : createNote("The graph has no path of two steps between them.");
  return [
    createElement("div", { class: "card split-row", "data-fact": fact.fact },
      createElement("div", {},
        renderTriple(fact, "h1"),
        createNote(`${fact.head} · ${fact.relation} · ${fact.tail} `, renderVerdictBadge(fact))),
      createElement("div", { class: "probability" },
        createElement("p", { class: "metric-value" }, probability),
        createNote(caption))),
    createCard("Sentences", fact.evidence.map(renderEvidence)),
    createCard("Paths in the graph", paths),
  ];
}

// `scores` maps each feature kind to the cumulative score after adding it. Returns zero or one card.
export function renderContributions(scores) {
  let total = 0;
  const rows = Object.entries(scores).map(([kind, score]) => {
    const offset = Math.min(total, score);
    const delta = score - total;
    total = score;
    return createElement("tr", { class: delta < 0 ? "negative" : "positive" },
      createElement("td", {}, FEATURE_LABELS[kind] ?? kind),
      createElement("td", {}, createBar(Math.abs(delta), offset)),
      createElement("td", { class: "numeric" }, `${delta <= -0.005 ? "−" : "+"}${Math.abs(delta).toFixed(2)}`));
  });
  if (!rows.length) return [];
  const caption = `Added in this order, they give a score of ${total.toFixed(2)}: how likely the graph is to list the fact.`;
  return [createCard("What each kind of input added", createTable(rows, { class: "contributions" }), createNote(caption))];
}
