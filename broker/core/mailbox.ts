import { LIMITS } from "../protocol/limits.ts";
import type { StoredMessage } from "./stored-message.ts";

const MAX_IN_FLIGHT = 256;
const MAX_IN_FLIGHT_BYTES = 2 * 1024 * 1024;

/** One member's unread mail, in order, and how much of it has been sent to the member's connections. */
export class Mailbox {
  readonly held = new Set<StoredMessage>();
  readonly unsent = new Set<StoredMessage>();
  /** The monotonic time at which the member last released a message. */
  releasedAt = Number.NEGATIVE_INFINITY;
  private bytes = 0;
  /** Sent and not acknowledged, each with the monotonic time that it left. */
  private readonly inFlight = new Map<StoredMessage, number>();
  private inFlightBytes = 0;

  add(message: StoredMessage): void {
    this.held.add(message);
    this.unsent.add(message);
    this.bytes += message.bytes;
  }

  remove(message: StoredMessage): void {
    if (!this.held.delete(message)) return;
    this.bytes -= message.bytes;
    this.unsent.delete(message);
    this.acknowledge(message);
  }

  /** Restores the order of acceptance, after mail has moved here from another member. */
  sort(): void {
    for (const messages of [this.held, this.unsent]) {
      const sorted = [...messages].sort((a, b) => a.sequence - b.sequence);
      messages.clear();
      for (const message of sorted) messages.add(message);
    }
  }

  hasRoomFor(bytes: number): boolean {
    return this.held.size < LIMITS.mailboxMessages && this.bytes + bytes <= LIMITS.mailboxBytes;
  }

  /** Whether a message added now could leave at once. */
  get isClear(): boolean {
    return this.unsent.size === 0 && this.fits(0, 0);
  }

  /** When the oldest unacknowledged message left. */
  get waitingSince(): number | undefined {
    return this.inFlight.values().next().value;
  }

  /** The next messages that have a reader and fit in flight. */
  sendable(hasReader: (message: StoredMessage) => boolean): StoredMessage[] {
    const messages: StoredMessage[] = [];
    let bytes = 0;
    for (const message of this.unsent) {
      if (!this.fits(messages.length, bytes)) break;
      if (!hasReader(message)) continue;
      messages.push(message);
      bytes += message.bytes;
    }
    return messages;
  }

  markSent(message: StoredMessage, at: number): void {
    this.unsent.delete(message);
    this.inFlight.set(message, at);
    this.inFlightBytes += message.bytes;
  }

  acknowledge(message: StoredMessage): void {
    if (this.inFlight.delete(message)) this.inFlightBytes -= message.bytes;
  }

  /** Makes the chosen messages unsent, so that they are offered again. */
  rewind(which: (message: StoredMessage) => boolean): void {
    const unsent = [...this.held].filter((message) => this.unsent.has(message) || which(message));
    this.unsent.clear();
    for (const message of unsent) {
      this.acknowledge(message);
      message.requeue();
      this.unsent.add(message);
    }
  }

  private fits(moreMessages: number, moreBytes: number): boolean {
    return this.inFlight.size + moreMessages < MAX_IN_FLIGHT && this.inFlightBytes + moreBytes < MAX_IN_FLIGHT_BYTES;
  }
}
