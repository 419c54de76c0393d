// DOM helpers. Elements are built from nodes and strings, never from markup, which prevents injection.

export const selectElement = (selector) => document.querySelector(selector);

// Falsy children other than 0 are omitted, so that callers can write `condition && child`.
function populateElement(element, attributes = {}, ...children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export const createElement = (tag, ...content) => populateElement(document.createElement(tag), ...content);
export const createSvgElement = (tag, ...content) =>
  populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), ...content);

export const createNote = (...children) => createElement("p", { class: "note" }, ...children);
export const createCard = (heading, ...children) =>
  createElement("div", { class: "card stack" }, createElement("h3", {}, heading), ...children);
export const createTable = (rows, attributes = {}) =>
  createElement("table", attributes, createElement("tbody", {}, rows));
export const createRow = (label, value) =>
  createElement("tr", {}, createElement("td", {}, label), createElement("td", { class: "numeric" }, value));

// `width` and `offset` are fractions of the full bar.
export const createBar = (width, offset = 0) =>
  createElement("span", { class: "bar" },
    createElement("i", { style: `width:${100 * width}%;margin-left:${100 * offset}%` }));

export const formatCount = (count) => count.toLocaleString("en");
export const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
