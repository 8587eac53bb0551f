import { crc32 } from "node:zlib";
import { errorText } from "../../lib/text.ts";
import type { Refusal } from "../../types.ts";
import { LIMITS } from "../protocol/limits.ts";
import { sizeRefusal } from "../protocol/message-size.ts";
import { quoteName } from "../protocol/names.ts";
import type { Frame, OutgoingMessage } from "../protocol/types.ts";
import { type Addressed, HOLD, isRefusal } from "./addressing.ts";
import type { Member } from "./member.ts";
import type { Ending } from "./message-store.ts";
import { type Answer, UNCONFIRMED } from "./remote.ts";
import type { Scope } from "./scope.ts";
import type { Crossing, MessageRecord } from "./stored-message.ts";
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
  answer: Answer,
  crossing?: Crossing,
): typeof HOLD | undefined {
  const obstacle = tryToAccept(scope, sender, frame, text, answer, crossing);
  if (obstacle === HOLD) return HOLD;
  if (obstacle) answer({ messageId: frame.message.id, delivery: "failed", ...obstacle });
  return undefined;
}

function tryToAccept(
  scope: Scope,
  sender: Member,
  frame: Frame<"send">,
  text: string,
  answer: Answer,
  crossing: Crossing | undefined,
): Refusal | typeof HOLD | undefined {
  const { message } = frame;
  // A repeat comes first: its target may by now mean somebody else.
  const checksum = crc32(text);
  const mayBeLost = !crossing && scope.host.federation?.mayHaveLost(message.timestamp);
  if (scope.hasAccepted(message.id) || (mayBeLost && !scope.absenceIsProof(sender, message.timestamp))) {
    answerRepeat(scope, sender, message, checksum, answer);
    return undefined;
  }

  const tooLarge = text.length > SURELY_SMALL ? sizeRefusal(message.content) : undefined;
  if (tooLarge) return tooLarge;
  const recipient = findRecipient(scope, sender, frame);
  if (recipient === HOLD || isRefusal(recipient)) return recipient;
  if (recipient.remote)
    return askRefusal(scope, sender, message) ?? recipient.remote.send(sender, frame, checksum, answer);
  const refusal =
    threadRefusal(scope.messages, sender, recipient, message) ??
    askRefusal(scope, sender, message) ??
    offlineRefusal(recipient, frame);
  if (refusal) return refusal;

  // In JSON a raw line break can only be padding, and the journal keeps a record to a line.
  const body = `{"from":${JSON.stringify(sender.party())},"sent":${text.replaceAll("\n", " ")}}`;
  const bytes = Buffer.byteLength(body);
  if (!recipient.mailbox.hasRoomFor(bytes)) {
    return scope.dispatcher.isDraining(recipient) ? HOLD : mailboxFull(recipient);
  }
  if (!scope.host.hasRoomFor(bytes)) return ALL_MAIL_FULL;

  const record: MessageRecord = {
    id: message.id,
    from: sender.id,
    to: recipient.id,
    kind: message.kind,
    checksum,
    acceptedAt: scope.clock.now(),
    answers: message.kind === "answer" ? message.replyTo : undefined,
    open: message.kind === "ask" || undefined,
    remote: crossing,
  };
  const isContact = !message.broadcast && !sender.remote;
  if (isContact) scope.contacts.annotate(record, sender, recipient);
  try {
    scope.dispatcher.store(recipient, record, body, ending(message));
  } catch (error) {
    return { code: "E_STORAGE", reason: `The broker could not store the message: ${errorText(error)}` };
  }
  if (isContact) scope.contacts.establish(record);
  scope.dispatcher.offer(recipient);
  scope.dispatcher.report(scope.letter(record.id), answer);
  if (record.open && message.replyDeadline !== undefined) scope.waits.set(sender, record.id, true);
  return undefined;
}

function answerRepeat(scope: Scope, sender: Member, message: OutgoingMessage, checksum: number, answer: Answer): void {
  const { id: messageId } = message;
  const earlier = scope.messages.find(messageId);
  if (!earlier) answer({ messageId, ...UNCONFIRMED });
  else if (earlier.record.from !== sender.id || earlier.record.checksum !== checksum) {
    // What went over a link under this ID must not come to be taken for a failure.
    const delivery = earlier.record.from === sender.id && earlier.record.remote ? "unknown" : "failed";
    answer({
      messageId,
      delivery,
      code: "E_MESSAGE_ID_REUSE",
      reason: `The ID ${messageId} belongs to another message.`,
    });
  } else {
    if (!message.broadcast) scope.contacts.establish(earlier.record);
    scope.dispatcher.report(earlier, answer);
    if (message.replyDeadline !== undefined) scope.waits.set(sender, messageId, true);
    scope.waits.report(earlier);
  }
}

function findRecipient(scope: Scope, sender: Member, { target, message }: Frame<"send">): Addressed {
  const named = target.to ?? target.id ?? target.cwd ?? target.supervisor;
  if (named !== undefined || message.replyTo === undefined) return scope.addressing.resolve(sender, target);
  const other = counterpart(scope.messages, sender, message);
  return "code" in other ? other : scope.addressing.current(sender, other);
}

function askRefusal(scope: Scope, sender: Member, message: OutgoingMessage): Refusal | undefined {
  if (message.kind !== "ask" || scope.messages.openAsksOf(sender.id).size < LIMITS.openAsksPerSender) return undefined;
  const reason = `This session has ${LIMITS.openAsksPerSender} open questions, which is the limit. Cancel some first.`;
  return { code: "E_MAILBOX_FULL", reason };
}

function offlineRefusal(recipient: Member, { target, message }: Frame<"send">): Refusal | undefined {
  if (recipient.online) return undefined;
  const offline = (why: string): Refusal => ({
    code: "E_TARGET_DISCONNECTED",
    reason: `${quoteName(recipient)} ${why}`,
  });
  if (recipient.role === "transient") return offline("was a one-time command, and has exited.");
  if (target.liveOnly || message.broadcast) return offline("is offline.");
  if (message.kind === "ask" && recipient.role === "session") {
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
