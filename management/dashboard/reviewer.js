/** @import { Page, Review, ReviewerModel, ReviewerStatus } from "./types.js" */
import { api } from "./api.js";
import { ask, badge, button, code, empty, field, fill, h, heading, refill, select, table } from "./dom.js";
import { clock, duration } from "./format.js";

/** @param {ReviewerStatus} status */
async function choose(status) {
  /** @type {ReviewerModel[]} */
  const models = await api("GET", "approval/models");
  if (models.length === 0) throw new Error("No provider lists a model yet. Add one under Providers.");
  const current = models.findIndex((m) => m.provider === status.provider && m.model === status.model);
  const model = select(models.map((m, i) => [String(i), `${m.provider}/${m.model}${m.vision ? " (vision)" : ""}`]), String(current), { name: "model" });
  const submit = () => {
    const chosen = models[model.selectedIndex];
    return api("PUT", "approval", { enabled: true, provider: chosen?.provider, model: chosen?.model });
  };
  await ask({ title: "Choose the reviewer", action: "Use it", submit },
    field("Model", model, "It is sent each action and parts of the conversation, with secrets masked. A vision model is also sent the images."));
}

/** @param {Review} r */
const row = (r) => [
  clock(r.time),
  [badge(r.result, r.result === "allowed-once" ? "good" : r.result === "rejected" ? "bad" : "warn"), h("small", {}, r.detail)],
  [code(r.tool), h("small", {}, r.caller)],
  r.risk,
  [r.rationale, h("small", {}, `${r.provider}/${r.model}`)],
  duration(r.durationMs),
];

/** @param {ReviewerStatus} status */
const settings = (status) => h("section", "card",
  h("div", "bar",
    h("div", "bar grow", h("h2", {}, status.model ? `${status.provider}/${status.model}` : "No model chosen"),
      status.enabled ? badge(status.ready ? "on" : "unavailable", status.ready ? "good" : "bad") : badge("off")),
    h("div", "bar",
      status.enabled && button("Turn off", () => api("PUT", "approval", { enabled: false }), { id: "reviewer-off" }),
      button("Choose model", () => choose(status), { id: "choose-reviewer", className: "primary" }))),
  h("p", "soft", "A second model judges risky actions before they run. It can only refuse more, and is no security boundary."),
  status.enabled && status.problem && h("p", "problem", status.problem));

/** @type {Page} */
export const reviewer = {
  title: "Reviewer",
  topics: ["config", "approvals"],
  mount(root) {
    const [top, log] = [h("div"), h("div")];
    fill(root, heading("Reviewer"), top, log);
    return async () => {
      /** @type {ReviewerStatus} */
      const status = await api("GET", "approval");
      /** @type {Review[]} */
      const reviews = await api("GET", "approval/logs");
      refill(top, status, settings(status));
      fill(log, reviews.length === 0
        ? empty("No reviews yet", "It judges native exec, Codex's auto-review, and a client's prompts after ", code("opencodex hook install claude"), ".")
        : table("Reviews", ["Time", "Result", "Action", "Risk", "Why", "#Took"], reviews.reverse().map(row)));
    };
  },
};
