/** What only a subagent needs. */
import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";
import type { Conversation } from "../../conversation/conversation.ts";
import { SUPERVISOR_TOOL } from "./family.ts";
import type { Delegation } from "./lineage.ts";
import { type Child, supervisorTool } from "./supervisor-tool.ts";

type Participant = Pick<Conversation, "onChange" | "presence" | "deliver" | "config">;

export function equipChild(
  session: Child & { pi: Pick<ExtensionAPI, "getAllTools" | "registerTool">; conversation: Participant },
  delegation: Delegation | undefined,
): void {
  const { pi, conversation } = session;
  reportAdvertising(conversation);
  if (!delegation || delegation.hasNativeChannel || pi.getAllTools().some(({ name }) => name === SUPERVISOR_TOOL))
    return;
  pi.registerTool(supervisorTool(session, delegation, conversation.config.askTimeoutMs));
}

/** Tells the supervisor, once, that its child is no longer private. */
function reportAdvertising(conversation: Participant): void {
  const { onChange, presence } = conversation;
  const stop = onChange.listen(() => {
    if (presence.advertisedName === undefined) return;
    stop();
    void conversation.deliver({
      kind: "note",
      to: { supervisor: true },
      text: `Your subagent has advertised itself as ${JSON.stringify(presence.advertisedName)}. Other sessions can now see and message it. This needs no answer.`,
      provenance: { type: "relay" },
    });
  });
}
