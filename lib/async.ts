/** Ways to stop waiting. Each gives undefined in place of the value, and leaves the work running. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Clock } from "./clock.ts";

const POLL_MS = 10;

export function within<T>(clock: Clock, ms: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(ms, () => resolve(undefined));
    work.then(resolve, reject).then(cancel);
  });
}

export function unlessAborted<T>(signal: AbortSignal | undefined, work: Promise<T>): Promise<T | undefined> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => resolve(undefined);
    signal.addEventListener("abort", abort);
    if (signal.aborted) abort();
    work.then(resolve, reject).then(() => signal.removeEventListener("abort", abort));
  });
}

/** When to give up. With neither, the wait has no end. */
export interface WaitLimits {
  withinMs?: number;
  signal?: AbortSignal;
}

/** Repeats `attempt` until it gives a value. It is always tried once. */
export async function poll<T>(
  attempt: () => T | undefined | Promise<T | undefined>,
  { withinMs = Number.POSITIVE_INFINITY, signal }: WaitLimits,
): Promise<T | undefined> {
  const deadline = performance.now() + withinMs;
  for (;;) {
    const value = await attempt();
    if (value !== undefined || signal?.aborted || performance.now() >= deadline) return value;
    await sleep(POLL_MS);
  }
}
