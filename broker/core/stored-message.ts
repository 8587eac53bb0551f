import type { AskState, MessageKind, PeerCompaction, Receipt } from "../../types.ts";

export type Removal = "cancelled" | "superseded" | "expired";

/** What the journal keeps of a message, apart from its body. */
export interface MessageRecord {
  id: string;
  from: string;
  to: string;
  kind: MessageKind;
  /** Of the sender's frame, to tell a repeat from another message under the same ID. */
  checksum: number;
  acceptedAt: number;
  /** The ask that this answers. */
  answers?: string;
  /** It may have reached a recipient, so it can no longer be taken back. */
  offered?: boolean;
  possibleRepeat?: boolean;
  /** An ask that still waits for its answer. */
  open?: boolean;
  /** The Pi session that has this ask, once another has used its recipient's ID. */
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

export type RemoteOutcome = Pick<Receipt, "delivery" | "queuedBecause" | "resting" | "code" | "reason">;

/** What a letter has in addition when it crossed a link. Its `id` is then a handle that only this broker knows. */
export interface Crossing {
  /** The `oqm1.` identity that both brokers know it by. */
  id: string;
  /** The incarnations of both sessions and both brokers. Without them it cannot be replied to. */
  incarnations?: string;
  /** It left from here, so no body is kept. */
  outgoing?: boolean;
  /** What the other broker reported. Until then it is unknown. */
  outcome?: RemoteOutcome;
}

export interface StoredMessage {
  readonly record: MessageRecord;
  /** JSON text of the sender's card and frame. Dropped when the letter leaves the mailbox. */
  body: string | undefined;
  readonly bytes: number;
  /** Its place in the order of acceptance. */
  readonly sequence: number;
  /** The recipient's last report. Not journaled: a reconnecting recipient reports again. */
  stage:
    | Extract<AskState, "received" | "shown" | "reminded" | "unanswered" | "away">
    | "resting"
    | "quiet"
    | "interrupted"
    | undefined;
}
