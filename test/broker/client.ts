import { ParleyClient } from "../../broker/client.ts";
import type { AckStage, Frame, Identity, Presence, Target } from "../../broker/protocol/types.ts";
import type { Incoming } from "../../types.ts";
import type { Pipe } from "../support/memory/pipe.ts";
import type { World } from "../support/memory/world.ts";

export interface ClientOptions extends Partial<Identity> {
  scope?: string;
  presence?: Partial<Presence>;
  /** What it acknowledges when mail arrives. */
  acks?: AckStage[];
}

/** The protocol client with no conversation on top, so that a test decides every frame. */
export class Client {
  readonly id: string;
  readonly client: ParleyClient;
  readonly presence: Presence;
  readonly mail: Incoming[] = [];
  readonly updates = [];
  readonly watchUpdates = [];
  /** The kinds of frame that arrived, in order. */
  readonly order: string[] = [];
  pipe!: Pipe;
  readonly #clock;

  constructor(
    readonly world: World,
    readonly name: string,
    readonly options: ClientOptions = {},
  ) {
    const { scope, presence, acks = ["received", "released"], ...identity } = options;
    this.id = identity.id ?? `id-of-${name}`;
    this.presence = { name, cwd: "/work", model: "none", status: "idle", ...presence };
    this.#clock = world.clock.forProcess();
    this.client = new ParleyClient({
      clock: this.#clock,
      scope,
      liveness: { intervalMs: 1e12, timeoutMs: 1e12 },
      dial: world.broker.dialer((pipe) => {
        this.pipe = pipe;
      }),
      presence: () => this.presence,
      identity: {
        id: this.id,
        endpointEpoch: world.newId(),
        pid: 1,
        startedAt: world.clock.now(),
        role: "session",
        ...identity,
      },
    });
    this.client.onMail.listen((incoming) => {
      this.mail.push(incoming);
      this.order.push("mail");
      for (const stage of acks) this.client.acknowledge(stage, incoming.message.id);
    });
    this.client.onAskUpdate.listen((update) => {
      this.updates.push(update);
      this.order.push(update.state);
    });
    this.client.onWatchUpdate.listen((update) => this.watchUpdates.push(update));
    this.client.connect();
  }

  get texts(): string[] {
    return this.mail.map(({ message }) => message.content.text);
  }

  /** The latest update, without its type and message ID. */
  get status() {
    const { type: _, messageId: __, ...status } = this.updates.at(-1) ?? {};
    return status;
  }

  /** Moves no time on. */
  begin(to: string | Target, text = "hello", more: object = {}) {
    const { world } = this;
    const message = { id: world.newId(), timestamp: world.clock.now(), kind: "note", content: { text }, ...more };
    return this.client.send(typeof to === "string" ? { to } : to, message);
  }

  send(to: string | Target, text = "hello", more: object = {}) {
    return this.world.finish(this.begin(to, text, more));
  }

  /** Returns the question's ID. */
  async ask(to: string, { text = "why?", blocking = true } = {}): Promise<string> {
    const replyDeadline = blocking ? this.world.clock.now() + 600_000 : undefined;
    const { messageId } = await this.send(to, text, { kind: "ask", replyDeadline });
    await this.world.pass(1);
    return messageId;
  }

  answer(replyTo: string, text = "because", more: object = {}) {
    return this.send({}, text, { kind: "answer", replyTo, ...more });
  }

  request(type, fields = {}) {
    return this.world.finish(this.client.request(type, fields));
  }

  post(frame: Frame): Promise<void> {
    this.client.post(frame);
    return this.world.pass();
  }

  ack(stage: AckStage, messageId: string): Promise<void> {
    this.client.acknowledge(stage, messageId);
    return this.world.pass();
  }

  progress(messageId: string, state, more: object = {}): Promise<void> {
    return this.post({ type: "progress", messageId, state, ...more });
  }

  publish(changes: Partial<Presence>) {
    return this.request("presence", { presence: Object.assign(this.presence, changes) });
  }

  async quit(options: { returning?: boolean } = {}): Promise<void> {
    await this.world.finish(this.client.close(options));
    await this.world.pass(1);
  }

  kill(): Promise<void> {
    this.#clock.kill();
    this.pipe.toClient.receiver = undefined;
    this.pipe.cut();
    return this.world.pass(1);
  }

  /** A new runtime under the same ID. */
  resume(changes: ClientOptions = {}): Promise<Client> {
    return join(this.world, this.name, { ...this.options, id: this.id, ...changes });
  }
}

export async function join(world: World, name: string, options?: ClientOptions): Promise<Client> {
  const client = new Client(world, name, options);
  await world.pass(1);
  return client;
}

export async function joinAll(world: World, ...names: string[]): Promise<Client[]> {
  const clients: Client[] = [];
  for (const name of names) clients.push(await join(world, name));
  return clients;
}

/** One command under a mailbox's name. */
export function command(world: World, name: string, consumes: Identity["consumes"] = "mail", more: ClientOptions = {}) {
  const id = `mailbox-${name}`;
  return join(world, name, { id, endpointEpoch: id, role: "mailbox", consumes, presence: { cwd: "(cli)" }, ...more });
}

export async function restartBroker(world: World): Promise<void> {
  world.broker.kill();
  await world.pass(5000);
}
