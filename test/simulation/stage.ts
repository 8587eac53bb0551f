import { FakeClock } from "../support/memory/clock.ts";
import { Random } from "./random.ts";

export type Fault = "kill" | "freeze" | "drop";

export interface RunOptions {
  /** Is given a line for each action, frame, write and fault. */
  trace?(line: string): void;
  steps?: number;
  /** In place of random faults: one, at this point of the run, or with `Infinity` none. */
  only?: { point: number; fault: Fault };
}

/** What all parts of one run share: time, chance, the choice of faults, and the findings. */
export class Stage {
  readonly clock = new FakeClock();
  readonly random: Random;
  readonly violations: string[] = [];
  /** How often each kind of thing happened, which shows that a run that passes was not an empty one. */
  readonly tally: Record<string, number> = {};
  /** No more faults happen. */
  calm = false;
  /** The appends, history writes and frames so far. A fault can strike at each. */
  points = 0;
  readonly #faultRate: number;
  readonly #faults: Fault[];
  readonly #maxLatencyMs: number;
  #ids = 0;

  constructor(
    seed: number,
    readonly options: RunOptions = {},
  ) {
    this.random = new Random(seed);
    this.#faultRate = this.random.pick([0.003, 0.01, 0.03, 0.06]);
    this.#faults = this.random.pick<Fault[]>([
      ["kill"],
      ["kill", "drop"],
      ["kill", "drop", "freeze"],
      ["drop", "freeze"],
    ]);
    this.#maxLatencyMs = this.random.pick([1, 4, 20]);
  }

  /** A clock for pipes: each frame takes its own time, so connections overtake each other. */
  readonly wire = {
    after: (_: number, call: () => void) => this.clock.after(this.random.below(this.#maxLatencyMs), call),
  };

  newId = (): string => `m${++this.#ids}`;

  faultAtNextPoint(): Fault | undefined {
    if (this.calm) return undefined;
    const { only } = this.options;
    this.points++;
    if (only) return only.point === this.points ? only.fault : undefined;
    return this.random.chance(this.#faultRate) ? this.random.pick(this.#faults) : undefined;
  }

  log(who: string, what: string): void {
    this.options.trace?.(`${String(this.clock.monotonic()).padStart(7)} ${who}: ${what}`);
  }

  count(what: string): void {
    this.tally[what] = (this.tally[what] ?? 0) + 1;
  }

  /** `rule` is one word, by which failures are grouped. */
  violated(rule: string, detail: string): void {
    this.violations.push(`${rule}: ${detail}`);
    this.log("VIOLATION", `${rule}: ${detail}`);
  }
}
