/** All that the core knows of federation. `broker/links/` implements it, and is loaded only when it is needed. */

import type { JsonObject } from "../../lib/json.ts";
import type { AskState, Receipt, Refusal, SessionInfo } from "../../types.ts";
import type { Frame, Receiver, Transport } from "../protocol/types.ts";
import type { HOLD } from "./addressing.ts";
import type { Member } from "./member.ts";
import type { Scope } from "./scope.ts";
import type { MessageRecord, StoredMessage } from "./stored-message.ts";

/** It exists only while a send across a link may have an unknown outcome. */
export const DISPATCH_FILE = "federation.dispatch";
/** The frames that make a new connection federation's. */
export const FEDERATION_OPENERS: readonly unknown[] = [
  "broker_list_scopes",
  "bridge_attach",
  "broker_accept_peer",
  "peer_hello",
];

export interface Federation {
  readonly problems: string[];
  /** Takes over a connection from its first frame on. */
  adopt(transport: Transport, opener: JsonObject): Receiver | undefined;
  /** Whether the message left over a link with no known outcome. This outlasts the message store's memory of it. */
  isUncertain(scope: Scope, messageId: string): boolean;
  /** Whether the record of a message written at `sentAt` could have been lost to damage. */
  mayHaveLost(sentAt: number): boolean;
  sweep(): void;
  close(): void;
}

/** The way to a session of another broker. */
export interface RemoteRoute {
  readonly info: SessionInfo;
  /** A short address that is unique to this session. */
  readonly alias: string;
  send(sender: Member, frame: Frame<"send">, checksum: number, answer: Answer): Refusal | typeof HOLD | undefined;
  /** Answers when the letter's result comes. False when none is on its way. */
  awaitResult(letter: StoredMessage, answer: Answer): boolean;
  /** Whether both sessions and both brokers are still the ones that exchanged the letter. */
  canContinue(local: Member, letter: MessageRecord): boolean;
  /** Tells this session where its question stands. */
  tell(ask: MessageRecord, state: AskState): void;
  /** Asks the other broker to follow the waits on from this question, in search of a ring. */
  probe(ask: MessageRecord, token: string, hops: number): void;
  /** False when the request could not be passed on. */
  withdraw(sender: Member, letter: MessageRecord): boolean;
}

export type Answer = (verdict: Receipt) => void;

export const UNCONFIRMED = {
  delivery: "unknown",
  code: "E_DELIVERY_UNKNOWN",
  reason: "The other machine has not confirmed it. It may have arrived, and parley will not send it again.",
} as const satisfies Partial<Receipt>;
