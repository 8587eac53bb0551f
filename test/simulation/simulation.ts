import type { Intent } from "../../conversation/intent.ts";
import { Machine } from "./machine.ts";
import type { Random } from "./random.ts";
import { Referee } from "./referee.ts";
import { type Runtime, Session } from "./session.ts";
import type { Stage } from "./stage.ts";

const NAMES = ["ann", "bob", "cat", "dan"];
const STEPS = 70;
const DAY_MS = 25 * 3_600_000;
/** Far longer than a run, so that no timeout hides a stall. */
const NO_TIMEOUT_MS = 7_200_000;

export interface Action {
  weight: number;
  /** Is given a session that is able to act. */
  run(actor: Runtime): unknown;
}

/** One seeded run: sessions act at random under faults, the faults stop, everyone returns, and the referee judges. */
export class Simulation {
  readonly machines: Machine[] = [];
  readonly sessions: Session[] = [];
  protected readonly random: Random;

  constructor(
    readonly stage: Stage,
    readonly referee = new Referee(stage),
  ) {
    this.random = stage.random;
  }

  async run(): Promise<void> {
    const { stage, random } = this;
    this.populate();
    // Each run leaves some actions out, which lets the others reach further.
    const actions = Object.entries(this.actions())
      .map(([name, action]) => ({ name, ...action }))
      .filter(({ name }) => name === "note" || random.chance(0.7));
    const steps = stage.options.steps ?? STEPS;
    const nightAt = random.chance(0.1) ? random.below(steps) : -1;
    for (let step = 0; step < steps; step++) {
      if (step === nightAt) await this.#passDay();
      for (const session of this.sessions) if (!session.retired && random.chance(0.25)) session.start();
      await stage.clock.advance(random.chance(0.4) ? 0 : random.duration(random.chance(0.15) ? 15_000 : 100));
      const actor = random.pick(this.sessions.flatMap(({ awake }) => awake ?? []));
      if (!actor) continue;
      const action = random.weighted(actions);
      stage.log(actor.session.label, `ACTION ${action.name}`);
      stage.count(`action ${action.name}`);
      action.run(actor);
    }
    await this.#settle();
    this.referee.judge();
  }

  /** Both scopes use the same names and IDs, so that only the scope keeps their mail apart. */
  protected populate(): void {
    const machine = new Machine(this.stage);
    this.machines.push(machine);
    for (const scope of this.random.chance(0.3) ? [undefined, "other"] : [undefined]) {
      for (const name of NAMES.slice(0, 2 + this.random.below(3)))
        this.sessions.push(new Session(this.stage, this.referee, { machine, scope, name, id: `id-${name}` }));
    }
  }

  /** Those whom a session might write to. */
  protected peersOf({ seat }: Session): Session[] {
    return this.sessions.filter((other) => other.seat.name !== seat.name);
  }

