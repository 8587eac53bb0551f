import { INVISIBLE, oneLine } from "../../lib/text.ts";
import type { Party } from "../../types.ts";
import { LIMITS } from "./limits.ts";

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
export const REMOTE_SESSION_PREFIX = "oqs1.";
/** The ID and the name of the person, in every scope. */
export const PERSON = "user";
export const REMOTE_ALIAS_PREFIX = "remote:";

/** Whether a program made the ID. Only such an ID is ever shortened, because chosen ones often differ only at the end. */
export function isGeneratedId(id: string): boolean {
  return UUID.test(id);
}

/** What an unnamed session is called. */
export function fallbackAlias(id: string): string {
  return `session-${isGeneratedId(id) ? id.slice(0, 18) : id.replace(/^session-/, "")}`;
}

/** What pi-subagents calls a supervisor that has no name. */
export function unnamedSupervisorTarget(piSessionId: string): string {
  return `subagent-chat-${piSessionId.replace(/^session-/, "").slice(0, 18)}`;
}

/** Names match whatever their case, spacing or Unicode composition. */
export function nameKey(name: string): string {
  return oneLine(name).normalize().toLowerCase();
}

/** Why `name` cannot be a session's name, if it cannot. */
export function nameProblem(name: string): string | undefined {
  if (name.trim() === "") return "A name cannot be blank.";
  if (name.length > LIMITS.nameLength) return `A name can have at most ${LIMITS.nameLength} characters.`;
  if (name.search(INVISIBLE) >= 0) return "A name cannot hold control or invisible characters.";
  if (name.toLowerCase().startsWith(REMOTE_SESSION_PREFIX)) {
    return `A name cannot start with "${REMOTE_SESSION_PREFIX}", which marks remote sessions.`;
  }
  return undefined;
}

/** A session's name in quotes, for a sentence. */
export function quoteName(party: Pick<Party, "id" | "name">): string {
  return JSON.stringify(oneLine(party.name ?? party.id));
}
