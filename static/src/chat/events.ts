export interface Citation {
  n: number;
  document: string;
  heading: string;
  page: number | null;
  text: string;
}

export interface Property {
  type?: string;
  title?: string;
  description?: string;
  enum?: unknown[];
  default?: unknown;
}

export interface Pause {
  token: string | null;
  prompt: string;
  schema: { properties?: Record<string, Property>; required?: string[] };
}

export interface Outputs {
  notices?: string[];
  finish_reason?: string;
  plan?: { task: string; agent: string | null; status: string }[];
  board?: Record<string, number>;
  routing?: object;
  verification?: { passed: boolean | null };
  files?: Attached[];
  escalated?: string;
  person?: string;
}

export interface Problem {
  code?: string;
  message: string;
}

export interface Run {
  id: string;
  status: "running" | "paused" | "succeeded" | "failed" | "cancelled";
  text: string;
  citations: Citation[];
  outputs: Outputs;
  usage: { input_tokens: number; output_tokens: number; cost: string | null; currency: string | null };
  pause: Pause | null;
  error: Problem | null;
}

export interface Step {
  id: string;
  kind: string;
  name: string;
  status: string;
  input?: unknown;
  output?: unknown;
}

export interface Attached {
  id: string;
  name: string;
  image: string;
}

export interface Message {
  id: string;
  text: string;
  run: Run | null;
  versions?: string[];
  rating?: "up" | "down" | null;
  files?: Attached[];
  inputs?: Record<string, unknown>;
}

export type RunEvent =
  | { type: "run.started"; run: string; conversation: string }
  | { type: "text.delta" | "text.snapshot" | "reasoning.delta"; text: string }
  | { type: "outputs"; outputs: Outputs }
  | { type: "citations"; citations: Citation[] }
  | { type: "step.started" | "step.finished"; step: string; kind: string; name: string; status: string }
  | { type: "run.finished" | "run.paused"; run: Run }
  | ({ type: "error" } & Problem);
