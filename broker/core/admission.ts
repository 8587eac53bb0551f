import { crc32 } from "node:zlib";
import type { Clock } from "../../lib/clock.ts";
import type { Refusal } from "../../types.ts";
import { LIMITS } from "../protocol/limits.ts";
import { sizeRefusal } from "../protocol/message-size.ts";
import { quoteName } from "../protocol/names.ts";
import type { Frame, OutgoingMessage } from "../protocol/types.ts";
import { type Addressed, type Addressing, isRefusal } from "./addressing.ts";
import type { CompactionNotices } from "./compaction-notices.ts";
import type { Dispatcher } from "./dispatcher.ts";
import { storageRefusal } from "./failures.ts";
import { HOLD, type Hold } from "./hold.ts";
import type { Lookups } from "./lookups.ts";
import type { Member, Respond } from "./member.ts";
import type { MemberConnection } from "./member-connection.ts";
import type { Ending, MessageStore } from "./message-store.ts";
import type { Questions } from "./questions.ts";
import { UNCONFIRMED } from "./remote.ts";
import {
  type Crossing,
  type MessageRecord,
  messageBody,
  messageRecord,
  previewOf,
  type StoredMessage,
} from "./stored-message.ts";
import { counterpart, isPersonsReply, threadRefusal } from "./threads.ts";

/** Below this length a frame cannot hold an oversized message, so its bytes need no counting. */
const SURELY_SMALL = LIMITS.messageBytes / 3;

export interface Send {
  sender: Member;
  frame: Frame<"send">;
  /** The frame as it arrived. It is stored and passed on as it is. */
  text: string;
  /** Called once, now or when the recipient has acknowledged. Not called after HOLD. */
  respond: Respond;
  /** Where a local send came from. */
  connection?: MemberConnection;
  /** How a remote send came. */
  crossing?: Crossing;
}

/** Decides each send: a repeat, a refusal, or a new message. */
export class Admission {
  constructor(
    private readonly clock: Clock,
    private readonly messages: MessageStore,
    private readonly addressing: Addressing,
    private readonly lookups: Lookups,
    private readonly dispatcher: Dispatcher,
    private readonly questions: Questions,
    private readonly compactions: CompactionNotices,
  ) {}

  admit(send: Send): Hold | undefined {
    const { sender, frame, text, respond, crossing } = send;
    const { message } = frame;
    const checksum = crc32(text);
    sender.lastActivity = this.clock.now();
    // Look for a repeat first, because its target may by now mean somebody else.
    if (this.lookups.hasAccepted(message.id) || (!crossing && this.lookups.mayHaveCrossed(sender, message.timestamp))) {
      this.answerRepeat(send, checksum);
      return undefined;
    }
    const obstacle = this.accept(send, checksum);
    if (obstacle === HOLD) return HOLD;
    if (obstacle) respond({ messageId: message.id, delivery: "failed", ...obstacle });
    else if (message.kind === "ask") this.follow(send, this.messages.byId.get(message.id) as StoredMessage);
    return undefined;
  }

  private accept(send: Send, checksum: number): Refusal | Hold | undefined {
    const { messages, dispatcher, compactions } = this;
    const { sender, frame, text, respond, crossing } = send;
    const { message, target } = frame;
    const tooLarge = text.length > SURELY_SMALL ? sizeRefusal(message.content) : undefined;
    if (tooLarge) return tooLarge;
    const recipient = this.findRecipient(sender, frame);
    if (recipient === HOLD || isRefusal(recipient)) return recipient;
    if (message.kind === "ask" && messages.askedBy(sender.id).size >= LIMITS.openAsksPerSender)
      return TOO_MANY_QUESTIONS;
    if (recipient.remote) return recipient.remote.send(sender, frame, checksum, respond);

    const acceptedAt = this.clock.now();
    const record = messageRecord(message, {
      from: sender.id,
      to: recipient.id,
      checksum,
      acceptedAt,
      remote: crossing,
    });
    const refusal = threadRefusal(messages, sender, recipient, message) ?? absenceRefusal(recipient, frame, record);
    if (refusal) return refusal;
    const body = messageBody(sender.party(), text);
    const bytes = Buffer.byteLength(body);
    if (!recipient.mailbox.hasRoomFor(bytes)) return dispatcher.isDraining(recipient) ? HOLD : mailboxFull(recipient);
    if (!messages.hasRoomFor(bytes)) return ALL_MAIL_FULL;

    if (this.addressing.isByName(target, recipient)) record.byName = true;
    // The person's answer releases the question, so it must never be taken back unseen.
    if (message.kind === "answer" && isPersonsReply(messages, message)) record.offered = true;
    const isContact = !message.broadcast && !sender.remote;
    if (isContact) compactions.annotate(record, sender, recipient);
    let stored: StoredMessage;
    try {
      stored = dispatcher.store(recipient, record, body, endingOf(message));
    } catch (error) {
      return { code: "E_STORAGE", reason: `The broker could not store the message: ${storageRefusal(error).reason}` };
    }
    if (record.open) stored.preview = previewOf(message.content.text);
    if (isContact) compactions.establish(record);
    dispatcher.offer(recipient);
    dispatcher.report(stored, respond);
    return undefined;
  }

