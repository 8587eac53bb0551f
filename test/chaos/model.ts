import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Random } from "../simulation/random.ts";
import { type Answer, type ModelRequest, ScriptedModel, TOKENISERS, type ToolCall } from "../support/model.ts";
import { type Context, readContext } from "./context.ts";
import type { Draft, Judge } from "./judge.ts";

/** What the asked model does with a question. One that has text after its marker is always answered. */
const REACTIONS = ["answer", "answer", "answer", "answer", "answer when reminded", "ignore", "send a note"] as const;

/** A call that the model will make. One that sends has a draft, and `text` to follow the marker. */
export interface Order {
  tool?: string;
  args: object;
  draft?: Draft;
  text?: string;
}

export interface Question {
  reaction: (typeof REACTIONS)[number];
  askerName: string;
}

export interface ChaosModelOptions {
  name: string;
  window: number;
  random: Random;
  judge: Judge;
  /** Every question of the round, by its marker. */
  questions: Map<string, Question>;
  /** Whether it may use `done`. */
  endsTurns: boolean;
  log(text: string): void;
}

/** A model that carries out orders, answers questions, follows hints to `read`, and is slow or fails at random. */
export class ChaosModel extends ScriptedModel {
  /** While true, it neither fails nor dawdles. */
  calm = false;
  /** How many requests are still to fail, and with what status. */
  outage = { requests: 0, status: 500 };
  lastActiveAt = performance.now();
  /** The latest request that was not for a summary. */
  latest: { context: Context; request: ModelRequest } | undefined;
  readonly #options: ChaosModelOptions;
  readonly #orders = new Map<string, (request: ModelRequest) => Order[]>();
  /** The questions that a session has acted on, and the messages that it has seen or fetched. */
  readonly #dealtWith = new Set<string>();
  readonly #attempts = new Map<string, string>();
  readonly #named = new Map<string, Set<string>>();
  #cues = 0;

  constructor(options: ChaosModelOptions) {
    super();
    this.#options = options;
    this.window = options.window;
    this.tokeniser = TOKENISERS.mixed;
    this.compaction = async () => (await this.#misbehave(1500)) ?? "A summary.";
    this.otherwise = async (request) => {
      const context = (this.latest as { context: Context }).context;
      const failure = await this.#misbehave(500);
      if (failure || request.outcome !== "pending") return failure ?? "ok";
      const calls = [
        ...this.#ordered(request),
        ...this.#reactions(context),
        ...this.#fetches(context),
        ...this.#pages(context),
      ];
      return calls.length > 0 ? calls.map((order) => this.#call(context.sessionId, order)) : "ok";
    };
  }

  /** Returns the prompt that makes the model carry out these orders. */
  cue(orders: (request: ModelRequest) => Order[]): string {
    const cue = `Task ${++this.#cues}.`;
    this.#orders.set(cue, orders);
    return cue;
  }

  forgetOrders(): void {
    this.#orders.clear();
  }

  override async answer(request: ModelRequest): Promise<Answer> {
    const { name, judge, window, log } = this.#options;
    const context = request.isSummary ? undefined : readContext(request);
    if (context) this.latest = { context, request };
    if (context && request.news.includes("was also changed by")) judge.count("requests with word of a shared file");
    this.lastActiveAt = performance.now();
    log(context ? `request of ${context.sessionId}:\n${request.news.replace(/^(.{300}).+$/gm, "$1…")}` : "summary");
    const answer = await super.answer(request);
    this.requests.length = 0; // A round makes too many to keep.
    this.lastActiveAt = performance.now();
    // The server sets the outcome as it responds.
    setImmediate(() => {
      log(`request ${request.outcome}, ${request.tokens} of ${window} tokens`);
      judge.count(context ? `requests ${request.outcome}` : "requests for a summary");
      if (!context) return;
      judge.requested(name, context, request.outcome);
      if (request.outcome === "overflowed")
        judge.overflowed(name, context, (request.tokens as number) - window, this.tokeniser);
    });
    return answer;
  }

  async #misbehave(longestMs: number): Promise<Answer | undefined> {
    const { random } = this.#options;
    if (this.calm) return undefined;
    if (random.chance(0.4)) await sleep(random.duration(longestMs));
    if (this.outage.requests === 0) return undefined;
    this.outage.requests--;
    return { error: `The provider failed with ${this.outage.status}.`, status: this.outage.status };
  }

  #ordered(request: ModelRequest): Order[] {
    return (request.news.match(/^Task \d+\./gm) ?? []).flatMap((cue) => {
      const orders = this.#orders.get(cue);
      this.#orders.delete(cue);
      return orders?.(request) ?? [];
    });
  }

