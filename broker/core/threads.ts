import type { Refusal } from "../../types.ts";
import { quoteName } from "../names.ts";
import type { OutgoingMessage } from "../protocol.ts";
import { heirOf } from "./inheritance.ts";
import type { Ledger } from "./ledger.ts";
import type { Member } from "./member.ts";
import { canSee } from "./visibility.ts";

/** The member at the other end of the thread that `message` joins. */
export function counterpart(ledger: Ledger, sender: Member, message: OutgoingMessage): Member | Refusal {
  const route = ledger.find(message.replyTo ?? "")?.record;
  const received = route && sender.continues(route.to);
  const answering = message.kind === "answer";
  if (route && answering && received && route.kind !== "ask") {
    return { code: "E_REPLY_TARGET", reason: `Message ${route.id} is not a question, so it cannot be answered.` };
  }
  const ours = route && (received || (!answering && sender.continues(route.from)));
  const member = ours ? ledger.registry.get(received ? route.from : route.to) : undefined;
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
  ledger: Ledger,
  sender: Member,
  recipient: Member,
  message: OutgoingMessage,
): Refusal | undefined {
  if (message.replyTo !== undefined || message.kind === "answer") {
    const other = counterpart(ledger, sender, message);
    if ("code" in other) return other;
    if (!standsFor(ledger, recipient, other)) {
      return {
        code: "E_REPLY_TARGET",
        reason: `The thread of message ${message.replyTo} is with ${quoteName(other)}, not ${quoteName(recipient)}. Drop replyTo to write to somebody else.`,
      };
    }
  }
  if (message.supersedes !== undefined) {
    const earlier = ledger.letters.get(message.supersedes)?.record;
    if (!earlier || !sender.continues(earlier.from) || !standsFor(ledger, recipient, ledger.registry.get(earlier.to))) {
      return {
        code: "E_SUPERSEDE_TARGET",
        reason: `Message ${message.supersedes} is not a recent one from this session to ${quoteName(recipient)}. Send again without supersedes.`,
      };
    }
  }
  return undefined;
}

function standsFor({ registry }: Ledger, recipient: Member, member: Member | undefined): boolean {
  return member !== undefined && (recipient.continues(member.id) || heirOf(registry, member) === recipient);
}
