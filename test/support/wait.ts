import { setTimeout as sleep } from "node:timers/promises";

/** Long enough for a Pi to start on a small machine that is busy with other tests. */
export const PATIENCE_MS = Number(process.env.PARLEY_TEST_PATIENCE_MS ?? 60_000);

type Truthy<T> = Exclude<T, false | 0 | "" | null | undefined>;

/** Polls until `check` gives something truthy, and returns it. `what` completes "Timed out waiting for". */
export async function until<T>(
  check: () => T | Promise<T>,
  what: string | (() => string) = String(check),
  timeoutMs = PATIENCE_MS,
): Promise<Truthy<T>> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const value = await check();
    if (value) return value as Truthy<T>;
    if (performance.now() > deadline) {
      throw new Error(`Timed out waiting for ${typeof what === "string" ? what : what()}`);
    }
    await sleep(25);
  }
}

/** A point where a model or a tool stops until the test lets it go on. */
export class Gate {
  #arrived = false;
  open!: () => void;
  readonly #opened = new Promise<void>((resolve) => {
    this.open = resolve;
  });

  /** Resolves once something has stopped here. */
  async reached(): Promise<void> {
    await until(() => this.#arrived, "something to reach the gate");
  }

  pass(): Promise<void> {
    this.#arrived = true;
    return this.#opened;
  }
}

export function includes(text: string, pattern: string | RegExp): boolean {
  return typeof pattern === "string" ? text.includes(pattern) : pattern.test(text);
}
