/** The graph, in just the form that a bundle has it. Each function gives a new one. */

import dagre from "@dagrejs/dagre";

export interface Fields extends Partial<Graph> {
  type: string;
  title?: string;
  position?: [number, number];
  [setting: string]: unknown;
}

export interface Graph {
  nodes: Record<string, Fields>;
  edges: string[];
}

export function parseEdge(edge: string): { source: string; branch: string; target: string } {
  const arrow = edge.lastIndexOf("->");
  const [source = "", ...branch] = edge.slice(0, arrow).trim().split(".");
  return { source, branch: branch.join("."), target: edge.slice(arrow + 2).trim() };
}

export function writeEdge({ source, branch, target }: ReturnType<typeof parseEdge>): string {
  return `${source}${branch ? `.${branch}` : ""} -> ${target}`;
}

/** The body of the container that the ids lead to. */
export function at(graph: Graph, [id, ...rest]: string[]): Graph {
  const node = id ? graph.nodes[id] : undefined;
  return id ? at({ nodes: node?.nodes ?? {}, edges: node?.edges ?? [] }, rest) : graph;
}

export function changedAt(graph: Graph, [id, ...rest]: string[], change: (graph: Graph) => Graph): Graph {
  const node = id ? graph.nodes[id] : undefined;
  if (!id || !node) return id ? graph : change(graph);
  return withNodes(graph, { [id]: { ...node, ...changedAt(at(graph, [id]), rest, change) } });
}

export function withNodes(graph: Graph, nodes: Graph["nodes"]): Graph {
  return { ...graph, nodes: { ...graph.nodes, ...nodes } };
}

/** A branch that the setting renames keeps its edges. */
export function withSetting(graph: Graph, id: string, name: string, value: unknown): Graph {
  const node = graph.nodes[id] as Fields;
  const names = (held: unknown) => (held && typeof held === "object" ? Object.keys(held) : []);
  const [before, after] = [names(node[name]), names(value)];
  const edges = graph.edges.map((edge) => {
    const parsed = parseEdge(edge);
    const branch = parsed.source === id && before.length === after.length && after[before.indexOf(parsed.branch)];
    return branch && parsed.branch !== "error" ? writeEdge({ ...parsed, branch }) : edge;
  });
  return { ...withNodes(graph, { [id]: { ...node, [name]: value } }), edges };
}

export function allIds(graph: Partial<Graph>): string[] {
  return Object.entries(graph.nodes ?? {}).flatMap(([id, node]) => [id, ...allIds(node)]);
}

export function freeId(whole: Graph, wanted: string, also: string[] = []): string {
  const taken = new Set([...allIds(whole), ...also, "loop"]);
  const stem = wanted.replace(/\d+$/, "");
  let id = stem;
  for (let n = 2; taken.has(id); n++) id = `${stem}${n}`;
  return id;
}

/** The nodes that `keep` accepts, with the edges between them. */
export function only(graph: Graph, keep: (id: string) => boolean): Graph {
  const nodes = Object.fromEntries(Object.entries(graph.nodes).filter(([id]) => keep(id)));
  return { nodes, edges: graph.edges.filter((edge) => keep(parseEdge(edge).source) && keep(parseEdge(edge).target)) };
}

// Quoted text, to pass over it; or a word that is no attribute, filter, test, call or argument's name.
const VARIABLE = /"[^"]*"|'[^']*'|(?<![\w.]|\|\s*|\bis\s+(?:not\s+)?)\w+\b(?!\s*(?:\(|=[^=]))/g;

/** With ids replaced, also where templates and conditions use them. */
export function renamed(graph: Graph, ids: Record<string, string>): Graph {
  const next = (id: string) => (Object.hasOwn(ids, id) ? (ids[id] as string) : id);
  const inExpression = (text: string) => text.replace(VARIABLE, next);
  function rewrite(value: unknown, setting: string): unknown {
    if (typeof value === "string") {
      return ["cases", "until"].includes(setting)
        ? inExpression(value)
        : value.replace(/\{[{%].*?[}%]\}/gs, inExpression);
    }
    if (Array.isArray(value)) return value.map((each) => rewrite(each, setting));
    if (!value || typeof value !== "object") return value;
    return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, rewrite(each, setting)]));
  }
  const nodes = Object.entries(graph.nodes).map(([id, node]) => {
    const settings = Object.entries(node).map(([name, value]) => [
      name,
      name === "code" ? value : rewrite(value, name),
    ]);
    return [next(id), { ...Object.fromEntries(settings), ...(node.nodes && renamed(at(graph, [id]), ids)) }];
  });
  const edges = graph.edges
    .map(parseEdge)
    .map((e) => writeEdge({ ...e, source: next(e.source), target: next(e.target) }));
  return { nodes: Object.fromEntries(nodes), edges };
}

export function pasted(whole: Graph, graph: Graph, copy: Graph): Graph {
  const ids: Record<string, string> = {};
  for (const id of allIds(copy)) ids[id] = freeId(whole, id, Object.values(ids));
  const fresh = renamed(copy, ids);
  for (const node of Object.values(fresh.nodes))
    node.position = [(node.position?.[0] ?? 0) + 40, (node.position?.[1] ?? 0) + 60];
  return { ...withNodes(graph, fresh.nodes), edges: [...graph.edges, ...fresh.edges] };
}

export function upstream(graph: Graph, id: string): string[] {
  const edges = graph.edges.map(parseEdge);
  const found = new Set([id]);
  for (const each of found) for (const edge of edges) if (edge.target === each) found.add(edge.source);
  return [...found].slice(1);
}

export function laidOut(graph: Graph): Graph {
  const layout = new dagre.graphlib.Graph()
    .setGraph({ rankdir: "LR", ranksep: 70, nodesep: 30 })
    .setDefaultEdgeLabel(() => ({}));
  for (const id of Object.keys(graph.nodes)) layout.setNode(id, { width: 170, height: 90 });
  for (const { source, target } of graph.edges.map(parseEdge))
    if (source in graph.nodes && target in graph.nodes) layout.setEdge(source, target);
  dagre.layout(layout);
  const place = (id: string): [number, number] => [Math.round(layout.node(id).x), Math.round(layout.node(id).y)];
  return {
    ...graph,
    nodes: Object.fromEntries(Object.entries(graph.nodes).map(([id, node]) => [id, { ...node, position: place(id) }])),
  };
}

/** Lays out each level that was written without positions. */
export function placed(graph: Graph): Graph {
  const inner = Object.entries(graph.nodes).map(([id, node]) => [
    id,
    node.nodes ? { ...node, ...placed(at(graph, [id])) } : node,
  ]);
  const whole = { ...graph, nodes: Object.fromEntries(inner) };
  return Object.values(graph.nodes).every((node) => node.position) ? whole : laidOut(whole);
}
