let key = "session";

/** A visitor's key takes the place of the session. */
export function useKey(given: string): void {
  key = given;
}

export function subprotocols(): string[] {
  return key === "session" ? [] : ["aide", key];
}

export class Refusal extends Error {
  status = 0;
  code = "";
}

async function send(method: string, path: string, body?: object, token = key): Promise<Response> {
  const response = await fetch(`/api/${path}`, {
    method,
    headers: { Authorization: `Bearer ${token}` },
    body: body instanceof FormData ? body : body && JSON.stringify(body),
  });
  if (response.ok) return response;
  // A proxy's refusal, such as of a large file, is not JSON.
  const { status } = response;
  const { detail = `HTTP ${status}`, code = status === 413 ? "too_large" : "" } = await response
    .json()
    .catch(() => ({}));
  throw Object.assign(new Refusal(detail), { status, code });
}

export async function api<Reply>(...request: Parameters<typeof send>): Promise<Reply> {
  const response = await send(...request);
  return response.status === 204 ? (null as Reply) : response.json();
}

export async function download(path: string): Promise<Blob> {
  return (await send("GET", path)).blob();
}
