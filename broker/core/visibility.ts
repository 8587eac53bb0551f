import { nameKey, unnamedSupervisorTarget } from "../protocol/names.ts";
import type { Member } from "./member.ts";

export function supervises(candidate: Member, child: Member): boolean {
  const { isSubagent, supervisorSessionId, supervisorName } = child.record.identity;
  if (!isSubagent || candidate === child || candidate.remote) return false;
  const { piSessionId = candidate.id } = candidate.record.identity;
  // Anyone can take a name, so it counts only for a child that was given no ID.
  if (supervisorSessionId) return supervisorSessionId === candidate.id || supervisorSessionId === piSessionId;
  if (!supervisorName) return false;
  const wanted = nameKey(supervisorName);
  return wanted === nameKey(candidate.record.name) || wanted === nameKey(unnamedSupervisorTarget(piSessionId));
}

/** A subagent that has not advertised itself. */
export function isHiddenChild(member: Member): boolean {
  return member.record.identity.isSubagent === true && member.advertisedName === undefined;
}

export function canSee(observer: Member, target: Member): boolean {
  if (observer === target || (!isHiddenChild(observer) && !isHiddenChild(target))) return true;
  if (target.role === "person") return true;
  return supervises(observer, target) || supervises(target, observer);
}

/** Whether `target` is one that `observer` may find, rather than only answer. */
export function canDiscover(observer: Member, target: Member): boolean {
  return target.rules.discoverable && canSee(observer, target);
}
