/** @import { Tokens } from "./types.js" */

const NONE = "–";
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const timeOnly = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const dayAndTime = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

/** @param {number | undefined} n */
export const count = (n) => (n === undefined ? NONE : compact.format(n));

/** @param {number | undefined} usd */
export const dollars = (usd) => (usd === undefined ? NONE : "$" + usd.toFixed(usd > 0 && usd < 0.1 ? 4 : 2));

/** @param {number | undefined} ms */
export const duration = (ms) => (ms === undefined ? NONE : ms < 1000 ? Math.round(ms) + " ms" : (ms / 1000).toFixed(1) + " s");

/** @param {Tokens | undefined} tokens */
export const cacheShare = (tokens) => (tokens?.inputTokens ? Math.round((100 * tokens.cachedInputTokens) / tokens.inputTokens) + "%" : NONE);

/** @param {number | string} when */
export function clock(when) {
  const date = new Date(when);
  return date.toDateString() === new Date().toDateString() ? timeOnly.format(date) : dayAndTime.format(date);
}

/** @param {string} text */
export const list = (text) => text.split(",").map((item) => item.trim()).filter(Boolean);
