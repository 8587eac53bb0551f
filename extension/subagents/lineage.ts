/**
 * Whether this session is a child of pi-subagents, and whose. Its older releases start a Pi process for each
 * child and describe it in the environment. Newer ones run many children in one process, and answer an event.
 */
import { closeSync, openSync, readSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";
import { LIMITS } from "../../broker/protocol/limits.ts";
import { nameProblem } from "../../broker/protocol/names.ts";
import type { Identity } from "../../broker/protocol/types.ts";
import type { Config } from "../../config.ts";
import { parseObject } from "../../lib/json.ts";
import { oneLine } from "../../lib/text.ts";

const IDENTITY_EVENT = "intercom:session-identity";
const HEADER_BYTES = 16 * 1024;
const MAX_NESTING = 8;

export type Lineage = Pick<Identity, "id" | "isSubagent" | "supervisorSessionId" | "supervisorName">;

/** What a child in a process of its own is told. */
export interface Delegation {
  supervisorName: string;
  runId: string;
  agent: string;
  index: string;
  /** The name by which pi-subagents addresses this child. */
  target?: string;
  hasNativeChannel: boolean;
}

/** This session's parley ID and, for a subagent, whose it is. A subagent never takes a stable ID: that is its parent's. */
export function lineageOf(pi: ExtensionAPI, ctx: ExtensionContext, { stableId }: Config): Lineage {
  const id = ctx.sessionManager.getSessionId();
  const enclosing = variable("PI_PARLEY_SESSION_ID");
  const route = claimedRoute(pi);
  // The commands of a child inherit the runner's variables, but not its process ID.
  const inRunner = variable("PI_SUBAGENT_RUNNER_PID") === String(process.pid);
  if (route !== undefined || inRunner) {
    const ancestors = ancestorsOf(ctx);
    const launcher = inRunner ? variable("PI_SUBAGENT_PARENT_SESSION") : undefined;
    // A child's own foreground children share its runner, whose variable names their grandparent.
    const parent = launcher === undefined || ancestors.includes(launcher) ? ancestors[0] : launcher;
    const usable = route !== undefined && nameProblem(route) === undefined;
    return { id: usable ? route : id, isSubagent: true, supervisorSessionId: parent ?? enclosing };
  }
  const supervisorName = delegation()?.supervisorName;
  if (supervisorName) {
    const supervisorSessionId = variable("PI_SUBAGENT_ORCHESTRATOR_SESSION_ID") ?? enclosing;
    return { id, isSubagent: true, supervisorName, supervisorSessionId };
  }
  // With its bridge off, pi-subagents names no supervisor. The stable ID is still somebody else's.
  const isDelegate = variable("PI_SUBAGENT_CHILD") === "1" || (enclosing === stableId && !ctx.hasUI);
  return { id: isDelegate ? id : (stableId ?? id) };
}

/** What a child in a process of its own was told. */
export function ownDelegation(lineage: Lineage): Delegation | undefined {
  return hasOwnProcess(lineage) ? delegation() : undefined;
}

function hasOwnProcess({ isSubagent, supervisorName }: Lineage): boolean {
  return !isSubagent || supervisorName !== undefined;
}

/** Lets the processes that this session starts know its ID, until `signal` is aborted. */
export function exportId(lineage: Lineage, signal: AbortSignal): void {
  if (!hasOwnProcess(lineage)) return;
  const { id } = lineage;
  const inherited = process.env.PI_PARLEY_SESSION_ID;
  process.env.PI_PARLEY_SESSION_ID = id;
  signal.addEventListener("abort", () => {
    if (process.env.PI_PARLEY_SESSION_ID !== id) return;
    if (inherited === undefined) delete process.env.PI_PARLEY_SESSION_ID;
    else process.env.PI_PARLEY_SESSION_ID = inherited;
  });
}

function delegation(): Delegation | undefined {
  const [supervisorName, runId, agent, index] = ["ORCHESTRATOR_TARGET", "RUN_ID", "CHILD_AGENT", "CHILD_INDEX"].map(
    (name) => variable(`PI_SUBAGENT_${name}`),
  );
  if (!supervisorName || !runId || !agent || !index) return undefined;
  const target = variable("PI_SUBAGENT_INTERCOM_SESSION_NAME") ?? variable("PI_SUBAGENT_PARLEY_SESSION_NAME");
  const hasNativeChannel = variable("PI_SUBAGENT_SUPERVISOR_CHANNEL_DIR") !== undefined;
  return { supervisorName, runId, agent, index, target, hasNativeChannel };
}

/** The address at which pi-subagents expects this session, if it is a child in a shared process. */
function claimedRoute(pi: ExtensionAPI): string | undefined {
  let route: string | undefined;
  const claim = (id: unknown): void => {
    if (typeof id === "string") route ??= id.trim() || undefined;
  };
  pi.events.emit(IDENTITY_EVENT, { version: 1, claim });
  return route;
}

/** The Pi session IDs of this session's parent, its grandparent and so on, as far as their files can be read. */
function ancestorsOf({ sessionManager }: ExtensionContext): string[] {
  const ids: string[] = [];
  let file: unknown = sessionManager.getHeader()?.parentSession;
  while (typeof file === "string" && ids.length < MAX_NESTING) {
    const header = parseObject(firstLine(file));
    if (typeof header?.id !== "string") break;
    ids.push(oneLine(header.id, LIMITS.labelLength));
    file = header.parentSession;
  }
  return ids;
}

function firstLine(file: string): string {
  const start = Buffer.alloc(HEADER_BYTES);
  let descriptor: number | undefined;
  try {
    descriptor = openSync(file, "r");
    return start.toString("utf8", 0, readSync(descriptor, start)).split("\n", 1)[0] as string;
  } catch {
    return "";
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

function variable(name: string): string | undefined {
  return oneLine(process.env[name] ?? "", LIMITS.labelLength) || undefined;
}
