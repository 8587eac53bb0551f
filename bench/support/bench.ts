import { Sandbox } from "../../test/support/sandbox.ts";

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 5);
/** Set BENCH_ONLY to a pattern to run only the rows whose names match it. */
const ONLY = new RegExp(process.env.BENCH_ONLY ?? "", "i");

export type Suite = (bench: Bench) => Promise<void>;
type Round = () => Promise<number> | number;

export interface Row {
  name: string;
  unit: string;
  /** One round's figure. */
  ours: Round;
  /** What it is a ratio to: the floor, or the same work at another size. */
  baseline: Round;
  baselineName?: string;
  atMost?: number;
  atLeast?: number;
}

export class Bench {
  readonly #cleanUps: (() => unknown)[] = [];

  /** A throwaway agent directory. Whatever is started with its `env` ends with the suite. */
  async sandbox(): Promise<Sandbox> {
    const sandbox = await Sandbox.create();
    this.defer(() => sandbox.close());
    return sandbox;
  }

  defer(cleanUp: () => unknown): void {
    this.#cleanUps.push(cleanUp);
  }

  /** For a part of a suite that is slow to set up. Set BENCH_PART to a pattern to run only some. */
  wants(part: string): boolean {
    return new RegExp(process.env.BENCH_PART ?? "", "i").test(part);
  }

  /** Prints the medians of alternating rounds, after one round of each that only warms up. */
  async compare(row: Row): Promise<void> {
    if (!ONLY.test(row.name)) return;
    const rounds: [number, number][] = [];
    for (let round = 0; round <= ROUNDS; round++) rounds.push([await row.ours(), await row.baseline()]);
    const counted = rounds.slice(1);
    this.print(row, median(counted.map(([mine]) => mine)), median(counted.map(([, base]) => base)));
  }

  print(
    { name, unit, baselineName = "floor", atMost, atLeast }: Omit<Row, "ours" | "baseline">,
    mine: number,
    base: number,
  ): void {
    const ratio = mine / base;
    const met = ratio <= (atMost ?? Infinity) && ratio >= (atLeast ?? 0);
    const target = atMost ? `≤ ${atMost}×` : atLeast ? `≥ ${atLeast}×` : "";
    console.log(
      `| ${name} | ${figure(mine)} ${unit} | ${figure(base)} ${unit}, ${baselineName} | ${figure(ratio)}× | ${target}${met ? "" : " missed"} |`,
    );
  }

  /** For a count or a size, which has no rounds and no baseline. */
  report(name: string, value: number, unit: string, atMost?: number): void {
    if (!ONLY.test(name)) return;
    const target = atMost === undefined ? "" : `≤ ${figure(atMost)}${value > atMost ? " missed" : ""}`;
    console.log(`| ${name} | ${figure(value)} ${unit} | | | ${target} |`);
  }

  async close(): Promise<void> {
    for (const cleanUp of this.#cleanUps.splice(0).reverse()) await cleanUp();
  }
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] as number;
}

/** The median milliseconds of `times` calls, one after another. */
export async function timeEach(times: number, work: (index: number) => unknown): Promise<number> {
  const samples: number[] = [];
  for (let index = 0; index < times; index++) {
    const start = performance.now();
    await work(index);
    samples.push(performance.now() - start);
  }
  return median(samples);
}

/** Text of about this many bytes, with the quotes, line breaks and accents that real messages have. */
export function textOf(bytes: number): string {
  const line = 'The café parser rejects "v2" headers; see src/parse.ts, line 114, and tell me what you find.\n';
  return Buffer.alloc(bytes - 2, line).toString();
}

function figure(value: number): string {
  return value.toLocaleString(
    "en",
    Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 },
  );
}
