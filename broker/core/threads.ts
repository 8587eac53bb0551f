import type { Refusal } from "../../types.ts";
import { quoteName } from "../protocol/names.ts";
import type { OutgoingMessage } from "../protocol/types.ts";
import { SELF_TARGET } from "./addressing.ts";
import type { Member } from "./member.ts";
import type { MessageStore } from "./message-store.ts";
import type { MessageRecord } from "./stored-message.ts";
import { successorOf } from "./succession.ts";
import { canSee } from "./visibility.ts";

/** Whether the person typed `message` in reply to their own mail. Any member may carry such a reply. */
export function isPersonsReply(messages: MessageStore, { replyTo = "", provenance }: OutgoingMessage): boolean {
  const isTyped = provenance?.type === "person" && provenance.typedIn !== undefined;
  return isTyped && messages.byId.get(replyTo)?.record.to === messages.registry.person.id;
}

/** The member at the other end of the thread that `message` joins. */
export function counterpart(messages: MessageStore, sender: Member, message: OutgoingMessage): Member | Refusal {
  const earlier = messages.find(message.replyTo ?? "")?.record;
  const byPerson = isPersonsReply(messages, message);
  const received = earlier && (byPerson || sender.continues(earlier.to));
  const answering = message.kind === "answer";
  const refusal = earlier && answering ? answerRefusal(earlier, received, messages.registry.person.id) : undefined;
  if (refusal) return { code: "E_REPLY_TARGET", reason: refusal };
  const ours = earlier && (received || (!answering && sender.continues(earlier.from)));
  const member = ours ? messages.registry.get(received ? earlier.from : earlier.to) : undefined;
  if (member === sender && !byPerson) return SELF_TARGET;
  // A question can always be answered, even by a subagent that is no longer advertised.
  if (member && (answering || byPerson || canSee(sender, member))) return member;
  if (ours && earlier.remote && !member) {
    const reason = `The other end of message ${earlier.id} is on another machine, and it has left or its link is down. Nothing is queued across a link.`;
    return { code: "E_TARGET_DISCONNECTED", reason };
  }
  return {
    code: "E_REPLY_TARGET",
    reason: `The thread of message ${message.replyTo} has expired, or is not this session's. Send a new message without replyTo.`,
  };
}

function answerRefusal(question: MessageRecord, received: boolean | undefined, personId: string): string | undefined {
  const { id, kind, to, open, answered } = question;
  if (received && kind !== "ask") return `Message ${id} is not a question, so it cannot be answered.`;
  if (to !== personId) return undefined;
  if (!received) return `Message ${id} is for the user, who answers it with Alt+M or "pi-parley answer".`;
  return open
    ? undefined
    : `Question ${id} has ${answered ? "already been answered" : "been withdrawn, or has expired"}.`;
}

/** Refuses a message that would carry a thread, or replace a message, across two recipients. */
export function threadRefusal(
  messages: MessageStore,
  sender: Member,
  recipient: Member,
  message: OutgoingMessage,
): Refusal | undefined {
  if (message.replyTo !== undefined || message.kind === "answer") {
    const other = counterpart(messages, sender, message);
    if ("code" in other) return other;
    if (!standsFor(messages, recipient, other)) {
      return {
        code: "E_REPLY_TARGET",
        reason: `The thread of message ${message.replyTo} is with ${quoteName(other)}, not ${quoteName(recipient)}. Drop replyTo to write to somebody else.`,
      };
    }
  }
  if (message.supersedes !== undefined) {
    const earlier = messages.byId.get(message.supersedes)?.record;
    if (
      !earlier ||
      !sender.continues(earlier.from) ||
      !standsFor(messages, recipient, messages.registry.get(earlier.to))
    ) {
      return {
        code: "E_SUPERSEDE_TARGET",
        reason: `Message ${message.supersedes} is not a recent one from this session to ${quoteName(recipient)}. Send again without supersedes.`,
      };
    }
  }
  return undefined;
}

function standsFor({ registry }: MessageStore, recipient: Member, member: Member | undefined): boolean {
  return (
    member !== undefined && (recipient.continues(member.id) || successorOf(registry, member, "name") === recipient)
  );
}
