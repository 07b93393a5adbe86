import { type MouseEvent, useState } from "react";
import { figures } from "./Canvas";
import { type Fields, type Graph, parseEdge, renamed, withSetting, writeEdge } from "./graph";
import { Help, JsonBox, Setting } from "./Setting";
import { page, type Schema, type Span } from "./server";
import { t } from "./words";

interface Props {
  id: string;
  graph: Graph;
  taken: string[];
  branches: string[];
  variables: string[];
  problems: string[];
  span?: Span;
  edit?: (change: (graph: Graph) => Graph, kind?: string) => void;
  onRename: (id: string) => void;
  onOpen: () => void;
  onReplay?: (values: unknown, only: boolean) => void;
}

function Result({ span }: { span: Span }) {
  return (
    <section>
      <h3>
        {t(span.status)}, {figures(span)}
      </h3>
      {span.error && <p className="aide-error">{span.error.message}</p>}
      <h3>{t("Input")}</h3>
      <pre>{JSON.stringify(span.input, null, 1)}</pre>
      <h3>{t("Output")}</h3>
      <pre>{JSON.stringify(span.output, (name, value) => (name === "_effects" ? undefined : value), 1)}</pre>
    </section>
  );
}

export function NodePanel({
  id,
  graph,
  taken,
  branches,
  variables,
  problems,
  span,
  edit,
  onRename,
  onOpen,
  onReplay,
}: Props) {
  const node = graph.nodes[id] as Fields;
  const type = page.types[node.type];
  const [values, setValues] = useState<unknown>();
  const [refused, setRefused] = useState(false);
  const { position: _, ...options } = page.options.properties ?? {};

  function settings(properties: Record<string, Schema>, offered: string[]) {
    return Object.entries(properties).map(([name, schema]) => (
      <Setting
        key={name}
        label={schema.title ?? name}
        schema={schema}
        value={node[name]}
        variables={name === "code" ? [] : offered}
        onChange={(value) => edit?.((now) => withSetting(now, id, name, value), `${id}.${name}`)}
      />
    ));
  }

  function rename(box: HTMLInputElement): void {
    const next = box.value;
    const usable = next === id || (/^[A-Za-z_]\w*$/.test(next) && !taken.includes(next));
    setRefused(!usable);
    if (!usable) box.value = id;
    if (box.value === id) return;
    edit?.((now) => renamed(now, { [id]: next }));
    onRename(next);
  }

  const replay = (only: boolean) => (event: MouseEvent) => {
    const unread = event.currentTarget.parentElement?.querySelector<HTMLElement>("[aria-invalid=true]");
    unread ? unread.focus() : onReplay?.(values ?? {}, only);
  };
  const others = Object.keys(graph.nodes).filter((other) => other !== id && graph.nodes[other]?.type !== "start");
  const possible = [...(branches.length ? branches : [""]), "error"].flatMap((branch) =>
    others.map((target) => writeEdge({ source: id, branch, target })),
  );
  return (
    <>
      <h2>{type?.label ?? `${node.type} (${t("not installed")})`}</h2>
      <Help text={type?.about} />
      {problems.map((problem) => (
        <p key={problem} className="aide-error">
          {problem}
        </p>
      ))}
      {span && <Result span={span} />}
      {type?.body && (
        <button type="button" onClick={onOpen}>
          {t("Open the nodes inside")}
        </button>
      )}
      <fieldset disabled={!edit}>
        <div className="setting">
          <label htmlFor="node-id">{t("Id")}</label>
          <input id="node-id" defaultValue={id} onBlur={({ target }) => rename(target)} />
          {refused && <small className="aide-error">{t("An id is letters, digits and _, and no other node's.")}</small>}
        </div>
        {settings(type?.schema.properties ?? {}, variables)}
        <details>
          <summary>{t("Title and failures")}</summary>
          {settings(options, [])}
        </details>
        <details>
          <summary>{t("Edges")}</summary>
          {graph.edges
            .filter((edge) => parseEdge(edge).source === id)
            .map((edge) => (
              <p key={edge}>
                {edge}{" "}
                <button
                  type="button"
                  aria-label={`${t("Remove")} ${edge}`}
                  onClick={() => edit?.((now) => ({ ...now, edges: now.edges.filter((other) => other !== edge) }))}
                >
                  ×
                </button>
              </p>
            ))}
          <select
            aria-label={t("Connect")}
            value=""
            onChange={({ target: { value } }) => edit?.((now) => ({ ...now, edges: [...now.edges, value] }))}
          >
            <option value="">{t("Connect")}…</option>
            {possible
              .filter((edge) => !graph.edges.includes(edge))
              .map((edge) => (
                <option key={edge}>{edge}</option>
              ))}
          </select>
        </details>
      </fieldset>
      {onReplay && (
        <details>
          <summary>{t("Run it")}</summary>
          <small>
            {t("Upstream nodes keep the outputs of the run shown. Change any, as in")} {'{"start": {"amount": 5}}'}.
          </small>
          <JsonBox label={t("Changed values")} value={values} onChange={setValues} />
          <button type="button" onClick={replay(true)}>
            {t("Run this node alone")}
          </button>{" "}
          <button type="button" onClick={replay(false)}>
            {t("Run from here")}
          </button>
        </details>
      )}
    </>
  );
}
