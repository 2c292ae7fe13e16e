// Signs in, shows the page that the address names, and keeps it up to date.

/** @import { Page, Topic } from "./types.js" */
import { api, listen, signedIn, signIn } from "./api.js";
import { combos } from "./combos.js";
import { debug } from "./debug.js";
import { badge, byId, code, field, fill, h, messageOf, refill, toast } from "./dom.js";
import { exec } from "./exec.js";
import { providers } from "./providers.js";
import { requests } from "./requests.js";
import { reviewer } from "./reviewer.js";
import { usage } from "./usage.js";

/** @type {Map<string, Page>} */
const pages = new Map(Object.entries({ providers, combos, requests, usage, debug, exec, reviewer }));

/** @type {(topics?: Topic[]) => void} */
let refresh = () => {};
let listening = false;

/**
 * Runs update one at a time, and once more if it was asked for meanwhile.
 * @param {() => Promise<void>} update
 */
function coalesced(update) {
  let running = false;
  let again = false;
  return async () => {
    again = true;
    if (running) return;
    for (running = true; again; ) {
      again = false;
      await update().catch((/** @type {unknown} */ error) => signedIn() && toast(messageOf(error)));
    }
    running = false;
  };
}

// What is wrong with config.json bears on every page, so it stands above them all.
const checkConfig = coalesced(async () => {
  /** @type {{problems?: string[]}} */
  const { problems = [] } = await api("GET", "config");
  refill(byId("problems"), problems, ...problems.map((problem) => h("p", "card problem", problem)));
});

async function stayConnected() {
  if (listening) return;
  for (listening = true; signedIn(); ) {
    await listen(() => {
      fill(byId("link"), badge("Live", "good"));
      refresh();
    }, (topics) => refresh(topics));
    fill(byId("link"), badge("Reconnecting", "warn"));
    await new Promise((resolve) => setTimeout(resolve, 2000));
    await api("GET", "debug").catch(() => {}); // signs out if the session has ended
  }
  listening = false;
  fill(byId("link"));
}

/** @param {string} [failure] */
function showSignIn(failure = "") {
  const token = h("input", { type: "password", id: "token", required: true, autocomplete: "off" });
  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    signIn(token.value.trim()).then(show, (/** @type {unknown} */ error) => showSignIn(messageOf(error)));
  };
  refresh = () => {};
  for (const dialog of document.querySelectorAll("dialog")) dialog.close(); // it would cover the form
  fill(byId("nav"));
  refill(byId("problems"), []);
  fill(byId("main"), h("form", { className: "card stack sign-in", onsubmit },
    h("h1", {}, "Sign in"),
    h("p", {}, "Run ", code("opencodex gui"), " to open this page signed in, or paste the token from ", code("~/.opencodex/admin-api-token"), "."),
    field("Admin token", token),
    h("p", { className: "problem", role: "alert" }, failure),
    h("div", "bar", h("button", "primary", "Sign in"))));
  token.focus();
}

/** @returns {Promise<void>} */
async function show() {
  refresh = () => {};
  const name = location.hash.slice(1);
  if (name.startsWith("code=")) {
    history.replaceState(null, "", "#providers");
    return signIn(name.slice("code=".length)).then(show, () => (signedIn() ? show() : showSignIn("That link has been used or is too old.")));
  }
  if (!signedIn()) return showSignIn();

  const page = pages.get(name) ?? providers;
  document.title = page.title + " · opencodex";
  fill(byId("nav"), ...[...pages].map(([key, p]) => h("a", { id: "nav-" + key, href: "#" + key, ariaCurrent: p === page ? "page" : null }, p.title)));
  const root = h("div", "stack");
  fill(byId("main"), root);
  const update = coalesced(page.mount(root));
  refresh = (topics = ["config", ...page.topics]) => {
    if (topics.includes("config")) void checkConfig();
    if (topics.some((topic) => page.topics.includes(topic))) void update();
  };
  refresh();
  void stayConnected();
}

addEventListener("hashchange", () => void show());
addEventListener("signedout", () => showSignIn("Your session has ended: the proxy restarted, or the session expired."));
void show();
