/** @import { Combo, Page } from "./types.js" */
import { api, query } from "./api.js";
import { ask, badge, button, code, empty, field, fill, h, heading, refill, select } from "./dom.js";
import { list } from "./format.js";

/** @type {[string, string][]} */
const STRATEGIES = [
  ["failover", "Failover: the first that works"],
  ["round-robin", "Round robin: each in turn"],
  ["random", "Random"],
  ["least-used", "Least used"],
  ["reset-window", "Failover, then the soonest to reset"],
];

/** @param {Combo["targets"][number]} target */
const spell = ({ provider, model, weight }) => `${provider}/${model}${weight > 1 ? " *" + weight : ""}`;

/** @param {string} text */
function readTarget(text) {
  const [, provider, model, weight = "1"] = /^([^/]+)\/(.+?)(?:\s*\*(\d+))?$/.exec(text) ?? [];
  if (!provider) throw new Error(`Write ${text} as provider/model.`);
  return { provider, model, weight: Number(weight) };
}

/** @param {Combo} [combo] */
async function edit(combo) {
  const id = h("input", { name: "id", required: true, value: combo?.id ?? "", readOnly: combo !== undefined });
  const targets = h("input", { name: "targets", required: true, value: combo?.targets.map(spell).join(", ") ?? "" });
  const strategy = select(STRATEGIES, combo?.strategy ?? "failover", { name: "strategy" });
  const submit = async () => {
    const settings = { strategy: strategy.value, targets: list(targets.value).map(readTarget) };
    if (combo) return api("PATCH", "combos" + query({ id: combo.id }), settings);
    /** @type {{combos: Combo[]}} */
    const existing = await api("GET", "combos");
    if (existing.combos.some((c) => c.id === id.value.trim())) throw new Error("A combo has that name already.");
    return api("PUT", "combos", { id: id.value, combo: settings });
  };
  await ask({ title: combo ? "Edit " + combo.model : "Add a combo", action: "Save", submit },
    field("Name", id), field("Targets", targets, "provider/model, with commas. Add *3 for a weight."), field("Strategy", strategy));
}

/** @param {Combo} combo */
function card(combo) {
  const remove = () => ask({ title: `Remove ${combo.model}?`, action: "Remove", danger: true, submit: () => api("DELETE", "combos" + query({ id: combo.id })) });
  return h("section", { className: "card", ariaLabel: combo.model },
    h("div", "bar",
      h("div", "bar grow", h("h2", {}, combo.model), badge(combo.strategy)),
      h("div", "bar",
        button("Edit", () => edit(combo), { id: "Edit-" + combo.id }),
        button("Remove", remove, { id: "Remove-" + combo.id, className: "danger" }))),
    h("p", "soft", code(combo.targets.map(spell).join("  →  "))),
    combo.problem && h("p", "problem", combo.problem));
}

/** @type {Page} */
export const combos = {
  title: "Combos",
  topics: ["config"],
  mount(root) {
    const cards = h("div", "stack");
    fill(root, heading("Combos", button("Add combo", () => edit(), { id: "add-combo", className: "primary" })), cards);
    return async () => {
      /** @type {{combos: Combo[]}} */
      const { combos: all } = await api("GET", "combos");
      refill(cards, all,
        all.length === 0 && empty("No combos", "A combo is one model name for several. When one fails, the next takes the turn."),
        ...all.map(card));
    };
  },
};
