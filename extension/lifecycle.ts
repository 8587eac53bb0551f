import { setTimeout as sleep } from "node:timers/promises";
import { calculateContextTokens, type ExtensionContext, type ExtensionEvent } from "@mariozechner/pi-coding-agent";
import type { Conversation } from "../conversation/conversation.ts";
import { SharedFiles } from "../conversation/shared-files.ts";
import { within } from "../lib/async.ts";
import { expandPath } from "../lib/user-path.ts";
import { HOST_REPORTS_FAILED_COMPACTIONS } from "./compat/releases.ts";
import { tokensOf } from "./context-usage.ts";
import { ANSWERING_TOOLS, compactionEventId, mailInResult } from "./entries.ts";
import { type PiHost, WAKE_PROMPT } from "./pi-host.ts";
import { blankIfRepeat, withoutRepeats } from "./repeats.ts";
import { withoutTrimmed } from "./trimming.ts";

type Event<T> = Extract<ExtensionEvent, { type: T }>;
type ToolResultEvent = Event<"tool_result"> & { parentToolCallId?: string };
type Participant = Pick<
  Conversation,
  | "client"
  | "clock"
  | "inbox"
  | "isClosed"
  | "hostChanged"
  | "takeMail"
  | "personSpoke"
  | "worked"
  | "compacted"
  | "guard"
>;

const FIRST_PROMPT_WAITS_MS = 2000;
const STAND_ASIDE = { withinMs: 10_000, pollMs: 10 };
const WRITING_TOOLS = new Set(["edit", "write"]);

/** What each of Pi's events means. The methods are named after the events, and `hostChanged` follows each. */
export class Lifecycle {
  /** The calls of the latest response that have not finished. Pi runs them together or one by one. */
  private unfinished = new Set<string>();
  /** Those of its calls that have not asked to end the turn. */
  private continuing = new Set<string>();
  private readonly sharedFiles: SharedFiles;

  constructor(
    private readonly ctx: ExtensionContext,
    private readonly host: PiHost,
    private readonly conversation: Participant,
  ) {
    this.sharedFiles = new SharedFiles(conversation.client, conversation.clock);
  }

  endsTurn(toolCallId: string): void {
    this.continuing.delete(toolCallId);
  }

  async input({ source, text }: Event<"input">): Promise<void> {
    const { conversation, host } = this;
    if (source === "extension" && text === WAKE_PROMPT) return;
    if (host.run.isWaking && host.session.wakeSkipsExtensions) await this.stopWake();
    if (conversation.isClosed) return;
    if (source !== "extension") conversation.personSpoke();
    host.run.promptSubmitted();
  }

  /** Returns the mail that goes out with the prompt. */
  async before_agent_start(): Promise<object | undefined> {
    const { conversation, host, ctx } = this;
    if (!host.run.isWaking) host.run.promptSubmitted();
    // A headless session may have one prompt only, so that one waits for the mail that is queued for it.
    if (!host.run.hasRun && !ctx.hasUI) {
      const offered = conversation.client.request("ping", {}).catch(() => {});
      await within(conversation.clock, FIRST_PROMPT_WAITS_MS, offered);
    }
    const batch = conversation.takeMail();
    return batch && { message: host.messageFor(batch) };
  }

  agent_start(): void {
    this.host.run.runStarted();
  }

  /** Comes before each request. */
  context(event: Event<"context">): object | undefined {
    this.host.freeContext();
    return requestContext(event, this.host.context.trimmed);
  }

  agent_end(): void {
    this.host.run.runEnded();
    this.host.resultTokens = 0;
  }

  message_end({ message }: Event<"message_end">): object | undefined {
    const { host, conversation, ctx } = this;
    // Pi stores an entry just after it announces it.
    if (!conversation.inbox.isEmpty) setImmediate(() => conversation.hostChanged());
    if (message.role === "assistant") {
      this.unfinished = new Set(message.content.flatMap((part) => (part.type === "toolCall" ? part.id : [])));
      this.continuing = new Set(this.unfinished);
      host.resultTokens = 0;
      // Not at `turn_end`, because newer hosts walk the whole history for anybody who listens to that.
      if (message.stopReason !== "aborted" && message.stopReason !== "error")
        host.readUsage(message.model === ctx.model?.id ? calculateContextTokens(message.usage) : undefined);
    }
    const blank = blankIfRepeat(message, (id) => host.inContext(id) || host.hasRead(id));
    return blank && { message: blank };
  }

