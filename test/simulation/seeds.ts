import { parseArgs } from "node:util";
import { Simulation } from "./simulation.ts";
import { type RunOptions, Stage } from "./stage.ts";

type Create = (stage: Stage) => { run(): Promise<void> };

const oneBroker: Create = (stage) => new Simulation(stage);
const SHOWN_PER_RULE = 5;

export async function runSeed(seed: number, options: RunOptions = {}, create = oneBroker): Promise<Stage> {
  const stage = new Stage(seed, options);
  await create(stage)
    .run()
    .catch((error) => stage.violated("exception", error.stack));
  return stage;
}

/** Each failure is the first violation of one seed. With `rule`, only the first violation of that rule counts. */
export async function runSeeds(first: number, count: number, create = oneBroker, rule?: string) {
  const failures: { seed: number; violation: string }[] = [];
  const tally: Record<string, number> = {};
  let points = 0;
  for (let seed = first; seed < first + count && !(rule && failures.length > 0); seed++) {
    const stage = await runSeed(seed, {}, create);
    const violation = stage.violations.find((text) => !rule || text.startsWith(`${rule}:`));
    if (violation) failures.push({ seed, violation });
    for (const [what, times] of Object.entries(stage.tally)) tally[what] = (tally[what] ?? 0) + times;
    points += stage.points;
  }
  return { failures, tally, points };
}

/** Takes `[COUNT] [--from SEED] [--find RULE] [--tally]`, or `--seed SEED` to print all that happens in one run. */
export async function commandLine(create = oneBroker): Promise<void> {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      seed: { type: "string" },
      from: { type: "string", default: "1" },
      find: { type: "string" },
      tally: { type: "boolean" },
    },
  });
  const [count, first] = [positionals[0] ?? 1000, values.seed ?? values.from].map(Number) as [number, number];
  if (!Number.isInteger(count) || count < 1 || !Number.isInteger(first))
    throw new Error("The count and the seed must be whole numbers.");
  if (values.seed) {
    const { violations } = await runSeed(first, { trace: console.log }, create);
    process.exitCode = violations.length > 0 ? 1 : 0;
    return;
  }
  const began = performance.now();
  const { failures, tally, points } = await runSeeds(first, count, create, values.find);
  if (values.tally) for (const what of Object.keys(tally).sort()) console.log(String(tally[what]).padStart(9), what);
  const byRule = new Map<string, number>();
  for (const { seed, violation } of failures) {
    const rule = violation.split(":")[0] as string;
    byRule.set(rule, (byRule.get(rule) ?? 0) + 1);
    if ((byRule.get(rule) as number) <= SHOWN_PER_RULE) console.log(`seed ${seed}: ${violation}`);
  }
  const seconds = ((performance.now() - began) / 1000).toFixed(0);
  const broken = [...byRule].map(([rule, seeds]) => `${rule} in ${seeds}`).join(", ");
  if (broken) console.log(`Seeds failed: ${broken}. Replay one with --seed.`);
  else console.log(`${count} seeds passed in ${seconds} s, with ${points} points at which a fault could strike.`);
  process.exitCode = broken ? 1 : 0;
}
