/** What the core needs from federation. `broker/links/` implements it, and is loaded only when it is needed. */
import type { JsonObject } from "../../lib/json.ts";
import type { Receipt } from "../../types.ts";
import type { Receiver, Transport } from "../protocol/types.ts";

/** This file exists only while a send across a link may have an unknown outcome. */
export const DISPATCH_FILE = "federation.dispatch";
/** A connection that starts with one of these frames is handed to federation. */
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
  isUncertain(scopeKey: string, messageId: string): boolean;
  /** Whether the record of a message written at `sentAt` could have been lost to damage. */
  mayHaveLost(sentAt: number): boolean;
  sweep(): void;
  close(): void;
}

export const UNCONFIRMED = {
  delivery: "unknown",
  code: "E_DELIVERY_UNKNOWN",
  reason: "The other machine has not confirmed it. It may have arrived, and parley will not send it again.",
} as const satisfies Partial<Receipt>;
