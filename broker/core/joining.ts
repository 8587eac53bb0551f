/** Who may register under an ID and a name. */
import { oneLine } from "../../lib/text.ts";
import { ParleyError } from "../../types.ts";
import { nameKey, nameProblem, PERSON } from "../protocol/names.ts";
import type { Frame } from "../protocol/types.ts";
import type { Registry } from "./registry.ts";
import { ROLES } from "./roles.ts";
import { isHiddenChild } from "./visibility.ts";

/**
 * - `take`: the connection holds the ID, and the process that held it, if any, is displaced.
 * - `share`: it is one more connection of a mailbox.
 * - `guest`: it runs beside the process that holds the ID.
 */
export type JoinMode = "take" | "share" | "guest";

/** Changes nothing. Throws a refusal. */
export function joinMode(registry: Registry, { identity, presence, rejoining }: Frame<"register">): JoinMode {
  checkName(presence.name);
  if (nameKey(identity.id) === PERSON)
    throw new ParleyError("E_INVALID_NAME", `The ID "${PERSON}" is the person's address. Choose another stable ID.`);
  const member = registry.get(identity.id);
  if (ROLES[identity.role].sharesId) {
    if (!member) checkMailboxName(registry, presence.name);
    if (!member || member.role === identity.role) return "share";
  }
  if (!member || !(member.online || member.expected)) return "take";
  const held = member.record.identity;
  if (held.endpointEpoch === identity.endpointEpoch) return "take";
  // A run that reloads, or follows another such run that has left, must not become the guest of its own past.
  const followsGuest = held.guest && (!member.online || held.pid === identity.pid);
  if (identity.guest && !followsGuest) return "guest";
  if (held.guest) return "take";
  // An older runtime must not take the ID back, whether it was displaced, frozen, or overtaken while it registered.
  const isOlder = held.startedAt > identity.startedAt || (rejoining && held.startedAt === identity.startedAt);
  if (isOlder && (member.online || rejoining)) throw replaced(identity.id);
  return "take";
}

export function checkName(name: string): void {
  const problem = nameProblem(name);
  if (problem) throw new ParleyError("E_INVALID_NAME", problem);
}

export function replaced(id: string): ParleyError {
  return new ParleyError(
    "E_REPLACED",
    `A newer process has the parley ID "${oneLine(id)}". This one gets it back when that one exits, or at once with /reload.`,
  );
}

/** A new mailbox must not share an address with a session, or mail for that session would become ambiguous. */
function checkMailboxName(registry: Registry, name: string): void {
  const isSession = [registry.get(name), ...registry.named(name)].some(
    (other) => other?.role === "session" && !other.remote && !isHiddenChild(other),
  );
  if (!isSession && nameKey(name) !== PERSON) return;
  const owner = isSession ? "the name of a session" : "the person's address";
  throw new ParleyError("E_NAME_TAKEN", `"${name}" is ${owner}, so a script cannot use it. Choose another name.`);
}