  protected actions(): Record<string, Action> {
    const { random } = this;
    const brokerOf = ({ session }: Runtime) => session.seat.machine.broker?.process;
    return {
      note: { weight: 25, run: (actor) => this.write(actor, { kind: "note" }) },
      burst: { weight: 3, run: (actor) => this.#burst(actor) },
      ask: { weight: 4, run: (actor) => this.write(actor, { kind: "ask" }) },
      wait: {
        weight: 8,
        run: (actor) =>
          this.write(actor, { kind: "ask", waitMs: random.chance(0.8) ? NO_TIMEOUT_MS : random.duration(20_000) }),
      },
      escape: { weight: 3, run: ({ waits }) => random.pick([...waits.keys()])?.abort() },
      answer: { weight: 10, run: (actor) => this.#answer(actor, 1) },
      endRun: {
        weight: 3,
        run: ({ waits, conversation }) => waits.size === 0 && conversation.runEnded({ finished: true }),
      },
      group: { weight: 3, run: (actor) => this.#group(actor) },
      broadcast: { weight: 2, run: (actor) => actor.send({ kind: "note", to: "everyone" }, this.#namesAround(actor)) },
      cancel: { weight: 6, run: (actor) => this.#amend(actor, "cancel") },
      supersede: { weight: 4, run: (actor) => this.#amend(actor, "supersede") },
      compact: { weight: 5, run: (actor) => actor.compact() },
      getFile: { weight: 3, run: (actor) => actor.getFile() },
      reload: { weight: 3, run: ({ session }) => session.reload() },
      quit: { weight: 3, run: ({ session }) => session.quit() },
      handOver: { weight: 1, run: (actor) => this.#handOver(actor) },
      ...(this.stage.options.only
        ? {}
        : {
            kill: { weight: 2, run: ({ process }) => process.kill() },
            freeze: { weight: 2, run: ({ process }) => process.freeze() },
            killBroker: { weight: 2, run: (actor) => brokerOf(actor)?.kill() },
            freezeBroker: { weight: 1, run: (actor) => brokerOf(actor)?.freeze() },
            stopBroker: { weight: 1, run: ({ session }) => session.seat.machine.stopBroker() },
            fillDisk: { weight: 1, run: ({ session }) => session.seat.machine.fillDisk(random.duration(20_000)) },
          }),
    };
  }

  protected write(actor: Runtime, intent: Omit<Intent, "to" | "text">): void {
    const { name, id } = this.random.pick(this.peersOf(actor.session)).seat;
    void actor.send({ ...intent, to: { to: this.random.chance(0.8) ? name : id } }, [name]);
  }

  /** Ends every fault. */
  protected heal(): void {
    this.stage.calm = true;
    this.stage.log("all", "faults end");
    for (const machine of this.machines) {
      machine.disk.mend();
      machine.broker?.process.thaw();
    }
    for (const { runtime } of this.sessions) runtime?.process.thaw();
  }

  /** Now and then more than a connection keeps in flight. */
  #burst(actor: Runtime): void {
    const { name } = this.random.pick(this.peersOf(actor.session)).seat;
    const count = this.random.chance(0.01) ? 300 : 5;
    for (let sent = 0; sent < count; sent++) void actor.send({ kind: "note", to: { to: name } }, [name]);
  }

  #namesAround({ session }: Runtime): string[] {
    return [session, ...this.peersOf(session)].map(({ seat }) => seat.name);
  }

  #group(actor: Runtime): void {
    const names = [1, 2, 3].map(() => this.random.pick(this.peersOf(actor.session)).seat.name);
    void actor.send({ kind: "note", to: names.map((to) => ({ to })) }, names);
  }

  #answer(actor: Runtime, most: number): void {
    if (actor.waits.size === 0) for (const ask of actor.conversation.pending.slice(0, most)) void actor.reply(ask);
  }

  #amend(actor: Runtime, how: "cancel" | "supersede"): void {
    const own = [...this.referee.fates.values()].filter(({ sender }) => sender === actor.session);
    const fate = this.random.pick(own.slice(-4));
    if (fate && how === "cancel") void actor.cancel(fate.id);
    else if (fate) {
      const name = this.random.pick(fate.meant);
      void actor.send({ kind: "note", to: { to: name }, supersedes: fate.id }, [name]);
    }
  }

  /** A new session, or a fork of this one, takes its name and directory. */
  #handOver({ session, process }: Runtime): void {
    const { stage, random } = this;
    if (session.retired) return;
    const forkedFrom = session.history.hasFile && random.chance(0.4) ? session.history : undefined;
    session.retired = true;
    if (forkedFrom || random.chance(0.5)) void session.quit();
    else process.kill();
    const id = `id-${session.seat.name}${this.sessions.length}`;
    this.sessions.push(new Session(stage, this.referee, { ...session.seat, id }, forkedFrom));
  }

  /** Everyone goes home, the broker exits, and the mail grows old. */
  async #passDay(): Promise<void> {
    const { stage } = this;
    this.heal();
    await stage.clock.advance(1000);
    for (const session of this.sessions) void session.quit();
    await stage.clock.advance(20_000);
    stage.clock.epoch += DAY_MS;
    this.referee.dayPassed();
    stage.log("all", "a day passes");
    stage.calm = false;
  }

  async #settle(): Promise<void> {
    const { stage, sessions } = this;
    this.heal();
    // Those who are away stay away, so no wait may depend on their return.
    await this.#converse(12);
    for (const { runtime, label } of sessions)
      for (const text of runtime?.waits.values() ?? []) stage.violated("stall", `${label} still waits on ${text}`);
    for (const session of sessions.toReversed()) {
      session.start();
      session.awake?.getFile();
    }
    await this.#converse(4);
    for (const session of sessions) void session.quit();
    await stage.clock.advance(1000);
    for (const machine of this.machines) {
      machine.stopBroker();
      const kept = /body-\d+/.exec(machine.disk.text());
      if (kept) stage.violated("kept", `${kept} is on the disk after everyone has taken their mail`);
    }
  }

  async #converse(rounds: number): Promise<void> {
    for (let round = 0; round < rounds; round++) {
      await this.stage.clock.advance(3000);
      for (const { awake } of this.sessions) if (awake) this.#answer(awake, Infinity);
    }
    await this.stage.clock.advance(3000);
  }
}
