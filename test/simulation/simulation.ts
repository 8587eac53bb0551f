import type { Participant } from "./history.ts";
import { Machine } from "./machine.ts";
import type { Random } from "./random.ts";
import { Referee } from "./referee.ts";
import { judgeRest } from "./rest-referee.ts";
import type { Draft } from "./runtime.ts";
import { Script } from "./script.ts";
import { type Habit, type Load, Session } from "./session.ts";
import type { Stage } from "./stage.ts";

const NAMES = ["ann", "bob", "cat", "dan"];
const STEPS = 70;
/** A stall is reported within 10 s of the asked party's last response. */
const REST_MS = 12_000;
/** Far more model requests than the loop guard allows any loop. */
const MAX_REQUESTS_TO_REST = 4000;
const DAY_MS = 25 * 3_600_000;
/** Far longer than a run, so that no timeout hides a stall. */
const NO_TIMEOUT_MS = 7_200_000;

export interface Action {
  weight: number;
  /** Is given a session that is able to act. */
  run(actor: Load): unknown;
}

/** One seeded run: sessions act at random under faults, the faults stop, everyone returns, and the referee judges. */
export class Simulation {
  readonly machines: Machine[] = [];
  readonly sessions: Session[] = [];
  readonly scripts: Script[] = [];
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
    if (!stage.options.only && random.chance(0.08)) this.#formLoop();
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
    if (this.random.chance(0.5))
      this.scripts.push(new Script(this.stage, this.referee, { machine, name: "ci", id: "mailbox-ci" }, "mailbox"));
  }

  /** Those whom a session might write to. */
  protected peersOf({ seat }: Participant): Participant[] {
    return [...this.sessions, ...this.#mailboxes].filter((other) => other.seat.name !== seat.name);
  }

  protected actions(): Record<string, Action> {
    const { random } = this;
    const brokerOf = ({ session }: Load) => session.seat.machine.broker?.process;
    const waitMs = (): number => (random.chance(0.8) ? NO_TIMEOUT_MS : random.duration(20_000));
    const log = (): Draft["attachments"] => [{ type: "file", name: "log", content: "x".repeat(random.below(9000)) }];
    return {
      note: { weight: 20, run: (actor) => this.write(actor, { kind: "note" }) },
      large: { weight: 3, run: (actor) => this.write(actor, { kind: "note", attachments: log() }) },
      quiet: { weight: 3, run: (actor) => this.write(actor, { kind: "note", urgency: "quiet" }) },
      interrupt: {
        weight: 2,
        run: (actor) => this.write(actor, { kind: "note", urgency: "interrupt", provenance: { type: "person" } }),
      },
      burst: { weight: 3, run: (actor) => this.#burst(actor) },
      ask: { weight: 6, run: (actor) => this.write(actor, { kind: "ask" }) },
      wait: { weight: 8, run: (actor) => this.write(actor, { kind: "ask", waitMs: waitMs() }) },
      groupWait: { weight: 2, run: (actor) => this.#group(actor, { kind: "ask", waitMs: waitMs() }) },
      answer: { weight: 4, run: (actor) => this.#answer(actor, 1) },
      group: { weight: 3, run: (actor) => this.#group(actor, { kind: "note" }) },
      broadcast: { weight: 2, run: (actor) => actor.send({ kind: "note", to: "everyone" }, this.#everyone) },
      cancel: { weight: 6, run: (actor) => this.#amend(actor, "cancel") },
      supersede: { weight: 4, run: (actor) => this.#amend(actor, "supersede") },
      script: { weight: 5, run: (actor) => this.#runScript(actor) },
      inbox: { weight: 3, run: () => this.#mailboxes[0]?.read() },
      prompt: { weight: 3, run: ({ host }) => host.prompt() },
      escape: { weight: 5, run: ({ host }) => host.escape() },
      rewind: { weight: 4, run: ({ host }) => host.rewind() },
      compact: { weight: 5, run: ({ host }) => host.compact() },
      getFile: { weight: 3, run: (actor) => actor.getFile() },
      reload: { weight: 3, run: ({ session }) => session.reload() },
      quit: { weight: 3, run: ({ session }) => session.quit() },
      handOver: { weight: 2, run: (actor) => this.#handOver(actor) },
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

  protected write(actor: Load, intent: Omit<Draft, "to">): void {
    const { name, id } = this.random.pick(this.peersOf(actor.session)).seat;
    actor.send({ ...intent, to: { to: this.random.chance(0.8) ? name : id } }, [name]);
  }

  /** Ends every fault. */
  protected heal(): void {
    this.stage.calm = true;
    this.stage.log("all", "faults end");
    for (const machine of this.machines) {
      machine.disk.mend();
      machine.broker?.process.thaw();
    }
    for (const { load } of this.sessions) load?.process.thaw();
    for (const { processes } of this.scripts) for (const process of processes) process.thaw();
  }

  get #mailboxes(): Script[] {
    return this.scripts.filter(({ role }) => role === "mailbox");
  }

  /** A broadcast reaches a mailbox while its script is running. */
  get #everyone(): string[] {
    return [...this.sessions, ...this.#mailboxes].map(({ seat }) => seat.name);
  }

  /** Gives every model a habit that would keep the sessions talking for ever. */
  #formLoop(): void {
    const names = [...new Set(this.sessions.map(({ seat }) => seat.name))];
    const shape = this.random.pick(["pair", "ring", "broadcast", "questions"] as const);
    this.stage.count(`loop ${shape}`);
    for (const session of this.sessions) {
      const next = names[(names.indexOf(session.seat.name) + 1) % names.length] as string;
      const to = (name: string, kind: "note" | "ask") => [{ draft: { kind, to: { to: name } }, meant: [name] }];
      const habits: Record<typeof shape, Habit> = {
        pair: ([first]) => to(first?.from.name as string, "note"),
        ring: () => to(next, "note"),
        broadcast: () => [{ draft: { kind: "note", to: "everyone" }, meant: this.#everyone }],
        questions: () => to(next, "ask"),
      };
      session.habit = habits[shape];
    }
  }

  /** The mailbox, or a script that runs once, writes to this session. */
  #runScript({ session: { seat } }: Load): void {
    const { stage, random } = this;
    let script = this.#mailboxes[0];
    if (!script || random.chance(0.5)) {
      const id = `script-${this.scripts.length}`;
      script = new Script(stage, this.referee, { ...seat, name: id, id }, "transient");
      this.scripts.push(script);
    }
    const intent = random.chance(0.5) ? { kind: "ask" as const, waitMs: random.duration(20_000) } : undefined;
    script.send({ kind: "note", ...intent, to: { to: seat.name } }, [seat.name]);
  }

  /** Now and then more than a connection keeps in flight. */
  #burst(actor: Load): void {
    const { name } = this.random.pick(this.peersOf(actor.session)).seat;
    const count = this.random.chance(0.01) ? 300 : 5;
    for (let sent = 0; sent < count; sent++) actor.send({ kind: "note", to: { to: name } }, [name]);
  }

  #group(actor: Load, intent: Omit<Draft, "to">): void {
    const names = [1, 2, 3].map(() => this.random.pick(this.peersOf(actor.session)).seat.name);
    actor.send({ ...intent, to: names.map((to) => ({ to })) }, names);
  }

  #answer({ waits, conversation, runtime }: Load, most: number): void {
    if (waits.size === 0) for (const ask of conversation.pending.slice(0, most)) void runtime.reply(ask);
  }

  #amend(actor: Load, how: "cancel" | "supersede"): void {
    const own = [...this.referee.fates.values()].filter(({ sender }) => sender === actor.session);
    const fate = this.random.pick(own.slice(-4));
    if (fate && how === "cancel") void actor.runtime.cancel(fate.id);
    else if (fate) {
      const name = this.random.pick(fate.meant);
      actor.send({ kind: "note", to: { to: name }, supersedes: fate.id }, [name]);
    }
  }

  /** A new session or a fork takes this one's name and directory: in the same terminal, or in another. */
  async #handOver({ session, process, conversation }: Load): Promise<void> {
    const { stage, random } = this;
    if (session.retired) return;
    session.retired = true;
    const forkedFrom = session.history.hasFile && random.chance(0.4) ? session : undefined;
    const handover = random.chance(0.6) ? conversation.handover() : undefined;
    const id = `id-${session.seat.name}${this.sessions.length}`;
    const successor = new Session(stage, this.referee, { ...session.seat, id }, forkedFrom);
    this.sessions.push(successor);
    if (handover) {
      successor.retired = true; // Until it has started, with the handover.
      await session.quit({ returning: true });
      successor.retired = false;
      successor.start(handover);
      return;
    }
    const { history } = successor;
    history.copiedMail = new Set(history.context.flatMap(({ mail }) => mail.map(({ message }) => message.id)));
    if (forkedFrom || random.chance(0.5)) void session.quit();
    else process.kill();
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
    const { stage, sessions, referee } = this;
    this.heal();
    // Those who are away stay away, so no wait may depend on their return.
    if (!(await this.#rest())) return;
    for (const { awake } of sessions) if (awake) judgeRest(stage, [...referee.fates.values()], awake);

    for (const session of sessions.toReversed()) {
      session.habit = undefined;
      session.start();
      session.awake?.getFile();
    }
    await this.#readEverything();
    for (const session of sessions) void session.quit();
    await stage.clock.advance(1000);
    for (const machine of this.machines) {
      machine.stopBroker();
      const found = [...machine.disk.text().matchAll(/("op":"preview"[^\t]*\t)?(body-\d+-é)/g)];
      const kept = found.find(([, isPreview, text]) => !isPreview || !referee.mayBeOpen(text as string))?.[2];
      if (kept) stage.violated("kept", `${kept} is on the disk after everyone has read their mail`);
    }
  }

  /** Lets the models run, and the mailboxes answer, until they have nothing to do. Says whether that came. */
  async #rest(): Promise<boolean> {
    const { stage, referee } = this;
    const limit = referee.requests + MAX_REQUESTS_TO_REST;
    for (let before = -1, quietMs = 0; quietMs < 2 * REST_MS; quietMs += REST_MS / 2) {
      if (referee.requests !== before) quietMs = 0;
      before = referee.requests;
      if (before > limit) {
        stage.violated("loop", `the models have made ${MAX_REQUESTS_TO_REST} requests with nobody typing`);
        return false;
      }
      for (const mailbox of this.#mailboxes) mailbox.read();
      await stage.clock.advance(REST_MS / 2);
    }
    return true;
  }

  /** Each person makes room and types, and every question is answered, until no mail is left. */
  async #readEverything(): Promise<void> {
    const { clock } = this.stage;
    const loads = (): Load[] => this.sessions.flatMap(({ awake }) => awake ?? []);
    const hasMail = ({ conversation }: Load): boolean => !conversation.inbox.isEmpty || conversation.pending.length > 0;
    for (let round = 0; round < 3 || (round < 200 && loads().some(hasMail)); round++) {
      await clock.advance(2500);
      for (const { host, session } of loads()) if (host.tokens > session.window / 3) void host.compact();
      await clock.advance(100);
      for (const load of loads()) {
        if (hasMail(load)) load.host.prompt();
        this.#answer(load, Infinity);
      }
      for (const mailbox of this.#mailboxes) mailbox.read();
    }
    await clock.advance(2500);
  }
}
