import type { Refusal } from "../../types.ts";
import { quoteName } from "../protocol/names.ts";
import type { OutgoingMessage } from "../protocol/types.ts";
import type { Member } from "./member.ts";
import type { MessageStore } from "./message-store.ts";
import { successorOf } from "./succession.ts";
import { canSee } from "./visibility.ts";

/** The member at the other end of the thread that `message` joins. */
export function counterpart(messages: MessageStore, sender: Member, message: OutgoingMessage): Member | Refusal {
  const route = messages.find(message.replyTo ?? "")?.record;
  const received = route && sender.continues(route.to);
  const answering = message.kind === "answer";
  if (route && answering && received && route.kind !== "ask") {
    return { code: "E_REPLY_TARGET", reason: `Message ${route.id} is not a question, so it cannot be answered.` };
  }
  const ours = route && (received || (!answering && sender.continues(route.from)));
  const member = ours ? messages.registry.get(received ? route.from : route.to) : undefined;
  // A question can always be answered, even by a subagent that is no longer advertised.
  if (member && (answering || canSee(sender, member))) return member;
  if (ours && route.remote && !member) {
    const reason = `The other end of message ${route.id} is on another machine, and it has left or its link is down. Nothing is queued across a link.`;
    return { code: "E_TARGET_DISCONNECTED", reason };
  }
  return {
    code: "E_REPLY_TARGET",
    reason: `The thread of message ${message.replyTo} has expired, or is not this session's. Send a new message without replyTo.`,
  };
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
    const earlier = messages.letters.get(message.supersedes)?.record;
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
  return member !== undefined && (recipient.continues(member.id) || successorOf(registry, member) === recipient);
}
