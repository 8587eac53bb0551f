import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Random } from "../simulation/random.ts";
import { findHost } from "../support/hosts.ts";
import { ModelServer } from "../support/model.ts";
import { Sandbox } from "../support/sandbox.ts";
import { until } from "../support/wait.ts";
import { disturbances, teamwork, traffic } from "./actions.ts";
import { describe, Judge } from "./judge.ts";
import { ChaosModel, type Question } from "./model.ts";
import { Seat, type Session } from "./seat.ts";

const WINDOWS = [32_000, 64_000, 200_000];
/** The product has 10 s to report a stall. The rest allows for a busy machine. */
const REPORT_MS = 15_000;
const QUIET_MS = 700;
const MAX_NUDGES = 12;

const sandboxes = new Set<Sandbox>();

export interface RoundOptions {
  seed: number;
  /** The version of Pi. Default: the checkout's own. */
  host?: string;
  /** The disturbances end once this many messages have been accepted. */
  messages: number;
  /** The parley extension to load. Default: the checkout's. */
  extension?: string;
  /** Leaves out the calls that the first release lacks. */
  basic?: boolean;
  log?(line: string): void;
}

/** Real Pi processes talk under random disturbances. Then the disturbances end, and the judge decides. */
export async function runRound(options: RoundOptions): Promise<Judge> {
  const sandbox = await Sandbox.create();
  const server = new ModelServer();
  sandboxes.add(sandbox);
  try {
    await server.listen();
    const round = new Round(options, sandbox);
    await round.run(server);
    if (server.errors.length > 0) throw server.errors[0];
    return round.judge;
  } finally {
    await sandbox.close();
    server.close();
    sandboxes.delete(sandbox);
  }
}

/** Ends every process of the rounds under way. A frozen Pi would otherwise outlive an interrupted run. */
export async function abandonRounds(): Promise<void> {
  await Promise.allSettled([...sandboxes].map((sandbox) => sandbox.close()));
}

class Round {
  readonly judge = new Judge((one, other) => this.#ranBeside(one, other));
  readonly #seats: Seat[] = [];
  readonly #began = performance.now();

  constructor(
    private readonly options: RoundOptions,
    private readonly sandbox: Sandbox,
  ) {}

  async run(server: ModelServer): Promise<void> {
    // Sessions hear of each other's changes to a file only inside a repository.
    this.sandbox.write("work/.git/HEAD", "ref: refs/heads/main\n");
    await this.#populate(server, new Random(this.options.seed));
    await this.#eachSeat((seat) => seat.start());
    await this.#eachSeat((seat, index) => this.#disturb(seat, new Random(this.options.seed * 100 + index)));
    this.#log("all", "the disturbances end");
    for (const { model } of this.#seats) {
      model.calm = true;
      model.forgetOrders();
    }
    await this.#judgeQuestions();
    await this.#eachSeat(async (seat) => (await seat.isBusy()) && seat.escape());
    await this.#eachSeat((seat) => this.#readAll(seat));
    await this.#judgeWaking();
    // A session that is opened again may answer an old question, and so write to one that has had its visit.
    for (let accepted = -1; accepted !== this.judge.tally.accepted && this.judge.unread().length > 0;) {
      accepted = this.judge.tally.accepted as number;
      await this.#eachSeat((seat) => this.#revisit(seat));
    }
    this.judge.conclude();
  }

  /** Some rounds have two terminals with one name in one directory. */
  async #populate(server: ModelServer, random: Random): Promise<void> {
    const { sandbox, judge, options } = this;
    const { command } = options.host ? await findHost(options.host) : sandbox.host;
    const questions = new Map<string, Question>();
    const providers: Record<string, object> = {};
    for (const [index, name] of ["ann", "bob", "cat", ...(random.chance(0.3) ? ["cat"] : [])].entries()) {
      const provider = `${name}${index}`;
      const window = index === 0 ? 200_000 : random.pick(WINDOWS);
      const log = (text: string): void => this.#log(provider, text);
      const own = new Random(random.below(2 ** 31));
      const model = new ChaosModel({ name, window, random: own, judge, questions, endsTurns: !options.basic, log });
      providers[provider] = {
        baseUrl: `${server.url}/v1`,
        api: "openai-completions",
        apiKey: server.add(model),
        models: [{ id: "chaos", contextWindow: window }],
      };
      const args = ["--provider", provider, "--model", "chaos"];
      const launch = { command, args, model: false, parley: options.extension } as const;
      this.#seats.push(new Seat({ name, sandbox, model, judge, launch, log }));
    }
    sandbox.write("agent/models.json", { providers });
    const settings = {
      // By default Pi keeps so much that a compaction seldom removes unread mail.
      compaction: random.chance(0.5) ? {} : { keepRecentTokens: 1 },
      retry: { enabled: random.chance(0.5), maxRetries: 2, baseDelayMs: 50 },
    };
    sandbox.settings(settings);
    this.#log("all", JSON.stringify(settings));
  }

