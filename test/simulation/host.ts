import { setMaxListeners } from "node:events";
import type { Conversation } from "../../conversation/conversation.ts";
import type { Batch, Host, HostDetails, HostState, Presentation } from "../../conversation/host.ts";
import type { Incoming } from "../../types.ts";
import type { Entry, HistoryWriter, Participant } from "./history.ts";
import type { Process } from "./process.ts";
import type { Referee } from "./referee.ts";
import type { Stage } from "./stage.ts";

const RESPONSE_TOKENS = 5;

/** A tool call. It gives its result. */
export type Call = (signal: AbortSignal) => Promise<Entry>;

export interface FakeHostParts {
  stage: Stage;
  referee: Referee;
  owner: Participant;
  process: Process;
  store: HistoryWriter;
  window: number;
  /** The model: it is given the mail that it has not read before. */
  react(news: Incoming[]): Call[];
  conversation(): Conversation;
}

/**
 * A coding agent at its worst. It loses events and batches, its runs fail and are aborted, and its context is small,
 * rewound and compacted. It keeps only the promises of the Host port.
 */
export class FakeHost implements Host {
  readonly cwd = "/work";
  readonly store: HistoryWriter;
  #phase: HostState["phase"] = "idle";
  #run: AbortController | undefined;
  /** What the model will call in its next response. */
  #planned: Call[] = [];
  #steered: Entry[] = [];
  #left: Entry[] | undefined;
  /** The size of the context at the latest response. It is unknown after a compaction. */
  #reportedTokens: number | undefined;
  readonly #lossRate: number;

  constructor(private readonly parts: FakeHostParts) {
    this.store = parts.store;
    this.#reportedTokens = this.tokens;
    this.#lossRate = parts.stage.random.pick([0, 0.2, 0.9]);
  }

  get isIdle(): boolean {
    return this.#phase === "idle";
  }

  get tokens(): number {
    return tokensOf(this.store.history.context);
  }

