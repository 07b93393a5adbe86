import { element } from "../dom";
import type { Citation, Outputs, Problem, Run, RunEvent } from "./events";
import { render } from "./markdown";
import { above, below } from "./outputs";
import { pauseCard } from "./pause";
import { enrich } from "./rich";
import { Timeline } from "./timeline";
import { explained, t } from "./words";

/** A workflow that says nothing is shown by its outputs. */
function asMarkdown(outputs: object): string {
  const shown = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));
  return Object.entries(outputs)
    .map(([name, value]) => `**${name}**: ${shown(value)}`)
    .join("\n\n");
}

/** One answer on the page, drawn from its run's events. */
export class Answer {
  run = "";
  private text = "";
  private numbers = new Set<number>();
  private frame = 0;
  private readonly thoughts = element("p");
  private readonly reasoning = element("details", "", element("summary", "", t("Reasoning")), this.thoughts);
  private readonly body = element("div", "text");
  private readonly sources = element("div", "sources");
  private readonly timeline = new Timeline(() => this.run);
  private readonly remarks = element("div");
  private readonly progress = element("div");
  private readonly results = element("div");
  readonly root = element(
    "article",
    "answer",
    this.timeline.root,
    this.progress,
    this.reasoning,
    this.body,
    this.results,
    this.sources,
    this.remarks,
  );

  constructor(
    private readonly around: (draw: () => void) => void,
    private readonly resume: (answer: Answer, token: string | null, values: object) => void,
  ) {
    this.reasoning.hidden = true;
    this.root.ariaBusy = "true";
    this.body.addEventListener("click", ({ target }) => {
      const n = (target as Element).closest(".marker")?.textContent;
      const source = this.sources.querySelector<HTMLDetailsElement>(`[data-n="${n}"]`);
      if (source) source.open = true;
      source?.scrollIntoView({ block: "nearest" });
    });
  }

  take(event: RunEvent): void {
    if (event.type === "text.snapshot") this.remarks.replaceChildren();
    if (event.type === "text.delta") this.text += event.text;
    else if (event.type === "text.snapshot") this.text = event.text;
    else if (event.type === "citations") this.around(() => this.cite(event.citations));
    else if (event.type === "outputs") this.around(() => this.outputs(event.outputs));
    else if ("step" in event) this.timeline.take({ ...event, id: event.step });
    else if (event.type === "reasoning.delta") {
      this.reasoning.hidden = false;
      this.thoughts.append(event.text);
    }
    this.frame ||= requestAnimationFrame(() => this.around(() => this.draw()));
  }

  show(run: Run): void {
    this.run = run.id;
    const { finish_reason, escalated } = run.outputs;
    const bare = !run.text && run.status === "succeeded" && !finish_reason && !escalated;
    this.text = bare ? asMarkdown(run.outputs) : run.text;
    this.around(() => {
      this.remarks.replaceChildren();
      this.cite(run.citations);
      this.outputs(run.outputs);
      this.root.classList.toggle("quiet", Boolean(escalated) && !run.text);
      this.root.classList.toggle("person", Boolean(run.outputs.person));
      this.draw();
      if (run.status === "running") return;
      enrich(this.body);
      this.timeline.refresh();
      for (const notice of run.outputs.notices ?? []) this.remark("note", t(notice));
      if (run.outputs.finish_reason === "length") this.remark("note", t("The answer reached its length limit."));
      if (run.status === "cancelled") this.remark("note", t("Stopped."));
      const { pause } = run;
      if (pause) this.remarks.append(pauseCard(pause, (values) => this.resume(this, pause.token, values)));
      const { input_tokens, output_tokens, cost, currency } = run.usage;
      const price = Number(cost) ? ` · ${cost} ${currency}` : "";
      if (input_tokens) this.remark("note", `${input_tokens} + ${output_tokens} ${t("tokens")}${price}`);
      this.end(run.error);
    });
  }

  end(error?: Problem | null): void {
    if (error) this.remark("error", explained(error));
    this.root.ariaBusy = "false";
  }

  private outputs(outputs: Outputs): void {
    this.progress.replaceChildren(...above(outputs));
    this.results.replaceChildren(...below(outputs));
  }

  private remark(kind: string, text: string): void {
    this.remarks.append(element("p", kind, text));
  }

  private draw(): void {
    cancelAnimationFrame(this.frame);
    this.frame = 0;
    this.body.replaceChildren(render(this.text, this.numbers));
  }

  private cite(citations: Citation[]): void {
    for (const { n, document, heading, page, text } of citations.filter((each) => !this.numbers.has(each.n))) {
      const place = [document, page && `${t("p.")} ${page}`, heading].filter(Boolean).join(" · ");
      const passage = element("p", "", text || t("This passage is no longer available."));
      const source = element("details", "", element("summary", "", `[${n}] ${place}`), passage);
      source.dataset.n = String(n);
      this.numbers.add(n);
      this.sources.append(source);
    }
  }
}
