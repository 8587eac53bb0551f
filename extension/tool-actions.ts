import type { Intent } from "../conversation/intent.ts";
import { envelope } from "../conversation/text/envelope.ts";
import { askedText, owedText, rosterText, scriptsText } from "../conversation/text/overview-text.ts";
import { errorText, oneLine } from "../lib/text.ts";
import { cancelResult, deliveryResult, type Result } from "../message-results.ts";
import { canonicalDirectory } from "../project-agent.ts";
import { ParleyError } from "../types.ts";
import type { ToolArguments } from "./definitions.ts";
import { advertise, rename } from "./identity.ts";
import type { ParleySession } from "./session.ts";
import { intentOf } from "./tool-intent.ts";

export type CallControls = Pick<Intent, "signal" | "onAskChange">;

/** Carries out one call of the parley tool. Throws a ParleyError for one that cannot be begun. */
export async function perform(session: ParleySession, args: ToolArguments, controls: CallControls): Promise<Result> {
  const { conversation, presence } = session;
  const now = conversation.clock.now();
  const required = (field: "messageId" | "name"): string => {
    const value = args[field];
    if (value === undefined)
      throw new ParleyError("E_INVALID_REQUEST", `${args.action} needs ${field}. Call again with it.`);
    return value;
  };

  switch (args.action) {
    case "send":
    case "broadcast":
    case "ask":
    case "reply":
      return deliverForModel(session, { ...intentOf(session, args, controls.signal), ...controls });
    case "list":
      return list(session);
    case "list-cwd":
      return list(session, canonicalDirectory(args.cwd ?? ".", presence.cwd));
    case "pending": {
      const { pending, asks } = conversation;
      return {
        text: `${owedText(pending, now)}\n${askedText(asks.open, now)}`,
        details: { pending: pending.map(({ message }) => message.id) },
      };
    }
    case "read":
      return read(session, required("messageId"));
    case "status":
      return status(session);
    case "cancel":
      return cancelResult(await conversation.cancel(required("messageId")));
    case "rename":
      rename(session, required("name"));
      return { text: "Renamed.", details: {} };
    case "advertise":
      await advertise(session, required("name"));
      return { text: "Every session can now see and message you, until this connection ends.", details: {} };
  }
}

/** Sends, and words the outcome as the result of a tool call. */
export async function deliverForModel({ conversation, presence }: ParleySession, intent: Intent): Promise<Result> {
  const nameWhenSent = conversation.client.connected ? presence.name : undefined;
  const report = await conversation.deliver(intent);
  conversation.surfaced(report.outcomes);
  return deliveryResult(intent, report, nameWhenSent ?? presence.name, conversation.clock.now());
}

async function list({ conversation, id }: ParleySession, cwd?: string): Promise<Result> {
  const rows = (await conversation.reachable()).filter(
    (row) => cwd === undefined || row.id === id || (row.cwd === cwd && !row.federation),
  );
  const sessions = rows.filter(({ online }) => online);
  const others = sessions.length - 1;
  const heading = `${others === 0 ? "No" : others} other session${others === 1 ? "" : "s"}${cwd === undefined ? "" : ` in ${oneLine(cwd, 200)}`}.`;
  const lines = [heading, rosterText(sessions, id), scriptsText(rows.filter(({ online }) => !online))];
  return { text: lines.filter(Boolean).join("\n"), details: { sessionCount: sessions.length } };
}

function read({ conversation }: ParleySession, messageId: string): Result {
  const { history, clock, config } = conversation;
  const incoming = history.tracker.get(messageId);
  if (!incoming) {
    throw new ParleyError(
      "E_MESSAGE_NOT_FOUND",
      `${oneLine(messageId, 200)} is not the exact ID of a message that this session received and still retains. Use pending to see the open questions.`,
    );
  }
  const replyHint = config.replyHint && history.tracker.isPending(messageId);
  return {
    text: envelope({ ...incoming, peerCompaction: undefined }, { now: clock.now(), replyHint }),
    details: { messageId },
  };
}

async function status({ conversation, id }: ParleySession): Promise<Result> {
  const { client, config, clock, asks } = conversation;
  const roster = await client.request("list", {}).catch((error: unknown) => errorText(error));
  const connected = typeof roster !== "string";
  const open = asks.open;
  const lines = [
    connected
      ? `Connected as ${oneLine(id)}. Visible sessions, with you: ${roster.length}.`
      : `Not connected. Your ID is ${oneLine(id)}. ${roster}`,
    ...config.problems,
    ...client.brokerProblems,
    owedText(conversation.pending, clock.now()),
    askedText(open, clock.now()),
  ];
  const outstandingAsks = open.map(({ messageId, to, sentAt, state }) => ({ messageId, to, sentAt, state }));
  return {
    text: lines.join("\n"),
    details: { connected, sessionId: id, sessionCount: connected ? roster.length : undefined, outstandingAsks },
  };
}
