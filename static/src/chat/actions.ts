/** The buttons under a question and under an answer. */

import { button, element } from "../dom";
import { api } from "./api";
import type { Attached, Message } from "./events";
import { attachment } from "./files";
import { t } from "./words";

export function question(text: string, files: Attached[], resend: (text: string) => void): HTMLElement {
  const bubble = element("div", "question", text, ...files.map(attachment));
  const edit = button(t("Edit"), () => {
    const box = Object.assign(element("textarea"), { value: text, ariaLabel: t("Edit") });
    const close = () => root.replaceChildren(bubble, edit);
    const send = button(t("Send"), () => box.value.trim() && resend(box.value.trim()), "");
    root.replaceChildren(
      element("div", "stack", box, element("div", "buttons", send, button(t("Cancel"), close, "second"))),
    );
    box.focus();
  });
  const root = element("div", "asked", bubble, edit);
  return root;
}

function thumbs({ id: run, rating }: Message, under: HTMLElement): HTMLElement[] {
  const send = (comment = "") => api("POST", "app-runtime/feedback", { run, rating, comment });
  const mark = () => {
    for (const each of made) each.ariaPressed = String(each.value === rating);
  };
  const made = (
    [
      ["up", "Helpful"],
      ["down", "Not helpful"],
    ] as const
  ).map(([value, label]) => {
    const pressed = button(t(label), async () => {
      rating = rating === value ? null : value;
      await send();
      mark();
      const box = Object.assign(element("input"), {
        ariaLabel: t("Comment"),
        placeholder: t("Comment"),
        maxLength: 5000,
      });
      const form = element("form", "buttons", box, element("button", "second", t("Send")));
      form.onsubmit = (event) => {
        event.preventDefault();
        send(box.value).then(() => under.replaceChildren(element("p", "note", t("Thank you."))));
      };
      under.replaceChildren(...(rating ? [form] : []));
    });
    return Object.assign(pressed, { value });
  });
  mark();
  return made;
}

export function footer(message: Message, regenerate: () => void, open: (answer: string) => void): HTMLElement {
  const { id, versions = [id], run } = message;
  const at = versions.indexOf(id);
  const arrow = (sign: string, label: string, to?: string) =>
    Object.assign(
      button(sign, () => to && open(to)),
      { ariaLabel: t(label), disabled: !to },
    );
  const arrows = [
    arrow("‹", "Previous version", versions[at - 1]),
    `${at + 1} / ${versions.length}`,
    arrow("›", "Next version", versions[at + 1]),
  ];
  const under = element("div");
  const row = element(
    "div",
    "actions",
    ...(versions.length > 1 ? arrows : []),
    ...(navigator.clipboard ? [button(t("Copy"), () => navigator.clipboard.writeText(run?.text ?? ""))] : []),
    ...(run?.outputs.person ? [] : [Object.assign(button(t("Regenerate"), regenerate), { name: "again" })]),
    ...thumbs(message, under),
  );
  return element("footer", "", row, under);
}
