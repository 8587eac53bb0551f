import { expect, test } from "vitest";
import { runSeed, runSeeds } from "../simulation/seeds.ts";
import { LinkedSimulation } from "./simulation.ts";

const create = (stage) => new LinkedSimulation(stage);

// `npm run simulate:federation -- COUNT` runs more seeds, and `-- --seed N` prints one.
test("three linked brokers keep their promises under seeded faults", async () => {
  const { failures, tally } = await runSeeds(1, 40, create);
  expect(failures).toEqual([]);
  for (const seen of ["shown across a link", "reported unknown", "wait answered", "wait away", "link peer_withdraw"]) {
    expect(tally[seen], seen).toBeGreaterThan(0);
  }
});

test.each(["kill", "drop", "freeze"] as const)("and under one %s at each frame and append of a run", async (fault) => {
  let seed = 1;
  const run = (point: number) => runSeed(seed, { steps: 8, only: { point, fault } }, create);
  const hasRemoteAnswer = ({ tally }) => tally["wait answered"] && tally["link peer_ask_state"];
  while (!hasRemoteAnswer(await run(Infinity))) expect(++seed).toBeLessThan(200);
  const { points } = await run(Infinity);
  for (let point = 1; point <= points; point++) expect((await run(point)).violations, `point ${point}`).toEqual([]);
});
