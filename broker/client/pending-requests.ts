import { Alarm, type Clock } from "../../lib/clock.ts";
import type { Refusal } from "../../types.ts";
import { LIMITS } from "../protocol/limits.ts";

const PATIENCE_MS = 10_000;
/** Fewer than the broker remembers for each sender, so that it recognises every one that is sent again. */
const MAX_IN_FLIGHT = LIMITS.routesPerSender / 2;
const MAX_IN_FLIGHT_CHARACTERS = 2 * 1024 * 1024;

/** A message's ID, or a request's number. */
type Key = string | number;

export interface Exchange {
  frame: string;
  answered(answer: never): void;
  /** `transmitted` says whether a broker may have acted on it. */
  abandoned(refusal: Refusal, transmitted: boolean): void;
}

interface Entry {
  key: Key;
  exchange: Exchange;
  since: number;
  transmitted: boolean;
}

/**
 * Sends and requests that have no answer yet. They outlive a connection, and leave again in the same
 * order on the next, so a cancel never overtakes its message.
 */
export class PendingRequests {
  private readonly entries = new Map<Key, Entry>();
  /** Those that the present connection has not carried. */
  private readonly unsent = new Set<Entry>();
  private inFlightCharacters = 0;
  private lastAnswerAt = 0;
  private transmit: ((frame: string) => void) | undefined;
  private readonly timeout: Alarm;

  constructor(private readonly clock: Clock) {
    this.timeout = new Alarm(clock, () => this.abandonOverdue());
  }

  /** The messages that a broker may have, oldest first. */
  get transmittedMessageIds(): string[] {
    return [...this.entries.values()].flatMap(({ key, transmitted }) =>
      transmitted && typeof key === "string" ? key : [],
    );
  }

  has(key: Key): boolean {
    return this.entries.has(key);
  }

  add(key: Key, exchange: Exchange): void {
    const entry = { key, exchange, since: this.clock.monotonic(), transmitted: false };
    this.entries.set(key, entry);
    this.unsent.add(entry);
    this.timeout.set(PATIENCE_MS);
    this.pump();
  }

  answer(key: Key, answer: unknown): void {
    const entry = this.entries.get(key);
    if (!entry) return;
    this.lastAnswerAt = this.clock.monotonic();
    this.remove(entry);
    entry.exchange.answered(answer as never);
    this.pump();
  }

  connected(transmit: (frame: string) => void): void {
    this.transmit = transmit;
    this.pump();
  }

  disconnected(): void {
    this.transmit = undefined;
    this.inFlightCharacters = 0;
    this.unsent.clear();
    for (const entry of this.entries.values()) this.unsent.add(entry);
  }

  abandon(refusal: Refusal, which: (entry: { transmitted: boolean; since: number }) => boolean): void {
    for (const entry of [...this.entries.values()].filter(which)) {
      this.remove(entry);
      entry.exchange.abandoned(refusal, entry.transmitted);
    }
    if (this.entries.size === 0) this.timeout.clear();
  }

  private pump(): void {
    if (!this.transmit || this.unsent.size === 0) return;
    for (const entry of this.unsent) {
      if (this.entries.size - this.unsent.size >= MAX_IN_FLIGHT || this.inFlightCharacters >= MAX_IN_FLIGHT_CHARACTERS)
        return;
      this.unsent.delete(entry);
      this.inFlightCharacters += entry.exchange.frame.length;
      entry.transmitted = true;
      this.transmit(entry.exchange.frame);
    }
  }

  private remove(entry: Entry): void {
    this.entries.delete(entry.key);
    if (!this.unsent.delete(entry)) this.inFlightCharacters -= entry.exchange.frame.length;
  }

  /** A broker that is still answering is only applying back-pressure, so its time starts at its last answer. */
  private abandonOverdue(): void {
    const now = this.clock.monotonic();
    const dueAt = ({ since }: { since: number }): number => Math.max(since, this.lastAnswerAt) + PATIENCE_MS;
    const reason = `The parley broker did not answer within ${PATIENCE_MS / 1000} s.`;
    this.abandon({ code: "E_NOT_CONNECTED", reason }, (entry) => dueAt(entry) <= now);
    const oldest = this.entries.values().next().value;
    if (oldest) this.timeout.set(dueAt(oldest) - now);
    this.pump();
  }
}
