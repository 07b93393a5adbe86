import { useReactFlow } from "@xyflow/react";
import { useEffect, useMemo, useRef, useState } from "react";
import { Canvas } from "./Canvas";
import { allIds, at, changedAt, freeId, type Graph, laidOut, only, pasted, placed, upstream, withNodes } from "./graph";
import { NodePanel } from "./NodePanel";
import { HistoryPanel, RunPanel } from "./RunPanel";
import { call, page, type Watched } from "./server";
import { useDraft } from "./useDraft";
import { t } from "./words";

const NO_SPANS = {};

export function Editor() {
  const flow = useReactFlow();
  const [notice, setNotice] = useState<{ text: string; link?: string; bad?: boolean } | null>(null);
  const report = (error: Error) => setNotice({ text: error.message, bad: true });
  const draft = useDraft(report);
  const [path, setPath] = useState<string[]>([]);
  const [selected, setSelected] = useState<string[]>([]);
  const [tab, setTab] = useState<"run" | "history">("run");
  const [watched, setWatched] = useState<Watched | null>(null);
  // A past run's graph, which is shown in place of the draft and cannot be edited.
  const [old, setOld] = useState<Graph | null>(null);
  const clipboard = useRef<Graph | null>(null);

  const whole = old ?? draft.graph;
  const graph = useMemo(() => at(whole, path), [whole, path]);
  const prefix = path.map((id) => `${id}/`).join("");
  const edit = useMemo(
    () =>
      old
        ? undefined
        : (change: (graph: Graph) => Graph, kind?: string) => draft.edit((now) => changedAt(now, path, change), kind),
    [old, path],
  );
  const [first, second] = selected.filter((id) => id in graph.nodes);
  const chosen = second ? undefined : first;
  const fit = () => setTimeout(() => flow.fitView({ maxZoom: 1 }), 80);

  function enter(next: string[]): void {
    setPath(next);
    setSelected([]);
    fit();
  }

  useEffect(() => {
    const inside = path.at(-1); // which an undo may have removed
    if (inside && !(inside in at(whole, path.slice(0, -1)).nodes)) enter(path.slice(0, -1));
  });

  function add(type: string, position?: [number, number]): void {
    if (!(type in page.types)) return;
    const id = freeId(draft.graph, type);
    const [x, y] = graph.nodes[chosen ?? Object.keys(graph.nodes).at(-1) ?? ""]?.position ?? [0, 0];
    const follows = !position && chosen && !draft.checked.nodes[prefix + chosen]?.branches.length;
    edit?.((now) => ({
      ...withNodes(now, { [id]: { type, position: position ?? [x + 230, y] } }),
      edges: follows ? [...now.edges, `${chosen} -> ${id}`] : now.edges,
    }));
    setSelected([id]);
    if (!position) fit();
  }

  async function act(name: string, given: object): Promise<void> {
    try {
      if (name === "start" || name === "replay") await draft.save().then(() => setOld(null));
      setWatched(await call("look", await call<{ run: string }>(name, given)));
      setNotice(null);
    } catch (error) {
      report(error as Error);
    }
  }

  useEffect(() => {
    if (watched?.run.status !== "running") return;
    const timer = setTimeout(
      () => call<Watched>("look", { run: watched.run.id }).then(setWatched, () => setWatched({ ...watched })),
      300,
    );
    return () => clearTimeout(timer);
  }, [watched]);

  useEffect(() => {
    function onKey(event: KeyboardEvent): void {
      const typing = (event.target as Element).closest("input, textarea") || getSelection()?.toString();
      const key = (event.ctrlKey || event.metaKey) && event.key.toLowerCase();
      const copy = clipboard.current;
      if (key === "s") draft.save().catch(report);
      else if (typing) return;
      else if (key === "z" || key === "y") draft.travel(key === "z" && !event.shiftKey);
      else if (key === "c") clipboard.current = only(graph, (id) => selected.includes(id));
      else if (key === "v" && copy) edit?.((now) => pasted(draft.graph, now, copy));
      else return;
      event.preventDefault();
    }
    document.addEventListener("keydown", onKey);
    return () => document.removeEventListener("keydown", onKey);
  });

  function variablesFor(id: string): string[] {
    const route = [...path, id];
    const named = (level: string[], ids: string[]) =>
      ids.flatMap(
        (each) => draft.checked.nodes[[...level, each].join("/")]?.outputs.map((name) => `${each}.${name}`) ?? [],
      );
    const before = route.flatMap((each, depth) =>
      named(route.slice(0, depth), upstream(at(whole, route.slice(0, depth)), each)),
    );
    const inside = named(route, Object.keys(graph.nodes[id]?.nodes ?? {}));
    return [
      ...(path.length ? ["item", "index"] : []),
      ...before,
      ...inside,
      ...page.variables.map((name) => `vars.${name}`),
      "user.name",
      "today",
    ];
  }

  async function openRun(run: string): Promise<void> {
    const found = await call<Watched>("look", { run, graph: true });
    setWatched(found);
    setOld(found.graph && placed(found.graph));
    setTab("run");
    enter([]);
  }

  const show = (next: typeof tab) => () => [setTab(next), setSelected([])];
  const { problems } = draft.checked;
  return (
    <>
      <div className="toolbar">
        {[t("Workflow"), ...path].map((name, depth) => (
          <button type="button" className="aide-link" key={name} onClick={() => enter(path.slice(0, depth))}>
            {depth ? `› ${name}` : name}
          </button>
        ))}
        <span role="status">
          {old
            ? t("A past run")
            : draft.unsaved
              ? `${t("Not saved")}${problems.length ? `: ${problems.length} ${t("to fix")}` : ""}`
              : t("Saved")}
        </span>
        {old && (
          <button type="button" onClick={() => [setOld(null), enter([])]}>
            {t("Back to the draft")}
          </button>
        )}
        <button type="button" disabled={!edit || !draft.canUndo} onClick={() => draft.travel(true)}>
          {t("Undo")}
        </button>
        <button type="button" disabled={!edit || !draft.canRedo} onClick={() => draft.travel(false)}>
          {t("Redo")}
        </button>
        <button type="button" disabled={!edit} onClick={() => [edit?.(laidOut), fit()]}>
          {t("Tidy")}
        </button>
        <button
          type="button"
          disabled={!draft.unsaved}
          onClick={() => draft.save().then(() => setNotice(null), report)}
        >
          {t("Save")}
        </button>
        <button type="button" onClick={show("history")}>
          {t("History")}
        </button>
        <button type="button" onClick={show("run")}>
          {t("Run")}
        </button>
        <button
          type="button"
          className="main"
          onClick={() =>
            draft
              .save()
              .then(() => call<typeof notice>("publish"))
              .then(setNotice, report)
          }
        >
          {t("Publish")}
        </button>
      </div>
      {notice && (
        <p role="alert" className={notice.bad ? "aide-error" : "done"}>
          {notice.text}{" "}
          {notice.link && (
            <a className="aide-link" href={notice.link}>
              {t("Open its chat")}
            </a>
          )}
        </p>
      )}
      <div className="bench">
        <nav aria-label={t("Node types")}>
          {Object.entries(page.types)
            .filter(([name]) => name !== "start")
            .map(([name, type]) => (
              <button
                type="button"
                key={name}
                title={type.about}
                disabled={!edit}
                draggable
                onDragStart={(event) => event.dataTransfer.setData("text/plain", name)}
                onClick={() => add(name)}
              >
                {type.label}
              </button>
            ))}
        </nav>
        <Canvas
          graph={graph}
          prefix={prefix}
          checked={draft.checked}
          spans={watched?.nodes ?? NO_SPANS}
          selected={selected}
          onSelect={setSelected}
          onDrop={add}
          edit={edit}
          onOpen={(id) => page.types[graph.nodes[id]?.type ?? ""]?.body && enter([...path, id])}
        />
        <aside>
          {chosen ? (
            <NodePanel
              key={prefix + chosen}
              id={chosen}
              taken={allIds(whole)}
              graph={graph}
              edit={edit}
              branches={draft.checked.nodes[prefix + chosen]?.branches ?? []}
              variables={variablesFor(chosen)}
              problems={old ? [] : problems.filter((each) => each.path === prefix + chosen).map((each) => each.message)}
              span={watched?.nodes[prefix + chosen]}
              onRename={(id) => setSelected([id])}
              onOpen={() => enter([...path, chosen])}
              onReplay={
                path.length
                  ? undefined
                  : (values, only) => act("replay", { run: watched?.run.id ?? null, node: chosen, values, only })
              }
            />
          ) : tab === "history" ? (
            <HistoryPanel
              graph={draft.graph}
              onOpen={(run) => openRun(run).catch(report)}
              onRestore={(past) => [draft.edit(() => placed(past)), setOld(null), enter([])]}
            />
          ) : (
            <>
              {!old &&
                problems.map(({ path, message }) => (
                  <p className="aide-error" key={path + message}>
                    {path && `${path}: `}
                    {message}
                  </p>
                ))}
              <RunPanel graph={draft.graph} watched={watched} act={act} />
            </>
          )}
        </aside>
      </div>
    </>
  );
}
