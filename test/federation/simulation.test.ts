import fc from "fast-check";
import { expect, test } from "vitest";
import { APPEND_FAULTS, type Fault, FRAME_FAULTS, Simulation } from "./simulation.ts";

/** For a longer search: PARLEY_SEED=2 PARLEY_RUNS=5000. */
const { PARLEY_SEED = 1, PARLEY_RUNS = 150 } = process.env;

async function story(faultAt: Simulation["faultAt"]) {
  const simulation = await new Simulation().start();
  simulation.faultAt = faultAt;
  await simulation.relink();
  const note = simulation.send("alpha1", "beta1");
  simulation.send("alpha1", "alpha2");
  simulation.ask("alpha1", "beta1");
  simulation.ask("beta2", "gamma1");
  await simulation.clock.advance(500);
  await simulation.relink();
  simulation.cancel(note);
  simulation.ask("gamma2", "alpha1");
  await simulation.clock.advance(500);
  const counts = { ...simulation.counts };
  const ends = simulation.parcels.map(({ report }) => report?.wait?.end ?? report?.outcomes[0].delivery);
  await simulation.check();
  return { counts, ends };
}

test("with no fault, every note is delivered and every question answered", async () => {
  const { ends, counts } = await story(() => undefined);
  expect(ends.join(" ")).toBe("delivered delivered answered answered delivered delivered answered delivered");
  expect(Math.min(counts.frames, counts.appends)).toBeGreaterThan(30);
});

test.each([
  ...FRAME_FAULTS.map((fault) => [fault, "frames"] as const),
  ...APPEND_FAULTS.map((fault) => [fault, "appends"] as const),
])("the promises hold under '%s' at each of the %s", async (fault, kind) => {
  const { counts } = await story(() => undefined);
  for (let at = 0; at < counts[kind]; at++) {
    await story((point, index) => (point === kind && index === at ? fault : undefined)).catch((error) => {
      error.message = `At number ${at}: ${error.message}`;
      throw error;
    });
  }
});

test("the promises hold under seeded runs of work and faults", async () => {
  const session = fc.constantFrom("alpha1", "alpha2", "beta1", "beta2", "gamma1", "gamma2");
  const step = fc.record({
    action: fc.constantFrom(
      "send",
      "send",
      "send",
      "ask",
      "ask",
      "ask",
      "cancel",
      "relink",
      "relink",
      "redial",
      "reload",
    ),
    from: session,
    to: session,
    pause: fc.constantFrom(0, 0, 1, 5, 60, 1000, 9000),
  });
  const faults = (kinds: readonly Fault[]) =>
    fc.array(fc.tuple(fc.nat(250), fc.constantFrom(...kinds)), { maxLength: 6 });
  const run = fc.record({
    steps: fc.array(step, { maxLength: 60, size: "max" }),
    frames: faults(FRAME_FAULTS),
    appends: faults(APPEND_FAULTS),
  });
  await fc.assert(
    fc.asyncProperty(run, async (plan) => {
      const simulation = await new Simulation().start();
      simulation.faultAt = (point, index) => plan[point].find(([at]) => at === index)?.[1];
      await simulation.relink();
      for (const { action, from, to, pause } of plan.steps) {
        const latest = simulation.parcels.findLast((parcel) => parcel.from === from);
        if (action === "cancel") latest && simulation.cancel(latest);
        else await simulation[action](from, to);
        if (pause > 0) await simulation.clock.advance(pause);
      }
      await simulation.check();
    }),
    { seed: Number(PARLEY_SEED), numRuns: Number(PARLEY_RUNS), endOnFailure: true },
  );
});
