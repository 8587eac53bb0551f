/** What only a subagent needs. */
import type { ParleySession } from "../session.ts";
import type { Delegation } from "./lineage.ts";
import { SUPERVISOR_TOOL, supervisorTool } from "./supervisor-tool.ts";

export function equipChild(session: ParleySession, delegation: Delegation | undefined): void {
  const { pi } = session;
  reportAdvertising(session);
  if (!delegation || delegation.hasNativeChannel) return;
  if (!pi.getAllTools().some(({ name }) => name === SUPERVISOR_TOOL))
    pi.registerTool(supervisorTool(session, delegation));
}

/** Tells the supervisor, once, that its child is no longer private. */
function reportAdvertising({ conversation }: ParleySession): void {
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