  /** Routes a question's answer to the connection that asked, and starts that connection's wait. */
  private follow({ sender, connection, frame }: Send, question: StoredMessage): void {
    const isBlocking = frame.message.replyDeadline !== undefined;
    if (connection && (isBlocking || connection.consumes === "answers"))
      this.dispatcher.claimAnswer(sender, connection, question.record.id);
    this.questions.asked(sender, question, isBlocking ? connection : undefined);
  }

  private answerRepeat(send: Send, checksum: number): void {
    const { sender, frame, respond, connection } = send;
    const { id: messageId, broadcast, kind, replyDeadline } = frame.message;
    const earlier = this.messages.find(messageId);
    if (!earlier) respond({ messageId, ...UNCONFIRMED });
    else if (earlier.record.from !== sender.id || earlier.record.checksum !== checksum) {
      // An earlier message under this ID may have crossed a link, and must not be taken for a failure.
      const delivery = earlier.record.from === sender.id && earlier.record.remote ? "unknown" : "failed";
      const reason = `The ID ${messageId} belongs to another message.`;
      respond({ messageId, delivery, code: "E_MESSAGE_ID_REUSE", reason });
    } else {
      if (!broadcast) this.compactions.establish(earlier.record);
      this.dispatcher.report(earlier, respond);
      if (kind !== "ask" || !connection) return;
      if (connection.consumes === "answers") this.dispatcher.claimAnswer(sender, connection, messageId);
      this.questions.wait(sender, connection, { messageId, blocking: replyDeadline !== undefined });
    }
  }

  private findRecipient(sender: Member, { target, message }: Frame<"send">): Addressed {
    const named = target.to ?? target.id ?? target.cwd ?? target.supervisor;
    if (named !== undefined || message.replyTo === undefined) return this.addressing.resolve(sender, target);
    const other = counterpart(this.messages, sender, message);
    return "code" in other ? other : this.addressing.current(sender, other, "id");
  }
}

/** Refuses what the recipient's role does not let wait for it. */
function absenceRefusal(
  recipient: Member,
  { target, message }: Frame<"send">,
  record: MessageRecord,
): Refusal | undefined {
  const refuse = (why: string): Refusal => ({
    code: "E_TARGET_DISCONNECTED",
    reason: `${quoteName(recipient)} ${why}`,
  });
  const { keepsMail, askableOffline } = recipient.rules;
  if (!keepsMail && !recipient.hasReaderFor(record)) {
    return refuse(
      recipient.online
        ? "is a one-time command, and takes only the answer to its own question."
        : "was a one-time command, and has exited.",
    );
  }
  if (recipient.online || recipient.role === "person") return undefined;
  if (target.liveOnly || message.broadcast) return refuse("is offline.");
  if (message.kind === "ask" && !askableOffline)
    return refuse("is offline, and questions are not queued. Use send to leave a message, or ask another session.");
  return undefined;
}

function endingOf(message: OutgoingMessage): Ending | undefined {
  if (message.kind === "answer" && message.replyTo) return { id: message.replyTo, as: "answered" };
  return message.supersedes === undefined ? undefined : { id: message.supersedes, as: "superseded" };
}

function mailboxFull(recipient: Member): Refusal {
  return {
    code: "E_MAILBOX_FULL",
    reason: `The mailbox of ${quoteName(recipient)} is full (1,000 unread messages or 32 MiB). Try again once it has caught up.`,
  };
}

const TOO_MANY_QUESTIONS: Refusal = {
  code: "E_MAILBOX_FULL",
  reason: `This session has ${LIMITS.openAsksPerSender} open questions, which is the limit. Cancel some first.`,
};

const ALL_MAIL_FULL: Refusal = {
  code: "E_MAILBOX_FULL",
  reason:
    "The broker holds 256 MiB of unread mail, which is its limit. Resume the sessions that it waits for, or cancel some.",
};
