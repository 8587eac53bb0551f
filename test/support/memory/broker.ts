import { Broker } from "../../../broker/core/broker.ts";
import { Links } from "../../../broker/links/links.ts";
import type { Dial } from "../../../broker/protocol/types.ts";
import { FakeClock } from "./clock.ts";
import { MemoryDisk } from "./disk.ts";
import { Pipe } from "./pipe.ts";

/** The real broker core on a fake clock and disk. Like the real one, it is started by whoever dials it. */
export class MemoryBroker {
  readonly logged: string[] = [];
  /** Set this to make dialling fail. */
  unreachable: string | undefined;
  #running: { core: Broker; pipes: Pipe[]; clock: { kill(): void } } | undefined;
  #ids = 0;

  constructor(
    readonly clock = new FakeClock(),
    readonly disk = new MemoryDisk(),
  ) {}

  get isRunning(): boolean {
    return this.#running !== undefined;
  }

  get core(): Broker {
    return this.#start().core;
  }

  connect(): Pipe {
    const { core, pipes } = this.#start();
    const pipe = new Pipe(this.clock);
    pipe.toBroker.receiver = core.accept(pipe.brokerEnd);
    pipes.push(pipe);
    return pipe;
  }

  /** `onPipe` is given each connection that the client makes. */
  dialer(onPipe: (pipe: Pipe) => void = () => {}): Dial {
    return async (receiver) => {
      if (this.unreachable) throw new Error(this.unreachable);
      const pipe = this.connect();
      pipe.toClient.receiver = receiver;
      onPipe(pipe);
      return { transport: pipe.clientEnd };
    };
  }

  /** As SIGKILL does: the core gets no chance to act. */
  kill(): void {
    for (const pipe of this.#running?.pipes ?? []) {
      pipe.toBroker.receiver = undefined;
      pipe.cut();
    }
    this.#running?.clock.kill();
    this.#running = undefined;
  }

  stop(): void {
    this.#running?.core.close();
    this.#running = undefined;
  }

  #start() {
    if (!this.#running) {
      const clock = this.clock.forProcess();
      const core = new Broker(
        { clock, disk: this.disk, newId: () => `b${++this.#ids}`, log: (text) => this.logged.push(text) },
        {
          about: { pid: 1, version: "0.0.0", sourceSnapshot: "memory" },
          onStop: () => this.stop(),
          loadFederation: (core) => new Links(core),
        },
      );
      this.#running = { core, pipes: [], clock };
    }
    return this.#running;
  }
}