  async #disturb(seat: Seat, random: Random): Promise<void> {
    const { sandbox, judge, options } = this;
    const scene = { seat, others: this.#seats.filter((other) => other !== seat), random, sandbox, judge };
    const disturbing = disturbances(scene);
    const actions = Object.entries({ ...traffic(scene), ...disturbing, ...(options.basic ? {} : teamwork(scene)) }).map(
      ([name, action]) => ({ name, ...action }),
    );
    // The bound ends a round in which the product has stopped accepting mail.
    for (let step = 0; (judge.tally.accepted ?? 0) < options.messages && step < options.messages; step++) {
      const { name, run } = random.weighted(actions);
      seat.log(`ACTION ${name}`);
      judge.count(`${name in disturbing ? "disturbance" : "action"}: ${name}`);
      await this.#attempt(seat, run);
      await sleep(random.duration(400));
      // Without this, prompts pile up behind a run, and most mail never meets an idle session.
      if (random.chance(0.5)) await until(async () => !(await seat.isBusy()), "", 600).catch(() => {});
    }
  }

  /** At rest, each question of an open session is answered, or its asker's model has been told why not. */
  async #judgeQuestions(): Promise<void> {
    const { judge } = this;
    const askers = this.#seats.map(({ session }) => session.id);
    const settled = (): boolean => judge.unsettledQuestions(askers).length === 0;
    await this.#rest(() => (settled() ? QUIET_MS : REPORT_MS));
    // After Esc or a failed run, a report starts no turn, and is read with the next prompt.
    await this.#eachSeat(async (seat) => {
      const owedReport = (): boolean => judge.unsettledQuestions([seat.session.id]).length > 0;
      if (owedReport() && !(await seat.isBusy())) await this.#readAll(seat, owedReport);
    });
    await this.#rest(() => (settled() ? QUIET_MS : REPORT_MS));
    judge.count("questions judged at rest", judge.questionsOf(askers).length);
    for (const question of judge.unsettledQuestions(askers)) judge.found("stalled", describe(question), "");
  }

  /** A question to a session at rest reaches its model without a prompt. */
  async #judgeWaking(): Promise<void> {
    const { judge } = this;
    for (const [index, { name, session }] of this.#seats.entries()) {
      const asker = this.#seats[index === 0 ? 1 : 0] as Seat;
      const draft = { kind: "ask" as const, meant: [name], exactId: session.id };
      const order = { args: { action: "ask", to: session.id, blocking: false }, draft, text: "Are you there?" };
      const before = judge.mail.size;
      await this.#attempt(asker, () => asker.type(asker.model.cue(() => [order])));
      const probe = () => [...judge.mail.values()].slice(before).find(({ exactId }) => exactId === session.id);
      const woke = await until(() => probe()?.readers.size, "", REPORT_MS).catch(() => false);
      if (!woke && probe()) judge.found("deaf", `${name} ${session.id}`, `did not read ${probe()?.marker}`);
    }
    await this.#rest(() => QUIET_MS);
  }

  /**
   * Opens the sessions that may still hold unread mail. One that its person left by /new or /fork is opened only for
   * mail that was sent to it afterwards, since what it had by then should have followed the person.
   */
  async #revisit(seat: Seat): Promise<void> {
    const { judge } = this;
    const unread = () => judge.unread().filter(({ mail }) => mail.meant.includes(seat.name));
    const isAddressee = ({ id, succeededAt = 0 }: Session): boolean =>
      unread().some(({ recipientId, receiptAt }) => recipientId === id && receiptAt > succeededAt);
    const [current, others] = [seat.session, seat.sessions.filter((session) => session !== seat.session)];
    await this.#readAll(seat, () => unread().length > 0);
    for (const session of [...others.toReversed(), current]) {
      if (unread().length === 0) return;
      if (session.succeededAt && !isAddressee(session)) continue;
      const { id, file } = session;
      const hasFile = file !== undefined && existsSync(file);
      if (hasFile && !seat.hasStableId) await seat.change(() => seat.pi.resume(file), { succeeds: false });
      else {
        await seat.stop();
        await seat.start(file, hasFile ? undefined : id);
      }
      judge.count("sessions opened again at the end");
      await this.#readAll(seat, () => unread().length > 0);
    }
  }

  /** Prompts until a prompt brings nothing new. When the context is full, its person compacts it. */
  async #readAll(seat: Seat, wanted: () => boolean = () => true): Promise<void> {
    const { judge } = this;
    const { model } = seat;
    const progress = (): string => `${judge.unread().length} ${judge.tally["calls to read"]}`;
    let compacted = false;
    for (let nudge = 0; nudge < MAX_NUDGES && wanted(); nudge++) {
      const before = progress();
      // The call waits for the broker, which offers its mail first.
      await this.#attempt(seat, () => seat.type(model.cue(() => [{ args: { action: "status" } }])));
      await this.#rest(() => 150, [seat]);
      const isFull = (model.latest?.request.tokens ?? 0) > (model.window as number) / 2;
      if (progress() !== before) compacted = false;
      else if (!isFull || compacted) break;
      else {
        compacted = true;
        await this.#attempt(seat, () => seat.pi.compact());
      }
    }
    const { context, request } = model.latest ?? {};
    if (context && request?.outcome === "overflowed") {
      const without = (request.tokens as number) - model.tokeniser(context.mailText.all);
      if (without < (model.window as number))
        judge.found("overflow", `${seat.name} ${context.sessionId}`, "can make no request, even after /compact");
    }
  }

  /** Waits until these models have had no request for a while, and no run is under way but one that is stuck. */
  async #rest(quietMs: () => number, seats = this.#seats): Promise<void> {
    const began = performance.now();
    const quietFor = (): number => performance.now() - Math.max(began, ...seats.map(({ model }) => model.lastActiveAt));
    const atRest = async (): Promise<boolean> => {
      await sleep(50);
      if (quietFor() < quietMs()) return false;
      return quietFor() > REPORT_MS || !(await Promise.all(seats.map((seat) => seat.isBusy()))).includes(true);
    };
    await until(atRest, "the sessions to come to rest", 120_000).catch((error: Error) =>
      this.judge.found("crashed", "The round", error.message),
    );
  }

  /** Pi may refuse a command. It may not exit or hang. */
  async #attempt(seat: Seat, action: () => Promise<unknown>): Promise<void> {
    try {
      await action();
    } catch (error) {
      const { message } = error as Error;
      seat.log(message);
      if (message.startsWith("Pi refused")) return;
      this.judge.found("crashed", seat.name, message);
      await seat.stop("SIGKILL");
      await seat.start(seat.session.file);
    }
  }

  async #eachSeat(act: (seat: Seat, index: number) => Promise<unknown>): Promise<void> {
    await Promise.all(this.#seats.map(act));
  }

  /** The margin leaves out sessions that overlapped too briefly for both to have joined the broker. */
  #ranBeside(oneId: string, otherId: string): boolean {
    const sessions = this.#seats.flatMap((seat) => seat.sessions);
    const [one, other] = [oneId, otherId].map((id) => sessions.find((session) => session.id === id));
    if (!one || !other || one.seat === other.seat) return false;
    const now = performance.now();
    return one.spans.some((a) => other.spans.some((b) => Math.min(a.to, b.to, now) - Math.max(a.from, b.from) > 3000));
  }

  #log(who: string, text: string): void {
    const seconds = ((performance.now() - this.#began) / 1000).toFixed(3);
    this.options.log?.(`${seconds} ${who} ${text.replaceAll("\n", `\n${seconds} ${who}    `)}`);
  }
}
