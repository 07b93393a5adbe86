/** The knowledge graph: a few entities at a time, growing as they are opened. */

import cytoscape from "cytoscape";
import { button, byId, element } from "./dom";

interface Entity {
  id: string;
  name: string;
  label?: string;
  inward?: boolean;
}

interface Found {
  neighbours: Entity[];
  passages?: { id: number; position: number; text: string; document: number; document__name: string }[];
}

const MOST = 120;
const FIRST_NEIGHBOURS = 3;
const finder = byId<HTMLFormElement>("finder");
const color = getComputedStyle(finder).color;
const graph = cytoscape({
  container: byId("graph"),
  maxZoom: 1.3,
  style: [
    { selector: "*", style: { label: "data(name)", color, "font-size": 12 } },
    { selector: "node", style: { width: 14, height: 14, "background-color": "#a78bfa" } },
    { selector: "node:selected", style: { width: 24, height: 24, "background-color": "#6d28d9" } },
    { selector: "edge", style: { width: 1, "font-size": 9, "curve-style": "bezier", "line-color": "#9ca3af" } },
    { selector: "edge[?name]", style: { "target-arrow-shape": "triangle" } },
  ],
});
let chosen = "";

async function ask(values: Record<string, string>, post = false): Promise<Found> {
  const sent = new URLSearchParams(values);
  const body = new URLSearchParams({ ...values, csrfmiddlewaretoken: finder.csrfmiddlewaretoken.value });
  const found = await (await fetch(`${finder.dataset.url}?${sent}`, post ? { method: "POST", body } : {})).json();
  byId("trouble").textContent = found.error ?? "";
  return { neighbours: [], ...found };
}

function add(entities: Entity[]): void {
  for (const { id, name } of entities) if (graph.$id(id).empty()) graph.add({ data: { id, name } });
}

function join(centre: Entity, neighbours: Entity[]): void {
  add([centre, ...neighbours]);
  for (const { id, label, inward } of neighbours) {
    const [source, target] = inward ? [id, centre.id] : [centre.id, id];
    const edge = [source, target].sort().join();
    if (graph.$id(edge).empty()) graph.add({ data: { id: edge, source, target, name: label } });
  }
}

function arrange(name: "cose" | "grid"): void {
  graph.layout({ name, animate: false, nodeDimensionsIncludeLabels: true }).run();
}

function show({ neighbours, passages = [] }: Found, centre?: Entity): void {
  if (!centre || graph.nodes().length > MOST) graph.elements().remove();
  if (centre) join(centre, neighbours);
  else add(neighbours);
  chosen = centre?.id ?? "";
  graph.elements().unselect();
  graph.$id(chosen).select();
  arrange(centre ? "cose" : "grid");
  byId("chosen").textContent = centre?.name ?? "";
  byId("mending").hidden = !centre;
  const others = graph.nodes().filter((node) => node.id() !== chosen);
  byId("into")?.replaceChildren(...others.map((node) => new Option(node.data("name"), node.id())));
  byId("entities").replaceChildren(...neighbours.map((each) => button(each.name, () => open(each), "aide-link")));
  byId("passages").replaceChildren(
    ...passages.map(({ id, position, text, document, document__name }) => {
      const href = `${finder.dataset.documents}${document}/read/?page=${Math.floor(position / 50) + 1}#chunk-${id}`;
      const source = Object.assign(element("a", "aide-link", document__name), { href });
      return element("p", "aide-text", source, `\n${text.slice(0, 400)}`);
    }),
  );
}

async function open(entity: Entity): Promise<void> {
  show(await ask({ id: entity.id }), entity);
}

/** Before any search: the listed entities, with their nearest neighbours. */
async function overview(entities: Entity[]): Promise<void> {
  const found = await Promise.all(entities.map(({ id }) => ask({ id })));
  if (chosen) return; // one was opened meanwhile
  for (const [i, { neighbours }] of found.entries()) join(entities[i] as Entity, neighbours.slice(0, FIRST_NEIGHBOURS));
  arrange("cose");
}

async function search(): Promise<void> {
  const found = await ask({ q: finder.q.value });
  const [first, second] = found.neighbours;
  show(found);
  if (first && !second) await open(first);
  else if (first && !finder.q.value) await overview(found.neighbours);
}

async function mend(into: string): Promise<void> {
  await ask({ id: chosen, into }, true);
  graph.$id(chosen).remove();
  await (into ? open(graph.$id(into).data()) : search());
}

graph.on("tap", "node", ({ target }) => open(target.data()));
finder.addEventListener("submit", (event) => [event.preventDefault(), search()]);
byId("merge")?.addEventListener("click", () => {
  const { value } = byId<HTMLSelectElement>("into");
  if (value) mend(value);
});
byId("delete")?.addEventListener("click", () => mend(""));
search();
