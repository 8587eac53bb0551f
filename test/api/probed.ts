import { join } from "node:path";
import { CHECKOUT } from "../support/cache.ts";
import type { Pi } from "../support/rpc.ts";
import type { Json } from "../support/session-file.ts";
import { until } from "../support/wait.ts";

export const PROBE = join(CHECKOUT, "test/api/probe.ts");

/** Everything that the probe in this Pi has reported. */
export function reports(pi: Pi): Json[] {
  return [...pi.stderr.matchAll(/^probe (.*)\n/gm)].map(([, json]) => JSON.parse(json as string));
}

export function reported(pi: Pi, matches: (report: Json) => unknown): Promise<Json> {
  return until(
    () => reports(pi).find(matches),
    () => `${matches}\n${pi.stderr}`,
  );
}

export function emit(pi: Pi, event: string, data: object): Promise<void> {
  return pi.begin(`/emit ${JSON.stringify([event, data])}`);
}
