// Building blocks. Every string becomes a text node or a property, never markup.

/** @typedef {Node | string | false | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> | string} [properties] or the class
 * @param {Child[]} children
 */
export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), typeof properties === "string" ? { className: properties } : properties);
  element.append(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

/**
 * Replaces what an element holds. The focus stays on the control with the same id.
 * @param {HTMLElement} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) ? document.activeElement?.id : undefined;
  element.replaceChildren(...h("div", {}, ...children).childNodes);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), 8000);
}

/**
 * A button that is busy while its action runs, and reports a failure.
 * @param {string} label
 * @param {() => unknown} action
 * @param {Partial<HTMLButtonElement>} [properties]
 */
export function button(label, action, properties) {
  const element = h("button", { type: "button", ...properties }, label);
  element.onclick = async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      toast(messageOf(error));
    }
    element.ariaBusy = null;
  };
  return element;
}

/**
 * @param {string} text
 * @param {"" | "good" | "warn" | "bad" | "accent"} [tone]
 */
export const badge = (text, tone = "") => h("span", "badge " + tone, text);

/**
 * @param {string} title
 * @param {Child[]} controls
 */
export const heading = (title, ...controls) => h("div", "bar", h("h1", {}, title), ...controls);

/**
 * @param {string} title
 * @param {Child[]} advice
 */
export const empty = (title, ...advice) => h("div", "card empty", h("h2", {}, title), h("p", "soft", ...advice));

/** @param {string} text */
export const code = (text) => h("code", {}, text);

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [hint]
 */
export const field = (label, control, hint) => h("label", {}, label, control, hint && h("small", {}, hint));

/**
 * A checkbox or radio button with its label.
 * @param {HTMLInputElement} input
 * @param {string} label
 * @param {string} [hint]
 */
export const choice = (input, label, hint) => h("label", "choice", input, label, hint && h("small", {}, hint));

/**
 * @param {[value: string, label: string][]} options
 * @param {string} selected
 * @param {Partial<HTMLSelectElement>} [properties]
 */
export const select = (options, selected, properties) =>
  h("select", properties, ...options.map(([value, label]) => h("option", { value, selected: value === selected }, label)));

/**
 * A title that starts with # marks a column of numbers.
 * @param {string} label
 * @param {string[]} titles
 * @param {(Child | Child[])[][]} rows
 */
export function table(label, titles, rows) {
  const kinds = titles.map((title) => (title.startsWith("#") ? "number" : ""));
  const head = h("tr", {}, ...titles.map((title, i) => h("th", { className: kinds[i] ?? "", scope: "col" }, title.replace("#", ""))));
  const body = rows.map((row) => h("tr", {}, ...row.map((cell, i) => h("td", kinds[i], ...[cell].flat()))));
  return h("div", { className: "card scroll", id: "table-" + label, tabIndex: 0, role: "region", ariaLabel: label },
    h("table", {}, h("thead", {}, head), h("tbody", {}, ...body)));
}

/**
 * Opens a form in a dialog, which stays open and shows the error if submit fails.
 * @param {{title: string, action: string, danger?: boolean, submit: () => unknown}} form
 * @param {Child[]} fields
 * @returns {Promise<boolean>} whether it was submitted
 */
export function ask({ title, action, danger, submit }, ...fields) {
  const problem = h("p", { className: "problem", role: "alert" });
  const dialog = h("dialog", { ariaLabel: title });
  const onsubmit = async (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    try {
      await submit();
      dialog.close("done");
    } catch (error) {
      problem.textContent = messageOf(error);
    }
  };
  dialog.append(h("form", { className: "stack", onsubmit }, h("h2", {}, title), ...fields, problem,
    h("div", "bar", button("Cancel", () => dialog.close()), h("button", danger ? "danger" : "primary", action))));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "done");
    };
  });
}
