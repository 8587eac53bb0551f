import { expect, test } from "vitest";
import { needsPosix } from "../support/posix.ts";
import { runRound } from "./round.ts";

// `npm run chaos` runs more, and keeps a trace of each round that fails.
test("real Pi processes read every accepted message once, whatever their people do", async () => {
  needsPosix("SIGSTOP");
  const { faults, tally } = await runRound({ seed: 1, messages: 250 });
  expect(faults).toEqual([]);
  expect(tally.read).toBeGreaterThan(200);
  expect(Object.keys(tally).filter((what) => what.startsWith("disturbance")).length).toBeGreaterThan(4);
});
