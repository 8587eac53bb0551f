/** Time as an input, so that a simulation can supply its own. */
export interface Clock {
  /** Wall-clock milliseconds: for what is stored or shown. */
  now(): number;
  /** Milliseconds that never jump: for waiting. */
  monotonic(): number;
  /** Returns a function that cancels the call. */
  after(ms: number, call: () => void): () => void;
}

export const systemClock: Clock = {
  now: Date.now,
  monotonic: () => performance.now(),
  after(ms, call) {
    const timer = setTimeout(call, ms);
    return () => clearTimeout(timer);
  },
};

/** A timer that is armed at most once at a time. */
export class Alarm {
  private cancel: (() => void) | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly fire: () => void,
  ) {}

  /** Does nothing when already set, which keeps it cheap on a hot path. */
  set(ms: number): void {
    this.cancel ??= this.clock.after(ms, () => {
      this.cancel = undefined;
      this.fire();
    });
  }

  clear(): void {
    this.cancel?.();
    this.cancel = undefined;
  }
}
