import type { Answer } from "./answer";
import type { Run, RunEvent } from "./events";
import { Socket } from "./socket";
import { t } from "./words";

interface Listener {
  started?(conversation: string): void;
  /** With no run if the request was refused, or the server was not reached. */
  ended?(answer: Answer, run?: Run): void;
}

/** One answer being written. It rejoins its run when the connection is lost. */
export class Live {
  private readonly socket = new Socket(
    (event) => this.take(event),
    () => this.lost(),
  );
  private stopping = false;
  private over = false;

  constructor(
    private readonly answer: Answer,
    request: object,
    private readonly listener: Listener,
  ) {
    this.socket.send(request);
  }

  stop(): void {
    this.stopping = true;
    if (this.answer.run && !this.over) this.socket.send({ type: "cancel", run: this.answer.run });
  }

  /** Stops following. The run goes on. */
  leave(): void {
    this.over = true;
    this.socket.close();
  }

  private take(event: RunEvent): void {
    if (this.over) return;
    if (event.type === "run.started") {
      this.answer.run = event.run;
      if (this.stopping) this.stop();
      this.listener.started?.(event.conversation);
    } else if (event.type === "run.finished" || event.type === "run.paused") {
      this.answer.show(event.run);
      this.end(event.run);
    } else if (event.type === "error") {
      this.answer.end(event);
      this.end();
    } else this.answer.take(event);
  }

  private end(run?: Run): void {
    this.leave();
    this.listener.ended?.(this.answer, run);
  }

  private lost(): void {
    const { run } = this.answer;
    if (run) setTimeout(() => this.over || this.socket.send({ type: "follow", run }), 1000);
    else
      this.take({
        type: "error",
        message: t("The server could not be reached, or you were signed out. Reload the page."),
      });
  }
}
