// The HTTP client, which asks for the token after a 401 response.
import { selectElement } from "./dom.js";

// Resolves to the response body. A failure throws an Error with a `status`, which is 0 without a response.
export async function sendRequest(method, path, body) {
  const headers = { "Content-Type": "application/json" };
  if (sessionStorage.token) headers.Authorization = `Bearer ${sessionStorage.token}`;
  const response = await fetch(path, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw Object.assign(new Error("The server does not respond. Restart it, and repeat your last action."), { status: 0 });
  });
  if (response.status === 401) {
    await promptForToken();
    return sendRequest(method, path, body);
  }
  const isJson = response.headers.get("Content-Type") === "application/json" && response.status !== 204;
  const content = await (isJson ? response.json() : response.text());
  if (response.ok) return content;
  const detail = content.detail ?? content;
  const message = Array.isArray(detail) ? detail.map((error) => `${error.loc.at(-1)}: ${error.msg}`).join(". ") : detail;
  throw Object.assign(new Error(message), { status: response.status });
}

// Sends a GET request with the non-empty values of `query`.
export function fetchResource(path, query = {}) {
  const parameters = Object.entries(query).filter(([, value]) => value !== "");
  return sendRequest("GET", `${path}?${new URLSearchParams(parameters)}`);
}

function promptForToken() {
  const dialog = selectElement("#login");
  if (!dialog.open) dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
}

selectElement("#login form").onsubmit = (event) => {
  sessionStorage.token = event.target.token.value;
};

// Wraps `task` so that it never runs concurrently. All calls during a run cause one more run.
export function coalesceCalls(task) {
  let activeRun = null;
  let isRequested = false;
  const runWhileRequested = async () => {
    while (isRequested) {
      isRequested = false;
      await task();
    }
  };
  return () => {
    isRequested = true;
    return (activeRun ??= runWhileRequested().finally(() => (activeRun = null)));
  };
}
