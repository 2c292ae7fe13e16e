/** @import { Page, Share, Usage } from "./types.js" */
import { api, query } from "./api.js";
import { stackedBars } from "./chart.js";
import { code, empty, fill, h, heading, messageOf, select, table, toast } from "./dom.js";
import { cacheShare, count, dollars } from "./format.js";

const NAMED_SERIES = 4;

/** @param {Share} share */
const nameOf = (share) => `${share.provider}/${share.model}`;

/**
 * One measure by day, split among the most used models.
 * @param {string} title
 * @param {Usage} report
 * @param {(share: Share) => number} measure
 * @param {(n: number) => string} format
 */
function byDay(title, report, measure, format) {
  const named = report.models.slice(0, NAMED_SERIES).map(nameOf);
  const series = report.models.length > NAMED_SERIES ? [...named, "others"] : named;
  const bars = report.days.map((day) => ({
    label: day.date,
    values: series.map((name, i) => day.models
      .filter((share) => (i < NAMED_SERIES ? nameOf(share) === name : !named.includes(nameOf(share))))
      .reduce((sum, share) => sum + measure(share), 0)),
  }));
  return stackedBars(title, series, bars, format);
}

/** @param {Usage} report */
function draw(report) {
  const { summary } = report;
  if (summary.requests === 0) return [empty("Nothing in this period", "Tokens and cost add up here once a client has used the proxy.")];
  const figures = {
    Requests: count(summary.requests), Failed: count(summary.failedRequests), Tokens: count(summary.totalTokens),
    "Input from cache": cacheShare(summary), "Estimated cost": dollars(summary.estimatedCostUsd),
  };
  return [
    h("div", "grid", ...Object.entries(figures).map(([label, value]) => h("div", "card", h("small", {}, label), h("span", "figure", value)))),
    h("div", "grid wide",
      byDay("Tokens by day", report, (share) => share.totalTokens, count),
      summary.estimatedCostUsd === undefined
        ? empty("No prices", "Give a provider ", code("modelCosts"), " in config.json to see what it costs.")
        : byDay("Cost by day", report, (share) => share.estimatedCostUsd ?? 0, dollars)),
    table("Models", ["Model", "#Requests", "#Input", "#Cached", "#Output", "#Cost"], report.models.map((m) =>
      [code(nameOf(m)), count(m.requests), count(m.inputTokens), cacheShare(m), count(m.outputTokens), dollars(m.estimatedCostUsd)])),
  ];
}

/** @type {Page} */
export const usage = {
  title: "Usage",
  topics: ["turns"],
  mount(root) {
    const body = h("div", "stack", h("p", "soft", "Reading the ledger…"));
    const range = select([["today", "Today"], ["7d", "7 days"], ["30d", "30 days"], ["all", "All time"]], "30d", { id: "period", ariaLabel: "Period" });
    const update = async () => {
      const period = range.value;
      /** @type {Usage} */
      const report = await api("GET", "usage" + query({ range: period }));
      if (period !== range.value) return; // the answer for the period that is chosen now is on its way, or already drawn
      fill(body, report.skippedLines !== undefined && h("p", "problem", `Unreadable lines of usage.jsonl are left out: ${report.skippedLines}. The first is ${report.firstSkipped}`),
        ...draw(report));
    };
    range.onchange = () => update().catch((/** @type {unknown} */ error) => toast(messageOf(error)));
    fill(root, heading("Usage", range), body);
    return update;
  },
};
