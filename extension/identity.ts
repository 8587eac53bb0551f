/** Changes to this session's name and focus. None of them can touch another session. */
import { fallbackAlias, nameProblem, unnamedSupervisorTarget } from "../broker/protocol/names.ts";
import { type ProfileRequest, planProfile } from "../conversation/profile.ts";
import { ParleyError, type SessionInfo } from "../types.ts";
import type { ParleySession } from "./session.ts";

/** Sets the Pi session's name, as an explicit choice. Throws, before anything changes, if it cannot be published. */
export function rename(session: ParleySession, requested: string): void {
  const { history } = session.conversation;
  setName(session, requested);
  if (history.profile.managedName !== undefined)
    history.note({ type: "profile", description: history.profile.description });
}

/** Returns a sentence for each part that was not applied. */
export function applyProfile(session: ParleySession, request: ProfileRequest): string[] {
  const {
    pi,
    ctx,
    presence,
    conversation: { history },
  } = session;
  const { name, profile, refused } = planProfile(request, {
    name: pi.getSessionName()?.trim() || undefined,
    generatedNames: [fallbackAlias(session.id), unnamedSupervisorTarget(ctx.sessionManager.getSessionId())],
    advertised: presence.advertisedName !== undefined,
    profile: history.profile,
  });
  if (name !== undefined) setName(session, name);
  if (name !== undefined || profile.description !== history.profile.description)
    history.note({ type: "profile", ...profile });
  presence.publish();
  return refused;
}

/** Makes a subagent visible to every session, until its connection ends. */
export async function advertise(session: ParleySession, requested: string): Promise<SessionInfo> {
  const name = checked(session.names.resolve(checked(requested), "advertised") ?? "");
  const self = await session.conversation.client.request("advertise", { name });
  session.presence.advertisedName = self.name;
  return self;
}

function setName({ pi, presence }: ParleySession, requested: string): void {
  const name = checked(requested);
  presence.namingFor(name);
  pi.setSessionName(name);
  presence.nameChanged();
}

function checked(requested: string): string {
  const problem = nameProblem(requested.trim());
  if (problem) throw new ParleyError("E_INVALID_NAME", problem);
  return requested.trim();
}
