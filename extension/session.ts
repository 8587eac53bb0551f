import type { ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";
import { dialer } from "../broker/client/dial.ts";
import { LIMITS } from "../broker/protocol/limits.ts";
import type { Config } from "../config.ts";
import { Conversation } from "../conversation/conversation.ts";
import { systemClock } from "../lib/clock.ts";
import { Emitter } from "../lib/emitter.ts";
import { randomId } from "../lib/ids.ts";
import { errorText, inert, oneLine } from "../lib/text.ts";
import { Lifecycle } from "./lifecycle.ts";
import type { NamePolicy } from "./options.ts";
import { PiHistory } from "./pi-history.ts";
import { PresenceKeeper } from "./presence.ts";
import { type Lineage, lineageOf } from "./subagents/lineage.ts";
import { Terminal } from "./terminal/terminal.ts";
import { Transcript } from "./transcript.ts";

/** Parley in one Pi session, from its start to its shutdown. Nothing of it outlives `close`. */
export class ParleySession {
  /** The parley ID. */
  readonly id: string;
  readonly lineage: Lineage;
  readonly store: PiHistory;
  readonly conversation: Conversation;
  readonly presence: PresenceKeeper;
  readonly transcript: Transcript;
  readonly lifecycle = new Lifecycle(this);
  readonly terminal = new Terminal(this);
  /** The connection, the inbox or the pending questions may have changed. */
  readonly onChange = new Emitter<void>();
  private readonly notified = new Set<string>();
  private lastDialog: Promise<unknown> = Promise.resolve();

  constructor(
    readonly pi: ExtensionAPI,
    readonly ctx: ExtensionContext,
    config: Config,
    readonly names: NamePolicy,
  ) {
    this.lineage = lineageOf(pi, ctx, config);
    this.id = this.lineage.id;
    this.store = new PiHistory(pi, ctx.sessionManager, this.id);
    this.conversation = new Conversation({
      config,
      clock: systemClock,
      dial: dialer(config.paths, config),
      store: this.store,
      identity: {
        ...this.lineage,
        role: "session",
        endpointEpoch: randomId(),
        pid: process.pid,
        startedAt: Date.now(),
        piSessionId: ctx.sessionManager.getSessionId(),
        tmuxPane: oneLine(process.env.TMUX_PANE ?? "", LIMITS.labelLength) || undefined,
      },
      presence: () => this.presence.fresh(),
    });
    this.presence = new PresenceKeeper(this);
    this.transcript = new Transcript(this);
    const { client, inbox } = this.conversation;
    client.onConnection.listen(() => this.guard(() => this.connectionChanged()));
    inbox.onArrival.listen(() => this.guard(() => this.onChange.emit()));
  }

  /** Aborted at shutdown. */
  get signal(): AbortSignal {
    return this.conversation.signal;
  }

  /** For work that a timer or a socket starts: it does nothing after shutdown, and cannot take Pi down. */
  guard<T>(work: () => T): T | undefined {
    try {
      return this.signal.aborted ? undefined : work();
    } catch (error) {
      this.notifyOnce(errorText(error));
      return undefined;
    }
  }

  notify(text: string, level: "info" | "warning" | "error"): void {
    if (!this.signal.aborted) tellPerson(this.ctx, text, level);
  }

  /** Pi shows one dialog at a time, and never answers one that another has replaced. */
  inTurn<T>(showDialog: () => Promise<T>): Promise<T> {
    const answer = this.lastDialog.then(showDialog);
    this.lastDialog = answer.catch(() => {});
    return answer;
  }

  async close(reason: string): Promise<void> {
    this.guard(() => this.transcript.confirm());
    await this.conversation.close({ returning: reason === "reload" });
  }

  private connectionChanged(): void {
    const { client } = this.conversation;
    if (client.refusal) this.notifyOnce(client.refusal.reason);
    for (const problem of client.brokerProblems) this.notifyOnce(problem);
    // What changed while the registration was on its way.
    this.presence.publish();
    this.onChange.emit();
  }

  private notifyOnce(text: string): void {
    if (this.notified.has(text)) return;
    this.notified.add(text);
    this.notify(text, "warning");
  }
}

/** With no UI it goes to standard error, which leaves print mode's output alone. */
export function tellPerson(ctx: ExtensionContext, text: string, level: "info" | "warning" | "error"): void {
  const line = `parley: ${inert(text)}`;
  try {
    if (ctx.hasUI) ctx.ui.notify(line, level);
    else if (level !== "info") console.error(line);
  } catch {
    // Pi has replaced this session, and its context now throws.
  }
}
