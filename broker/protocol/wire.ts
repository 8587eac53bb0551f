import type { Socket } from "node:net";
import { encodeFrames, FrameReader } from "./framing.ts";
import type { Receiver, Transport } from "./types.ts";

/** A peer that leaves this much unread is cut off. It loses nothing: its mail is offered again. */
const MAX_UNREAD_BYTES = 32 * 1024 * 1024;
const LINGER_MS = 1000;

/** A socket as a transport of frames. What is sent in one tick leaves in one write. */
export class Wire implements Transport {
  private outgoing: string[] = [];
  private closing = false;

  constructor(private readonly socket: Socket) {}

  listen(receiver: Receiver, maxFrameBytes: number): void {
    const reader = new FrameReader(maxFrameBytes, (frame) => {
      if (!this.closing) receiver.receive(frame);
    });
    this.socket.on("data", (chunk: Buffer) => {
      const problem = this.closing ? undefined : reader.push(chunk);
      if (problem === undefined) return;
      receiver.malformed(problem);
      this.close();
    });
    // Every error is followed by "close", and no receiver treats one cause differently from another.
    this.socket.on("error", () => {});
    this.socket.on("close", () => receiver.closed());
  }

  send(frame: string): void {
    if (!this.closing && this.outgoing.push(frame) === 1) process.nextTick(this.flush);
  }

  pause(): void {
    this.socket.pause();
  }

  resume(): void {
    this.socket.resume();
  }

  close(): void {
    if (this.closing) return;
    this.flush();
    this.closing = true;
    // Keep reading. If the peer's last write failed, it would close without reading our last frame.
    this.socket.resume().end().unref();
    setTimeout(() => this.socket.destroy(), LINGER_MS).unref();
  }

  private readonly flush = (): void => {
    const frames = this.outgoing;
    if (frames.length === 0) return;
    this.outgoing = [];
    if (this.socket.writableLength > MAX_UNREAD_BYTES) this.socket.destroy();
    else if (this.socket.writable) this.socket.write(encodeFrames(frames));
  };
}
