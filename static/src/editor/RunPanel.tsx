import { useEffect, useRef, useState } from "react";
import type { Pause, Property } from "../chat/events";
import { pauseCard, valuesForm } from "../chat/pause";
import type { Graph } from "./graph";
import { call, type Watched } from "./server";
import { t } from "./words";

/** Shows one of the forms that the chat page uses too. It is made again only when `identity` changes. */
function Shared({ identity, make }: { identity: string; make: () => HTMLElement }) {
  const holder = useRef<HTMLDivElement>(null);
  useEffect(() => holder.current?.replaceChildren(make()), [identity]);
  return <div ref={holder} />;
}

function inputsOf(graph: Graph): Pause["schema"] {
  const declared = (Object.values(graph.nodes).find((node) => node.type === "start")?.inputs ?? {}) as Record<
    string,
    string | (Property & { options?: string[] })
  >;
  const entries = Object.entries(declared).map(([name, each]) => [
    name,
    typeof each === "string" ? { type: each } : { ...each, enum: each.options },
  ]);
  return {
    properties: entries.length ? Object.fromEntries(entries) : { message: { type: "string", title: t("Message") } },
  };
}

export function RunPanel({
  graph,
  watched,
  act,
}: {
  graph: Graph;
  watched: Watched | null;
  act: (name: string, given: object) => void;
}) {
  const latest = useRef(act);
  latest.current = act;
  const inputs = inputsOf(graph);
  const { run } = watched ?? {};
  const pause = run?.pause;
  return (
    <>
      <h2>{t("Run")}</h2>
      <Shared
        identity={JSON.stringify(inputs)}
        make={() => valuesForm(inputs, t("Start"), (values) => latest.current("start", { inputs: values }))}
      />
      {run && (
        <section id="outcome">
          <h3>
            {t(run.status)}
            {run.usage.currency && `, ${run.usage.cost} ${run.usage.currency}`}
          </h3>
          {run.error && <p className="aide-error">{run.error.message}</p>}
          {run.text && <p className="aide-text">{run.text}</p>}
          {pause && (
            <Shared
              identity={`${run.id} ${pause.token}`}
              make={() =>
                pauseCard(pause, (values) => latest.current("resume", { run: run.id, token: pause.token, values }))
              }
            />
          )}
          {run.status === "succeeded" &&
            (Object.keys(run.outputs).length ? (
              <pre>{JSON.stringify(run.outputs, null, 1)}</pre>
            ) : (
              !run.text && <p>{t("It gave nothing. An Answer node sends text, and an End node gives outputs.")}</p>
            ))}
          {["running", "paused"].includes(run.status) && (
            <button type="button" onClick={() => act("cancel", { run: run.id })}>
              {t("Stop")}
            </button>
          )}
        </section>
      )}
    </>
  );
}

interface Past {
  runs: { id: string; status: string; started_at: string }[];
  versions: { id: string; created_at: string }[];
}

export function HistoryPanel({
  graph,
  onOpen,
  onRestore,
}: {
  graph: Graph;
  onOpen: (run: string) => void;
  onRestore: (graph: Graph) => void;
}) {
  const [past, setPast] = useState<Past>({ runs: [], versions: [] });
  const [compared, setCompared] = useState<{ diff: string[]; graph: Graph } | null>(null);
  useEffect(() => void call<Past>("history").then(setPast), []);
  const when = (time: string) => new Date(time).toLocaleString(document.documentElement.lang);
  return (
    <>
      <h2>{t("Runs")}</h2>
      {past.runs.map((run) => (
        <button type="button" key={run.id} onClick={() => onOpen(run.id)}>
          {when(run.started_at)}, {t(run.status)}
        </button>
      ))}
      {!past.runs.length && <p>{t("None yet.")}</p>}
      <h2>{t("Versions")}</h2>
      <select
        aria-label={t("Compare with")}
        onChange={({ target }) =>
          target.value && call<typeof compared>("compare", { revision: target.value, ...graph }).then(setCompared)
        }
      >
        <option value="">{t("Compare with")}…</option>
        {past.versions.map((version) => (
          <option key={version.id} value={version.id}>
            {when(version.created_at)}
          </option>
        ))}
      </select>
      {compared && (
        <>
          <pre className="diff">
            {compared.diff.map((line, i) => (
              <div key={i} data-mark={line[0]}>
                {line}
              </div>
            ))}
            {!compared.diff.length && t("No difference.")}
          </pre>
          <button type="button" onClick={() => onRestore(compared.graph)}>
            {t("Go back to that version")}
          </button>
        </>
      )}
    </>
  );
}
