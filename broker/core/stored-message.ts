import { cut, oneLine } from "../../lib/text.ts";
import type { Incoming, Message, MessageKind, Party, PeerCompaction, Receipt, StopCause } from "../../types.ts";
import type { QuestionStatus } from "../protocol/types.ts";
import type { Place } from "../store/journal.ts";

const PREVIEW_LENGTH = 80;

export type Removal = "cancelled" | "superseded" | "expired";

/** What the journal keeps of a message, apart from its body. */
export interface MessageRecord {
  id: string;
  from: string;
  to: string;
  kind: MessageKind;
  /** The CRC of the sender's frame. It tells a repeat from another message under the same ID. */
  checksum: number;
  acceptedAt: number;
  /** The question that this answer, or this expiry notice, ends. */
  answers?: string;
  /** It was addressed to a name and not to an ID, so it may pass to whoever takes that name later. */
  byName?: boolean;
  /** It may have reached a recipient, so it can no longer be taken back. */
  offered?: boolean;
  possibleRepeat?: boolean;
  /** A question that still waits for its answer. */
  open?: boolean;
  answered?: boolean;
  /** Why the broker closed this question unanswered. */
  final?: QuestionStatus;
  /** The Pi session that read this question, once another has used its recipient's ID. */
  leftIn?: string;
  withdrawn?: boolean;
  /** How it left the mailbox. */
  end?: "released" | Removal;
  /** When it had both left the mailbox and ceased to be open. */
  settledAt?: number;
  /** The sender's compaction generation, when the recipient has not yet seen that one. */
  senderGeneration?: number;
  /** For the sender: the recipient has compacted since they last spoke. */
  peerCompaction?: PeerCompaction;
  remote?: Crossing;
}

export type RemoteOutcome = Pick<Receipt, "delivery" | "queuedBecause" | "resting" | "quiet" | "code" | "reason">;

/** The extra fields of a message that crossed a link. Its record's `id` is then known only to this broker. */
export interface Crossing {
  /** The `oqm1.` identity that both brokers know it by. */
  id: string;
  /** The incarnations of both sessions and both brokers. Without them it cannot be replied to. */
  incarnations?: string;
  /** The remote party's name, for when its link is down. */
  name?: string;
  /** It left from here, so no body is kept. */
  outgoing?: boolean;
  /** What the other broker reported. Until then it is unknown. */
  outcome?: RemoteOutcome;
}

/** The record of any new message: a session's, a notice of the broker's, or one that leaves over a link. */
export function messageRecord(
  { id, kind, replyTo }: Pick<Message, "id" | "kind" | "replyTo">,
  { from, to, checksum, acceptedAt, remote }: Pick<MessageRecord, "from" | "to" | "checksum" | "acceptedAt" | "remote">,
): MessageRecord {
  const answers = kind === "answer" || kind === "expiry" ? replyTo : undefined;
  return { id, from, to, kind, checksum, acceptedAt, answers, open: kind === "ask" || undefined, remote };
}

/** A stored body. `frame` is JSON text with a `message`, and is kept as it arrived to save encoding it again. */
export function messageBody(from: Party, frame: string): string {
  // A raw line break in JSON can only be padding, and the journal keeps one record to a line.
  return `{"from":${JSON.stringify(from)},"sent":${frame.replaceAll("\n", " ")}}`;
}

export function parseBody(body: string): Incoming {
  const { from, sent } = JSON.parse(body) as { from: Party; sent: { message: Message } };
  return { from, message: sent.message };
}

/** The first line that has any text. */
export function previewOf(text: string): string {
  const [line = ""] = /\S.{0,400}/.exec(text) ?? [];
  // A copy, because a slice would keep the whole text in memory.
  return Buffer.from(cut(oneLine(line), PREVIEW_LENGTH)).toString();
}

/** `queued`, `received` and `shown` are in a mailbox. The rest are final, and have no body. */
export type MessageState = "queued" | "received" | "shown" | NonNullable<MessageRecord["end"]>;

/** What the recipient did on arrival, when that was not the usual. */
export type Reception = "resting" | "quiet" | "interrupted";

/** A message that the broker knows. Only `record` and `body` are journaled: a recipient reports the rest again. */
export class StoredMessage {
  readonly bytes: number;
  reception: Reception | undefined;
  /** For a question: the last that the asked party, or its link, reported. */
  progress: QuestionStatus | undefined;
  /** For a question to a remote session: why its broker stopped listing it. */
  absence: StopCause | undefined;
  /** For a question: the status that its asker was last told, as JSON. */
  reported: string | undefined;
  /** For a question: its asker has been told of a deadlock that had no blocking wait to end. */
  deadlockReported = false;
  preview: string | undefined;
  /** Where the journal has `preview`, if it has it apart from the body. Its offset is negative until it is written. */
  previewPlace: Place | undefined;
  private stage: "queued" | "received" | "shown" = "queued";

  constructor(
    readonly record: MessageRecord,
    /** The sender's party and frame as JSON text. */
    public body: string | undefined,
    /** Where the journal has the body. */
    public place: Place | undefined,
    /** Its place in the order of acceptance. */
    readonly sequence: number,
  ) {
    this.bytes = place?.bodyBytes ?? 0;
  }

  get state(): MessageState {
    return this.record.end ?? this.stage;
  }

  get hasStoredPreview(): boolean {
    return (this.previewPlace?.offset ?? -1) >= 0;
  }

  /** Its recipient's process has it. */
  receive(reception?: Reception): void {
    if (this.stage === "queued") this.stage = "received";
    this.reception = reception ?? this.reception;
  }

  /** It is in its recipient's history, unread. */
  show(): void {
    this.stage = "shown";
  }

  /** It is to be offered again, to another connection or another member. */
  requeue(): void {
    this.stage = "queued";
    this.reception = undefined;
  }

  /** It has left its mailbox. */
  finish(end: NonNullable<MessageRecord["end"]>): void {
    if (this.record.open) this.readPreview();
    this.record.end = end;
    this.body = this.place = undefined;
  }

  /** After a restart the preview has to come from the body. */
  readPreview(): string | undefined {
    if (this.body) this.preview ??= previewOf(parseBody(this.body).message.content.text);
    return this.preview;
  }
}
