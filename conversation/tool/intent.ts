/** Turns a call of send, broadcast, ask or reply into an `Intent`. */
import { stat } from "node:fs/promises";
import { LIFETIMES, LIMITS } from "../../broker/protocol/limits.ts";
import type { Config } from "../../config.ts";
import { oneLine } from "../../lib/text.ts";
import { canonicalDirectory, expandPath } from "../../lib/user-path.ts";
import { type Attachment, ParleyError } from "../../types.ts";
import { ContentReader, describeFile } from "../attachments.ts";
import { askConsent } from "../consent.ts";
import type { Host } from "../host.ts";
import type { Intent } from "../intent.ts";
import type { ToolArguments } from "./definition.ts";

export interface Caller {
  host: Pick<Host, "cwd" | "confirm" | "canReadFiles" | "maxWaitMs">;
  config: Pick<Config, "askTimeoutMs" | "confirmSend">;
  signal: AbortSignal;
  replyTo(selector: { replyTo?: string; to?: string }): Pick<Intent, "kind" | "to" | "replyTo">;
}

/** Throws for arguments that contradict each other, and for a file that cannot be attached. */
export async function intentOf(caller: Caller, args: ToolArguments, signal: AbortSignal | undefined): Promise<Intent> {
  const { host, config } = caller;
  const { action, message = "", attachments, replyTo, supersedes, retryOf, urgency } = args;
  const intent: Intent = {
    kind: action === "ask" ? "ask" : "note",
    text: message,
    replyTo,
    supersedes,
    retryOf,
    urgency: urgency === "normal" ? undefined : urgency,
    signal,
    ...addressing(caller, args),
    attachments: attachments && (await attachmentsOf(host, attachments)),
  };
  if (action === "ask" && args.blocking !== false) intent.waitMs = waitMsOf(caller, args);
  const isOrdinarySend = (action === "send" && replyTo === undefined) || action === "broadcast";
  if (config.confirmSend && host.confirm && (isOrdinarySend || intent.launch)) {
    intent.consent = askConsent(host, {
      text: message,
      attached: attachments?.map(({ path, name = "" }) => (path === undefined ? name : expandPath(path, host.cwd))),
      signal: AbortSignal.any(signal ? [signal, caller.signal] : [caller.signal]),
    });
  }
  return intent;
}

/** How long a call may block. */
export function waitMsOf({ host, config }: Pick<Caller, "host" | "config">, { timeout }: ToolArguments): number {
  return Math.min(timeoutMsOf(timeout) ?? config.askTimeoutMs, host.maxWaitMs ?? Number.POSITIVE_INFINITY);
}

export function timeoutMsOf(seconds: number | undefined): number | undefined {
  if (seconds === undefined) return undefined;
  if (seconds > 0 && seconds * 1000 <= LIFETIMES.mailMs) return Math.ceil(seconds * 1000);
  throw new ParleyError("E_INVALID_REQUEST", "timeout is in seconds, above 0 and at most 86400.");
}

async function attachmentsOf(
  host: Caller["host"],
  given: NonNullable<ToolArguments["attachments"]>,
): Promise<Attachment[]> {
  const refuse = (reason: string): ParleyError => new ParleyError("E_INVALID_MESSAGE", `Nothing was sent. ${reason}`);
  if (given.length > LIMITS.attachments) throw refuse(`A message can have at most ${LIMITS.attachments} attachments.`);
  const reader = new ContentReader();
  const attachments: Attachment[] = [];
  for (const [index, { path, type = "file", name = path ?? "", content, language }] of given.entries()) {
    const label = `Attachment ${name ? JSON.stringify(oneLine(name, 200)) : index + 1}`;
    if (path === undefined && content === undefined) throw refuse(`${label} needs a path or content.`);
    if (path !== undefined && content !== undefined) throw refuse(`${label} has both a path and content. Give one.`);
    if (path !== undefined) {
      if (!host.canReadFiles?.())
        throw refuse(`${label} is given by path, and this session has no read tool. Give its content.`);
      // Reading a pipe or a device could block for ever.
      const stats = await stat(expandPath(path, host.cwd)).catch(() => undefined);
      if (stats && !stats.isFile() && !stats.isDirectory())
        throw refuse(`${describeFile(path)} is not a regular file.`);
    }
    attachments.push({ type, name, content: content ?? (await reader.file(path as string, host.cwd)), language });
  }
  return attachments;
}

function addressing(caller: Caller, args: ToolArguments): Pick<Intent, "to"> & Partial<Intent> {
  const { action, to, targets, replyTo, openProjectPaneIfMissing } = args;
  const cwd = args.cwd && canonicalDirectory(args.cwd, caller.host.cwd);
  const forbid = (fields: (keyof ToolArguments)[], because: string): void => {
    const given = fields.filter((field) => args[field] !== undefined);
    if (given.length > 0)
      throw new ParleyError(
        "E_INVALID_TARGET",
        `Nothing was sent: ${because}. Call again without ${given.join(" and ")}.`,
      );
  };

  if (action === "broadcast") {
    forbid(["to", "targets", "openProjectPaneIfMissing"], "broadcast goes to every local session, or to those in cwd");
    return { to: "everyone", within: cwd };
  }
  if (action === "reply") {
    forbid(["targets", "cwd", "openProjectPaneIfMissing"], "a reply goes to the sender of one message");
    // Models often put the ID in messageId. Ignoring it could send the reply to somebody else.
    return caller.replyTo({ replyTo: replyTo ?? args.messageId, to });
  }
  if (targets) {
    forbid(["to", "cwd", "openProjectPaneIfMissing"], "targets names all the recipients");
    return { to: targets.map((target) => ({ to: target })) };
  }
  if (cwd === undefined) forbid(["openProjectPaneIfMissing"], "a launch needs cwd");
  if (to === undefined && cwd === undefined && replyTo === undefined) {
    throw new ParleyError(
      "E_INVALID_TARGET",
      `${action} needs a recipient in to, or a directory in cwd. Use list to see who is here.`,
    );
  }
  return { to: { to, cwd }, launch: openProjectPaneIfMissing ? { focus: args.focus ?? true } : undefined };
}
