import type { ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";
import { LIMITS } from "../broker/limits.ts";
import { oneLine } from "../broker/names.ts";
import type { Identity } from "../broker/protocol.ts";
import type { Config } from "../config.ts";

export type Lineage = Pick<Identity, "id" | "isSubagent" | "supervisorSessionId" | "supervisorName">;

/** This session's parley ID and, for a subagent, whose it is. A subagent never takes a stable ID: that is its parent's. */
export function lineageOf(_pi: ExtensionAPI, ctx: ExtensionContext, config: Config): Lineage {
  const piSessionId = ctx.sessionManager.getSessionId();
  const read = (name: string): string | undefined =>
    oneLine(process.env[`PI_SUBAGENT_${name}`] ?? "", LIMITS.labelLength) || undefined;
  const supervisorName = read("ORCHESTRATOR_TARGET");
  if (!supervisorName || !["RUN_ID", "CHILD_AGENT", "CHILD_INDEX"].every(read))
    return { id: config.stableId ?? piSessionId };
  return { id: piSessionId, isSubagent: true, supervisorName, supervisorSessionId: read("ORCHESTRATOR_SESSION_ID") };
}
