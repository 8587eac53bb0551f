/** Where a question stands, worked out from the present state of the message and of the member that was asked. */
import type { StopCause } from "../../types.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { QuestionStatus } from "../protocol/types.ts";
import type { Member } from "./member.ts";
import type { MessageStore } from "./message-store.ts";
import type { StoredMessage } from "./stored-message.ts";
import { canSee } from "./visibility.ts";
import { targetOf } from "./waits.ts";

/** The status of an open question, as `observer` may see it. */
export function statusOf(messages: MessageStore, question: StoredMessage, observer: Member): QuestionStatus {
  const { record, progress, state } = question;
  const asked = messages.registry.get(record.to);
  if (!asked) return { state: "away", cause: question.absence ?? (record.remote ? "link_down" : "quit") };
  if (asked.role === "person") return { state: "waiting", waitingFor: "person" };
  if (asked.state === "gone" && !asked.rules.askableOffline) return { state: "away", cause: causeOfLeaving(asked) };
  if (progress && (asked.remote || progress.state === "unanswered")) return progress;
  if (!progress && record.leftIn !== undefined && record.leftIn !== asked.record.identity.piSessionId)
    return { state: "away", cause: "replaced" };
  if (asked.holder?.isUnresponsive) return { state: "unanswered", cause: "unresponsive" };
  if (asked.waits.size > 0 || progress?.waitingFor === "colleague") return waitingStatus(messages, asked, observer);
  if (asked.presence?.waitingFor === "person") return { state: "waiting", waitingFor: "person" };
  return progress ?? { state: state === "queued" || state === "received" ? state : "shown" };
}

/** Why nobody can answer an open question any more, if that is so. */
export function finalCause(
  { registry }: MessageStore,
  { record, body, absence }: StoredMessage,
): StopCause | undefined {
  const asked = registry.get(record.to);
  if (!record.remote?.outgoing) {
    if (asked?.state !== "gone") return undefined;
    // An unread question can still pass to a successor, even from a session that cannot be resumed.
    const isLost = !asked.rules.keepsMail || (asked.record.identity.ephemeral && body === undefined);
    return isLost ? causeOfLeaving(asked) : undefined;
  }
  // A thread across a link ends with the runtime at either end.
  if (!asked) return absence === "quit" || absence === "replaced" ? absence : undefined;
  const asker = registry.get(record.from);
  return asker && !asked.remote?.canContinue(asker, record) ? "replaced" : undefined;
}

/** Keeps a cause only with `unanswered`, and a party only with `waiting`. */
export function reportedStatus({ state, cause, waitingFor, waitingOn }: QuestionStatus): QuestionStatus {
  if (state === "waiting") return { state, waitingFor, waitingOn };
  return state === "unanswered" || state === "away" ? { state, cause } : { state };
}

function causeOfLeaving(member: Member): StopCause {
  return member.record.leftBecause ?? "quit";
}

function waitingStatus(messages: MessageStore, asked: Member, observer: Member): QuestionStatus {
  const ids = new Set([...asked.waits.values()].map(targetOf));
  for (const { record } of messages.askedBy(asked.id)) ids.add(record.to);
  if (ids.size === 1 && ids.has(messages.registry.person.id)) return { state: "waiting", waitingFor: "person" };
  const waitingOn: string[] = [];
  for (const id of ids) {
    const other = messages.registry.get(id);
    // A link never learns of the sessions behind another link.
    const isVisible = other && canSee(observer, other) && (!observer.remote || !other.remote || other === observer);
    if (isVisible && waitingOn.push(other.name) === LIMITS.waitingOnNames) break;
  }
  return { state: "waiting", waitingFor: "colleague", waitingOn };
}
