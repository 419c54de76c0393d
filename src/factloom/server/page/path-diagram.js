// The SVG diagram of a fact's paths. The first row has the head, the new edge and the tail, and
// each further row has one path.
import { createSvgElement } from "./dom.js";

const WIDTH = 800;
const NODE_WIDTH = 160;
const ROW_HEIGHT = 46;
const FIRST_ROW_Y = 26;
const HEAD_X = NODE_WIDTH / 2;
const CENTER_X = WIDTH / 2;
const TAIL_X = WIDTH - NODE_WIDTH / 2;
const MAX_NODE_LABEL_LENGTH = 21; // code points
const MAX_EDGE_LABEL_LENGTH = 34;
const ARROW_MARKER = {
  id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto-start-reverse",
};

function renderLabel(x, y, text, maxLength) {
  const codePoints = [...text];
  const truncated = codePoints.length > maxLength ? `${codePoints.slice(0, maxLength - 1).join("")}…` : text;
  return createSvgElement("text", { x, y }, truncated, createSvgElement("title", {}, text));
}

const renderNode = (x, y, name, className) =>
  createSvgElement("g", { class: className },
    createSvgElement("rect", { x: x - NODE_WIDTH / 2 + 1, y: y - 15, width: NODE_WIDTH - 2, height: 30, rx: 8 }),
    renderLabel(x, y + 4.5, name, MAX_NODE_LABEL_LENGTH));

// The arrow is at the end of `pathData` if `isForward`, and at its start otherwise.
const renderEdge = (pathData, isForward, labelX, y, name, className = "") =>
  createSvgElement("g", { class: `edge ${className}` },
    createSvgElement("path", { d: pathData, [isForward ? "marker-end" : "marker-start"]: "url(#arrow)" }),
    renderLabel(labelX, y - 7, name, MAX_EDGE_LABEL_LENGTH));

function renderPath(fact, [headTriple, tailTriple], index) {
  const y = FIRST_ROW_Y + ROW_HEIGHT * (index + 1);
  // `direction` is 1 for the edge at the head, and -1 for the edge at the tail.
  const renderSideEdge = (nodeX, direction, isForward, name) => {
    const startX = nodeX + direction * 20 * (1 - index); // The offset keeps a node's edges from crossing.
    const endX = CENTER_X - direction * (NODE_WIDTH / 2 + 2);
    const pathData = `M${startX} ${FIRST_ROW_Y + 17}V${y - 10}q0 10 ${direction * 10} 10H${endX}`;
    return renderEdge(pathData, isForward, (nodeX + direction * 20 + endX) / 2, y, name);
  };
  const startsAtHead = headTriple.head === fact.head;
  return [
    renderSideEdge(HEAD_X, 1, startsAtHead, headTriple.relation_name),
    renderSideEdge(TAIL_X, -1, tailTriple.head === fact.tail, tailTriple.relation_name),
    renderNode(CENTER_X, y, startsAtHead ? headTriple.tail_name : headTriple.head_name, "intermediate"),
  ];
}

export function renderPathDiagram(fact) {
  const height = FIRST_ROW_Y + ROW_HEIGHT * fact.paths.length + 18;
  const newEdgeData = `M${NODE_WIDTH + 2} ${FIRST_ROW_Y}H${WIDTH - NODE_WIDTH - 2}`;
  return createSvgElement("svg", { class: "paths", viewBox: `0 0 ${WIDTH} ${height}` },
    createSvgElement("marker", ARROW_MARKER, createSvgElement("path", { d: "M0 0L8 4L0 8z" })),
    renderEdge(newEdgeData, true, CENTER_X, FIRST_ROW_Y, fact.relation_name, "new"),
    fact.paths.flatMap((path, index) => renderPath(fact, path, index)),
    renderNode(HEAD_X, FIRST_ROW_Y, fact.head_name, "head"),
    renderNode(TAIL_X, FIRST_ROW_Y, fact.tail_name, "tail"));
}
