import "./console.css";
import { editFields } from "./schema";
import { watchUploads } from "./upload";

/** Keeps a list's rows current while any is still being worked on. */
async function refresh(): Promise<void> {
  if (!document.querySelector("[data-busy]")) return;
  const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
  for (const box of document.querySelectorAll<HTMLInputElement>("input.action-select")) {
    const fresh = page.querySelector(`input.action-select[value="${box.value}"]`)?.closest("tr");
    for (const cell of box.closest("tr")?.querySelectorAll(".field-state, .field-done, .field-notes") ?? []) {
      const name = [...cell.classList].find((each) => each.startsWith("field-"));
      cell.replaceChildren(...(fresh?.querySelector(`.${name}`)?.childNodes ?? []));
    }
  }
  setTimeout(refresh, 1000);
}

setTimeout(refresh, 500);
for (const box of document.querySelectorAll<HTMLTextAreaElement>("textarea#id_setting_code"))
  import("./code").then(({ edit }) => edit(box, "python", box.labels[0]?.textContent?.trim() ?? ""));
for (const box of document.querySelectorAll<HTMLTextAreaElement>("textarea[name$=put_schema]")) editFields(box);
const uploads = document.querySelector<HTMLFormElement>("form#upload");
if (uploads) watchUploads(uploads);

addEventListener("click", ({ target }) => {
  const { post } = (target as HTMLElement).dataset;
  const token = document.querySelector("[name=csrfmiddlewaretoken]")?.cloneNode();
  if (!post || !token) return;
  const form = Object.assign(document.createElement("form"), { method: "post", action: post, hidden: true });
  form.append(token);
  document.body.append(form);
  form.submit();
});
if (document.querySelector("[data-reload]")) setTimeout(() => location.reload(), 1000);
