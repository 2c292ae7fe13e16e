/** @import { ExecRecord, Page, Provider } from "./types.js" */
import { api, query } from "./api.js";
import { ask, badge, choice, code, empty, fill, h, heading, messageOf, table, toast } from "./dom.js";
import { clock } from "./format.js";

const CONFINED = "They run in this provider's sandbox, where they can read most of the disk and change only its workspaces.";
const UNCONFINED = "Cursor's servers, and any program that can reach the proxy, can read, change and run anything as you, with no sandbox.";

/** @param {Provider} p */
const modeOf = (p) => p.nativeLocalExec || (p.unsafeAllowNativeLocalExec ? "on" : "off");

/**
 * @param {Provider} p
 * @param {() => unknown} submit
 */
const askForOn = (p, submit) => ask({ title: `Let ${p.name} act on this machine?`, action: "Turn on", danger: true, submit },
  h("p", {}, "Cursor's own shell and file tools will be on. ", p.nativeExecSandbox ? CONFINED : UNCONFINED));

/**
 * Makes a change that brings a provider into use, or gives it another server. If its mode is `on`, that grants as much as choosing it does, so it asks too.
 * @param {Provider} p
 * @param {() => Promise<unknown>} change
 * @returns {Promise<boolean>} whether the change was made
 */
export const granting = (p, change) => (p.adapter === "cursor" && modeOf(p) === "on" ? askForOn(p, change) : change().then(() => true));

/**
 * The control for what Cursor's own tools may do on this machine.
 * @param {Provider} p
 */
export function execModes(p) {
  const current = modeOf(p);
  const permits = {
    off: "They are refused. The model uses the client's tools.",
    "codex-sandbox": p.nativeExecSandbox ? CONFINED : "Commands and reads go to the client, under its sandbox and approvals. The proxy runs nothing.",
    on: p.nativeExecSandbox ? CONFINED : UNCONFINED,
  };
  const choices = Object.entries(permits).map(([mode, meaning]) => {
    const set = () => api("PATCH", "providers" + query({ name: p.name }), { nativeLocalExec: mode });
    const input = h("input", { type: "radio", id: `exec-${mode}-${p.name}`, name: "exec-" + p.name, checked: mode === (Object.hasOwn(permits, current) ? current : "off") });
    // The control shows the config, so it moves only once that has changed.
    input.onclick = (event) => {
      event.preventDefault();
      if (mode === current) return;
      if (mode === "on") void askForOn(p, set);
      else set().catch((/** @type {unknown} */ error) => toast(messageOf(error)));
    };
    return choice(input, mode, meaning);
  });
  return h("fieldset", {}, h("legend", {}, "Cursor's own shell and file tools"), ...choices,
    p.execProblem && h("p", "problem", "For now they are refused: ", p.execProblem));
}

/** @param {ExecRecord} r */
const row = (r) => [
  clock(r.time),
  r.provider,
  badge(r.decision, r.decision === "ran" ? "good" : r.decision === "refused" ? "bad" : "accent"),
  [code(r.target), h("small", {}, r.exec, r.truncated && ", of which only the start was recorded")],
  r.reason,
];

/** @type {Page} */
export const exec = {
  title: "Exec",
  topics: ["exec"],
  mount: (root) => async () => {
    /** @type {ExecRecord[]} */
    const records = await api("GET", "exec/logs");
    fill(root, heading("Native exec"), records.length === 0
      ? empty("Nothing has been asked of this machine", "When Cursor's servers want to read, write or run something, each decision appears here. Choose what they may do under ",
        h("a", { href: "#providers" }, "Providers"), ".")
      : table("Decisions", ["Time", "Provider", "Decision", "Action", "Why"], records.reverse().map(row)));
  },
};
