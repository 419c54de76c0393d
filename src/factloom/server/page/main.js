// The entry point, which routes the URL fragment to a view and reports errors.
import { showApiReference } from "./api-reference.js";
import { selectElement } from "./dom.js";
import { showExtractionForm } from "./extraction.js";
import { fetchResource } from "./http.js";
import { showFact, showQueue } from "./review.js";
import { showSearch } from "./search.js";
import { showSummary } from "./summary.js";

const VIEWS = {
  queue: showQueue,
  fact: showFact,
  facts: showSearch,
  text: showExtractionForm,
  report: showReport,
  api: showApiReference,
};
const errorBanner = selectElement("#error-banner");

async function showReport() {
  const report = await fetchResource("/report");
  // The selector names no class, so that it also matches the reports that older versions wrote.
  selectElement("#report iframe").srcdoc = `${report}<style>body > header { display: none }</style>`;
}

function showCurrentRoute() {
  const [routeName, argument] = location.hash.slice(1).split("/");
  const defaultView = location.pathname === "/docs" ? "api" : "queue";
  const view = Object.hasOwn(VIEWS, routeName) ? routeName : defaultView;
  const sectionId = view === "queue" ? "fact" : view;
  const tab = view === "fact" ? "facts" : view;
  const hasSummary = sectionId.startsWith("fact");
  for (const section of document.querySelectorAll("main section")) section.hidden = section.id !== sectionId;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${tab}` ? "page" : null;
  errorBanner.hidden = true;
  selectElement("#review-summary").hidden = !hasSummary;
  scrollTo(0, 0);
  if (hasSummary) showSummary();
  VIEWS[view](argument);
}

addEventListener("unhandledrejection", (event) => {
  if ("status" in event.reason) event.preventDefault(); // a failed request, not a script error
  errorBanner.textContent = event.reason.message;
  errorBanner.hidden = false;
});
addEventListener("hashchange", showCurrentRoute);
showCurrentRoute();
