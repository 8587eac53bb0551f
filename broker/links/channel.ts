import type { Clock } from "../../lib/clock.ts";
import { TokenBucket } from "../../lib/token-bucket.ts";
import type { Transport } from "../protocol/types.ts";
import { FRAME_COST, OUTGOING_RATE } from "./limits.ts";
import type { PeerFrame } from "./protocol.ts";

/** The sending half of a link, which keeps count of its rate. */
export class Channel {
  private readonly rate: TokenBucket;
  private isOpen = true;

  constructor(
    clock: Clock,
    private readonly transport: Transport,
  ) {
    this.rate = new TokenBucket(clock, OUTGOING_RATE);
  }

  /** Traffic that can wait should, or the remote broker could take it for a flood. */
  get isBusy(): boolean {
    return this.rate.isEmpty;
  }

  send(frame: PeerFrame): void {
    if (!this.isOpen) return;
    const text = JSON.stringify(frame);
    this.rate.take(text.length + FRAME_COST);
    this.transport.send(text);
  }

  close(): void {
    this.isOpen = false;
    this.transport.close();
  }
}
