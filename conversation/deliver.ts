import type { OutgoingMessage } from "../broker/protocol/types.ts";
import { unlessAborted, within } from "../lib/async.ts";
import { ParleyError, type Receipt, refusalOf } from "../types.ts";
import type { Conversation } from "./conversation.ts";
import { type Intent, intentRefusal, isAccepted, type Outcome, type Report, targetLabel } from "./intent.ts";
import { type Recipient, type Recipients, resolveRecipients, soleRecipient } from "./recipients.ts";
import { preview } from "./text/peer-text.ts";

/** How long a caller that has stopped waiting still waits to hear what happened. */
const LAST_WORD_MS = 1000;

interface Outgoing extends Recipient {
  message: OutgoingMessage;
}

/** The one way to send: check, resolve and pin, consent, launch, mint, record, transmit, record. Never rejects. */
export async function deliver(conversation: Conversation, intent: Intent): Promise<Report> {
  let audience: Recipients | undefined;
  let parcels: Outgoing[];
  try {
    const refusal = intentRefusal(intent);
    if (refusal) throw new ParleyError(refusal.code, refusal.reason);
    const sole = soleRecipient(intent);
    audience = sole ? { members: [sole], duplicates: 0 } : await resolveRecipients(conversation, intent);
    if (intent.signal?.aborted && !audience.launch?.problem)
      throw new ParleyError("E_CANCELLED", "The call was interrupted first.");
    parcels = pack(
      conversation,
      intent,
      audience.members.filter((member) => "target" in member),
    );
  } catch (error) {
    const refused: Outcome = { to: targetLabel(intent.to), delivery: "failed", ...refusalOf(error, "E_STORAGE") };
    return { outcomes: [refused], duplicates: 0, launch: audience?.launch };
  }

  const { members, duplicates, launch } = audience;
  const { verdicts, wait, cancellation } = await dispatch(conversation, intent, parcels);
  let next = 0;
  const outcomes = members.map((member) =>
    "target" in member ? { to: member.label, ...(verdicts[next++] as Receipt) } : member,
  );
  return { outcomes, duplicates, launch, wait, cancellation };
}

/** The IDs are in the history before they leave, so that a restart can look them up. */
function pack({ clock, history, newId, isClosed }: Conversation, intent: Intent, recipients: Recipient[]): Outgoing[] {
  if (isClosed) throw new ParleyError("E_NOT_CONNECTED", "This session has ended.");
  const { kind, text, attachments, replyTo, supersedes, retryOf, provenance, waitMs } = intent;
  const timestamp = clock.now();
  const parcels = recipients.map(
    ({ label, target }): Outgoing => ({
      label,
      target,
      message: {
        id: newId(),
        timestamp,
        kind,
        content: { text, attachments },
        replyTo,
        supersedes,
        retryOf,
        provenance,
        replyDeadline: waitMs === undefined ? undefined : timestamp + waitMs,
        broadcast: intent.to === "everyone" || undefined,
      },
    }),
  );
  const start = preview(text);
  const messages = parcels.map(({ label, message }) => ({
    messageId: message.id,
    kind,
    to: label,
    sentAt: timestamp,
    preview: start,
    replyTo,
    supersedes,
  }));
  if (messages.length > 0) history.record({ type: "sent", messages });
  return parcels;
}

async function dispatch(
  conversation: Conversation,
  intent: Intent,
  parcels: Outgoing[],
): Promise<{ verdicts: Receipt[] } & Pick<Report, "wait" | "cancellation">> {
  const { asks, client, clock } = conversation;
  const { waitMs, signal } = intent;
  const askId = parcels[0]?.message.id;
  if (waitMs === undefined || askId === undefined) {
    const settling = transmit(conversation, intent, parcels);
    const verdicts = (await unlessAborted(signal, settling)) ?? (await within(clock, LAST_WORD_MS, settling));
    return { verdicts: verdicts ?? parcels.map(stillUnknown) };
  }

  const waiting = asks.wait(askId, { timeoutMs: waitMs, signal, onChange: intent.onAskChange });
  const settling = transmit(conversation, intent, parcels);
  const wait = await waiting;
  const withdrawing = wait.end === "aborted" ? within(clock, LAST_WORD_MS, conversation.cancel(askId)) : undefined;
  const verdicts = await (client.awaitsVerdict(askId) ? within(clock, LAST_WORD_MS, settling) : settling);
  const cancellation = withdrawing && ((await withdrawing)?.cancellation ?? "unknown");
  return { verdicts: verdicts ?? parcels.map(stillUnknown), wait, cancellation };
}

async function transmit(
  conversation: Conversation,
  { kind, supersedes }: Intent,
  parcels: Outgoing[],
): Promise<Receipt[]> {
  const { client, asks, wakePolicy } = conversation;
  const verdicts = await Promise.all(parcels.map(({ target, message }) => client.send(target, message)));
  conversation.recordVerdicts(verdicts);
  for (const verdict of verdicts) {
    wakePolicy.messaged(kind, verdict.recipient);
    if (supersedes && isAccepted(verdict)) asks.end(supersedes, { end: "superseded" });
    // It may have closed the earlier question, and then nothing else would end the wait on that.
    if (supersedes && verdict.delivery === "unknown") asks.end(supersedes, { end: "aborted" });
    if (kind !== "ask") continue;
    if (verdict.delivery === "failed") asks.end(verdict.messageId, { end: "failed" });
    // Its verdict may yet come, and be a refusal that nobody is listening for.
    if (verdict.delivery === "unknown") asks.restate(verdict.messageId);
  }
  return verdicts;
}

function stillUnknown({ message }: Outgoing): Receipt {
  return {
    messageId: message.id,
    delivery: "unknown",
    code: "E_DELIVERY_UNKNOWN",
    reason: "The call ended before the broker had answered.",
  };
}
