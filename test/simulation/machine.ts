import { Broker } from "../../broker/core/broker.ts";
import type { Federation } from "../../broker/core/remote.ts";
import type { Dial, Receiver } from "../../broker/protocol/types.ts";
import type { Disk } from "../../broker/store/disk.ts";
import { MemoryDisk } from "../support/memory/disk.ts";
import { Pipe } from "../support/memory/pipe.ts";
import { Process } from "./process.ts";
import type { Stage } from "./stage.ts";

const MAX_START_MS = 400;

/** One installation: a disk, and the real broker core in a process that is started by whoever dials it. */
export class Machine {
  readonly disk = new MemoryDisk();
  broker: { process: Process; board: Broker } | undefined;
  /** How many brokers have ended after a contact's baseline had found the disk full. */
  baselineLosses = 0;
  diskWasFull = false;
  /** Everyone whose mailbox a message has been in, by the journal. */
  readonly #recipients = new Map<string, Set<string>>();

  constructor(
    private readonly stage: Stage,
    readonly name = "broker",
    private readonly loadFederation?: (board: Broker) => Federation,
  ) {}

  dialer(client: Process): Dial {
    return async (receiver) => {
      if (!this.broker) await new Promise<void>((go) => client.after(this.stage.random.duration(MAX_START_MS), go));
      const pipe = client.alive ? this.connect() : undefined;
      if (!pipe) throw new Error("The broker stopped at once.");
      return { transport: client.attach(pipe, "client", receiver) };
    };
  }

  /** Undefined when the broker was killed as it started. */
  connect(): Pipe | undefined {
    const { process, board } = this.broker ?? this.#start();
    if (!process.alive) return undefined;
    const pipe = new Pipe(this.stage.wire);
    let connection: Receiver;
    const transport = process.attach(pipe, "broker", {
      receive: (frame) => connection.receive(frame),
      malformed: (reason) => connection.malformed(reason),
      closed: () => connection.closed(),
    });
    process.run(() => {
      connection = board.accept(transport);
    });
    return pipe;
  }

  /** As the idle exit and SIGTERM do. */
  stopBroker(): void {
    const { broker } = this;
    if (!broker?.process.isRunning) return;
    this.stage.log(this.name, "stops");
    broker.board.close();
    broker.process.exit();
  }

  fillDisk(ms: number): void {
    this.stage.log(this.name, `has a full disk for ${ms} ms`);
    this.diskWasFull = true;
    this.disk.fill();
    this.stage.clock.after(ms, () => this.disk.mend());
  }

  /** Whether a message that has reached this session was ever in another's mailbox. */
  wasInherited(messageId: string, readerId: string): boolean {
    return [...(this.#recipients.get(messageId) ?? [])].some((id) => id !== readerId);
  }

  #watchRecipients(appended: string): void {
    const [, id, to] = /"letter":\{"id":"(.*?)","from":".*?","to":"(.*?)"/.exec(appended) ?? [];
    if (id && to) this.#recipients.set(id, new Set([to]));
    const [, ids = "[]", heir = ""] = /"op":"inherit","ids":(\[.*?\]),"heir":"(.*?)"/.exec(appended) ?? [];
    for (const id of JSON.parse(ids)) this.#recipients.get(id)?.add(heir);
  }

  #start() {
    const { stage, loadFederation } = this;
    const process = new Process(stage, "broker", this.name);
    stage.log(this.name, "starts");
    let hasUnstoredBaseline = false;
    const log = (text: string): void => {
      hasUnstoredBaseline ||= text.startsWith("A contact baseline");
      if (process.alive && !text.includes("ENOSPC")) stage.violated("exception", `the broker logged ${text}`);
    };
    const onStop = (): void => {
      stage.count("idle exit");
      board.close();
      process.exit();
    };
    process.onExit = () => {
      this.broker = undefined;
      if (hasUnstoredBaseline) this.baselineLosses++;
    };
    const board = new Broker(
      { clock: process, disk: this.#diskOf(process), newId: stage.newId, log },
      { about: { pid: 1, version: "0.0.0", sourceSnapshot: "simulation" }, onStop, loadFederation },
    );
    if (process.alive) this.broker = { process, board };
    return { process, board };
  }

  #diskOf(process: Process): Disk {
    const { disk, stage } = this;
    const atomic = (what: string, write: () => void): void => {
      if (!process.survives(`before a ${what}`)) return;
      stage.log(this.name, `does a ${what}`);
      write();
      process.survives(`after a ${what}`);
    };
    return {
      pathOf: (name) => disk.pathOf(name),
      list: () => disk.list(),
      read: (name) => disk.read(name),
      append: (name, data) => {
        if (!process.alive) return;
        const whole = process.survives("in an append");
        disk.append(name, whole ? data : data.subarray(0, stage.random.below(data.length)));
        if (whole && stage.options.trace) stage.log(this.name, `appends ${data.toString().trim()}`);
        if (whole) this.#watchRecipients(data.toString());
        process.survives("after an append");
      },
      truncate: (name, length) => atomic("truncation", () => disk.truncate(name, length)),
      replace: (name, chunks) => atomic("rewrite", () => disk.replace(name, chunks)),
      overwrite: (name, parts) => atomic("rewrite in place", () => disk.overwrite(name, parts)),
      remove: (name) => atomic("removal", () => disk.remove(name)),
      flush: () => {},
      syncInBackground: () => {},
      close: () => {},
    };
  }
}
