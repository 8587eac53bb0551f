/** Changes to this participant's name and focus. None of them can touch another session. */
import type { ParleyClient } from "../broker/client.ts";
import { fallbackAlias, nameProblem, unnamedSupervisorTarget } from "../broker/protocol/names.ts";
import type { ConversationHistory } from "../conversation-history.ts";
import { ParleyError, type SessionInfo } from "../types.ts";
import type { Host } from "./host.ts";
import type { PresencePublisher } from "./presence.ts";
import { type ProfileRequest, planProfile } from "./profile.ts";

export interface Self {
  client: Pick<ParleyClient, "id" | "request">;
  host: Pick<Host, "setName" | "publicName" | "details">;
  history: Pick<ConversationHistory, "profile" | "note">;
  presence: Pick<PresencePublisher, "ownName" | "advertisedName" | "namingFor" | "publish">;
}

/** Sets the session's name, as an explicit choice. Throws, before anything changes, if it cannot be published. */
export function rename(self: Self, requested: string): void {
  const { history, presence } = self;
  const chosenName = setName(self, requested);
  history.note({ type: "profile", description: history.profile.description, chosenName });
  presence.publish();
}

/** Returns a sentence for each part that was not applied. */
export function applyProfile(self: Self, request: ProfileRequest): string[] {
  const { client, host, history, presence } = self;
  const { name, profile, refused } = planProfile(request, {
    name: presence.ownName,
    generatedNames: [fallbackAlias(client.id), unnamedSupervisorTarget(host.details().sessionId ?? client.id)],
    advertised: presence.advertisedName !== undefined,
    profile: history.profile,
  });
  if (name !== undefined) setName(self, name);
  if (name !== undefined || profile.description !== history.profile.description)
    history.note({ type: "profile", ...profile });
  presence.publish();
  return refused;
}

/** Makes a subagent visible to every session, until its connection ends. */
export async function advertise({ client, host, presence }: Self, requested: string): Promise<SessionInfo> {
  const name = checked(host.publicName?.(checked(requested), "advertised") ?? requested);
  const advertised = await client.request("advertise", { name });
  presence.advertisedName = advertised.name;
  return advertised;
}

function setName({ host, presence }: Self, requested: string): string {
  const name = checked(requested);
  presence.namingFor(name);
  host.setName?.(name);
  return name;
}

function checked(requested: string): string {
  const problem = nameProblem(requested.trim());
  if (problem) throw new ParleyError("E_INVALID_NAME", problem);
  return requested.trim();
}
