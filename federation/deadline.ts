import type { InspectBrokerOptions } from "./api.d.ts";

const DEFAULT_TIMEOUT_MS = 10_000;
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

export function validLimits({ signal, timeoutMs = DEFAULT_TIMEOUT_MS }: InspectBrokerOptions): boolean {
  const validTimeout = Number.isInteger(timeoutMs) && timeoutMs >= 1 && timeoutMs <= MAX_TIMEOUT_MS;
  return validTimeout && (signal === undefined || signal instanceof AbortSignal);
}

/** The one time limit of an operation, which the caller's signal can cut short. */
export class Deadline {
  /** Why it was cut short. The first cause stands. */
  cause: "E_ABORTED" | "E_TIMEOUT" | undefined;
  private readonly controller = new AbortController();
  private readonly timer: NodeJS.Timeout;
  private readonly caller: AbortSignal | undefined;

  constructor({ signal, timeoutMs = DEFAULT_TIMEOUT_MS }: InspectBrokerOptions) {
    this.timer = setTimeout(() => this.abort("E_TIMEOUT"), timeoutMs);
    this.caller = signal;
    signal?.addEventListener("abort", this.onCallerAbort);
    if (signal?.aborted) this.onCallerAbort();
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  /** With no cause, the operation has failed by itself and whatever else it started should stop. */
  abort(cause?: Deadline["cause"]): void {
    if (this.signal.aborted) return;
    this.cause = cause;
    this.release();
    this.controller.abort();
  }

  release(): void {
    clearTimeout(this.timer);
    this.caller?.removeEventListener("abort", this.onCallerAbort);
  }

  /** Stops waiting for `work` at the deadline, even when the work itself pays no heed to the signal. */
  race<T>(work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      this.signal.addEventListener("abort", reject);
      if (this.signal.aborted) reject(this.signal.reason);
      work.then(resolve, reject).finally(() => this.signal.removeEventListener("abort", reject));
    });
  }

  private readonly onCallerAbort = (): void => this.abort("E_ABORTED");
}

/** Waits for `work` to settle, either way, but for no longer than `ms`. */
export function settledWithin(ms: number, work: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms);
    const done = (): void => {
      clearTimeout(timer);
      resolve();
    };
    work.then(done, done);
  });
}
