import type { ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";
import { Signal } from "../broker/signal.ts";
import type { Config } from "../config.ts";
import { ParleyError } from "../types.ts";
import { NamePolicy } from "./options.ts";
import { ParleySession, tellPerson } from "./session.ts";

/** One loading of the extension. Pi makes a new one for each reload and each session. */
export class Runtime {
  /** A session has been made, and is about to connect. */
  readonly onStart = new Signal<ParleySession>();
  readonly names = new NamePolicy();
  /** Present from the start of the Pi session to its shutdown. */
  session: ParleySession | undefined;
  hasEnded = false;
  private readonly subscriptions: (() => void)[] = [];
  private readonly owed = new Set<Promise<void>>();

  constructor(
    readonly pi: ExtensionAPI,
    readonly config: Config,
  ) {}

  /** The session, started now if it has not been: some hosts announce it twice, and an embedder may not at all. */
  open(ctx: ExtensionContext): ParleySession {
    if (this.hasEnded) throw new ParleyError("E_NOT_CONNECTED", "This session has ended.");
    if (!this.session) {
      for (const problem of this.config.problems) tellPerson(ctx, problem, "warning");
      this.session = new ParleySession(this.pi, ctx, this.config, this.names);
      this.onStart.emit(this.session);
      this.session.conversation.start();
    }
    return this.session;
  }

  /** Listens on `pi.events` past shutdown, when other extensions may still ask for something, until `stopListening`. */
  listen(event: string, handler: (data: unknown) => void): void {
    this.subscriptions.push(this.pi.events.on(event, handler));
  }

  /** For when a successor has come. Older hosts would go on calling both. */
  stopListening(): void {
    for (const unsubscribe of this.subscriptions.splice(0)) unsubscribe();
  }

  /**
   * Emits the answer to another extension's request. Newer hosts refuse an event after shutdown, so
   * shutdown waits for it: `answer` must settle as soon as the session has closed.
   */
  answer(event: string, answer: Promise<object>): void {
    const emitted: Promise<void> = answer
      .then((data) => this.pi.events.emit(event, data))
      // Pi has dropped this runtime without a shutdown, and the listener with it.
      .catch(() => {})
      .finally(() => this.owed.delete(emitted));
    this.owed.add(emitted);
  }

  async shutDown(reason: string): Promise<void> {
    const { session } = this;
    this.hasEnded = true;
    this.session = undefined;
    await session?.close(reason);
    await Promise.all(this.owed);
  }
}