  #reactions({ sessionId, sightings, mentions }: Context): Order[] {
    const { questions, random, endsTurns } = this.#options;
    return sightings.flatMap(({ marker, messageId }): Order[] => {
      const question = questions.get(marker);
      const key = `${sessionId} answers ${messageId}`;
      if (!question || !messageId || question.reaction === "ignore" || this.#dealtWith.has(key)) return [];
      const firstSight = !this.#dealtWith.has(`${key} later`);
      this.#dealtWith.add(`${key} later`);
      const reminded = !firstSight && mentions.some((mention) => mention.messageId === messageId && mention.isNew);
      if (question.reaction === "answer when reminded" && !reminded) return [];
      this.#dealtWith.add(key);
      const meant = [question.askerName];
      if (question.reaction === "send a note")
        return [{ args: { action: "send", replyTo: messageId }, draft: { kind: "note", meant } }];
      const done = endsTurns && random.chance(0.5) ? { done: true } : {};
      const draft = { kind: "answer", meant, answers: messageId } as const;
      return [{ args: { action: "reply", replyTo: messageId, ...done }, draft }];
    });
  }

  /** Reads mail that was named and not shown, one message at a time, until a request holds the result. */
  #fetches({ sessionId, sightings, mentions, results }: Context): Order[] {
    const { judge } = this.#options;
    const named = this.#named.get(sessionId) ?? new Set<string>();
    this.#named.set(sessionId, named);
    for (const { messageId } of sightings) this.#dealtWith.add(`read ${messageId}`);
    for (const { messageId } of mentions)
      if (judge.deliveries.get(messageId)?.mail.senderId !== sessionId) named.add(messageId);
    for (const messageId of named) {
      const key = `${sessionId} reads ${messageId}`;
      const failed = results.includes(this.#attempts.get(key) ?? "");
      if (failed) this.#dealtWith.add(key);
      if (this.#dealtWith.has(key) || this.#dealtWith.has(`read ${messageId}`)) named.delete(messageId);
    }
    const [messageId] = named;
    return messageId ? [{ args: { action: "read", messageId } }] : [];
  }

  /** Reads on in some of the messages that were cut short. */
  #pages({ mentions }: Context): Order[] {
    return mentions.flatMap(({ messageId, line, isNew }) => {
      const offset = Number(/offset (\d+)/.exec(line)?.[1]);
      const readsOn = isNew && offset && !this.calm && this.#options.random.chance(0.3);
      return readsOn ? [{ args: { action: "read", messageId, offset } }] : [];
    });
  }

  #call(sessionId: string, { tool = "parley", args, draft, text = "" }: Order): ToolCall {
    const { judge, questions, random, name, log } = this.#options;
    const id = `call-${randomUUID().slice(0, 8)}`;
    const { action, messageId } = args as { action?: string; messageId?: string };
    if (action === "read") {
      this.#attempts.set(`${sessionId} reads ${messageId}`, id);
      judge.count("calls to read");
    }
    if (action === "wait" && messageId) judge.waiting(id, messageId);
    const marker = draft && judge.sending(id, sessionId, draft);
    if (marker && draft.kind === "ask")
      questions.set(marker, { reaction: text ? "answer" : random.pick(REACTIONS), askerName: name });
    log(`calls ${id} ${JSON.stringify(args)} ${marker ?? ""} ${questions.get(marker ?? "")?.reaction ?? ""}`);
    return { tool, id, args: marker ? { ...args, message: `${marker}. ${text}` } : args };
  }
}
