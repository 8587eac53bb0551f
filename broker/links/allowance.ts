import type { Clock } from "../../lib/clock.ts";
import { FRAME_COST } from "./limits.ts";

/** How much traffic one direction of a link may still carry. */
export class Allowance {
  private left: number;
  private refilledAt: number;

  constructor(
    private readonly clock: Clock,
    private readonly rate: { burst: number; perSecond: number },
  ) {
    this.left = rate.burst;
    this.refilledAt = clock.monotonic();
  }

  get isSpent(): boolean {
    const now = this.clock.monotonic();
    this.left = Math.min(this.rate.burst, this.left + ((now - this.refilledAt) * this.rate.perSecond) / 1000);
    this.refilledAt = now;
    return this.left <= 0;
  }

  charge(frame: string): void {
    this.left -= frame.length + FRAME_COST;
  }
}
