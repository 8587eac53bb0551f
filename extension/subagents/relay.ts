/** Passes on the results and alerts that pi-subagents emits. It waits only 500 ms for a receipt. */

import type { ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";
import { LIFETIMES } from "../../broker/protocol/limits.ts";
import { fallbackAlias, nameKey, unnamedSupervisorTarget } from "../../broker/protocol/names.ts";
import type { Conversation } from "../../conversation/conversation.ts";
import { isAccepted, type Outcome } from "../../conversation/intent.ts";
import { within } from "../../lib/async.ts";
import { putBounded } from "../../lib/bounded-map.ts";
import { digest } from "../../lib/ids.ts";
import { isObject, type JsonObject } from "../../lib/json.ts";
import { errorText } from "../../lib/text.ts";
import type { Incoming } from "../../types.ts";

/** pi-subagents emits the first. */
const SPELLINGS = ["intercom", "parley"];
const NATIVE_ALERT_EVENT = "subagent:control-event";
const RECEIPT_WITHIN_MS = 400;
const REMEMBERED_REQUESTS = 1024;
/** Holds a result from its receipt until it is shown, since pi-subagents drops its own copy. */
const ENTRY_TYPE = "parley_relay";
const ENTRY_VERSION = 1;

type Relay = JsonObject & { to: string; message: string };
type RelayReceipt = { delivered: boolean; error?: string };

/** What relaying uses of a session. */
interface Relayer {
  id: string;
  pi: Pick<ExtensionAPI, "appendEntry">;
  ctx: Pick<ExtensionContext, "sessionManager">;
  host: { cwd: string };
  conversation: Pick<Conversation, "inbox" | "history" | "presence" | "clock" | "deliver" | "cancel" | "newId">;
}

export interface RelayHost {
  session: Relayer | undefined;
  subscribe(event: string, listener: (data: unknown) => void): void;
  answer(event: string, answer: Promise<object>): void;
}

export function serveRelays(runtime: RelayHost): void {
  const shownNatively = new WeakSet<object>();
  const receipts = new Map<string, Promise<RelayReceipt>>();

  // pi-subagents shows an alert itself, unless it comes from a foreground run or is put off.
  runtime.subscribe(NATIVE_ALERT_EVENT, (data) => {
    if (isObject(data) && isObject(data.event) && data.source !== "foreground" && !data.noticeDeferred)
      shownNatively.add(data.event);
  });

  for (const spelling of SPELLINGS) {
    runtime.subscribe(`subagent:control-${spelling}`, (data) => {
      const { session } = runtime;
      if (!session || !isRelay(data)) return;
      if (!isSelf(session, data.to)) void forward(session, data);
      else if (!shownNatively.has(data.event as object))
        session.conversation.inbox.post(asMail(session, "subagent-control", data), { wake: true });
    });
    runtime.subscribe(`subagent:result-${spelling}`, (data) => {
      if (!isRelay(data)) return;
      const { requestId } = data;
      const receipt = receipts.get(requestId as string) ?? passOnResult(runtime.session, data);
      if (typeof requestId !== "string") return;
      putBounded(receipts, requestId, receipt, REMEMBERED_REQUESTS);
      runtime.answer(
        `subagent:result-${spelling}-delivery`,
        receipt.then((outcome) => ({ requestId, ...outcome })),
      );
    });
  }
}

async function passOnResult(session: Relayer | undefined, relay: Relay): Promise<RelayReceipt> {
  if (!session) return { delivered: false, error: "This session is not running." };
  try {
    if (!isSelf(session, relay.to)) return await forwardInTime(session, relay);
    const { inbox, history } = session.conversation;
    const mail = asMail(session, "subagent-result", relay);
    if (!inbox.has(mail.message.id) && !history.tracker.get(mail.message.id)) {
      session.pi.appendEntry(ENTRY_TYPE, { version: ENTRY_VERSION, mail });
      inbox.post(mail, { wake: true });
    }
    return { delivered: true };
  } catch (error) {
    return { delivered: false, error: errorText(error) };
  }
}

/** The inbox passes over those that the model has read. */
export function recoverResults({ ctx, conversation: { inbox, clock } }: Relayer): void {
  for (const entry of ctx.sessionManager.getEntries()) {
    if (entry.type !== "custom" || entry.customType !== ENTRY_TYPE) continue;
    const { version, mail } = entry.data as { version: number; mail: Incoming };
    if (version === ENTRY_VERSION && clock.now() - mail.message.timestamp < LIFETIMES.mailMs)
      inbox.post(mail, { wake: true });
  }
}

async function forward({ conversation }: Relayer, { to, message }: Relay): Promise<Outcome> {
  const { outcomes } = await conversation.deliver({
    kind: "note",
    to: { to: to.trim(), liveOnly: true },
    text: message,
    provenance: { type: "relay" },
  });
  return outcomes[0] as Outcome;
}

async function forwardInTime(session: Relayer, relay: Relay): Promise<RelayReceipt> {
  const { conversation } = session;
  const sending = forward(session, relay);
  const outcome = await within(conversation.clock, RECEIPT_WITHIN_MS, sending);
  if (outcome && isAccepted(outcome)) return { delivered: true };
  // pi-subagents now takes it for undelivered, so it must not turn up as if nothing had happened.
  void sending.then(({ delivery, messageId }) => {
    if (delivery !== "failed" && messageId) void conversation.cancel(messageId);
  });
  return { delivered: false, error: outcome?.reason ?? "The recipient did not confirm it in time." };
}

/** pi-subagents fixes the target at launch, so an earlier name counts: by now it may be another session's. */
function isSelf({ id, ctx: { sessionManager }, conversation: { presence } }: Relayer, to: string): boolean {
  const piId = sessionManager.getSessionId();
  const names = [id, piId, presence.name, fallbackAlias(id), unnamedSupervisorTarget(piId)];
  // With pi-intercom installed, pi-subagents makes an unnamed supervisor's target from that tool's ID.
  if (process.env.PI_INTERCOM_SESSION_ID) names.push(unnamedSupervisorTarget(process.env.PI_INTERCOM_SESSION_ID));
  for (const entry of sessionManager.getEntries()) if (entry.type === "session_info") names.push(entry.name ?? "");
  return names.map(nameKey).includes(nameKey(to));
}

/** The same news gets the same ID, under either spelling and when pi-subagents tries again. */
function asMail({ conversation, host }: Relayer, sender: string, relay: Relay): Incoming {
  const { message, runId, requestId, event } = relay;
  const occasion = runId ?? requestId ?? event ?? conversation.newId();
  const id = digest(JSON.stringify([sender, occasion, message]), 12);
  const timestamp = conversation.clock.now();
  return {
    from: { id: sender, name: sender, cwd: host.cwd },
    message: { id, timestamp, kind: "note", content: { text: message }, provenance: { type: "relay" } },
  };
}

function isRelay(data: unknown): data is Relay {
  return isObject(data) && typeof data.to === "string" && /\S/.test(data.to) && typeof data.message === "string";
}
