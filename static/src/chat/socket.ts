import { api, Refusal, subprotocols } from "./api";
import type { RunEvent } from "./events";

type Received = RunEvent | { type: "again"; run: string };
/** API Gateway takes frames of 32 kB, and a character may need three bytes. */
const MAX_GATEWAY_CHARACTERS = 9000;

/** The chat's line, opened when there is something to send: our socket, or else API Gateway's, or else polling. */
export class Socket {
  private opening: Promise<WebSocket | null> | null = null;
  private ticket = "";
  private closed = false;

  constructor(
    private readonly onEvent: (event: RunEvent) => void,
    private readonly onClose: () => void,
  ) {}

  close(): void {
    this.closed = true;
    this.opening?.then((socket) => socket?.close());
  }

  async send(message: object): Promise<void> {
    this.opening ??= this.connect();
    const [socket, text] = [await this.opening, this.ticket + JSON.stringify(message)];
    if (socket && !(this.ticket && text.length > MAX_GATEWAY_CHARACTERS)) return socket.send(text);
    try {
      for (const event of await api<Received[]>("POST", "chat/poll", message)) this.receive(event);
    } catch (error) {
      if (error instanceof Refusal && error.status < 500)
        return this.onEvent({ type: "error", code: error.code, message: error.message });
      this.opening = null;
      this.onClose();
    }
  }

  private receive(event: Received): void {
    if (event.type !== "again") this.onEvent(event);
    else if (!this.closed) this.send({ type: "follow", run: event.run });
  }

  private async connect(): Promise<WebSocket | null> {
    const own = await this.open(`${location.origin.replace("http", "ws")}/ws/chat`, subprotocols());
    if (own || this.ticket) return own;
    const gateway = await api<{ url?: string; ticket?: string }>("POST", "chat/ticket").catch(() => null);
    this.ticket = gateway?.url ? `${gateway.ticket} ` : "";
    return gateway?.url ? this.open(gateway.url, []) : null;
  }

  private open(url: string, protocols: string[]): Promise<WebSocket | null> {
    return new Promise((resolve) => {
      const socket = new WebSocket(url, protocols);
      socket.onclose = () => resolve(null);
      socket.onmessage = ({ data }) => this.receive(JSON.parse(data));
      socket.onopen = () => {
        resolve(socket);
        socket.onclose = () => {
          this.opening = null;
          this.onClose();
        };
      };
    });
  }
}
