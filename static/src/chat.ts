import "./chat.css";
import "./chat/answer.css";
import { footer, question } from "./chat/actions";
import { Answer } from "./chat/answer";
import { api } from "./chat/api";
import { Extras, sendOnEnter } from "./chat/composer";
import type { Message, Run } from "./chat/events";
import { Live } from "./chat/live";
import { render } from "./chat/markdown";
import { Sidebar } from "./chat/sidebar";
import { admit } from "./chat/visitor";
import { explained, t } from "./chat/words";
import { button, byId, element } from "./dom";

interface State {
  app: string;
  greeting: string;
  suggestions: string[];
  inputs: Record<string, string>;
  knowledge: Record<string, string>;
  token?: string;
}

const TURNS_AT_ONCE = 20;
const state: State = JSON.parse(byId("state").textContent);
const [scroller, messages] = [byId("scroller"), byId("messages")];
const box = byId<HTMLTextAreaElement>("message");
const composer = byId<HTMLFormElement>("composer");
const extras = new Extras(state.inputs, state.knowledge);
const sidebar = new Sidebar(state.app, () => conversation, visit);
let conversation: string | null = null;
/** The answer that the shown branch ends with. */
let last: string | null = null;
/** Whether people are attending to the conversation. */
let escalated = false;
/** The shown runs that others may move on, each with its status. */
const unsettled = new Map<string, string>();
/** What a suggestion or the site around the widget wants asked. */
const queued: string[] = [];
let live: Live | null = null;
let opening: Promise<unknown> = Promise.resolve();

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  byId("trouble").textContent = explained(event.reason);
});

/** Keeps the newest text in view, unless the reader has scrolled up. */
function following(draw: () => void): void {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
  draw();
  if (atEnd) scroller.scrollTop = scroller.scrollHeight;
}

function setLive(next: Live | null): void {
  live?.leave();
  live = next;
  byId("send").hidden = next !== null;
  byId("stop").hidden = next === null;
}

function watch({ id, status, pause }: Run): void {
  if (status === "running" || (pause && !pause.token)) unsettled.set(id, status);
  else unsettled.delete(id);
}

/** A question and its answer. `known` is what the server has stored of the answer, if it has. */
function turn(
  text: string,
  known: Partial<Message>,
): { root: HTMLElement; answer: Answer; follow(request: object): void } {
  const again = (message: string) => {
    if (live || !answer.run) return;
    while (root.nextSibling) root.nextSibling.remove();
    root.remove();
    ask(
      message,
      { replaces: answer.run, attachments: [] },
      { versions: known.versions ?? [answer.run], files: known.files },
    );
  };
  const finish = (message: Message) => {
    root.querySelector("footer")?.remove();
    root.append(
      footer(
        message,
        () => again(text),
        (through) => open(conversation, through),
      ),
    );
  };
  const follow = (request: object) =>
    setLive(
      new Live(answer, request, {
        started(id) {
          if (!known.id && !known.versions?.length) extras.sent();
          known = { ...known, id: answer.run, versions: [...new Set([...(known.versions ?? []), answer.run])] };
          if (!root.nextSibling) last = answer.run;
          if (id !== conversation) [remember(id), sidebar.refresh()];
        },
        ended(_, run) {
          setLive(null);
          if (run) following(() => finish({ ...known, id: run.id, text: run.text, run }));
          else if (!answer.run) box.value ||= text;
          if (run) watch(run);
          if (run?.outputs.escalated) open(conversation); // a colleague may have written meanwhile
          askNext();
          if (state.token && run) parent.postMessage({ aide: "answer", status: run.status }, "*");
        },
      }),
    );
  const answer: Answer = new Answer(
    (draw) => (root.isConnected && !root.nextSibling ? following(draw) : draw()),
    (_, token, values) => live || follow({ type: "resume", run: answer.run, token, values }),
  );
  const root = element("section", "", text && question(text, known.files ?? [], again), answer.root);
  if (known.run) [answer.show(known.run), watch(known.run)];
  if (known.run && known.run.status !== "running") finish(known as Message);
  return { root, answer, follow };
}

