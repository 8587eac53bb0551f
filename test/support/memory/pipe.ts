import type { Receiver, Transport } from "../../../broker/protocol/types.ts";
import type { Clock } from "../../../lib/clock.ts";

const END = Symbol("end");

/** One direction of a connection. Frames arrive in order, each in a timer of its own. */
export class Lane {
  receiver: Receiver | undefined;
  /** Every frame that was put on this lane. */
  readonly carried: string[] = [];
  readonly #queue: (string | typeof END)[] = [];
  #stalled = false;
  #ended = false;

  constructor(private readonly clock: Pick<Clock, "after">) {}

  push(frame: string): void {
    if (this.#ended) return;
    this.carried.push(frame);
    this.#enqueue(frame);
  }

  /** Closes after what is on its way, or with `discard` instead of it. */
  end({ discard = false } = {}): void {
    if (this.#ended) return;
    this.#ended = true;
    if (discard) this.#queue.length = 0;
    this.#enqueue(END);
  }

  /** Closes after the first `count` frames that are on their way, as when a writer dies with the rest unwritten. */
  endAfter(count: number): void {
    if (!this.#ended) this.#queue.splice(count);
    this.end();
  }

  stall(): void {
    this.#stalled = true;
  }

  flow(): void {
    if (!this.#stalled) return;
    this.#stalled = false;
    for (const _ of this.#queue) this.#schedule();
  }

  #enqueue(item: string | typeof END): void {
    this.#queue.push(item);
    this.#schedule();
  }

  #schedule(): void {
    this.clock.after(0, () => {
      const item = this.#stalled ? undefined : this.#queue.shift();
      if (item === END) this.receiver?.closed();
      else if (item !== undefined) this.receiver?.receive(item);
    });
  }
}

/** An in-memory connection between a client and a broker. */
export class Pipe {
  readonly toBroker: Lane;
  readonly toClient: Lane;
  readonly clientEnd: Transport;
  readonly brokerEnd: Transport;

  constructor(clock: Pick<Clock, "after">) {
    this.toBroker = new Lane(clock);
    this.toClient = new Lane(clock);
    this.clientEnd = endOf(this.toBroker, this.toClient);
    this.brokerEnd = endOf(this.toClient, this.toBroker);
  }

  /** Loses whatever is on its way, in both directions. */
  cut(): void {
    for (const lane of [this.toBroker, this.toClient]) {
      lane.end({ discard: true });
      lane.flow();
    }
  }
}

function endOf(outgoing: Lane, incoming: Lane): Transport {
  return {
    send: (frame) => outgoing.push(frame),
    pause: () => incoming.stall(),
    resume: () => incoming.flow(),
    close: () => {
      outgoing.end();
      incoming.end({ discard: true });
    },
  };
}
