import type { ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";
import type { Config } from "../config.ts";
import { ParleyError } from "../types.ts";
import { Channels } from "./api/channels.ts";
import { NamePolicy } from "./options.ts";
import { tellPerson } from "./pi-host.ts";
import { ParleySession, type SessionStart } from "./session.ts";
import { equipChild } from "./subagents/child.ts";
import { exportId, ownDelegation } from "./subagents/lineage.ts";
import { recoverResults } from "./subagents/relay.ts";
import { keepFooter } from "./terminal/footer.ts";

type Listener = (data: unknown) => void;

/** One loading of the extension. Pi makes a new one for each reload and each session. */
export class Runtime {
  readonly names = new NamePolicy();
  readonly channels = new Channels();
  /** Present from its opening to its shutdown. */
  session: ParleySession | undefined;
  hasEnded = false;
  private readonly subscriptions: (() => void)[] = [];
  private readonly owed = new Set<Promise<void>>();

  constructor(
    readonly pi: ExtensionAPI,
    readonly config: Config,
  ) {}

  /** The session, opened now if it has not been. Some hosts announce it twice, and an embedder may not at all. */
  open(ctx: ExtensionContext, start: SessionStart = { reason: "startup" }): ParleySession {
    if (this.hasEnded) throw new ParleyError("E_NOT_CONNECTED", "This session has ended.");
    if (this.session) return this.session;
    this.reportConfigProblems(ctx);
    const session = new ParleySession(this.pi, ctx, this.config, this.names, start);
    const { conversation, host, lineage, signal } = session;
    this.session = session;
    this.channels.attach({
      client: conversation.client,
      signal,
      advertise(extensions) {
        host.extensions = extensions;
        session.guard(() => conversation.presence.publish());
      },
      warn: (text) => session.notify(text, "warning"),
    });
    session.guard(() => keepFooter(session));
    session.guard(() => recoverResults(session));
    session.start();
    exportId(lineage, signal);
    if (lineage.isSubagent) session.guard(() => equipChild(session, ownDelegation(lineage)));
    return session;
  }

  reportConfigProblems(ctx: ExtensionContext): void {
    for (const text of [...this.config.problems, ...this.config.warnings]) tellPerson(ctx, text, "warning");
  }

  /** Listens on `pi.events` past shutdown, when other extensions may still ask for something, until `stopListening`. */
  subscribe(event: string, listener: Listener): void {
    this.subscriptions.push(this.pi.events.on(event, listener));
  }

  /** For when a successor has come. Older hosts would go on calling both. */
  stopListening(): void {
    for (const unsubscribe of this.subscriptions.splice(0)) unsubscribe();
  }

  /**
   * Emits the answer to another extension's request. Newer hosts refuse an event after shutdown, so shutdown waits
   * for it: `answer` must settle as soon as the session has closed.
   */
  answer(event: string, answer: Promise<object>): void {
    const done: Promise<void> = answer
      .then((data) => this.pi.events.emit(event, data))
      // It fails when Pi has dropped this runtime without a shutdown, and the asker with it.
      .catch(() => {})
      .finally(() => this.owed.delete(done));
    this.owed.add(done);
  }

  async shutDown(reason: string): Promise<void> {
    const { session } = this;
    this.hasEnded = true;
    this.session = undefined;
    await session?.close(reason);
    while (this.owed.size > 0) await Promise.all(this.owed);
  }
}
