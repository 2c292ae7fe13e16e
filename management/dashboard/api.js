// The way to the management API. The session is kept for this tab and this port alone, which a cookie would not be.

/** @import { Topic } from "./types.js" */

const SESSION = "opencodex-session";

export const signedIn = () => sessionStorage.getItem(SESSION) !== null;

/**
 * Calls the API. A refusal is thrown as an Error with the proxy's own words.
 * @template [T=unknown]
 * @param {string} method
 * @param {string} path below /api/
 * @param {object} [body]
 * @param {string} [credential] in place of the session
 * @returns {Promise<T>}
 */
export async function api(method, path, body, credential) {
  const session = sessionStorage.getItem(SESSION);
  const response = await fetch("/api/" + path, {
    method,
    headers: { Authorization: "Bearer " + (credential ?? session ?? "") },
    body: body ? JSON.stringify(body) : null,
  }).catch(() => {
    throw new Error("The proxy does not answer. Is it running?");
  });
  // A late refusal must neither end a newer session nor wipe a token that is being typed.
  if (response.status === 401 && credential === undefined && signedIn() && session === sessionStorage.getItem(SESSION)) {
    sessionStorage.removeItem(SESSION);
    dispatchEvent(new Event("signedout"));
  }
  /** @type {T & {error?: unknown}} */
  const answer = await response.json().catch(() => {
    throw new Error(`The answer, with status ${response.status}, is not the proxy's. Is it running?`);
  });
  if (!response.ok) {
    throw new Error(typeof answer.error === "string" ? answer.error : response.statusText);
  }
  return answer;
}

/** @param {Record<string, string>} values */
export const query = (values) => "?" + new URLSearchParams(values).toString();

/**
 * Trades a one-time code or the admin token for a session.
 * @param {string} credential
 */
export async function signIn(credential) {
  if (/[^ -~]/.test(credential)) throw new Error("That holds a character that is not plain ASCII, perhaps an invisible one. Copy the token again.");
  /** @type {{token: string}} */
  const session = await api("POST", "session", {}, credential);
  sessionStorage.setItem(SESSION, session.token);
}

/**
 * Listens for changes until the connection ends.
 * @param {() => void} opened
 * @param {(topics: Topic[]) => void} changed
 * @returns {Promise<void>}
 */
export function listen(opened, changed) {
  // A browser can set no header on a WebSocket but this one.
  const socket = new WebSocket(location.origin.replace(/^http/, "ws") + "/api/events", ["opencodex", sessionStorage.getItem(SESSION) ?? "none"]);
  socket.onopen = opened;
  socket.onmessage = (/** @type {MessageEvent<string>} */ message) => changed(JSON.parse(message.data).changed);
  return new Promise((resolve) => (socket.onclose = () => resolve()));
}
