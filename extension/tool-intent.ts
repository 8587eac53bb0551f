import type { Intent } from "../conversation/intent.ts";
import { canonicalDirectory } from "../project-agent.ts";
import { ParleyError } from "../types.ts";
import { askConsent } from "./consent.ts";
import type { ToolArguments } from "./definitions.ts";
import type { ParleySession } from "./session.ts";

/** What a call of send, broadcast, ask or reply wants sent. Throws for arguments that contradict each other. */
export function intentOf(session: ParleySession, args: ToolArguments, signal: AbortSignal | undefined): Intent {
  const { conversation, ctx } = session;
  const { action, message = "", attachments, replyTo, supersedes, retryOf } = args;
  const intent: Intent = {
    kind: action === "ask" ? "ask" : "note",
    text: message,
    attachments: attachments?.map(({ type, name, content, language }) => ({ type, name, content, language })),
    replyTo,
    supersedes,
    retryOf,
    signal,
    ...addressing(session, args),
  };
  if (action === "ask" && args.blocking !== false) intent.waitMs = conversation.config.askTimeoutMs;
  const isOrdinarySend = (action === "send" && replyTo === undefined) || action === "broadcast";
  if (conversation.config.confirmSend && ctx.hasUI && (isOrdinarySend || intent.launch))
    intent.consent = askConsent(session, intent);
  return intent;
}

function addressing(
  { conversation, presence }: ParleySession,
  args: ToolArguments,
): Pick<Intent, "to"> & Partial<Intent> {
  const { action, to, targets, cwd, replyTo, openProjectPaneIfMissing } = args;
  const forbid = (fields: (keyof ToolArguments)[], because: string): void => {
    const given = fields.filter((field) => args[field] !== undefined);
    if (given.length > 0)
      throw new ParleyError(
        "E_INVALID_TARGET",
        `Nothing was sent: ${because}. Call again without ${given.join(" and ")}.`,
      );
  };

  if (action === "broadcast") {
    forbid(["to", "targets", "cwd", "openProjectPaneIfMissing"], "broadcast goes to every local session");
    return { to: "everyone" };
  }
  if (action === "reply") {
    forbid(["targets", "cwd", "openProjectPaneIfMissing"], "a reply goes to the sender of one message");
    // Models often put the ID in messageId. Ignoring it could send the reply to somebody else.
    return conversation.replyTo({ replyTo: replyTo ?? args.messageId, to });
  }
  if (targets) {
    if (action === "ask") forbid(["targets"], "a question goes to one session, named in to");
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
  return {
    to: { to, cwd: cwd && canonicalDirectory(cwd, presence.cwd) },
    launch: openProjectPaneIfMissing ? { focus: args.focus ?? true } : undefined,
  };
}
