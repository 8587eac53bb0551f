import type { Receiver, Transport } from "../../broker/protocol/types.ts";
import type { Clock } from "../../lib/clock.ts";
import type { Lane, Pipe } from "../support/memory/pipe.ts";
import type { Stage } from "./stage.ts";

/** Longer than the heartbeat takes to give a connection up. */
const MAX_FREEZE_MS = 45_000;

/**
 * An operating-system process, as far as the code in it can tell. A kill can come in the middle of a
 * function: the function runs on, but nothing that it writes or sends has any effect.
 */
export class Process implements Clock {
  alive = true;
  onExit: () => void = () => {};
  readonly now: () => number;
  readonly monotonic: () => number;
  #frozen: { timers: (() => void)[]; input: (() => void)[] } | undefined;
  readonly #connections = new Map<Pipe, Lane>();

  constructor(
    private readonly stage: Stage,
    readonly kind: string,
    readonly name: string,
  ) {
    this.now = stage.clock.now;
    this.monotonic = stage.clock.monotonic;
  }

  get isRunning(): boolean {
    return this.alive && !this.#frozen;
  }

  after(ms: number, call: () => void): () => void {
    let cancelled = false;
    const cancel = this.stage.clock.after(ms, () => this.run(() => cancelled || call(), "timers"));
    return () => {
      cancelled = true;
      cancel();
    };
  }

  /** Now, or after the thaw, or never. */
  run(work: () => void, queue: "timers" | "input" = "input"): void {
    if (this.#frozen) this.#frozen[queue].push(work);
    else if (this.alive) work();
  }

  /** A moment at which a fault may strike. Says whether the process is still there. */
  survives(moment: string): boolean {
    const fault = this.alive ? this.stage.faultAtNextPoint() : undefined;
    if (fault) this.stage.count(`${this.kind} ${fault} ${moment}`);
    if (fault === "kill") this.kill();
    if (fault === "freeze") this.freeze();
    if (fault === "drop") this.dropConnection();
    return this.alive;
  }

  /** Takes one end of a pipe. */
  attach(pipe: Pipe, side: "client" | "broker", receiver: Receiver): Transport {
    const [end, outgoing, incoming] =
      side === "client"
        ? [pipe.clientEnd, pipe.toBroker, pipe.toClient]
        : [pipe.brokerEnd, pipe.toClient, pipe.toBroker];
    this.#connections.set(pipe, outgoing);
    incoming.receiver = {
      receive: (frame) => this.run(() => this.survives("before reading a frame") && receiver.receive(frame)),
      malformed: (reason) => this.run(() => receiver.malformed(reason)),
      closed: () =>
        this.run(() => {
          this.#connections.delete(pipe);
          receiver.closed();
        }),
    };
    return {
      ...end,
      send: (frame) => {
        if (!this.survives("before sending a frame")) return;
        this.stage.log(this.name, `sends ${frame}`);
        end.send(frame);
      },
      close: () => this.alive && end.close(),
    };
  }

  kill(): void {
    if (!this.alive) return;
    this.stage.log(this.name, "is killed");
    for (const lane of this.#connections.values()) lane.endAfter(this.stage.random.below(4));
    this.exit();
  }

  exit(): void {
    if (!this.alive) return;
    this.alive = false;
    this.#frozen = undefined;
    for (const lane of this.#connections.values()) lane.end();
    this.onExit();
  }

  freeze(): void {
    if (!this.isRunning) return;
    const ms = this.stage.random.duration(MAX_FREEZE_MS);
    this.stage.log(this.name, `freezes for ${ms} ms`);
    const frozen = { timers: [], input: [] };
    this.#frozen = frozen;
    this.stage.clock.after(ms, () => this.#frozen === frozen && this.thaw());
  }

  /** Node may wake in its timers or in its poll. Each callback gets a turn of its own, so promises settle between. */
  thaw(): void {
    const frozen = this.#frozen;
    if (!frozen) return;
    const order = this.stage.random.chance(0.5) ? [frozen.timers, frozen.input] : [frozen.input, frozen.timers];
    const next = (): void => {
      if (this.#frozen !== frozen) return;
      const work = order.find((queue) => queue.length > 0)?.shift();
      if (work) this.stage.clock.after(0, next);
      else this.#frozen = undefined;
      work?.();
    };
    this.stage.log(this.name, "thaws");
    this.stage.clock.after(0, next);
  }

  dropConnection(): void {
    const { random } = this.stage;
    const pipe = random.pick([...this.#connections.keys()]);
    this.stage.log(this.name, "loses a connection");
    for (const lane of pipe ? [pipe.toBroker, pipe.toClient] : []) lane.endAfter(random.below(3));
  }
}
