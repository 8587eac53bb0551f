import { LIMITS } from "../protocol/limits.ts";
import type { StoredMessage } from "./stored-message.ts";

const MAX_IN_FLIGHT = 256;
const MAX_IN_FLIGHT_BYTES = 2 * 1024 * 1024;

/** One recipient's unreleased mail, in order, and how far the current connection has come through it. */
export class Mailbox {
  readonly held = new Set<StoredMessage>();
  private bytes = 0;
  private readonly unsent = new Set<StoredMessage>();
  /** Sent and not acknowledged, each with the monotonic time that it left. */
  private readonly inFlight = new Map<StoredMessage, number>();
  private inFlightBytes = 0;

  add(letter: StoredMessage): void {
    this.held.add(letter);
    this.unsent.add(letter);
    this.bytes += letter.bytes;
  }

  remove(letter: StoredMessage): void {
    if (!this.held.delete(letter)) return;
    this.bytes -= letter.bytes;
    this.unsent.delete(letter);
    this.acknowledge(letter);
  }

  /** Puts inherited mail where it belongs in the order of acceptance. */
  sort(): void {
    for (const letters of [this.held, this.unsent]) {
      const sorted = [...letters].sort((a, b) => a.sequence - b.sequence);
      letters.clear();
      for (const letter of sorted) letters.add(letter);
    }
  }

  hasRoomFor(bytes: number): boolean {
    return this.held.size < LIMITS.mailboxMessages && this.bytes + bytes <= LIMITS.mailboxBytes;
  }

  get hasUnsent(): boolean {
    return this.unsent.size > 0;
  }

  /** Whether a letter added now would leave at once. */
  get isClear(): boolean {
    return this.unsent.size === 0 && this.fits(0, 0);
  }

  /** When the oldest unacknowledged letter left. */
  get waitingSince(): number | undefined {
    return this.inFlight.values().next().value;
  }

  /** The next letters that fit in flight. */
  sendable(): StoredMessage[] {
    const letters: StoredMessage[] = [];
    let bytes = 0;
    for (const letter of this.unsent) {
      if (!this.fits(letters.length, bytes)) break;
      letters.push(letter);
      bytes += letter.bytes;
    }
    return letters;
  }

  markSent(letter: StoredMessage, at: number): void {
    this.unsent.delete(letter);
    this.inFlight.set(letter, at);
    this.inFlightBytes += letter.bytes;
  }

  acknowledge(letter: StoredMessage): void {
    if (this.inFlight.delete(letter)) this.inFlightBytes -= letter.bytes;
  }

  /** The next connection is offered everything again. */
  rewind(): void {
    this.inFlight.clear();
    this.inFlightBytes = 0;
    this.unsent.clear();
    for (const letter of this.held) {
      letter.stage = undefined;
      this.unsent.add(letter);
    }
  }

  private fits(moreLetters: number, moreBytes: number): boolean {
    return this.inFlight.size + moreLetters < MAX_IN_FLIGHT && this.inFlightBytes + moreBytes < MAX_IN_FLIGHT_BYTES;
  }
}
