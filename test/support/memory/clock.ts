import { setImmediate as promisesSettled } from "node:timers/promises";
import type { Clock } from "../../../lib/clock.ts";

/** Time that moves only when a test moves it. */
export class FakeClock implements Clock {
  /** Add to this to move the wall clock alone, as a sleeping machine or a corrected clock does. */
  epoch = 1_800_000_000_000;
  #elapsed = 0;
  readonly #timers = new Set<{ at: number; call: () => void }>();

  now = (): number => this.epoch + Math.floor(this.#elapsed);
  monotonic = (): number => this.#elapsed;

  after(ms: number, call: () => void): () => void {
    const timer = { at: this.#elapsed + ms, call };
    this.#timers.add(timer);
    return () => this.#timers.delete(timer);
  }

  /** Runs the earliest timer that is due within `ms`, and says whether there was one. */
  runNext(ms: number): boolean {
    let next: { at: number; call: () => void } | undefined;
    for (const timer of this.#timers)
      if (timer.at <= this.#elapsed + ms && timer.at < (next?.at ?? Infinity)) next = timer;
    if (!next) return false;
    this.#timers.delete(next);
    this.#elapsed = Math.max(this.#elapsed, next.at);
    next.call();
    return true;
  }

  /** Runs everything that is due in the next `ms`, and whatever that sets off. */
  async advance(ms = 0): Promise<void> {
    const end = this.#elapsed + ms;
    do await promisesSettled();
    while (this.runNext(end - this.#elapsed));
    this.#elapsed = end;
  }

  /** A view of this clock whose timers die together, as those of a killed process do. */
  forProcess(): Clock & { kill(): void } {
    let alive = true;
    return {
      now: this.now,
      monotonic: this.monotonic,
      after: (ms, call) => this.after(ms, () => alive && call()),
      kill: () => {
        alive = false;
      },
    };
  }
}
