import {
  Background,
  Controls,
  type Edge,
  Handle,
  type Node,
  type NodeProps,
  Position,
  ReactFlow,
  useNodesInitialized,
  useReactFlow,
  useUpdateNodeInternals,
} from "@xyflow/react";
import { memo, useEffect, useMemo, useRef, useState } from "react";
import { type Graph, only, parseEdge, withNodes, writeEdge } from "./graph";
import { type Checked, page, type Span } from "./server";
import { t } from "./words";

/** Only plain values, so that a box is drawn again only when one changes. */
type Shown = { title: string; kind: string; branches: string; status: string; figures: string; problem: string };
const USUAL = " ";

function BoxView({ id, data }: NodeProps<Node<Shown>>) {
  const update = useUpdateNodeInternals();
  useEffect(() => update(id), [data.branches]);
  const branches: string[] = JSON.parse(data.branches);
  return (
    <div className={`box ${data.status} ${data.problem && "problem"}`} title={data.problem}>
      {data.kind !== "start" && <Handle type="target" position={Position.Left} />}
      <strong>{data.title}</strong>
      <small>
        {page.types[data.kind]?.label ?? data.kind} {data.figures}
      </small>
      {!branches.length && <Handle type="source" id={USUAL} position={Position.Right} />}
      {branches.map((branch) => (
        <span className="branch" key={branch}>
          {branch}
          <Handle type="source" id={branch} position={Position.Right} />
        </span>
      ))}
      {data.kind !== "start" && (
        <Handle type="source" id="error" className="on-error" title={t("If it fails")} position={Position.Bottom} />
      )}
    </div>
  );
}

const nodeTypes = { box: memo(BoxView, (a, b) => JSON.stringify(a.data) === JSON.stringify(b.data)) };

export function figures({ ms, cost }: Span): string {
  return [ms !== null && `${ms} ms`, Number(cost) && `${t("cost")} ${Number(cost)}`].filter(Boolean).join(", ");
}

interface Props {
  graph: Graph;
  prefix: string;
  checked: Checked;
  spans: Record<string, Span>;
  selected: string[];
  onSelect: (change: (ids: string[]) => string[]) => void;
  onOpen: (id: string) => void;
  onDrop: (type: string, position: [number, number]) => void;
  edit?: (change: (graph: Graph) => Graph) => void;
}

export function Canvas({ graph, prefix, checked, spans, selected, onSelect, onOpen, onDrop, edit }: Props) {
  const flow = useReactFlow();
  const [nodes, setNodes] = useState<Node<Shown>[]>([]);
  const [chosenEdge, chooseEdge] = useState("");

  // The `fitView` property would fit the first node that reports its size, not all of them.
  const sized = useNodesInitialized();
  const fitted = useRef(false);
  useEffect(() => {
    if (sized && !fitted.current) flow.fitView({ maxZoom: 1 });
    fitted.current ||= sized;
  }, [sized, flow]);

  useEffect(() => {
    const used = graph.edges.map(parseEdge).filter(({ branch }) => branch && branch !== "error");
    setNodes((before) => {
      const measured = new Map(before.map((node) => [node.id, node.measured]));
      return Object.entries(graph.nodes).map(([id, node]) => {
        const span = spans[prefix + id];
        const branches = [
          ...(checked.nodes[prefix + id]?.branches ?? []),
          ...used.filter((e) => e.source === id).map((e) => e.branch),
        ];
        const problem = checked.problems.find(({ path }) => `${path}/`.startsWith(`${prefix}${id}/`))?.message ?? "";
        const data = {
          title: node.title || id,
          kind: node.type,
          branches: JSON.stringify([...new Set(branches)]),
          status: span?.status ?? "",
          figures: span ? `· ${figures(span)}` : "",
          problem: edit ? problem : "",
        };
        const [x, y] = node.position ?? [0, 0];
        return {
          id,
          type: "box",
          data,
          position: { x, y },
          measured: measured.get(id),
          selected: selected.includes(id),
          ariaLabel: id,
        };
      });
    });
  }, [graph, prefix, checked, spans, selected, edit]);

  const edges: Edge[] = useMemo(
    () =>
      graph.edges.map((id) => {
        const { source, branch, target } = parseEdge(id);
        return {
          id,
          source,
          target,
          sourceHandle: branch || USUAL,
          selected: id === chosenEdge,
          className: branch === "error" ? "on-error" : "",
        };
      }),
    [graph.edges, chosenEdge],
  );

  return (
    <ReactFlow
      nodes={nodes}
      edges={edges}
      nodeTypes={nodeTypes}
      nodesDraggable={Boolean(edit)}
      nodesConnectable={Boolean(edit)}
      deleteKeyCode={edit ? ["Backspace", "Delete"] : null}
      forceColorMode={document.documentElement.classList.contains("dark") ? "dark" : "light"}
      minZoom={0.05}
      zoomOnDoubleClick={false}
      onNodesChange={(changeset) => {
        const changes = changeset.toArray();
        setNodes((now) => changeset.applyTo(now));
        const moved = changes.flatMap((c) =>
          c.type === "position" && !c.dragging && c.position ? [{ id: c.id, ...c.position }] : [],
        );
        for (const c of changes)
          if (c.type === "select")
            onSelect((ids) => [...ids.filter((id) => id !== c.id), ...(c.selected ? [c.id] : [])]);
        if (moved.length)
          edit?.((now) =>
            withNodes(
              now,
              Object.fromEntries(
                moved.map(({ id, x, y }) => [
                  id,
                  { type: "", ...now.nodes[id], position: [Math.round(x), Math.round(y)] },
                ]),
              ),
            ),
          );
      }}
      onEdgesChange={(changes) =>
        chooseEdge(changes.toArray().flatMap((c) => (c.type === "select" && c.selected ? [c.id] : []))[0] ?? "")
      }
      onDelete={(gone) =>
        edit?.((now) =>
          only(
            { ...now, edges: now.edges.filter((id) => !gone.edges.some((edge) => edge.id === id)) },
            (id) => !gone.nodes.some((node) => node.id === id),
          ),
        )
      }
      onConnect={({ source, sourceHandle, target }) => {
        const edge = writeEdge({ source, branch: sourceHandle?.trim() ?? "", target });
        if (!graph.edges.includes(edge)) edit?.((now) => ({ ...now, edges: [...now.edges, edge] }));
      }}
      onNodeDoubleClick={(_, node) => onOpen(node.id)}
      onDragOver={(event) => event.preventDefault()}
      onDrop={(event) => {
        event.preventDefault();
        const { x, y } = flow.screenToFlowPosition({ x: event.clientX, y: event.clientY });
        onDrop(event.dataTransfer.getData("text/plain"), [Math.round(x - 85), Math.round(y - 25)]);
      }}
    >
      <Background />
      <Controls showInteractive={false} />
    </ReactFlow>
  );
}
