import { expect, test } from "vitest";
import { runSeed, runSeeds } from "./seeds.ts";

/** A run that reaches none of these proves little. */
const EXPECTED = [
  ...["in an append", "after an append", "before a rewrite", "before reading a frame", "before sending a frame"].map(
    (moment) => `broker kill ${moment}`,
  ),
  ...["before a history write", "after a history write"].map((moment) => `session kill ${moment}`),
  ...["delivered", "queued", "failed", "unknown"].map((delivery) => `reported ${delivery}`),
  ...["answered", "ring", "away", "aborted", "timeout", "stalled", "yielded"].map((end) => `wait ${end}`),
  ...["answer", "withdrawal", "expiry", "as a possible repeat"].map((kind) => `shown ${kind}`),
  "cancel removed_from_mailbox",
  "compaction notice",
  "idle exit",
  ...["wake", "steer", "quiet"].map((how) => `present ${how}`),
  ...["failed", "aborted"].map((end) => `response ${end}`),
  ...["pair", "ring", "broadcast", "questions"].map((shape) => `loop ${shape}`),
  "script kill before sending a frame",
  "event lost",
  "batch lost",
  "interrupt",
  "person told",
  "shown again after a rewind or a compaction",
  "question judged at rest",
];

test("the delivery promise holds under random faults", async () => {
  const { failures, tally } = await runSeeds(1, 200);
  expect(failures).toEqual([]);
  expect(EXPECTED.filter((what) => !tally[what])).toEqual([]);
}, 300_000);

test.each(["kill", "drop", "freeze"] as const)("it holds with a %s at each point of one run in turn", async (fault) => {
  const run = (point: number) => runSeed(3, { steps: 35, only: { point, fault } });
  const { points } = await run(Infinity);
  expect(points).toBeGreaterThan(100);
  for (let point = 1; point <= points; point++) expect((await run(point)).violations, `point ${point}`).toEqual([]);
});

test("a seed replays exactly", async () => {
  const traces: string[][] = [[], []];
  for (const lines of traces) await runSeed(7, { trace: (line) => lines.push(line) });
  expect(traces[0].length).toBeGreaterThan(100);
  expect(traces[1]).toEqual(traces[0]);
});
