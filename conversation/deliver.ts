import type { ParleyClient } from "../broker/client.ts";
import type { OutgoingMessage } from "../broker/protocol/types.ts";
import type { ConversationHistory } from "../conversation-history.ts";
import { unlessAborted, within } from "../lib/async.ts";
import type { LaunchContext } from "../project-agent.ts";
import { type Cancellation, ParleyError, type Receipt, refusalOf } from "../types.ts";
import type { Asks } from "./asks.ts";
import { type Intent, intentRefusal, isAccepted, type Outcome, type Report, targetLabel } from "./intent.ts";
import type { LoopGuard } from "./loop-guard.ts";
import type { OwedQuestions } from "./owed-questions.ts";
import { type Recipient, type Recipients, resolveRecipients, soleRecipient } from "./recipients.ts";
import type { SentMail } from "./sent-mail.ts";
import { preview } from "./text/peer-text.ts";
import type { WaitEnd } from "./waits.ts";

/** How long a caller that has stopped waiting still waits for the receipt. */
const LAST_WORD_MS = 1000;

/** What sending uses of a participant. */
export interface Sender extends LaunchContext {
  client: LaunchContext["client"] & Pick<ParleyClient, "send" | "awaitsReceipt">;
  history: Pick<ConversationHistory, "record">;
  asks: Pick<Asks, "wait" | "close" | "restate">;
  sentMail: Pick<SentMail, "record" | "cancel">;
  questions: Pick<OwedQuestions, "noteSentTo">;
  loopGuard: Pick<LoopGuard, "stamp">;
  newId(): string;
}

interface Outgoing extends Recipient {
  message: OutgoingMessage;
}

interface Dispatched {
  receipt: Receipt;
  wait?: WaitEnd;
  cancellation?: Cancellation;
}

/** The one way to send: check, resolve, get consent, launch, record, transmit and wait. Never rejects. */
export async function deliver(sender: Sender, intent: Intent): Promise<Report> {
  let recipients: Recipients | undefined;
  let outgoing: Outgoing[];
  try {
    const refusal = intentRefusal(intent);
    if (refusal) throw new ParleyError(refusal.code, refusal.reason);
    const sole = soleRecipient(intent);
    recipients = sole ? { members: [sole], duplicates: 0 } : await resolveRecipients(sender, intent);
    if (intent.signal?.aborted && !recipients.launch?.problem)
      throw new ParleyError("E_CANCELLED", "The call was interrupted first.");
    const resolved = recipients.members.filter((member) => "target" in member);
    outgoing = record(sender, intent, resolved);
  } catch (error) {
    const refused: Outcome = { to: targetLabel(intent.to), delivery: "failed", ...refusalOf(error, "E_STORAGE") };
    return { outcomes: [refused], duplicates: 0, launch: recipients?.launch };
  }

  const { members, duplicates, launch } = recipients;
  const dispatched = await dispatch(sender, intent, outgoing);
  let next = 0;
  const results = members.map((member) => {
    if (!("target" in member)) return { outcome: member };
    const { receipt, wait } = dispatched[next++] as Dispatched;
    return { outcome: { to: member.label, ...receipt }, wait };
  });
  const report: Report = { outcomes: results.map(({ outcome }) => outcome), duplicates, launch };
  if (intent.waitMs === undefined) return report;
  const cancellations = dispatched.map(({ cancellation }) => cancellation).filter(Boolean);
  report.cancellation = cancellations.includes("unknown") ? "unknown" : cancellations[0];
  if (Array.isArray(intent.to)) report.waits = results.map(({ wait }) => wait);
  else report.wait = results[0]?.wait;
  return report;
}

