import type { Pause } from "./chat/events";
import { pauseCard } from "./chat/pause";
import { Socket } from "./chat/socket";
import { t } from "./chat/words";
import { byId, element } from "./dom";

interface Waiting extends Pause {
  run: string;
  target: string;
  requester: string;
  deadline: string | null;
}

for (const pause of JSON.parse(byId("pauses").textContent ?? "") as Waiting[]) {
  const status = Object.assign(element("p", "note"), { role: "status" });
  const socket = new Socket(
    (event) => {
      if (event.type === "error") Object.assign(status, { className: "error", textContent: event.message });
      if (event.type !== "run.finished" && event.type !== "run.paused") return;
      card.querySelector("form")?.remove();
      Object.assign(status, {
        className: "note",
        textContent: `${t("Answered. The run is now")} ${t(event.run.status)}`,
      });
    },
    () => {},
  );
  const card = pauseCard(pause, (values) => {
    status.textContent = t("Sending…");
    socket.send({ type: "resume", run: pause.run, token: pause.token, values });
  });
  const due = pause.deadline ? `, by ${new Date(pause.deadline).toLocaleString()}` : "";
  card.prepend(element("h3", "", `${pause.requester} · ${pause.target}${due}`));
  card.append(status);
  byId("inbox").append(card);
}
