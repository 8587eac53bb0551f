/** Passes a terminal's role from the session that it leaves to the one that it goes on in. */
import type { Handover } from "../conversation/conversation.ts";

/** Pi loads extensions afresh for each session, so only the process itself connects the two. */
const REGISTRY = Symbol.for("pi-parley.handover.v1");

export interface Role extends Handover {
  /** A name given with `/alias` or `rename`. */
  name?: string;
}

function roles(): Map<string | undefined, Role> {
  const shared = globalThis as { [REGISTRY]?: Map<string | undefined, Role> };
  shared[REGISTRY] ??= new Map();
  return shared[REGISTRY];
}

/** A session with no file has the key `undefined`. */
export function leaveRole(sessionFile: string | undefined, role: Role): void {
  roles().set(sessionFile, role);
}

export function takeRole(previousSessionFile: string | undefined): Role | undefined {
  const role = roles().get(previousSessionFile);
  roles().delete(previousSessionFile);
  return role;
}
