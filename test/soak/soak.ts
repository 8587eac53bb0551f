import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { runtimePaths } from "../../broker/process/paths.ts";
import { Random } from "../simulation/random.ts";
import type { Sandbox } from "../support/sandbox.ts";
import { until } from "../support/wait.ts";
import { audit } from "./audit.ts";
import { Member, residentMb } from "./member.ts";

/** Longer than the broker waits before it calls a recipient silent. */
const MAX_STOP_MS = 4000;
const KILLS_PER_STOP = 5;

export interface Sample {
  brokerMb: number;
  clientMb: number;
  journalMb: number;
}

/** Real client processes that write to each other through a real broker, while signals strike both. */
export class Soak {
  readonly signals = { brokerKills: 0, clientKills: 0, brokerStops: 0, clientStops: 0 };
  readonly #members: Member[];
  readonly #random = new Random(1);
  readonly #paths;
  #target = 0;

  constructor(
    private readonly sandbox: Sandbox,
    clients: number,
  ) {
    this.#paths = runtimePaths(sandbox.agentDir);
    this.#members = Array.from({ length: clients }, (_, index) => new Member(sandbox, `client-${index}`));
  }

  /** Has this many more messages accepted. Each round ends in a sample and, with `kills`, a kill amid the traffic. */
  async send(messages: number, { rounds, kills }: { rounds: number; kills: boolean }): Promise<Sample[]> {
    const members = this.#members;
    await this.#until(() => members.every(({ progress }) => progress.connected), "every client to connect");
    const before = this.#target;
    const samples: Sample[] = [];
    const thaws: Promise<void>[] = [];
    for (let round = 1; round <= rounds; round++) {
      // The quota stays ahead, so that a fault never finds the system at rest.
      this.#target = before + (messages * Math.min(round + 1, rounds)) / rounds;
      for (const member of members) {
        const peers = members.filter((other) => other !== member).map(({ name }) => name);
        member.order({ peers, quota: Math.ceil(this.#target / members.length) });
      }
      await this.#reach(before + (messages * (round - 0.9)) / rounds);
      const broker = await until(() => this.sandbox.brokerPid(), "a broker");
      samples.push(await this.#sample(broker));
      if (!kills) continue;
      if (round % KILLS_PER_STOP === 2) thaws.push(this.#stopOne(broker));
      await this.#killOne(broker, round);
    }
    await Promise.all(thaws);
    await this.#reach(this.#target);
    return samples;
  }

  /** Waits for the last mail to be shown. What is still missing after that counts as lost. */
  async finish() {
    const isComplete = async () => (await sleep(500, audit(this.#members))).faults.lost === 0;
    await until(isComplete).catch(() => {});
    const { log } = this.#paths;
    return { ...audit(this.#members), brokerLog: existsSync(log) ? readFileSync(log, "utf8") : "" };
  }

  #reach(total: number): Promise<unknown> {
    const accepted = () => this.#members.reduce((sum, { progress }) => sum + progress.accepted, 0);
    return this.#until(() => accepted() >= total, `${total} accepted messages`);
  }

  #until(check: () => boolean, what: string): Promise<unknown> {
    return until(() => {
      const dead = this.#members.find(({ hasExited }) => hasExited);
      if (dead) throw new Error(`${dead.name} exited by itself`);
      return check();
    }, what);
  }

  async #killOne(broker: number, round: number): Promise<void> {
    if (round % 2 === 0) {
      this.signals.clientKills++;
      await this.#random.pick(this.#members).killAndResume();
    } else {
      this.signals.brokerKills++;
      process.kill(broker, "SIGKILL");
      await until(() => this.sandbox.brokerPid() !== broker, "the broker to exit");
    }
  }

  async #stopOne(broker: number): Promise<void> {
    const { signals } = this;
    const ms = this.#random.below(MAX_STOP_MS);
    if (signals.brokerStops <= signals.clientStops) {
      signals.brokerStops++;
      process.kill(broker, "SIGSTOP");
      await sleep(ms);
      if (this.sandbox.brokerPid() === broker) process.kill(broker, "SIGCONT");
    } else {
      signals.clientStops++;
      const victim = this.#random.pick(this.#members).process;
      victim.kill("SIGSTOP");
      await sleep(ms);
      victim.kill("SIGCONT");
    }
  }

  async #sample(broker: number): Promise<Sample> {
    const { state } = this.#paths;
    const sizes = readdirSync(state).map((name) => statSync(join(state, name), { throwIfNoEntry: false })?.size ?? 0);
    return {
      brokerMb: await residentMb(broker),
      clientMb: await residentMb(this.#members[0]?.process.pid as number),
      journalMb: sizes.reduce((sum, size) => sum + size, 0) / 2 ** 20,
    };
  }
}
