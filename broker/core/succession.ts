import { nameKey } from "../protocol/names.ts";
import type { Member } from "./member.ts";
import type { Registry } from "./registry.ts";

/** A member that has run beside this many namesakes records no more, and has no successor. */
export const MAX_RAN_BESIDE = 16;

/** Senders treat two members with the same chosen name in the same directory as one participant. */
export function sameNameAndCwd(a: Member, b: Member): boolean {
  return (
    a.record.cwd === b.record.cwd &&
    nameKey(a.record.name) === nameKey(b.record.name) &&
    [a, b].every((member) => !member.remote && !member.record.runtimeFallbackAlias && member.rules.discoverable) &&
    a.record.identity.isSubagent === b.record.identity.isSubagent &&
    a.record.identity.supervisorSessionId === b.record.identity.supervisorSessionId
  );
}

/**
 * The one connected session that took a departed member's name and directory after it left. A namesake that ever
 * ran beside the member is somebody else, and never succeeds it.
 *
 * Mail that was sent to an ID needs more: the successor must not have existed, under any name, before the member left.
 */
export function successorOf(registry: Registry, departed: Member, sentTo: "name" | "id"): Member | undefined {
  const { leftAt, name, ranBeside = [] } = departed.record;
  if (departed.online || leftAt === undefined || ranBeside.length >= MAX_RAN_BESIDE) return undefined;
  const successors = [...registry.named(name)].filter(
    (member) =>
      member.holder &&
      member.record.since >= leftAt &&
      !ranBeside.includes(member.id) &&
      sameNameAndCwd(member, departed),
  );
  const successor = successors.length === 1 ? successors[0] : undefined;
  return sentTo === "name" || (successor?.record.firstSeen ?? 0) >= leftAt ? successor : undefined;
}
