/** @import { Key } from "./types.js" */
import { api, query } from "./api.js";
import { ask, badge, button, code, field, fill, h } from "./dom.js";

/** @param {string} name the provider's */
export async function manageKeys(name) {
  const rows = h("div", "stack");
  const draw = async () => {
    /** @type {{keys: Key[]}} */
    const { keys } = await api("GET", "providers/keys" + query({ name }));
    fill(rows, keys.length === 0 && h("p", "soft", "It has no key yet."), ...keys.map(({ id, label, masked, active }) =>
      h("div", "bar",
        h("span", "grow", code(masked), " ", label),
        active ? badge("active", "good") : button("Use", () => api("PUT", "providers/keys/active", { name, id }).then(draw), { id: "use-" + id, ariaLabel: "Use " + masked }),
        button("Remove", () => ask({
          title: `Remove the key ${masked}?`, action: "Remove", danger: true, submit: () => api("DELETE", "providers/keys" + query({ name, id })).then(draw),
        }), { id: "remove-" + id, className: "danger", ariaLabel: "Remove " + masked }))));
  };
  await draw();
  const key = h("input", { name: "key", type: "password", required: true, autocomplete: "off", autofocus: true });
  const label = h("input", { name: "label" });
  await ask({ title: "Keys of " + name, action: "Add key", submit: () => api("POST", "providers/keys", { name, key: key.value, label: label.value || undefined }) },
    rows, field("New key", key, "With several, a turn moves on to the next when one is refused or rate-limited."), field("Label", label));
}
