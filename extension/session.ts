import type { ExtensionAPI, ExtensionContext, SessionStartEvent } from "@mariozechner/pi-coding-agent";
import { dialer } from "../broker/client/dial.ts";
import { LIMITS } from "../broker/protocol/limits.ts";
import type { Config } from "../config.ts";
import { Conversation } from "../conversation/conversation.ts";
import { rename } from "../conversation/identity.ts";
import { ParleyTool } from "../conversation/tool/tool.ts";
import { systemClock } from "../lib/clock.ts";
import type { Emitter } from "../lib/emitter.ts";
import { randomId } from "../lib/ids.ts";
import { oneLine } from "../lib/text.ts";
import { HOST_REPORTS_RENAMES } from "./compat/releases.ts";
import type { Author } from "./entries.ts";
import { leaveRole, type Role, takeRole } from "./handover.ts";
import { Lifecycle } from "./lifecycle.ts";
import type { NamePolicy } from "./options.ts";
import { PiHost, tellPerson } from "./pi-host.ts";
import { type Lineage, lineageOf } from "./subagents/lineage.ts";

const NAME_POLL_MS = 1000;

export type SessionStart = Pick<SessionStartEvent, "reason" | "previousSessionFile">;

/** Parley in one Pi session, from its start to its shutdown. Nothing of it outlives `close`. */
export class ParleySession {
  /** The parley ID. */
  readonly id: string;
  readonly lineage: Lineage;
  readonly host: PiHost;
  readonly conversation: Conversation;
  readonly tool: ParleyTool;
  readonly lifecycle: Lifecycle;
  private readonly role: Role | undefined;
  private readonly sessionFile: string | undefined;
  private namePoll: NodeJS.Timeout | undefined;

  constructor(
    readonly pi: ExtensionAPI,
    readonly ctx: ExtensionContext,
    private readonly config: Config,
    names: NamePolicy,
    { reason, previousSessionFile }: SessionStart,
  ) {
    this.lineage = lineageOf(pi, ctx, config);
    this.id = this.lineage.id;
    this.sessionFile = ctx.sessionManager.getSessionFile();
    this.role = reason === "startup" || reason === "reload" ? undefined : takeRole(previousSessionFile);
    this.host = new PiHost(pi, ctx, {
      id: this.id,
      clock: systemClock,
      names,
      author: () => this.author,
      isChild: this.lineage.isSubagent === true,
      childAsked: () => this.conversation.waits.endAll({ end: "yielded", to: "subagent" }),
      changed: () => this.conversation.hostChanged(),
    });
    this.conversation = new Conversation({
      host: this.host,
      config,
      clock: systemClock,
      dial: dialer(config.paths, config),
      identity: {
        ...this.lineage,
        role: "session",
        guest: (!ctx.hasUI && !this.lineage.isSubagent) || undefined,
        ephemeral: this.sessionFile === undefined || undefined,
        endpointEpoch: randomId(),
        pid: process.pid,
        startedAt: Date.now(),
        piSessionId: ctx.sessionManager.getSessionId(),
        tmuxPane: oneLine(process.env.TMUX_PANE ?? "", LIMITS.labelLength) || undefined,
      },
      predecessor: this.role,
    });
    this.tool = new ParleyTool(this.conversation);
    this.lifecycle = new Lifecycle(ctx, this.host, this.conversation);
    if (reason === "reload") this.host.run.reloaded();
  }

  /** Aborted at shutdown. */
  get signal(): AbortSignal {
    return this.conversation.signal;
  }

  get onChange(): Emitter<void> {
    return this.conversation.onChange;
  }

  get author(): Author {
    return { self: this.id, name: this.conversation.presence.name, scope: this.config.scope };
  }

  start(): void {
    this.guard(() => this.keepName());
    if (!HOST_REPORTS_RENAMES) this.pollName();
    this.conversation.start();
  }

  guard<T>(work: () => T): T | undefined {
    return this.conversation.guard(work);
  }

  notify(text: string, level: "info" | "warning" | "error"): void {
    if (!this.signal.aborted) tellPerson(this.ctx, text, level);
  }

  inTurn<T>(showDialog: () => Promise<T>): Promise<T> {
    return this.host.dialogs.inTurn(showDialog);
  }

  /** Unread mail and owed questions follow the person, unless this session can be resumed and is left for an older one. */
  async close(reason: string): Promise<void> {
    const { conversation, host } = this;
    const isSucceeded =
      reason === "new" || reason === "fork" || (reason === "resume" && !this.guard(() => host.store.fileSize()));
    if (isSucceeded) {
      conversation.hostChanged();
      const { chosenName } = conversation.history.profile;
      const name =
        reason !== "resume" && chosenName === this.guard(() => conversation.presence.ownName) ? chosenName : undefined;
      leaveRole(this.sessionFile, { ...conversation.handover(), name });
    }
    clearInterval(this.namePoll);
    host.close();
    await conversation.close({ returning: reason === "reload" || isSucceeded });
  }

  private keepName(): void {
    const name = this.role?.name;
    if (name === undefined || name === this.conversation.presence.ownName) return;
    rename(this.conversation, name);
    this.notify(`This terminal keeps the name ${JSON.stringify(name)}. /alias changes it.`, "info");
  }

  private pollName(): void {
    const { sessionManager } = this.ctx;
    let leaf = sessionManager.getLeafId();
    const poll = (): void => {
      // A rename adds an entry, and looking the name up walks all of them.
      if (leaf === sessionManager.getLeafId()) return;
      leaf = sessionManager.getLeafId();
      this.host.readName();
      this.conversation.hostChanged();
    };
    this.namePoll = setInterval(() => this.guard(poll), NAME_POLL_MS).unref();
  }
}
