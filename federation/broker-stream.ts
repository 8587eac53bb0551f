import type { Duplex } from "node:stream";
import { encodeFrames, HEADER_BYTES } from "../broker/protocol/framing.ts";
import { proveToBroker } from "../broker/protocol/proof.ts";
import { within } from "../lib/async.ts";
import { systemClock } from "../lib/clock.ts";
import { type JsonObject, parseObject } from "../lib/json.ts";
import type { BrokerHostAccess, BrokerLocalEndpoint } from "./api.d.ts";
import { BrokerAttachmentError } from "./errors.ts";

const MAX_CONTROL_FRAME_BYTES = 128 * 1024;
const DRAIN_WITHIN_MS = 1000;
/** How long `close` waits for a provider that ignores its signal. A stream that opens later is still closed. */
const JOIN_WITHIN_MS = 5000;

export type StreamEnding = "end" | "close" | "error";

/** A provider's stream to one broker, which this object closes even if it opens late. */
export class BrokerStream {
  /** Rejects when the provider gives no usable stream. */
  readonly opened: Promise<void>;
  /** Resolves with the stream's first end, close or error. */
  readonly ended: Promise<StreamEnding>;
  private readonly stop: (ending: StreamEnding) => void;
  private stream: Duplex | undefined;
  private unread: Buffer = Buffer.alloc(0);
  private onData: () => void = () => {};
  private sink: BrokerStream | undefined;
  private isClosing = false;
  private lastWrite: Promise<unknown> = Promise.resolve();
  private closed: Promise<unknown> | undefined;

  constructor(host: BrokerHostAccess, endpoint: BrokerLocalEndpoint, signal: AbortSignal) {
    ({ promise: this.ended, resolve: this.stop } = Promise.withResolvers<StreamEnding>());
    this.opened = this.open(host, endpoint, signal);
  }

  /** Resolves with whether the far end is the broker. A Unix socket has no secret, and needs no proof. */
  async authenticate(secret: string | undefined): Promise<boolean> {
    return secret === undefined || proveToBroker(this, secret);
  }

  send(frame: object): void {
    this.write(encodeFrames([JSON.stringify(frame)]));
  }

  /** The next frame. Whatever follows it is kept for `pipeTo`. */
  async read(): Promise<JsonObject> {
    const length = (await this.take(HEADER_BYTES)).readUInt32BE();
    const frame = length <= MAX_CONTROL_FRAME_BYTES && parseObject((await this.take(length)).toString());
    if (!frame) throw new BrokerAttachmentError("E_HANDSHAKE_FAILED");
    return frame;
  }

  /** Forwards all further bytes to `sink`, unparsed and with back-pressure. */
  pipeTo(sink: BrokerStream): void {
    this.sink = sink;
    sink.stream?.on("drain", () => this.stream?.resume());
    if (this.unread.length > 0) sink.write(this.unread);
    this.stream?.resume();
  }

  /** Lets pending writes finish, then destroys the stream. Never rejects. */
  close(): Promise<void> {
    const wasLinked = this.sink !== undefined;
    this.isClosing = true;
    const release = async (): Promise<void> => {
      await this.opened.catch(() => {});
      // Half-close and wait for the broker to close too, so that a new link is not refused as a duplicate.
      if (wasLinked && this.stream?.writable) this.stream.end().resume();
      await within(systemClock, DRAIN_WITHIN_MS, Promise.all([this.lastWrite, wasLinked && this.ended]));
      this.stream?.destroy();
      await this.closed;
    };
    return within(
      systemClock,
      JOIN_WITHIN_MS,
      release().catch(() => {}),
    );
  }

  private async open(host: BrokerHostAccess, endpoint: BrokerLocalEndpoint, signal: AbortSignal): Promise<void> {
    const stream = await host.openLocal(structuredClone(endpoint), { signal });
    stream.on("error", () => this.stop("error"));
    this.stream = stream;
    if (stream.destroyed) throw new BrokerAttachmentError("E_CLOSED");
    this.closed = new Promise((resolve) => stream.once("close", resolve));
    stream.on("end", () => this.stop("end"));
    stream.on("close", () => this.stop("close"));
    stream.on("data", (chunk: unknown) => this.receive(chunk));
  }

  private receive(chunk: unknown): void {
    if (this.isClosing) return;
    if (!(chunk instanceof Uint8Array)) this.stop("error");
    else if (this.sink) {
      if (!this.sink.write(chunk)) this.stream?.pause();
    } else {
      this.unread = Buffer.concat([this.unread, chunk]);
      this.stream?.pause();
      this.onData();
    }
  }

  private async take(bytes: number): Promise<Buffer> {
    while (this.unread.length < bytes) {
      const more = new Promise<void>((resolve) => {
        this.onData = resolve;
      });
      this.stream?.resume();
      const ending = await Promise.race([more, this.ended]);
      if (ending) throw new BrokerAttachmentError(ending === "error" ? "E_STREAM_FAILED" : "E_CLOSED");
    }
    const taken = this.unread.subarray(0, bytes);
    this.unread = this.unread.subarray(bytes);
    return taken;
  }

  /** Returns whether there is room for more. */
  private write(data: Uint8Array): boolean {
    let hasRoom = false;
    this.lastWrite = new Promise((resolve) => {
      hasRoom = (this.stream as Duplex).write(data, resolve);
    }).catch(() => this.stop("error"));
    return hasRoom;
  }
}
