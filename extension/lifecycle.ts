import { calculateContextTokens, type ExtensionEvent } from "@mariozechner/pi-coding-agent";
import type { Result } from "../message-results.ts";
import type { Incoming } from "../types.ts";
import { HOST_REPORTS_FAILED_COMPACTIONS } from "./compat/releases.ts";
import { MESSAGE_TYPE } from "./definitions.ts";
import { ANSWERING_TOOLS, compactionEventId } from "./pi-history.ts";
import type { ParleySession } from "./session.ts";

type Event<T> = Extract<ExtensionEvent, { type: T }>;

/** What each of Pi's events means to a session. The methods are named after the events. */
export class Lifecycle {
  /** The calls of the latest response that have not finished. Pi runs them together or one by one. */
  private unfinished = new Set<string>();

  constructor(private readonly session: ParleySession) {}

  input({ source }: Event<"input">): void {
    const { conversation, transcript, onChange } = this.session;
    if (source !== "extension") conversation.wakePolicy.worked();
    transcript.promptSubmitted();
    onChange.emit();
  }

  async before_agent_start(): Promise<object | undefined> {
    const message = await this.session.transcript.promptStarting();
    return message && { message };
  }

  agent_start(): void {
    this.session.transcript.runStarted();
    this.session.presence.runChanged(true);
  }

  agent_end({ messages }: Event<"agent_end">): void {
    const reason = messages.findLast((message) => message.role === "assistant")?.stopReason;
    this.session.transcript.runEnded(reason === "aborted" ? "aborted" : reason === "error" ? "failed" : "finished");
    this.session.presence.runChanged(false);
  }

  message_end({ message }: Event<"message_end">): object | undefined {
    const { transcript, presence } = this.session;
    transcript.entryComing();
    if (message.role === "assistant") {
      this.unfinished = new Set(message.content.flatMap((part) => (part.type === "toolCall" ? part.id : [])));
      // Not at `turn_end`: newer hosts walk the whole history for anybody who listens to that.
      if (message.stopReason !== "aborted" && message.stopReason !== "error")
        presence.usageChanged(message.model === this.session.ctx.model?.id ? calculateContextTokens(message.usage) : 0);
    }
    if (message.role !== "custom" || message.customType !== MESSAGE_TYPE || !transcript.isRepeat(message.details))
      return undefined;
    const blank = { customType: "parley_repeat", content: "[parley: nothing new]", display: false, details: undefined };
    return { message: { ...message, ...blank } };
  }

  /** Pi 0.73.1 announces events late. Before this one, if anybody listens, it catches up. */
  tool_call({ toolName }: Event<"tool_call">): void {
    if (!ANSWERING_TOOLS.has(toolName)) this.session.conversation.wakePolicy.worked();
  }

  tool_execution_start({ toolCallId, toolName }: Event<"tool_execution_start">): void {
    this.session.presence.toolChanged(toolCallId, toolName);
  }

  /** Pi waits for this event, so a steer from here is in time. */
  tool_result(event: Event<"tool_result"> & { parentToolCallId?: string }): { isError: true } | undefined {
    const details = ANSWERING_TOOLS.has(event.toolName) ? (event.details as Result["details"] | undefined) : undefined;
    this.session.guard(() => {
      // Pi does not store the result of a call that a script made, so its answer needs an entry of its own.
      if (details?.answer && event.parentToolCallId)
        this.session.store.append({ type: "received", mail: [details.answer as Incoming] });
      this.finished(event.toolCallId);
    });
    // A tool that throws loses its details, and most hosts ignore `isError` in its own result.
    return details?.error === true ? { isError: true } : undefined;
  }

  /** A call that Pi refused has this event, but no `tool_result`. */
  tool_execution_end({ toolCallId }: Event<"tool_execution_end">): void {
    this.finished(toolCallId);
    this.session.presence.toolChanged(toolCallId, undefined);
  }

  session_before_compact(): void {
    // A host that reports no failure could leave this showing for ever.
    this.session.presence.compactionChanged(HOST_REPORTS_FAILED_COMPACTIONS);
  }

  session_compact(): void {
    const { ctx, conversation, presence } = this.session;
    // The event's own entry is the first with that summary, which need not be the new one.
    const entry = ctx.sessionManager.getEntries().findLast(({ type }) => type === "compaction");
    if (entry) conversation.compacted(compactionEventId(entry));
    presence.compactionChanged(false);
  }

  session_compact_failed(): void {
    this.session.presence.compactionChanged(false);
  }

  session_info_changed(): void {
    this.session.presence.nameChanged();
  }

  session_tree(): void {
    this.session.presence.usageChanged();
  }

  model_select(): void {
    this.session.presence.usageChanged();
  }

  private finished(toolCallId: string): void {
    if (this.unfinished.delete(toolCallId) && this.unfinished.size === 0) this.session.transcript.toolsFinished();
  }
}
