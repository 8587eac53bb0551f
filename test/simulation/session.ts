import type { Handover } from "../../conversation/conversation.ts";
import type { Report } from "../../conversation/intent.ts";
import type { Incoming } from "../../types.ts";
import { type Entry, type History, HistoryWriter, newHistory, type Participant, type Seat } from "./history.ts";
import { type Call, FakeHost } from "./host.ts";
import { Process } from "./process.ts";
import type { Referee } from "./referee.ts";
import { type Draft, Runtime } from "./runtime.ts";
import type { Stage } from "./stage.ts";

const WINDOWS = [6000, 32_000, 200_000];

/** What a model sends, besides answers, each time that it has read something from a peer. */
export type Habit = (news: Incoming[]) => { draft: Draft; meant: string[] }[];

/** One parley ID over all its processes. */
export class Session implements Participant {
  readonly role = "session";
  history: History;
  load: Load | undefined;
  /** A successor has its name. */
  retired = false;
  habit: Habit | undefined;
  readonly window: number;
  #loadedAt = 0;

  constructor(
    readonly stage: Stage,
    readonly referee: Referee,
    readonly seat: Seat,
    forkedFrom?: Session,
  ) {
    this.window = forkedFrom?.window ?? stage.random.pick(WINDOWS);
    this.history = this.#beginHistory(forkedFrom?.history);
    referee.historyBegan(this, this.history);
  }

  get label(): string {
    const { id, scope } = this.seat;
    return scope ? `${id}@${scope}` : id;
  }

  /** The load, if it is able to act just now. */
  get awake(): Load | undefined {
    return this.load?.process.isRunning && this.load.runtime.isOpen ? this.load : undefined;
  }

  start(predecessor?: Handover): void {
    // No process starts twice in a millisecond.
    if (this.load || this.#loadedAt === this.stage.clock.now()) return;
    const process = new Process(this.stage, "session", this.label);
    process.onExit = () => {
      this.load = undefined;
      if (this.history.hasFile) return;
      this.history.lost = true;
      this.history = this.#beginHistory();
      this.referee.historyBegan(this, this.history);
    };
    this.#load(process, predecessor);
  }

  /** With `returning`, a successor is about to connect. */
  async quit({ returning = false } = {}): Promise<void> {
    const load = this.awake;
    await load?.conversation.close({ returning });
    load?.process.exit();
  }

  async reload(): Promise<void> {
    const load = this.awake;
    if (!load) return;
    const handover = load.conversation.handover();
    await load.conversation.close({ returning: true });
    load.process.after(this.stage.random.duration(500), () => this.#load(load.process, handover));
  }

  #load(process: Process, predecessor?: Handover): void {
    this.stage.log(this.label, `starts with history ${this.history.id}${this.history.hasFile ? "" : " (no file)"}`);
    this.#loadedAt = process.now();
    this.load = new Load(this, process, predecessor);
    this.load.conversation.start();
  }

  #beginHistory(copied?: History): History {
    return newHistory(this.stage.newId(), copied !== undefined || this.stage.random.chance(0.7), copied);
  }
}

/** One load of the extension: the engine, its host, and the model. */
export class Load {
  readonly host: FakeHost;
  readonly runtime: Runtime;
  /** The blocking calls under way. */
  readonly waits = new Set<Draft>();

  constructor(
    readonly session: Session,
    readonly process: Process,
    predecessor?: Handover,
  ) {
    const { stage, referee, window, history } = session;
    this.host = new FakeHost({
      stage,
      referee,
      owner: session,
      process,
      window,
      store: new HistoryWriter(stage, session, process, (event) => referee.written(session, event)),
      react: (news) => this.#react(news),
      conversation: () => this.conversation,
    });
    const identity = { role: "session", endpointEpoch: stage.newId(), piSessionId: history.id } as const;
    this.runtime = new Runtime(stage, referee, session, process, { host: this.host, identity, predecessor });
  }

  get conversation() {
    return this.runtime.conversation;
  }

  /** One that blocks is a tool call, which the person asks for. Any other goes at once, as from an extension. */
  send(draft: Draft, meant: string[]): void {
    if (draft.waitMs !== undefined) this.host.prompt(this.#call(draft, meant));
    else {
      this.conversation.worked();
      void this.runtime.send(draft, meant);
    }
  }

  getFile(): void {
    this.session.history.hasFile = true;
    this.conversation.hostChanged();
  }

  #call(draft: Draft, meant: string[]): Call {
    return async (signal) => {
      if (draft.waitMs !== undefined) this.waits.add(draft);
      const report = await this.runtime.send({ ...draft, signal }, meant);
      this.waits.delete(draft);
      return resultOf(report);
    };
  }

  /** It answers some questions at once, some when it is reminded, and the rest never. */
  #react(news: Incoming[]): Call[] {
    const { stage, habit } = this.session;
    const isRaised = (id: string): boolean => news.some(({ message }) => message.id === id || message.replyTo === id);
    const answered = this.conversation.pending.filter(
      ({ message }) => isRaised(message.id) && (habit || stage.random.chance(0.5)),
    );
    const answers = answered.map(
      (question): Call =>
        () =>
          this.runtime.reply(question).then(() => ({ mail: [], tokens: 0 })),
    );
    const fromPeers = news.filter(({ message }) => message.kind === "note" || message.kind === "answer");
    const more = habit && fromPeers.length > 0 ? habit(fromPeers) : [];
    return [...answers, ...more.map(({ draft, meant }) => this.#call(draft, meant))];
  }
}

/** The result of a call holds the answers that it waited for, or stands for the notice that none is coming. */
function resultOf({ outcomes, wait, waits = [wait] }: Report): Entry {
  const entry: Required<Entry> = { mail: [], tokens: 0, closed: [] };
  for (const [index, end] of waits.entries()) {
    if (end?.end === "answered") entry.mail.push(end.answer);
    if (end?.end === "stalled" || end?.end === "away")
      entry.mail.push(...(end.notes ?? []), ...(end.notice ? [end.notice] : []));
    if (end?.end === "lost") entry.closed.push(outcomes[index]?.messageId as string);
  }
  return entry;
}
