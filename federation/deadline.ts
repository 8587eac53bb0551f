import { unlessAborted } from "../lib/async.ts";
import type { InspectBrokerOptions } from "./api.d.ts";

const DEFAULT_TIMEOUT_MS = 10_000;
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

export function validLimits({ signal, timeoutMs = DEFAULT_TIMEOUT_MS }: InspectBrokerOptions): boolean {
  const validTimeout = Number.isInteger(timeoutMs) && timeoutMs >= 1 && timeoutMs <= MAX_TIMEOUT_MS;
  return validTimeout && (signal === undefined || signal instanceof AbortSignal);
}

/** The one time limit of an operation, which the caller's signal can cut short. */
export class Deadline {
  /** Why it was aborted. Only the first cause is kept. */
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

  /** Call it with no cause when the operation itself has failed, to stop its other work. */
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

  /** Rejects at the deadline, even when `work` ignores the signal. */
  async race<T>(work: Promise<T>): Promise<T> {
    const value = await unlessAborted(this.signal, work);
    this.signal.throwIfAborted();
    return value as T;
  }

  private readonly onCallerAbort = (): void => this.abort("E_ABORTED");
}