  /** Pi 0.73.1 announces events late, but catches up before this one if anybody listens to it. */
  tool_call({ toolName }: Event<"tool_call">): void {
    // A script that only calls parley is no work in itself.
    if (!ANSWERING_TOOLS.has(toolName) && toolName !== "codemode") this.conversation.worked();
  }

  tool_execution_start({ toolCallId, toolName }: Event<"tool_execution_start">): void {
    this.host.run.tools.set(toolCallId, toolName);
  }

  /** Pi waits for this event, so a steer from here is in time. */
  async tool_result(event: ToolResultEvent): Promise<object | undefined> {
    const { host, conversation } = this;
    const isOurs = ANSWERING_TOOLS.has(event.toolName);
    const remark = await this.remarkOnFile(event);
    conversation.guard(() => {
      const mail = isOurs ? mailInResult(event.details) : [];
      // Pi does not store the result of a call that a script made, so its mail needs an entry of its own.
      if (mail.length > 0 && event.parentToolCallId) host.store.write({ type: "received", mail });
      if (!isOurs) host.resultTokens += tokensOf(event.content);
      this.finished(event.toolCallId);
    });
    if (remark) return { content: [...event.content, { type: "text", text: remark }] };
    // A tool that throws loses its details, and most hosts ignore `isError` in its own result.
    return isOurs && (event.details as { error?: boolean } | undefined)?.error === true ? { isError: true } : undefined;
  }

  /** A call that Pi refused has this event, but no `tool_result`. */
  tool_execution_end({ toolCallId }: Event<"tool_execution_end">): void {
    this.finished(toolCallId);
    this.host.run.tools.delete(toolCallId);
  }

  session_before_compact({ preparation }: Event<"session_before_compact">): void {
    // The summariser has the same window, so it cannot take what was trimmed either.
    for (const part of ["messagesToSummarize", "turnPrefixMessages"] as const)
      preparation[part] = withoutTrimmed(preparation[part], this.host.context.trimmed);
    // Older hosts never announce the end of a run that `/compact` has stopped.
    if (this.ctx.isIdle()) this.host.run.runEnded();
    this.host.isCompacting = HOST_REPORTS_FAILED_COMPACTIONS;
  }

  session_compact(): void {
    // The event's own entry is the first with that summary, which need not be the new one.
    const entry = this.ctx.sessionManager.getEntries().findLast(({ type }) => type === "compaction");
    if (entry) this.conversation.compacted(compactionEventId(entry));
    this.host.isCompacting = false;
    this.host.readUsage();
  }

  session_compact_failed(): void {
    this.host.isCompacting = false;
  }

  session_info_changed(): void {
    this.host.readName();
  }

  session_tree(): void {
    this.host.run.branchChanged();
    this.host.readUsage();
  }

  model_select(): void {
    this.host.readUsage();
  }

  ui_prompt_start(): void {
    this.host.dialogs.announced(true);
  }

  ui_prompt_end(): void {
    this.host.dialogs.announced(false);
  }

  private finished(toolCallId: string): void {
    const wasLast = this.unfinished.delete(toolCallId) && this.unfinished.size === 0;
    if (wasLast && this.continuing.size > 0) this.host.run.toolsFinished();
  }

  private async remarkOnFile({ toolName, isError, input: { path } }: ToolResultEvent): Promise<string | undefined> {
    if (!WRITING_TOOLS.has(toolName) || isError || typeof path !== "string") return undefined;
    // Pi's tools accept a leading "@". A file that cannot be found again has nothing to remark on.
    return this.sharedFiles.changed(expandPath(path.replace(/^@/, ""), this.host.cwd)).catch(() => undefined);
  }

  /** Older hosts lose one of two prompts that start together. Ours gives way, and its mail goes with the other. */
  private async stopWake(): Promise<void> {
    const { host, conversation, ctx } = this;
    const deadline = conversation.clock.monotonic() + STAND_ASIDE.withinMs;
    const holds = (condition: () => boolean): boolean =>
      !conversation.isClosed && conversation.clock.monotonic() < deadline && condition();
    while (holds(() => host.run.isWaking)) await sleep(STAND_ASIDE.pollMs);
    if (holds(() => host.run.phase === "running")) ctx.abort();
    while (holds(() => host.run.phase === "running" || !host.session.isAtRest)) await sleep(STAND_ASIDE.pollMs);
  }
}

/** A request's messages without repeated or trimmed mail, or undefined if it has none. */
export function requestContext({ messages }: Event<"context">, trimmed: ReadonlySet<string>): object | undefined {
  const changed = withoutTrimmed(withoutRepeats(messages), trimmed);
  return changed.some((message, index) => message !== messages[index]) ? { messages: changed } : undefined;
}
