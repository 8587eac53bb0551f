/** Messages that other extensions send as this session. Each request gets exactly one result. */

import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@mariozechner/pi-coding-agent";
import { LIMITS } from "../../broker/protocol/limits.ts";
import { askConsent } from "../../conversation/consent.ts";
import type { Conversation } from "../../conversation/conversation.ts";
import type { Host } from "../../conversation/host.ts";
import { type Intent, isAccepted, type Outcome } from "../../conversation/intent.ts";
import {
  PARLEY_OUTBOX_REQUEST_EVENT,
  PARLEY_OUTBOX_RESULT_EVENT,
  type ParleyOutboxRequest,
  type ParleyOutboxResult,
  type ParleyOutboxResultCode,
  type ParleyOutboxResultStatus,
} from "../../extension-api.ts";
import { unlessAborted } from "../../lib/async.ts";
import { isObject, type JsonObject } from "../../lib/json.ts";
import { errorText, oneLine } from "../../lib/text.ts";
import { type ErrorCode, ParleyError } from "../../types.ts";

/** Holds a request's ID, so that it is still a duplicate after a reload. */
const ENTRY_TYPE = "parley_outbox_request";
const ENTRY_VERSION = 1;

const STATUS_OF: Record<ParleyOutboxResultCode, ParleyOutboxResultStatus> = {
  invalid_request: "rejected",
  duplicate_request: "rejected",
  user_cancelled: "rejected",
  confirmation_unavailable: "blocked",
  target_not_found: "blocked",
  target_ambiguous: "blocked",
  self_target: "blocked",
  session_unavailable: "failed",
  session_ended: "failed",
  delivery_failed: "failed",
};

const CODE_OF: Partial<Record<ErrorCode, ParleyOutboxResultCode>> = {
  E_INVALID_TARGET: "invalid_request",
  E_MESSAGE_TOO_LARGE: "invalid_request",
  E_CANCELLED: "user_cancelled",
  E_CONFIRMATION_UNAVAILABLE: "confirmation_unavailable",
  E_TARGET_NOT_FOUND: "target_not_found",
  E_TARGET_DISCONNECTED: "target_not_found",
  E_AMBIGUOUS_TARGET: "target_ambiguous",
  E_SELF_TARGET: "self_target",
  E_NOT_CONNECTED: "session_unavailable",
  E_REPLACED: "session_unavailable",
};

type Ending = Omit<ParleyOutboxResult, "version" | "requestId" | "extensionId" | "extensionName">;

/** What the outbox uses of a session. */
interface Sender {
  pi: Pick<ExtensionAPI, "appendEntry">;
  ctx: Pick<ExtensionContext, "sessionManager">;
  host: Pick<Host, "confirm">;
  conversation: Pick<Conversation, "config" | "deliver" | "isClosed">;
  signal: AbortSignal;
}

export interface OutboxHost {
  session: Sender | undefined;
  /** Resolves when the session has opened, or with undefined if it has ended. */
  whenOpen(): Promise<Sender | undefined>;
  subscribe(event: string, listener: (data: unknown) => void): void;
  answer(event: string, answer: Promise<object>): void;
}

export function serveOutbox(runtime: OutboxHost, isEnabled: boolean): void {
  const usedIds = new WeakMap<Sender, Set<string>>();

  async function carryOut(data: JsonObject): Promise<Ending> {
    const problem = requestProblem(data);
    if (problem) return refusal("invalid_request", problem);
    if (!isEnabled) return refusal("session_unavailable", "Parley is turned off.");
    // A copy, because the caller may reuse its object while this waits.
    const request = { ...data } as unknown as ParleyOutboxRequest;
    const { requestId } = request;
    // An open session sends at once, so that a request made just before shutdown still goes out.
    const session = runtime.session ?? (await runtime.whenOpen());
    if (!session || session.signal.aborted) return refusal("session_ended", "This session has ended.");
    const used = usedIds.get(session) ?? requestIdsIn(session.ctx.sessionManager.getEntries());
    if (used.has(requestId)) return refusal("duplicate_request", "This session has already had that requestId.");
    usedIds.set(session, used.add(requestId));
    session.pi.appendEntry(ENTRY_TYPE, { version: ENTRY_VERSION, requestId });
    return send(session, request);
  }

  runtime.subscribe(PARLEY_OUTBOX_REQUEST_EVENT, (data) => {
    if (!isObject(data) || !isText(data.requestId)) return;
    const echoed = ["requestId", "extensionId", "extensionName"].filter((key) => isText(data[key]));
    const about = { version: 1, ...Object.fromEntries(echoed.map((key) => [key, data[key]])) };
    const ending = carryOut(data).catch((error) => refusal("delivery_failed", errorText(error)));
    runtime.answer(
      PARLEY_OUTBOX_RESULT_EVENT,
      ending.then((how) => ({ ...about, ...how })),
    );
  });
}

async function send(session: Sender, request: ParleyOutboxRequest): Promise<Ending> {
  const { conversation } = session;
  const { requestId, extensionId, extensionName, to, message } = request;
  const intent: Intent = {
    kind: "note",
    to: { to: to.trim(), liveOnly: true },
    text: message,
    provenance: { type: "extension_outbox", extensionId, extensionName, requestId },
  };
  if (conversation.config.confirmSend) {
    const title = `Let the extension ${JSON.stringify(oneLine(extensionName, 80))} send this parley message?`;
    const ask = askConsent(session.host, { text: message, title, signal: session.signal });
    intent.consent = (plan) =>
      unlessAborted(session.signal, ask(plan)).then(Boolean, (error) => {
        throw new ParleyError("E_CONFIRMATION_UNAVAILABLE", errorText(error));
      });
  }
  const outcome = (await conversation.deliver(intent)).outcomes[0] as Outcome;
  const { delivery, messageId, code, reason = "" } = outcome;
  if (isAccepted(outcome)) return { status: "sent", messageId };
  const why = conversation.isClosed ? "session_ended" : ((code && CODE_OF[code]) ?? "delivery_failed");
  if (delivery === "unknown")
    return { ...refusal(why, `The message may or may not arrive. ${reason}`), messageId, uncertain: true };
  return refusal(why, conversation.isClosed ? "This session ended before the message was sent." : reason);
}

function refusal(code: ParleyOutboxResultCode, detail: string): Ending {
  return { status: STATUS_OF[code], code, detail };
}

function requestProblem(request: JsonObject): string | undefined {
  if (request.version !== 1) return "version must be 1.";
  const blank = ["extensionId", "extensionName", "to", "message"].find((key) => !isText(request[key]));
  if (blank) return `${blank} must be text that is not blank.`;
  const long = ["requestId", "extensionId", "extensionName"].find(
    (key) => (request[key] as string).length > LIMITS.labelLength,
  );
  return long && `${long} can have at most ${LIMITS.labelLength} characters.`;
}

function requestIdsIn(entries: SessionEntry[]): Set<string> {
  const ids = new Set<string>();
  for (const entry of entries) {
    const data = entry.type === "custom" && entry.customType === ENTRY_TYPE && entry.data;
    if (isObject(data) && data.version === ENTRY_VERSION) ids.add(String(data.requestId));
  }
  return ids;
}

function isText(value: unknown): value is string {
  return typeof value === "string" && /\S/.test(value);
}
