// Building blocks. Every string becomes a text node or a property, never markup.

/** @typedef {Node | string | false | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> | string} [properties] or the class
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), typeof properties === "string" ? { className: properties } : properties);
  element.append(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

/**
 * Replaces what an element holds. The focus, and how far a table is scrolled, pass to the element with the same id.
 * @param {HTMLElement} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) ? document.activeElement?.id : undefined;
  const scrolled = new Map([...element.querySelectorAll(".scroll")].map((box) => [box.id, box.scrollLeft]));
  element.replaceChildren(...h("div", {}, ...children).childNodes);
  for (const [id, left] of scrolled) document.getElementById(id)?.scrollTo({ left });
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/** @type {WeakMap<HTMLElement, string>} */
const drawnFrom = new WeakMap();

/**
 * Fills an element unless it shows this data already. A control that is replaced while it is pressed loses the click.
 * @param {HTMLElement} element
 * @param {object} data all that the children are made from
 * @param {Child[]} children
 */
export function refill(element, data, ...children) {
  const source = JSON.stringify(data);
  if (drawnFrom.get(element) !== source) fill(element, ...children);
  drawnFrom.set(element, source);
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
  const columns = titles.map((title) => ({ name: title.replace("#", ""), className: title.startsWith("#") ? "number" : "" }));
  const head = h("tr", {}, ...columns.map(({ name, className }) => h("th", { className, scope: "col" }, name)));
  const body = rows.map((row) => h("tr", {}, ...columns.map(({ name, className }, i) => {
    const cell = h("td", className, ...[row[i]].flat());
    cell.dataset.column = name;
    return cell;
  })));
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
  const opener = document.activeElement?.id ?? ""; // by id, since a live update may replace it
  const confirm = h("button", danger ? "danger" : "primary", action);
  const onsubmit = async (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    if (confirm.ariaBusy) return;
    confirm.ariaBusy = "true";
    try {
      await submit();
      dialog.close("done");
    } catch (error) {
      problem.textContent = messageOf(error);
    }
    confirm.ariaBusy = null;
  };
  dialog.append(h("form", { className: "stack", onsubmit }, h("h2", {}, title), ...fields, problem,
    h("div", "bar", button("Cancel", () => dialog.close()), confirm)));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      if (document.activeElement === document.body) document.getElementById(opener)?.focus();
      resolve(dialog.returnValue === "done");
    };
  });
}
