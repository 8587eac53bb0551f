import { crc32 } from "node:zlib";
import { errorText, type Refusal, type Verdict } from "../../types.ts";
import { LIMITS } from "../limits.ts";
import { sizeRefusal } from "../message-size.ts";
import { quoteName } from "../names.ts";
import type { Frame, OutgoingMessage } from "../protocol.ts";
import { type Addressed, HOLD, isRefusal } from "./addressing.ts";
import type { Ending } from "./ledger.ts";
import type { LetterRecord } from "./letter.ts";
import type { Member } from "./member.ts";
import type { Scope } from "./scope.ts";
import { counterpart, threadRefusal } from "./threads.ts";

/** Below this length a frame cannot hold an oversized message, so its bytes need no counting. */
const SURELY_SMALL = LIMITS.messageBytes / 3;

/**
 * Decides a send. Unless it returns HOLD, `answer` is called once, now or when the recipient has
 * acknowledged. `text` is the frame as it arrived: it is stored and passed on as it is.
 */
export function admit(
  scope: Scope,
  sender: Member,
  frame: Frame<"send">,
  text: string,
  answer: (verdict: Verdict) => void,
): typeof HOLD | undefined {
  const { message } = frame;
  const refuse = (refusal: Refusal): undefined => {
    answer({ messageId: message.id, delivery: "failed", ...refusal });
  };

  // A repeat comes first: its target may by now mean somebody else.
  const checksum = crc32(text);
  const earlier = scope.ledger.letters.get(message.id);
  if (earlier) {
    if (earlier.record.from !== sender.id || earlier.record.checksum !== checksum) {
      return refuse({ code: "E_MESSAGE_ID_REUSE", reason: `The ID ${message.id} belongs to another message.` });
    }
    if (!message.broadcast) scope.contacts.establish(earlier.record);
    scope.courier.report(earlier, answer);
    if (message.replyDeadline !== undefined) scope.waits.set(sender, message.id, true);
    scope.waits.report(earlier);
    return undefined;
  }

  const tooLarge = text.length > SURELY_SMALL ? sizeRefusal(message.content) : undefined;
  if (tooLarge) return refuse(tooLarge);
  const recipient = findRecipient(scope, sender, frame);
  if (recipient === HOLD) return HOLD;
  if (isRefusal(recipient)) return refuse(recipient);
  if (recipient.remote) {
    recipient.remote.send(sender, frame, answer);
    return undefined;
  }
  const refusal =
    threadRefusal(scope.ledger, sender, recipient, message) ?? stateRefusal(scope, sender, recipient, frame);
  if (refusal) return refuse(refusal);

  // In JSON a raw line break can only be padding, and the journal keeps a record to a line.
  const body = `{"from":${JSON.stringify(sender.party())},"sent":${text.replaceAll("\n", " ")}}`;
  const bytes = Buffer.byteLength(body);
  if (!recipient.mailbox.hasRoomFor(bytes)) {
    return scope.courier.isDraining(recipient) ? HOLD : refuse(mailboxFull(recipient));
  }
  if (!scope.host.hasRoomFor(bytes)) return refuse(ALL_MAIL_FULL);

  const record: LetterRecord = {
    id: message.id,
    from: sender.id,
    to: recipient.id,
    kind: message.kind,
    checksum,
    acceptedAt: scope.clock.now(),
    answers: message.kind === "answer" ? message.replyTo : undefined,
    open: message.kind === "ask" || undefined,
  };
  const isContact = !message.broadcast && !sender.remote;
  if (isContact) scope.contacts.annotate(record, sender, recipient);
  try {
    scope.courier.store(recipient, record, body, ending(message));
  } catch (error) {
    return refuse({ code: "E_STORAGE", reason: `The broker could not store the message: ${errorText(error)}` });
  }
  if (isContact) scope.contacts.establish(record);
  scope.courier.offer(recipient);
  scope.courier.report(scope.letter(record.id), answer);
  if (record.open && message.replyDeadline !== undefined) scope.waits.set(sender, record.id, true);
  return undefined;
}

function findRecipient(scope: Scope, sender: Member, { target, message }: Frame<"send">): Addressed {
  const named = target.to ?? target.id ?? target.cwd ?? target.supervisor;
  if (named !== undefined || message.replyTo === undefined) return scope.addressing.resolve(sender, target);
  const other = counterpart(scope.ledger, sender, message);
  return "code" in other ? other : scope.addressing.current(sender, other);
}

function stateRefusal(
  scope: Scope,
  sender: Member,
  recipient: Member,
  { target, message }: Frame<"send">,
): Refusal | undefined {
  const asking = message.kind === "ask";
  if (asking && scope.ledger.openAsksOf(sender.id).size >= LIMITS.openAsksPerSender) {
    const reason = `This session has ${LIMITS.openAsksPerSender} open questions, which is the limit. Cancel some first.`;
    return { code: "E_MAILBOX_FULL", reason };
  }
  if (recipient.online) return undefined;
  const offline = (why: string): Refusal => ({
    code: "E_TARGET_DISCONNECTED",
    reason: `${quoteName(recipient)} ${why}`,
  });
  if (recipient.role === "transient") return offline("was a one-time command, and has exited.");
  if (target.liveOnly || message.broadcast) return offline("is offline.");
  if (asking && recipient.role === "session") {
    return offline("is offline, and questions are not queued. Use send to leave a message, or ask another session.");
  }
  return undefined;
}

function ending(message: OutgoingMessage): Ending | undefined {
  if (message.kind === "answer" && message.replyTo) return { id: message.replyTo, as: "answered" };
  return message.supersedes === undefined ? undefined : { id: message.supersedes, as: "superseded" };
}

function mailboxFull(recipient: Member): Refusal {
  return {
    code: "E_MAILBOX_FULL",
    reason: `The mailbox of ${quoteName(recipient)} is full (1,000 messages or 32 MiB). Try again once it has caught up.`,
  };
}

const ALL_MAIL_FULL: Refusal = {
  code: "E_MAILBOX_FULL",
  reason:
    "The broker holds 256 MiB of unread mail, which is its limit. Resume the sessions that it waits for, or cancel some.",
};
