import { nameKey } from "../protocol/names.ts";
import type { Member } from "./member.ts";
import type { Registry } from "./registry.ts";

/** The same chosen name in the same directory: one participant, to the people who write to it. */
export function sameNameAndCwd(a: Member, b: Member): boolean {
  return (
    a.record.cwd === b.record.cwd &&
    nameKey(a.record.name) === nameKey(b.record.name) &&
    [a, b].every((member) => !member.remote && !member.record.runtimeFallbackAlias && member.role !== "transient") &&
    a.record.identity.isSubagent === b.record.identity.isSubagent &&
    a.record.identity.supervisorSessionId === b.record.identity.supervisorSessionId
  );
}

/**
 * The one connected session that took over a departed member's name and directory. A namesake that
 * ran beside it is somebody else, and inherits nothing.
 */
export function successorOf(registry: Registry, departed: Member): Member | undefined {
  const { leftAt, name } = departed.record;
  if (departed.online || leftAt === undefined) return undefined;
  const heirs = [...registry.named(name)].filter(
    (member) => member.connection && member.record.since >= leftAt && sameNameAndCwd(member, departed),
  );
  return heirs.length === 1 ? heirs[0] : undefined;
}
