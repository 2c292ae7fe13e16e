/** @import { Page, Provider } from "./types.js" */
import { api, query } from "./api.js";
import { ask, badge, button, code, empty, fill, h, heading, refill, toast } from "./dom.js";
import { execModes, granting } from "./exec.js";
import { manageKeys } from "./keys.js";
import { addProvider, editProvider } from "./provider-forms.js";

/** @param {string} name */
async function test(name) {
  /** @type {{ok: boolean, models: number, latencyMs: number, error: string}} */
  const result = await api("POST", "providers/test" + query({ name }));
  toast(result.ok ? `${name} lists ${result.models} models (${result.latencyMs} ms).` : `${name}: ${result.error}`);
}

/**
 * @param {Provider} p
 * @param {boolean} isDefault
 */
function card(p, isDefault) {
  const path = "providers" + query({ name: p.name });
  /** @type {(label: string, run: () => unknown, properties?: Partial<HTMLButtonElement>) => HTMLElement} */
  const action = (label, run, properties) => button(label, run, { id: `${label}-${p.name}`, ariaLabel: `${label} ${p.name}`, ...properties });
  const flip = () => api("PATCH", path, { disabled: !p.disabled });
  const remove = () => ask({ title: `Remove ${p.name}?`, action: "Remove", danger: true, submit: () => api("DELETE", path) },
    h("p", {}, "Its settings and keys are deleted from config.json."));
  return h("section", { className: "card", ariaLabel: p.name },
    h("div", "bar",
      h("div", "bar grow", h("h2", {}, p.name), badge(p.adapter), isDefault && badge("default", "accent"),
        p.disabled && badge("disabled", "warn"), p.hasApiKey && badge("key", "good")),
      h("div", "bar",
        action("Test", () => test(p.name)),
        action("Edit", () => editProvider(p)),
        p.authMode !== "forward" && action("Keys", () => manageKeys(p.name)),
        !isDefault && !p.disabled && action("Make default", () => api("PATCH", path, { setDefault: true })),
        action(p.disabled ? "Enable" : "Disable", () => (p.disabled ? granting(p, flip) : flip()), { id: "Switch-" + p.name }),
        action("Remove", remove, { className: "danger" }))),
    h("p", "soft", code(p.baseUrl), p.defaultModel && " · default model ", p.defaultModel && code(p.defaultModel)),
    p.authMode === "forward" && h("p", "soft", "Passes on Codex's own ChatGPT login, so it needs no key."),
    p.note && h("p", "note", p.note),
    p.problem && h("p", "problem", p.problem),
    p.adapter === "cursor" && execModes(p));
}

/** @type {Page} */
export const providers = {
  title: "Providers",
  topics: ["config"],
  mount(root) {
    const cards = h("div", "stack");
    fill(root, heading("Providers", button("Add provider", addProvider, { id: "add-provider", className: "primary" })), cards);
    return async () => {
      /** @type {Provider[]} */
      const all = await api("GET", "providers");
      /** @type {{defaultProvider: string}} */
      const config = await api("GET", "config");
      const unset = all.every((p) => p.name === "openai");
      refill(cards, [all, config.defaultProvider],
        unset && empty("Add your first provider", "Pick a preset and paste its key. Then run ", code("opencodex codex"), " or ", code("opencodex claude"), "."),
        ...all.map((p) => card(p, p.name === config.defaultProvider)));
    };
  },
};
