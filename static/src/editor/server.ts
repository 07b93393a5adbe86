import type { Run } from "../chat/events";
import { byId } from "../dom";
import type { Graph } from "./graph";
import { t } from "./words";

export interface Schema {
  type?: string;
  title?: string;
  description?: string;
  /** The description, in the reader's language. */
  help?: string;
  format?: string;
  default?: unknown;
  enum?: string[];
  names?: string[];
  anyOf?: Schema[];
  items?: Schema;
  additionalProperties?: Schema | boolean;
  properties?: Record<string, Schema>;
  required?: string[];
}

export interface Checked {
  problems: { path: string; message: string }[];
  nodes: Record<string, { branches: string[]; outputs: string[] }>;
}

export interface Span {
  status: string;
  input: unknown;
  output: unknown;
  error: { message: string } | null;
  ms: number | null;
  cost: string;
}

export interface Watched {
  run: Run & { usage: { cost: string | null; currency: string | null } };
  nodes: Record<string, Span>;
  graph: Graph | null;
}

export const page: {
  types: Record<string, { label: string; about: string; body: boolean; schema: Schema }>;
  options: Schema;
  keys: Record<string, string[]>;
  variables: string[];
  graph: Graph;
  version: string;
  autosave: boolean;
  call: string;
} = JSON.parse(byId("state").textContent ?? "");

export async function call<Answer>(name: string, given: object = {}): Promise<Answer> {
  const headers = { "X-CSRFToken": byId("editor").dataset.csrf ?? "" };
  const response = await fetch(page.call, { method: "POST", headers, body: JSON.stringify({ call: name, ...given }) });
  const answer = await response.json().catch(() => ({ error: t("The server did not answer. You may be signed out.") }));
  if (answer.error) throw new Error(answer.error);
  return answer;
}