  state(): HostState {
    const activity = this.#phase === "busy" ? "compacting" : undefined;
    return { phase: this.#phase, activity, lastResponse: this.store.history.lastResponse };
  }

  details(): HostDetails {
    const { owner, window } = this.parts;
    return { name: owner.seat.name, model: "none", context: { window, tokens: this.#reportedTokens } };
  }

  inContext(messageId: string): boolean {
    return this.store.history.context.some(({ mail }) => mail.some(({ message }) => message.id === messageId));
  }

  hasRead(messageId: string): boolean {
    return this.store.history.read.has(messageId);
  }

  present(batch: Batch, how: Presentation): void {
    const { stage, owner } = this.parts;
    stage.count(`present ${how}`);
    stage.log(owner.label, `is presented with ${idsOf(batch.mail)} (${how})`);
    if (how === "steer" ? this.#phase !== "steerable" : !this.isIdle)
      stage.violated("untimely", `${owner.label} was given a ${how} while ${this.#phase}`);
    if (this.#fails(0.05)) {
      stage.count("batch lost");
      this.store.history.mayLeaveUnread = true;
      stage.log(owner.label, "loses the batch");
    } else if (how === "steer") this.#steered.push(entryOf(batch));
    else {
      this.#add(entryOf(batch));
      if (how === "wake") void this.#work();
    }
  }

  notify(text: string, level: string): void {
    const { stage, owner, process } = this.parts;
    stage.log(owner.label, `tells its person: ${text}`);
    if (level === "info") stage.count("person told");
    // The engine reports an exception as a warning, as it does a fault of the disk.
    else if (process.alive && /is not a function|Cannot read prop|undefined/.test(text))
      stage.violated("exception", `${owner.label} warned: ${text}`);
  }

  interrupt(): void {
    this.parts.stage.count("interrupt");
    this.#run?.abort();
  }

  /** The person types. `call` is what the model will then do. */
  prompt(call?: Call): void {
    if (call) this.#planned.push(call);
    const conversation = this.parts.conversation();
    conversation.personSpoke();
    if (!this.isIdle) return;
    const batch = conversation.takeMail();
    if (batch && !this.#fails(0.05)) this.#add(entryOf(batch));
    void this.#work();
  }

  escape(): void {
    this.#planned = [];
    this.#run?.abort();
  }

  /** As /tree does: to an earlier entry, or back to the context that the last rewind or compaction left. */
  rewind(): void {
    if (!this.isIdle) return;
    const { history } = this.store;
    const { random } = this.parts.stage;
    const target = (random.chance(0.4) && this.#left) || history.context.slice(0, -1 - random.below(6));
    this.#left = history.context;
    this.store.write("a rewind", () => {
      history.context = target;
    });
    this.#reportedTokens = this.tokens;
    this.#hint();
  }

  async compact(): Promise<void> {
    if (!this.isIdle) return;
    const { stage, window } = this.parts;
    this.#enter("busy");
    if (!(await this.#pause(3000))) return;
    const { context } = this.store.history;
    this.#left = [...context];
    const kept = stage.random.below(Math.min(this.tokens, window / 4));
    const eventId = stage.newId();
    this.store.write("a compaction", () => {
      while (tokensOf(context) > kept) context.shift();
    });
    this.store.record({ type: "compaction", eventId });
    this.#reportedTokens = undefined;
    this.parts.conversation().compacted(eventId);
    this.#enter("idle");
  }

  async #work(): Promise<void> {
    const { stage, referee, owner, window } = this.parts;
    this.#run = new AbortController();
    const { signal } = this.#run;
    setMaxListeners(0, signal); // One response can make many calls.
    for (;;) {
      this.#phase = "running";
      const fits = referee.requested(owner, window);
      // A host does not call back from inside `present`.
      await Promise.resolve();
      this.#hint();
      if (!(await this.#pause(2000, signal))) return;
      const failure = signal.aborted ? "aborted" : !fits || this.#fails(0.07) ? "failed" : undefined;
      const calls = failure ? [] : [...this.#planned.splice(0), ...this.parts.react(this.#news())];
      this.#respond(failure ?? (calls.length > 0 ? "unfinished" : "finished"));
      if (calls.length === 0) break;

      this.#enter("steerable");
      const results = await Promise.all(calls.map((call) => call(signal)));
      if (!(await this.#pause(300, signal))) return;
      for (const entry of [...results, ...(signal.aborted ? [] : this.#steered.splice(0))]) this.#add(entry);
    }
    this.#steered = [];
    this.#run = undefined;
    this.#phase = "idle";
    if (this.tokens > 0.8 * window && (stage.calm || stage.random.chance(0.5))) void this.compact();
    else this.#hint();
  }

  #news(): Incoming[] {
    return this.store.history.context.flatMap(({ mail }) => mail.filter(({ message }) => !this.hasRead(message.id)));
  }

  #respond(end: NonNullable<HostState["lastResponse"]>["end"]): void {
    const { stage, referee, owner } = this.parts;
    const { history } = this.store;
    stage.count(`response ${end}`);
    this.store.write(`a response: ${end}`, () => {
      history.lastResponse = { id: stage.newId(), end };
      if (end === "aborted" || end === "failed") return;
      history.mayLeaveUnread = false;
      const news = this.#news();
      for (const { message } of news) history.read.add(message.id);
      referee.answered(owner, news);
      history.context.push({ mail: [], tokens: RESPONSE_TOKENS });
      this.#reportedTokens = this.tokens;
    });
  }

  #add(entry: Entry): void {
    const { referee, owner } = this.parts;
    this.store.write(`to its context ${idsOf(entry.mail)}`, () => {
      this.store.history.context.push(entry);
      for (const incoming of entry.mail) referee.shown(owner, incoming);
    });
  }

  #enter(phase: HostState["phase"]): void {
    this.#phase = phase;
    this.#hint();
  }

  /** Events go on being lost after the other faults have ended. */
  #hint(): void {
    const { stage, conversation } = this.parts;
    if (stage.random.chance(this.#lossRate)) stage.count("event lost");
    else conversation().hostChanged();
  }

  #fails(probability: number): boolean {
    const { calm, random } = this.parts.stage;
    return !calm && random.chance(probability);
  }

  /** Says whether the session is still open afterwards. */
  async #pause(longestMs: number, signal?: AbortSignal): Promise<boolean> {
    const { stage, process, conversation } = this.parts;
    const ms = signal?.aborted ? 1 : stage.random.duration(stage.calm ? 20 : longestMs);
    await new Promise<void>((resolve) => {
      const end = (): void => {
        signal?.removeEventListener("abort", end);
        resolve();
      };
      process.after(ms, end);
      signal?.addEventListener("abort", end);
    });
    return process.alive && !conversation().isClosed;
  }
}

export function tokensOf(entries: Entry[]): number {
  return entries.reduce((sum, { tokens }) => sum + tokens, 0);
}

/** The worst tokeniser there can be: one token for each byte. */
function entryOf({ mail, text }: Batch): Entry {
  return { mail, tokens: Buffer.byteLength(text) };
}

function idsOf(mail: Incoming[]): string {
  return `[${mail.map(({ message }) => message.id)}]`;
}
