import { existsSync } from "node:fs";
import type { Resolution, Target } from "../broker/protocol/types.ts";
import { oneLine } from "../lib/text.ts";
import { type LaunchContext, type LaunchReport, launchProject } from "../project-agent.ts";
import { ParleyError, type SessionInfo } from "../types.ts";
import { type Intent, type Outcome, targetLabel } from "./intent.ts";
import { findRepository } from "./repository.ts";

export interface Recipient {
  label: string;
  target: Target;
}

export interface Recipients {
  /** In the order asked for. An outcome stands for a target that was refused. */
  members: (Recipient | Outcome)[];
  duplicates: number;
  launch?: LaunchReport;
}

/** The usual case needs no look-up: the broker resolves the target in the round trip that sends. */
export function soleRecipient({ to, consent, launch }: Intent): Recipient | undefined {
  return to === "everyone" || Array.isArray(to) || consent || launch
    ? undefined
    : { label: targetLabel(to), target: to };
}

/** Resolves and pins the recipients, gets consent, and launches. Throws a refusal of the whole intent. */
export async function resolveRecipients(context: LaunchContext, intent: Intent): Promise<Recipients> {
  const resolved = await resolve(context.client, intent);
  const root = missingProject(intent, resolved[0]?.resolution);
  const sessions = new Map<string, SessionInfo>();
  const members = resolved.flatMap(({ label, resolution }): Recipients["members"] => {
    if ("code" in resolution) return [{ to: label, delivery: "failed", ...resolution }];
    if (sessions.has(resolution.session.id)) return [];
    sessions.set(resolution.session.id, resolution.session);
    return [pinned(label, resolution.session, resolution.online && intent.consent !== undefined)];
  });

  const recipients = root === undefined ? [...sessions.values()] : [];
  if (
    intent.consent &&
    (recipients.length > 0 || root !== undefined) &&
    !(await intent.consent({ recipients, launchIn: root }))
  ) {
    throw new ParleyError("E_CANCELLED", "The user declined to send it. Do not retry unless they ask.");
  }
  if (root === undefined) return { members, duplicates: resolved.length - members.length };

  const launch = await launchProject(context, {
    root,
    focus: intent.launch?.focus ?? true,
    signal: intent.signal,
  });
  const { session, problem = "" } = launch;
  const member: Recipient | Outcome = session
    ? pinned(root, session, true)
    : { to: root, delivery: "failed", code: "E_LAUNCH_FAILED", reason: problem };
  return { members: [member], duplicates: 0, launch };
}

async function resolve(
  client: LaunchContext["client"],
  { to, within }: Intent,
): Promise<{ label: string; resolution: Resolution }[]> {
  if (to === "everyone") {
    const isInProject = projectFilter(within);
    const peers = (await client.request("list", {})).filter(
      (session) => session.id !== client.id && !session.federation && isInProject(session),
    );
    const where = within === undefined ? "" : ` in ${oneLine(within, 200)}`;
    if (peers.length === 0)
      throw new ParleyError("E_TARGET_NOT_FOUND", `No other local session is connected${where}, so nothing was sent.`);
    return peers.map((session) => ({ label: session.name ?? session.id, resolution: { session, online: true } }));
  }
  const targets = [to].flat();
  const resolutions = await client.request("resolve", { targets });
  return targets.map((target, index) => {
    const found = resolutions[index] as Resolution;
    const tooLate = "session" in found && !found.online && target.liveOnly;
    return {
      label: targetLabel(target),
      resolution: tooLate ? { code: "E_TARGET_DISCONNECTED", reason: "That session is offline." } : found,
    };
  });
}

function projectFilter(directory: string | undefined): (session: SessionInfo) => boolean {
  if (directory === undefined) return () => true;
  // A mistyped path inside a repository must not stand for the whole of it.
  const repository = existsSync(directory) ? findRepository(directory)?.commonDir : undefined;
  return ({ cwd, repo }) => cwd === directory || (repository !== undefined && repo === repository);
}

/** The directory to launch in, when a launch is wanted and no connected session matches. */
function missingProject({ to, launch }: Intent, resolution: Resolution | undefined): string | undefined {
  if (!launch || !resolution || to === "everyone" || Array.isArray(to)) return undefined;
  const missing = "code" in resolution ? resolution.code === "E_TARGET_NOT_FOUND" : !resolution.online;
  return missing ? to.cwd : undefined;
}

function pinned(label: string, { id, endpointEpoch }: SessionInfo, toThisRuntime: boolean): Recipient {
  return { label, target: { id, endpoint: toThisRuntime ? endpointEpoch : undefined } };
}
