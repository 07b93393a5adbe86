import { element } from "../dom";
import type { Pause, Property } from "./events";
import { t } from "./words";

function control(property: Property, required: boolean): [HTMLElement, () => unknown] {
  if (property.enum) {
    const options = required || property.default !== undefined ? property.enum : [undefined, ...property.enum];
    const select = element("select", "", ...options.map((option) => element("option", "", String(option ?? ""))));
    select.selectedIndex = Math.max(options.indexOf(property.default), 0);
    return [select, () => options[select.selectedIndex]];
  }
  if (property.type === "boolean") {
    const box = Object.assign(element("input"), { type: "checkbox", checked: property.default === true });
    return [box, () => box.checked];
  }
  if (property.type === "number" || property.type === "integer") {
    const step = property.type === "number" ? "any" : "1";
    const input = Object.assign(element("input"), { type: "number", step, required, value: property.default ?? "" });
    return [input, () => (input.value ? input.valueAsNumber : undefined)];
  }
  const area = Object.assign(element("textarea"), { required, rows: 2 });
  if (typeof property.default === "string") return [Object.assign(area, { value: property.default }), () => area.value];
  const structured = property.type === "object" || property.type === "array";
  area.value = JSON.stringify(property.default ?? undefined) ?? "";
  return [area, () => (area.value ? (structured ? parsed(area.value) : area.value) : undefined)];
}

/** Text that is not JSON is sent as it is, for the server to say what is wrong. */
function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** A form for the fields of a JSON Schema. A boolean named `approved` becomes the two buttons. */
export function valuesForm(schema: Pause["schema"], verb: string, send: (values: object) => void): HTMLFormElement {
  const form = element("form", "stack");
  const { approved, ...others } = schema.properties ?? {};
  const readers = Object.entries(approved?.type === "boolean" ? others : (schema.properties ?? {})).map(
    ([name, property]) => {
      const [input, read] = control(property, schema.required?.includes(name) ?? false);
      form.append(element("label", "", property.title ?? name, input));
      if (property.description) form.append(element("p", "note", property.description));
      return [name, read] as const;
    },
  );
  const reject = Object.assign(element("button", "second", t("Reject")), { name: "reject" });
  const decides = approved?.type === "boolean";
  form.append(
    element(
      "div",
      "buttons",
      ...(decides ? [element("button", "", t("Approve")), reject] : [element("button", "", verb)]),
    ),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const values = Object.fromEntries(readers.map(([name, read]) => [name, read()]));
    send(decides ? { ...values, approved: event.submitter !== reject } : values);
  });
  return form;
}

export function pauseCard(pause: Pause, send: (values: object) => void): HTMLElement {
  const waiting = element("p", "note", t("Waiting for somebody else's answer."));
  return element(
    "section",
    "card stack pause",
    element("div", "prompt", pause.prompt.replace(/^Call (\S+) with /, t("Call $1 with "))),
    pause.token ? valuesForm(pause.schema, t("Send"), send) : waiting,
  );
}
