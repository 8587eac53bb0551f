import { surplus } from "../../lib/bounded-map.ts";
import type { ParleyError } from "../../types.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { BrokerFrame, Identity, Transport } from "../protocol/types.ts";
import type { MessageRecord } from "./stored-message.ts";

/** How a connection ended. `returning` announced that the same ID is about to register again. */
export type Departure = "quit" | "returning" | "dropped";

export interface MemberConnectionOptions {
  identity: Identity;
  /** The features that both ends support. */
  features: string[];
  /** Its place among all registrations. */
  order: number;
  /** It joined beside the process that holds the ID, and does not speak for the member. */
  isGuest: boolean;
  /** The member did not exist before it. */
  isFirst: boolean;
  /** Tells the client why, and closes the connection. */
  evict(reason: ParleyError): void;
}

/** One registered connection of a member, and the mail that it takes. */
export class MemberConnection {
  readonly consumes: NonNullable<Identity["consumes"]>;
  /** It has left a probe unanswered, and has sent nothing since. */
  isUnresponsive = false;
  /** The questions whose answers and updates go to this connection alone. */
  private readonly claims = new Set<string>();

  constructor(
    private readonly transport: Pick<Transport, "send">,
    readonly options: MemberConnectionOptions,
  ) {
    this.consumes = options.isGuest ? "answers" : (options.identity.consumes ?? "mail");
  }

  get isGuest(): boolean {
    return this.options.isGuest;
  }

  supports(feature: string): boolean {
    return this.options.features.includes(feature);
  }

  send(frame: BrokerFrame): void {
    this.transport.send(JSON.stringify(frame));
  }

  sendText(frame: string): void {
    this.transport.send(frame);
  }

  /** Returns whether the claim is new. */
  claim(questionId: string): boolean {
    if (this.consumes === "nothing" || this.claims.has(questionId)) return false;
    for (const old of surplus(this.claims.add(questionId), LIMITS.openAsksPerSender)) this.claims.delete(old);
    return true;
  }

  hasClaimed(questionId: string | undefined): boolean {
    return questionId !== undefined && this.claims.has(questionId);
  }

  takes({ answers }: Pick<MessageRecord, "answers">): boolean {
    return this.consumes === "mail" || this.hasClaimed(answers);
  }
}