/** The IDs are in the history before they leave, so that a restart can look them up. */
function record({ clock, history, loopGuard, newId, signal }: Sender, intent: Intent, to: Recipient[]): Outgoing[] {
  if (signal.aborted) throw new ParleyError("E_NOT_CONNECTED", "This session has ended.");
  const { kind, text, attachments, replyTo, supersedes, retryOf, provenance, urgency, waitMs } = intent;
  const timestamp = clock.now();
  const content = { text, attachments };
  const broadcast = intent.to === "everyone" || undefined;
  const replyDeadline = waitMs === undefined ? undefined : timestamp + waitMs;
  // What a person or a program writes starts a new chain.
  const { hops, askHops } = provenance ? {} : loopGuard.stamp();
  const start = preview(text);
  // The fields are written out, because V8 takes microseconds to spread one object into another.
  const outgoing = to.map(
    ({ label, target }): Outgoing => ({
      label,
      target,
      message: {
        id: newId(),
        timestamp,
        kind,
        content,
        replyTo,
        supersedes,
        retryOf,
        provenance,
        urgency,
        broadcast,
        replyDeadline,
        hops,
        askHops,
      },
    }),
  );
  const messages = outgoing.map(({ label, message }) => ({
    messageId: message.id,
    kind,
    to: label,
    sentAt: timestamp,
    preview: start,
    replyTo,
    supersedes,
    provenance,
    urgency,
    broadcast,
  }));
  if (messages.length > 0) history.record({ type: "sent", messages, content });
  return outgoing;
}

async function dispatch(sender: Sender, intent: Intent, outgoing: Outgoing[]): Promise<Dispatched[]> {
  const { asks, client, clock, sentMail } = sender;
  const { waitMs, signal, patient, onAskChange } = intent;
  if (waitMs === undefined) {
    const settling = transmit(sender, intent, outgoing);
    const receipts = (await unlessAborted(signal, settling)) ?? (await within(clock, LAST_WORD_MS, settling));
    return (receipts ?? outgoing.map(stillUnknown)).map((receipt) => ({ receipt }));
  }

  return Promise.all(
    outgoing.map(async (question): Promise<Dispatched> => {
      const { id } = question.message;
      const waiting = asks.wait(id, { timeoutMs: waitMs, signal, patient, onChange: onAskChange });
      const settling = transmit(sender, intent, [question]);
      const wait = await waiting;
      const withdrawing = wait.end === "aborted" ? within(clock, LAST_WORD_MS, sentMail.cancel(id)) : undefined;
      const receipts = await (client.awaitsReceipt(id) ? within(clock, LAST_WORD_MS, settling) : settling);
      const cancellation = withdrawing && ((await withdrawing)?.cancellation ?? "unknown");
      return { receipt: receipts?.[0] ?? stillUnknown(question), wait, cancellation };
    }),
  );
}

async function transmit(sender: Sender, intent: Intent, outgoing: Outgoing[]): Promise<Receipt[]> {
  const { client, asks, questions, sentMail } = sender;
  const { kind, supersedes, to, provenance } = intent;
  const receipts = await Promise.all(outgoing.map(({ target, message }) => client.send(target, message)));
  sentMail.record(receipts);
  for (const receipt of receipts) {
    const { messageId, delivery, recipient } = receipt;
    const isModelsNote = kind === "note" && to !== "everyone" && !provenance;
    if (isModelsNote && recipient && isAccepted(receipt)) questions.noteSentTo(recipient.id);
    if (supersedes && isAccepted(receipt)) asks.close(supersedes, { end: "superseded" });
    // It may have closed the earlier question, and nothing else would then end the wait on that.
    if (supersedes && delivery === "unknown") asks.close(supersedes, { end: "aborted" });
    if (kind !== "ask") continue;
    if (delivery === "failed") asks.close(messageId, { end: "failed" });
    // A refusal may still come after the call has returned, so the broker is asked where the question stands.
    if (delivery === "unknown") asks.restate(messageId);
  }
  return receipts;
}

function stillUnknown({ message }: Outgoing): Receipt {
  return {
    messageId: message.id,
    delivery: "unknown",
    code: "E_DELIVERY_UNKNOWN",
    reason: "The call ended before the broker had answered.",
  };
}
