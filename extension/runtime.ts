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
import { Terminal } from "./terminal/terminal.ts";

type Listener = (data: unknown) => void;

/** One loading of the extension. Pi makes a new one for each reload and each session. */
export class Runtime {
  readonly names = new NamePolicy();
  readonly channels = new Channels();
  /** These two are set while the session is open. */
  session: ParleySession | undefined;
  terminal: Terminal | undefined;
  hasEnded = false;
  /** The mail that the closed session left out of its requests. */
  trimmedAtClose: ReadonlySet<string> = new Set();
  private readonly subscriptions: (() => void)[] = [];
  private readonly unanswered = new Set<Promise<void>>();
  private readonly waitingForSession: (() => void)[] = [];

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
    const terminal = new Terminal(session);
    this.terminal = terminal;
    session.guard(() => terminal.start());
    session.guard(() => recoverResults(session));
    session.start();
    exportId(lineage, signal);
    if (lineage.isSubagent) session.guard(() => equipChild(session, ownDelegation(lineage)));
    this.resumeWaiting();
    return session;
  }

  /** Resolves when the session has opened, or with undefined if the runtime ends first. */
  async whenOpen(): Promise<ParleySession | undefined> {
    if (!this.session && !this.hasEnded) await new Promise<void>((resume) => this.waitingForSession.push(resume));
    return this.session;
  }

  /** Closes the session and opens the next, for a host that keeps its extensions across sessions. */
  async switchSession(ctx: ExtensionContext, start: SessionStart): Promise<void> {
    await this.closeSession(start.reason);
    if (!this.hasEnded) this.open(ctx, start);
  }

  reportConfigProblems(ctx: ExtensionContext): void {
    for (const text of [...this.config.problems, ...this.config.warnings]) tellPerson(ctx, text, "warning");
  }

  /** Listens on `pi.events` until `stopListening`. That is past shutdown, when other extensions may still make requests. */
  subscribe(event: string, listener: Listener): void {
    this.subscriptions.push(this.pi.events.on(event, listener));
  }

  /** Called once the next runtime has loaded, because older hosts would keep calling the listeners of both. */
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
      // The emit throws if Pi dropped this runtime without a shutdown. The extension that asked is gone then too.
      .catch(() => {})
      .finally(() => this.unanswered.delete(done));
    this.unanswered.add(done);
  }

  async shutDown(reason: string): Promise<void> {
    this.hasEnded = true;
    this.resumeWaiting();
    await this.closeSession(reason);
    while (this.unanswered.size > 0) await Promise.all(this.unanswered);
  }

  private async closeSession(reason: string): Promise<void> {
    const { session } = this;
    this.session = undefined;
    this.terminal = undefined;
    this.trimmedAtClose = session?.guard(() => session.host.context.trimmed) ?? this.trimmedAtClose;
    await session?.close(reason);
  }

  private resumeWaiting(): void {
    for (const resume of this.waitingForSession.splice(0)) resume();
  }
}
