import type { Identity, Presence } from "../../../broker/protocol/types.ts";
import { type Config, loadConfig } from "../../../config.ts";
import { Conversation, type Handover } from "../../../conversation/conversation.ts";
import type { Intent, Outcome, Report } from "../../../conversation/intent.ts";
import type { ToolArguments } from "../../../conversation/tool/definition.ts";
import { ParleyTool } from "../../../conversation/tool/tool.ts";
import type { Incoming } from "../../../types.ts";
import { MemoryBroker } from "./broker.ts";
import { MemoryHost, MemoryStore } from "./host.ts";
import type { Pipe } from "./pipe.ts";

export interface PeerOptions {
  name: string;
  id?: string;
  cwd?: string;
  config?: Partial<Config>;
  identity?: Partial<Identity>;
  presence?: Partial<Presence>;
  /** The history to resume. */
  store?: MemoryStore;
  /** False leaves mail in the inbox until `show` is called, as a busy session does. */
  shows?: boolean;
  /** Starts idle, so that mail wakes it. The test ends each run with `endRun`. */
  rests?: boolean;
  predecessor?: Handover;
}

export { MemoryStore };

/** The real conversation code, with a list in place of a Pi history. */
export class Peer {
  readonly id: string;
  readonly conversation: Conversation;
  readonly store: MemoryStore;
  readonly host: MemoryHost;
  readonly tool: ParleyTool;
  /** Laid over what the conversation would publish. */
  readonly presence: Presence;
  /** The latest connection. */
  pipe!: Pipe;
  readonly #clock;
  #alive = true;

  constructor(
    private readonly world: World,
    readonly options: PeerOptions,
  ) {
    const { name, cwd = "/work", rests = false, shows = !rests, predecessor } = options;
    this.id = options.id ?? `id-of-${name}`;
    this.store = options.store ?? new MemoryStore();
    this.store.self = this.id;
    this.presence = { name, cwd, model: "scripted", ...options.presence };
    this.host = new MemoryHost(cwd, this.store);
    this.host.self = { name };
    this.host.now.activity = rests ? undefined : "idle";
    if (rests) this.host.rest();
    this.#clock = world.clock.forProcess();
    const dial = world.broker.dialer((pipe) => {
      this.pipe = pipe;
    });
    this.conversation = new Conversation({
      config: { ...loadConfig({ PI_CODING_AGENT_DIR: "/no/such/agent" }), ...options.config },
      clock: this.#clock,
      dial: (...args) => (this.#alive ? dial(...args) : new Promise(() => {})),
      host: this.host,
      predecessor,
      identity: {
        id: this.id,
        endpointEpoch: world.newId(),
        pid: 1,
        startedAt: world.clock.now(),
        role: "session",
        ...options.identity,
      },
      newId: () => world.newId(),
    });
    this.tool = new ParleyTool(this.conversation);
    const { presence } = this.conversation;
    const snapshot = presence.snapshot.bind(presence);
    presence.snapshot = () => ({ ...snapshot(), ...this.presence });
    if (shows) this.conversation.inbox.onArrival.listen(() => this.show());
    this.conversation.start();
  }

  get client() {
    return this.conversation.client;
  }

  /** Everything in the history, from earlier runtimes too. */
  get mail(): Incoming[] {
    return this.store.events
      .flatMap(({ event }) => (event.type === "received" ? event.mail : []))
      .filter(({ message }) => !this.store.unseen.has(message.id));
  }

  get texts(): string[] {
    return this.mail.map(({ message }) => message.content.text);
  }

  show(mail = this.conversation.inbox.waiting): void {
    if (mail.length === 0) return;
    this.host.read(mail);
    this.conversation.inbox.reconcile();
  }

  #showCarried(mail: Incoming[]): void {
    for (const { message, local } of mail) if (local) this.store.unseen.add(message.id);
    this.show(mail);
  }

  /** The model responds, and the run ends. A reminder or waiting mail then starts the next at once. */
  endRun(end: Parameters<MemoryHost["respond"]>[0] = "finished"): void {
    this.conversation.hostChanged();
    this.host.respond(end);
    this.host.rest();
    this.conversation.hostChanged();
  }

