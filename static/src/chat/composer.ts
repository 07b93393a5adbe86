import { button, byId, element } from "../dom";
import { api } from "./api";
import type { Attached } from "./events";
import { explained, t } from "./words";

export function sendOnEnter(box: HTMLTextAreaElement): void {
  box.addEventListener("keydown", (event) => {
    // Safari ends a composition before its keydown, which then says so only through key code 229.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    event.preventDefault();
    box.form?.requestSubmit();
  });
}

/** What goes with a message: the app's inputs, the bases to search, and attachments. */
export class Extras {
  private readonly fields: HTMLInputElement[];
  private readonly bases: HTMLInputElement[];
  readonly attached = new Map<string, Attached>();

  constructor(inputs: Record<string, string>, knowledge: Record<string, string>) {
    const add = (label: string, options: object) => {
      const input: HTMLInputElement = Object.assign(element("input"), options);
      byId("extras").append(element("label", "", ...(input.type === "checkbox" ? [input, label] : [label, input])));
      return input;
    };
    this.fields = Object.entries(inputs).map(([name, label]) => add(label || name, { name, required: true }));
    const choices = Object.keys(knowledge).length > 1 ? Object.entries(knowledge) : [];
    if (choices.length) byId("extras").append(element("span", "", t("Search in")));
    this.bases = choices.map(([value, label]) => add(label, { type: "checkbox", value, checked: true }));
    const picker = byId<HTMLInputElement>("picker");
    byId("attach").onclick = () => picker.click();
    picker.onchange = () => {
      for (const file of picker.files ?? []) this.attach(file);
      picker.value = "";
    };
    byId("message").onpaste = ({ clipboardData }) => [...(clipboardData?.files ?? [])].map((file) => this.attach(file));
  }

  get uploading(): boolean {
    return byId("files").querySelector("[aria-busy]") !== null;
  }

  fill(inputs: Record<string, unknown> = {}): void {
    for (const field of this.fields) field.value = String(inputs[field.name] ?? field.value);
  }

  values(): object {
    return {
      inputs: Object.fromEntries(this.fields.map(({ name, value }) => [name, value])),
      knowledge: this.bases.length ? this.bases.filter((base) => base.checked).map((base) => base.value) : null,
      attachments: [...this.attached.keys()],
    };
  }

  sent(): void {
    this.attached.clear();
    byId("files").replaceChildren();
  }

  private async attach(file: File): Promise<void> {
    const form = new FormData();
    const chip = Object.assign(element("span", "chip", file.name), { ariaBusy: "true" });
    let id = "";
    form.append("file", file);
    byId("files").append(chip);
    try {
      const kept = await api<Attached>("POST", "app-runtime/files", form);
      id = kept.id;
      this.attached.set(id, kept);
    } catch (error) {
      chip.append(element("span", "error", ` ${explained(error as Error)}`));
    }
    chip.removeAttribute("aria-busy");
    chip.append(
      Object.assign(
        button("✕", () => [this.attached.delete(id), chip.remove()]),
        { ariaLabel: t("Remove") },
      ),
    );
  }
}
