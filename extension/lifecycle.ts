import type { AgentEndEvent } from "@mariozechner/pi-coding-agent";
import { HOST_REPORTS_FAILED_COMPACTIONS, onNewerEvent } from "./host.ts";
import { ANSWERING_TOOLS, compactionEventId, MESSAGE_TYPE } from "./pi-history.ts";
import type { Runtime } from "./runtime.ts";
import type { ParleySession } from "./session.ts";

/** Passes Pi's events on to the session. */
export function followLifecycle(runtime: Runtime): void {
  const { pi } = runtime;
  const on =
    <E>(handle: (session: ParleySession, event: E) => void) =>
    (event: E): void => {
      const { session } = runtime;
      session?.guard(() => handle(session, event));
    };

  pi.on("session_start", (_event, ctx) => void runtime.open(ctx));
  pi.on("session_shutdown", ({ reason }) => runtime.shutDown(reason));
  onNewerEvent(
    pi,
    "session_info_changed",
    on(({ presence }) => presence.nameChanged()),
  );
  pi.on(
    "model_select",
    on(({ presence }) => presence.usageChanged()),
  );
  pi.on(
    "session_tree",
    on(({ presence }) => presence.usageChanged()),
  );
  pi.on(
    "turn_end",
    on(({ presence }) => presence.usageChanged()),
  );

  pi.on(
    "input",
    on(({ conversation, transcript, onChange }, { source }) => {
      if (source !== "extension") conversation.attention.worked();
      transcript.promptSubmitted();
      onChange.emit();
    }),
  );
  pi.on("before_agent_start", async () => {
    const message = await runtime.session?.transcript.promptStarting();
    return message && { message };
  });
  pi.on(
    "agent_start",
    on(({ presence, transcript }) => {
      transcript.runStarted();
      presence.running = true;
      presence.publish();
    }),
  );
  pi.on(
    "agent_end",
    on(({ presence, transcript }, event) => {
      transcript.runEnded(endingOf(event));
      presence.running = false;
      presence.tools.clear();
      presence.publish();
    }),
  );

  // The calls of the latest response that have not finished. Pi runs them together or one by one.
  let unfinished = new Set<string>();
  const finished = ({ transcript }: ParleySession, { toolCallId }: { toolCallId: string }): void => {
    if (unfinished.delete(toolCallId) && unfinished.size === 0) transcript.toolsFinished();
  };
  pi.on("message_end", ({ message }) => {
    const transcript = runtime.session?.transcript;
    transcript?.entryComing();
    if (message.role === "assistant")
      unfinished = new Set(message.content.flatMap((part) => (part.type === "toolCall" ? part.id : [])));
    if (message.role !== "custom" || message.customType !== MESSAGE_TYPE || !transcript?.isRepeat(message.details))
      return undefined;
    return {
      message: {
        ...message,
        customType: "parley_repeat",
        content: "[parley: nothing new]",
        display: false,
        details: undefined,
      },
    };
  });
  // Pi 0.73.1 announces events late. Before this one, if anybody listens, it catches up.
  pi.on(
    "tool_call",
    on(({ conversation }, { toolName }) => {
      if (!ANSWERING_TOOLS.has(toolName)) conversation.attention.worked();
    }),
  );
  pi.on(
    "tool_execution_start",
    on(({ presence }, { toolCallId, toolName }) => {
      presence.tools.set(toolCallId, toolName);
      presence.publish();
    }),
  );
  // Pi waits for this event, so a steer from here is in time. A call that was refused has only the next one.
  pi.on("tool_result", on(finished));
  pi.on(
    "tool_execution_end",
    on((session, event) => {
      finished(session, event);
      session.presence.tools.delete(event.toolCallId);
      session.presence.publish();
    }),
  );

  const compacting = ({ presence }: ParleySession, now: boolean): void => {
    // A host that reports no failure could leave this showing for ever.
    presence.compacting = now && HOST_REPORTS_FAILED_COMPACTIONS;
    presence.usageChanged();
  };
  pi.on(
    "session_before_compact",
    on((session) => compacting(session, true)),
  );
  onNewerEvent(
    pi,
    "session_compact_failed",
    on((session) => compacting(session, false)),
  );
  pi.on(
    "session_compact",
    on((session) => {
      // The event's own entry is the first with that summary, which need not be the new one.
      const entry = session.ctx.sessionManager.getEntries().findLast(({ type }) => type === "compaction");
      if (entry) session.conversation.compacted(compactionEventId(entry));
      compacting(session, false);
    }),
  );
}

function endingOf({ messages }: AgentEndEvent): "finished" | "failed" | "aborted" {
  const last = messages.findLast((message) => message.role === "assistant");
  return last?.stopReason === "aborted" ? "aborted" : last?.stopReason === "error" ? "failed" : "finished";
}