function ask(message: string, place: object, known: Partial<Message>): void {
  const { root, follow } = turn(message, known);
  messages.append(root);
  byId("trouble").textContent = "";
  scroller.scrollTop = scroller.scrollHeight;
  follow({ type: "chat", app: state.app, conversation, message, ...extras.values(), ...place });
}

function remember(id: string | null): void {
  conversation = id;
  const address = new URL(location.href);
  if (id) address.searchParams.set("c", id);
  else address.searchParams.delete("c");
  history.replaceState(null, "", address);
}

/** Draws the latest turns before `end`, under a button for those before them. */
function draw(thread: Message[], end: number): void {
  const start = Math.max(0, end - 2 * TURNS_AT_ONCE);
  for (let i = end - 1; i > start; i -= 2) {
    const known = thread[i] as Message;
    const { root, follow } = turn(thread[i - 1]?.text ?? "", known);
    messages.prepend(root);
    if (i === thread.length - 1 && known.run?.status === "running") follow({ type: "follow", run: known.id });
  }
  const earlier = button(t("Show earlier messages"), () => {
    const below = scroller.scrollHeight - scroller.scrollTop;
    earlier.remove();
    draw(thread, start);
    scroller.scrollTop = scroller.scrollHeight - below;
  });
  if (start) messages.prepend(earlier);
}

function read(id: string, through?: string): Promise<{ messages: Message[]; escalated: boolean }> {
  const query = new URLSearchParams({ app: state.app, ...(through && { through }) });
  return api("GET", `app-runtime/conversations/${id}?${query}`);
}

setInterval(async () => {
  const id = conversation;
  const through = (!escalated && last) || undefined;
  const found = (escalated || unsettled.size > 0) && id && !live && (await read(id, through));
  if (!found || live || id !== conversation) return;
  for (const run of unsettled.keys()) if (!found.messages.some((each) => each.id === run)) unsettled.delete(run);
  const moved = found.messages.some(({ run }) => run && (unsettled.get(run.id) ?? run.status) !== run.status);
  if (moved || escalated !== found.escalated || found.messages.at(-1)?.id !== last) open(id, through);
}, 2000);

function open(id: string | null, through?: string): Promise<unknown> {
  const load = async () => {
    const found = id ? await read(id, through) : null;
    const thread = found?.messages ?? [];
    escalated = document.body.classList.toggle("escalated", found?.escalated ?? false);
    unsettled.clear();
    setLive(null);
    if (!id || id !== conversation || (through && through !== last)) extras.fill(thread.at(-1)?.inputs);
    remember(id);
    last = thread.at(-1)?.id ?? null;
    messages.replaceChildren();
    draw(thread, thread.length);
    scroller.scrollTop = scroller.scrollHeight;
    sidebar.refresh();
  };
  opening = opening.then(load, load);
  return opening;
}

function visit(id: string | null): void {
  document.body.classList.remove("listing");
  queued.length = 0;
  open(id).then(() => box.focus());
}

async function askNext(): Promise<void> {
  await opening.catch(() => {});
  const text = live ? undefined : queued.shift();
  if (!text) return;
  const draft = box.value;
  box.value = text;
  if (composer.reportValidity() && submit()) box.value = draft;
}

function say(text: string): void {
  if (text.trim()) queued.push(text);
  askNext();
}

function submit(): boolean {
  const text = box.value.trim();
  if (live || !text || extras.uploading) return false;
  box.value = "";
  ask(text, { parent: last }, { files: [...extras.attached.values()] });
  return true;
}

composer.addEventListener("submit", async (event) => {
  event.preventDefault();
  await opening.catch(() => {});
  submit();
});
sendOnEnter(box);
byId("stop").onclick = () => live?.stop();
byId("new").onclick = () => visit(null);
byId("menu").onclick = () => document.body.classList.toggle("listing");
byId("greeting").append(render(state.greeting, new Set()));
byId("suggestions").append(...state.suggestions.map((text) => button(text, () => say(text), "second")));
if (state.token)
  addEventListener("message", ({ source, data }) => source === parent && data?.aide === "ask" && say(data.text));

const start = () => open(new URLSearchParams(location.search).get("c"));
if (state.token) {
  const admitted = admit(state.token);
  opening = admitted;
  admitted.then(start);
} else start();