  /** Starts a call of the tool. Time has to be moved for it to finish. */
  async beginCall(args: ToolArguments) {
    const result = await this.tool.call(args);
    this.#showCarried(result.mail);
    return result;
  }

  call(args: ToolArguments) {
    return this.world.finish(this.beginCall(args));
  }

  /** Starts a delivery. Time has to be moved for it to finish. */
  async begin(intent: Partial<Intent>): Promise<Report> {
    const report = await this.conversation.deliver({ kind: "note", to: {}, text: "hello", ...intent });
    if (report.wait?.end === "answered" && this.#alive) this.show([report.wait.answer]);
    for (const wait of report.waits ?? [report.wait])
      if (wait && "notice" in wait && wait.notice && this.#alive) this.#showCarried([wait.notice]);
    return report;
  }

  async send(to: string | Intent["to"], text = "hello", more: Partial<Intent> = {}): Promise<Outcome> {
    const target = typeof to === "string" && to !== "everyone" ? { to } : to;
    return (await this.world.finish(this.begin({ to: target, text, ...more }))).outcomes[0] as Outcome;
  }

  /** Starts a blocking ask. */
  ask(to: string, text = "why?", more: Partial<Intent> = {}): Promise<Report> {
    return this.begin({ kind: "ask", to: { to }, text, waitMs: 600_000, ...more });
  }

  reply(text: string, selector: { replyTo?: string; to?: string } = {}): Promise<Outcome> {
    return this.send({}, text, this.conversation.replyTo(selector));
  }

  publish(changes: Partial<Presence>): Promise<unknown> {
    return this.world.finish(this.client.request("presence", { presence: Object.assign(this.presence, changes) }));
  }

  quit(options: { returning?: boolean } = {}): Promise<void> {
    return this.world.finish(this.conversation.close(options));
  }

  kill(): void {
    this.#alive = false;
    this.#clock.kill();
    this.pipe.toClient.receiver = undefined;
    this.pipe.cut();
  }

  /** It stays connected, and hears nothing. */
  freeze(): void {
    this.pipe.toClient.stall();
  }

  thaw(): void {
    this.pipe.toClient.flow();
  }

  /** A new runtime with the same ID and history. */
  resume(changes: Partial<PeerOptions> = {}): Promise<Peer> {
    return this.world.join({ ...this.options, id: this.id, store: this.store, ...changes });
  }
}

/** A broker and its participants in one process, on a fake clock. */
export class World {
  readonly clock;
  #ids = 0;

  constructor(
    readonly broker = new MemoryBroker(),
    /** Keeps the IDs of several worlds apart. */
    private readonly idPrefix = "m",
  ) {
    this.clock = broker.clock;
  }

  newId(): string {
    return `${this.idPrefix}${String(++this.#ids).padStart(11, "0")}`;
  }

  async join(options: string | PeerOptions): Promise<Peer> {
    const peer = new Peer(this, typeof options === "string" ? { name: options } : options);
    await this.pass(1);
    return peer;
  }

  async joinAll<T extends (string | PeerOptions)[]>(...all: T): Promise<{ [K in keyof T]: Peer }> {
    const peers: Peer[] = [];
    for (const options of all) peers.push(await this.join(options));
    return peers as { [K in keyof T]: Peer };
  }

  pass(ms = 0): Promise<void> {
    return this.clock.advance(ms);
  }

  /** Moves time on, no further than it has to, until the promise settles. */
  async finish<T>(promise: Promise<T>, withinMs = 60_000): Promise<T> {
    let settled = false;
    const done = () => {
      settled = true;
    };
    promise.then(done, done);
    const deadline = this.clock.monotonic() + withinMs;
    for (await this.pass(); !settled; await this.pass()) {
      if (!this.clock.runNext(deadline - this.clock.monotonic())) throw new Error(`Still waiting after ${withinMs} ms`);
    }
    return promise;
  }
}
