import type { ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";
import type { Batch, Host, HostDetails, HostState, Presentation } from "../conversation/host.ts";
import { HISTORY_FORMAT_VERSION } from "../conversation-history.ts";
import type { Clock } from "../lib/clock.ts";
import { inert } from "../lib/text.ts";
import { canonicalDirectory } from "../lib/user-path.ts";
import type { ExtensionCapability, Party } from "../types.ts";
import { OlderSession } from "./compat/older-session.ts";
import { tokensUsed } from "./context-usage.ts";
import { Dialogs } from "./dialogs.ts";
import { type Author, MESSAGE_TYPE, messageDetails, TRIM_TYPE } from "./entries.ts";
import type { NamePolicy } from "./options.ts";
import { contextEntries, PiContext } from "./pi-context.ts";
import { PiHistory } from "./pi-history.ts";
import { RunTracker } from "./run-tracker.ts";
import { Family, type FamilyOptions } from "./subagents/family.ts";
import { isNearlyFull, planTrim } from "./trimming.ts";

/** Starts a run on a host that prepares only prompts. It speaks as the user, so it holds nothing from a peer. */
export const WAKE_PROMPT = "[parley: there is mail above]";

export type PiMessage = Parameters<ExtensionAPI["sendMessage"]>[0];

export interface PiHostOptions extends Omit<FamilyOptions, "ownIds"> {
  id: string;
  clock: Clock;
  names: NamePolicy;
  author(): Author;
}

/** A Pi session as a host. `Lifecycle` keeps the public fields up to date from Pi's events. */
export class PiHost implements Host {
  readonly cwd: string;
  readonly store: PiHistory;
  readonly context: PiContext;
  readonly run: RunTracker;
  readonly dialogs: Dialogs;
  readonly session: OlderSession;
  /** In print mode the last response is the output, so a run is neither ended early nor interrupted. */
  readonly canEndTurn: boolean;
  readonly interrupt?: Host["interrupt"];
  readonly confirm?: Host["confirm"];
  /** The extension channels that this session has joined. */
  extensions: ExtensionCapability[] = [];
  isCompacting = false;
  /** The estimate for other tools' results that Pi has not stored yet. */
  resultTokens = 0;
  private readonly family: Family;
  /** Pi walks all its entries to find the name and the usage, so both are kept here. */
  private name: string | undefined;
  private usage: HostDetails["context"];

  constructor(
    private readonly pi: ExtensionAPI,
    private readonly ctx: ExtensionContext,
    private readonly options: PiHostOptions,
  ) {
    const { id, clock, author, changed } = options;
    const { sessionManager, hasUI } = ctx;
    this.cwd = canonicalDirectory(ctx.cwd, process.cwd());
    this.store = new PiHistory(pi, sessionManager, author);
    this.context = new PiContext(sessionManager);
    this.session = new OlderSession(ctx);
    this.run = new RunTracker(ctx, this.session, clock, changed);
    this.dialogs = new Dialogs(ctx, changed);
    this.family = new Family(pi.events, { ...options, ownIds: [id, sessionManager.getSessionId()] });
    this.canEndTurn = hasUI;
    if (hasUI) {
      this.interrupt = () => void ctx.abort();
      this.confirm = (title, text, signal) => this.dialogs.confirm(title, text, signal);
    }
    this.readName();
    this.readUsage();
  }

  state(): HostState {
    const { ctx, run } = this;
    const { phase, tools, wasAborted } = run;
    const tool = [...tools.values()].at(-1);
    const { lastResponse } = this.context;
    if (phase === "idle") this.isCompacting = false;
    const isDelegating = phase === "idle" && this.family.hasWorkingChild;
    return {
      phase,
      activity: this.isCompacting ? "compacting" : tool && `tool:${tool}`,
      lastResponse: wasAborted ? { id: lastResponse?.id ?? "", end: "aborted" } : lastResponse,
      cannotWake: ctx.model && ctx.model.provider !== "unknown" ? undefined : "no_model",
      cannotReply: phase === "idle" && !this.pi.getActiveTools().includes("parley"),
      waitingFor: this.dialogs.isOpen ? "person" : isDelegating ? "subagent" : undefined,
      hasQueuedInput: phase === "running" && ctx.hasPendingMessages(),
    };
  }

  details(): HostDetails {
    const { ctx, name, usage, extensions } = this;
    return { name, sessionId: ctx.sessionManager.getSessionId(), model: ctx.model?.id, context: usage, extensions };
  }

  inContext(messageId: string): boolean {
    return this.context.has(messageId);
  }

  hasRead(messageId: string): boolean {
    return this.context.hasRead(messageId);
  }

  present(batch: Batch, how: Presentation): void {
    const { pi } = this;
    const message = this.messageFor(batch);
    if (how === "wake") this.run.wakeRequested();
    if (how === "steer") pi.sendMessage(message, { deliverAs: "steer" });
    else if (how === "quiet") pi.sendMessage(message);
    else if (!this.session.wakeSkipsExtensions) pi.sendMessage(message, { triggerTurn: true });
    else {
      pi.sendMessage(message);
      pi.sendUserMessage(WAKE_PROMPT, { deliverAs: "steer" });
    }
  }

  messageFor({ mail, text }: Batch): PiMessage {
    return {
      customType: MESSAGE_TYPE,
      content: text,
      display: true,
      details: messageDetails(mail, this.options.author()),
    };
  }

  /** Makes room first, if mail that has been read is what fills the context. */
  freeContext(): number | undefined {
    const { ctx, pi, context } = this;
    const window = ctx.model?.contextWindow;
    if (!window) return undefined;
    const free = window - tokensUsed(ctx) - this.resultTokens;
    const trim =
      isNearlyFull(window, free) && planTrim(contextEntries(ctx.sessionManager.getBranch()), context.trimmed, window);
    if (!trim) return free;
    pi.appendEntry(TRIM_TYPE, { version: HISTORY_FORMAT_VERSION, ...trim });
    return free + trim.tokens;
  }

  isBlockedBy(party: Party): boolean {
    return this.family.isAwaited(party, [...this.run.tools.values()]);
  }

  canReadFiles(): boolean {
    return this.pi.getActiveTools().includes("read");
  }

  notify(text: string, level: "info" | "warning"): void {
    tellPerson(this.ctx, text, level);
  }

  setName(name: string): void {
    this.pi.setSessionName(name);
    this.readName();
  }

  publicName(name: string | undefined, kind: "session" | "advertised"): string | undefined {
    return this.options.names.resolve(name, kind);
  }

  readName(): void {
    this.name = this.pi.getSessionName()?.trim() || undefined;
  }

  /** Give `tokens` where they are known: Pi takes 170 ms to count them at 50,000 entries. */
  readUsage(tokens?: number): void {
    const window = this.ctx.model?.contextWindow;
    this.usage = window ? { window, tokens: tokens || (this.ctx.getContextUsage()?.tokens ?? undefined) } : undefined;
  }

  close(): void {
    this.run.close();
    this.family.close();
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
