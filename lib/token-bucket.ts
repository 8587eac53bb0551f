import type { Clock } from "./clock.ts";

/** A rate limit. The bucket starts full, and may go into debt. */
export class TokenBucket {
  private tokens: number;
  private refilledAt: number;

  constructor(
    private readonly clock: Pick<Clock, "monotonic">,
    private readonly rate: { burst: number; perSecond: number },
  ) {
    this.tokens = rate.burst;
    this.refilledAt = clock.monotonic();
  }

  /** Less than one token is left. */
  get isEmpty(): boolean {
    const now = this.clock.monotonic();
    this.tokens = Math.min(this.rate.burst, this.tokens + ((now - this.refilledAt) * this.rate.perSecond) / 1000);
    this.refilledAt = now;
    return this.tokens < 1;
  }

  take(tokens: number): void {
    this.tokens -= tokens;
  }
}
