/** Rows for the fields of a flat JSON Schema, in its text box's place. The box keeps the value. */

import { t } from "./chat/words";
import { button, element } from "./dom";

type Field = { type: string; description?: string };
type Flat = { type?: string; properties?: Record<string, Field>; required?: string[] };
const TYPES = ["string", "number", "integer", "boolean", "array", "object"];

/** Nothing for a schema that says more than the rows could. */
function flat(text: string): Flat | undefined {
  try {
    const { type = "object", properties = {}, required = [], ...more }: Flat = JSON.parse(text || "{}");
    const plain = ({ type, description: _, ...rest }: Field) => TYPES.includes(type) && !Object.keys(rest).length;
    const fits = Object.values(properties).every(plain) && required.every((name) => name in properties);
    return fits && type === "object" && !Object.keys(more).length ? { properties, required } : undefined;
  } catch {
    return undefined;
  }
}

export function editFields(box: HTMLTextAreaElement): void {
  const schema = flat(box.value);
  if (!schema) return;
  const rows = new Set<() => [string, Field, boolean]>();

  function write(): void {
    const named = [...rows].map((read) => read()).filter(([name]) => name);
    const properties = Object.fromEntries(named.map(([name, field]) => [name, field]));
    const required = [...new Set(named.filter(([, , needed]) => needed).map(([name]) => name))];
    box.value = named.length ? JSON.stringify({ type: "object", properties, required }, null, 2) : "";
  }

  function add(key: string, field: Field, checked: boolean): HTMLElement {
    const input = (label: string, value: string, className = "") =>
      Object.assign(element("input", className), { value, placeholder: t(label), ariaLabel: t(label) });
    const [name, about] = [input("Field name", key), input("What it holds", field.description ?? "", "about")];
    const type = element("select", "", ...TYPES.map((each) => new Option(t(each), each)));
    Object.assign(type, { value: field.type, ariaLabel: t("Field type") });
    const needed = Object.assign(element("input"), { type: "checkbox", checked });
    const read = (): [string, Field, boolean] => [
      name.value.trim(),
      { type: type.value, description: about.value || undefined },
      needed.checked,
    ];
    const remove = button(t("Remove"), () => [rows.delete(read), row.remove(), write()], "aide-link");
    const row = element(
      "div",
      "aide-row",
      name,
      type,
      about,
      element("label", "", needed, ` ${t("Required")}`),
      remove,
    );
    rows.add(read);
    actions.before(row);
    return name;
  }

  const actions: HTMLElement = element(
    "div",
    "aide-row",
    button(t("Add a field"), () => add("", { type: "string" }, true).focus(), "aide-link"),
    "·",
    button(t("Edit as JSON"), () => [root.remove(), box.style.removeProperty("display")], "aide-link"),
  );
  const root = element("div", "aide aide-fields", actions);
  for (const [name, field] of Object.entries(schema.properties ?? {}))
    add(name, field, Boolean(schema.required?.includes(name)));
  root.addEventListener("input", write);
  box.after(root);
  box.style.display = "none";
}
