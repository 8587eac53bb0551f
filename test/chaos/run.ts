/** `npm run chaos`: rounds of real Pi processes under random disturbances. docs/testing.md has the options. */
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { DEFAULT_HOST, findHost, HOSTS } from "../support/hosts.ts";
import { FAULTS } from "./judge.ts";
import { abandonRounds, runRound } from "./round.ts";

const SHOWN_PER_FAULT = 3;

const { values } = parseArgs({
  options: {
    host: { type: "string", default: DEFAULT_HOST },
    seed: { type: "string", default: "1" },
    messages: { type: "string", default: "1000" },
    "per-round": { type: "string", default: "500" },
    jobs: { type: "string", default: "3" },
    extension: { type: "string" },
    basic: { type: "boolean" },
    tally: { type: "boolean" },
    trace: { type: "boolean" },
  },
});

function wholeNumber(name: "seed" | "messages" | "per-round" | "jobs"): number {
  const value = Number(values[name]);
  if (!Number.isInteger(value) || value < 1) throw new Error(`--${name} must be a whole number, from 1.`);
  return value;
}

const hosts = values.host === "all" ? Object.keys(HOSTS) : values.host.split(",");
const [firstSeed, total, jobs] = [wholeNumber("seed"), wholeNumber("messages"), wholeNumber("jobs")];
const messages = Math.min(wholeNumber("per-round"), total);
for (const host of hosts) await findHost(host);

const began = performance.now();
const tally: Record<string, number> = {};
const add = (what: string, times: number): void => {
  tally[what] = (tally[what] ?? 0) + times;
};
let traces: string | undefined;
let [started, running] = [0, 0];

async function play(seed: number, host: string): Promise<void> {
  const trace: string[] = [];
  const extension = values.extension && resolve(values.extension);
  const round = { seed, host, messages, extension, basic: values.basic, log: (line: string) => trace.push(line) };
  const { faults, tally: counts } = await runRound(round).catch((error: Error) => ({
    faults: [{ fault: "crashed" as const, detail: `The round was abandoned: ${error.stack}` }],
    tally: {} as Record<string, number>,
  }));
  for (const [what, times] of Object.entries(counts)) add(what, times);
  console.log(`Seed ${seed} on Pi ${host}: ${counts.accepted ?? 0} accepted, ${faults.length} faults`);
  for (const kind of Object.keys(FAULTS)) {
    const found = faults.filter(({ fault }) => fault === kind);
    add(`fault: ${kind}`, found.length);
    for (const { detail } of found.slice(0, SHOWN_PER_FAULT)) console.log(`  ${kind}: ${detail}`);
  }
  if (faults.length > 0) process.exitCode = 1;
  if (faults.length === 0 && !values.trace) return;
  traces ??= mkdtempSync(join(tmpdir(), "parley-chaos-"));
  const file = join(traces, `${seed}.log`);
  writeFileSync(file, [...trace, ...faults.map(({ fault, detail }) => `FAULT ${fault}: ${detail}`), ""].join("\n"));
  console.log(`  trace: ${file}`);
}

async function work(): Promise<void> {
  while ((tally.accepted ?? 0) + running * messages < total && started * messages < total) {
    const index = started++;
    running++;
    await play(firstSeed + index, hosts[index % hosts.length] as string);
    running--;
  }
}

process.once("SIGINT", () => abandonRounds().then(() => process.exit(130)));
await Promise.all(Array.from({ length: jobs }, work));

const row = (count: number | undefined, what: string): void => console.log(String(count ?? 0).padStart(7), what);
const disturbances = Object.entries(tally).filter(([what]) => what.startsWith("disturbance"));
console.log(`\n${started} rounds in ${((performance.now() - began) / 1000).toFixed(0)} s`);
if (values.tally) for (const what of Object.keys(tally).sort()) row(tally[what], what);
row(tally.accepted, "messages accepted");
row(
  disturbances.reduce((sum, [, times]) => sum + times, 0),
  "disturbances",
);
row(tally["questions judged at rest"], "questions judged at rest");
for (const [fault, meaning] of Object.entries(FAULTS)) row(tally[`fault: ${fault}`], `${fault}: ${meaning}`);
