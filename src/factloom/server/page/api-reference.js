// The view that renders the server's OpenAPI description.
import { createCard, createElement, createNote, createTable, selectElement } from "./dom.js";
import { fetchResource } from "./http.js";

const renderCode = (text) => createElement("code", {}, text);

// Renders the segments between backticks as code.
const renderDescription = (text = "") =>
  text.split("`").map((segment, index) => (index % 2 ? renderCode(segment) : segment));

const renderField = ([name, schema]) =>
  createElement("tr", {},
    createElement("td", {}, renderCode(name)),
    createElement("td", {}, renderDescription(schema.description)),
    createElement("td", { class: "numeric note" },
      schema.default === undefined ? "" : `default ${JSON.stringify(schema.default)}`));

function renderOperation(method, path, operation, schemas) {
  const schemaName = operation.requestBody?.content["application/json"].schema.$ref.split("/").at(-1);
  const bodySchema = schemas[schemaName];
  const parameters = (operation.parameters ?? []).map((parameter) => [parameter.name, parameter.schema]);
  const rows = [...parameters, ...Object.entries(bodySchema?.properties ?? {})].map(renderField);
  const responses = Object.entries(operation.responses).map(([status, response]) => `${status} ${response.description}`);
  return createCard(`${method.toUpperCase()} ${path}`,
    createElement("p", {}, renderDescription(operation.description)),
    rows.length > 0 && createTable(rows),
    bodySchema && createElement("pre", {}, JSON.stringify(bodySchema.examples[0])),
    createNote(responses.join(" · ")));
}

export async function showApiReference() {
  const { paths, components } = await fetchResource("/openapi.json");
  const cards = Object.entries(paths).flatMap(([path, operations]) =>
    Object.entries(operations).map(([method, operation]) => renderOperation(method, path, operation, components.schemas)));
  const source = createNote("From ", createElement("a", { href: "/openapi.json" }, "openapi.json"), ". Bodies are JSON.");
  selectElement("#api").replaceChildren(createElement("div", {}, createElement("h1", {}, "HTTP API"), source), ...cards);
}
