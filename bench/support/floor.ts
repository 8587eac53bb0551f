import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { encodeFrames, FrameReader } from "../../broker/protocol/framing.ts";
import { Network, type Participant } from "./network.ts";

const RELAY = fileURLToPath(new URL("floor-relay.cjs", import.meta.url));

export class Floor extends Network {
  #relay: { child: ChildProcess; ready: Promise<unknown> } | undefined;
  readonly #path = join(this.sandbox.root, "floor.sock");

  get pid(): number {
    return this.#relay?.child.pid as number;
  }

  protected async connect(name: string): Promise<Participant> {
    if (!this.#relay) {
      const child = spawn(process.execPath, [RELAY, this.#path], { env: this.sandbox.env });
      this.#relay = { child, ready: once(child.stdout, "data") };
    }
    await this.#relay.ready;
    const socket = connect(this.#path).on("error", () => {});
    const waiting = new Map<unknown, (value: unknown) => void>();
    let ids = 0;
    const write = (frame: object): void => void socket.write(encodeFrames([JSON.stringify(frame)]));
    const call = (frame: object, key: unknown = ids + 1): Promise<unknown> =>
      new Promise((resolve) => {
        waiting.set(key, resolve);
        write({ id: ++ids, ...frame });
      });
    const participant: Participant = {
      send: (to, text) => call({ to, from: name, text }),
      ask: (to, text) => call({ to, from: name, text, ask: true }, `re ${ids + 1}`),
      onNote: () => {},
      close: () => socket.destroy(),
    };
    const reader = new FrameReader(Infinity, (text) => {
      const frame = JSON.parse(text);
      const key = frame.ack ?? frame.replyTo;
      if (frame.ask) write({ id: ++ids, to: frame.from, from: name, text: frame.text, replyTo: `re ${frame.id}` });
      else if (key === undefined) participant.onNote();
      waiting.get(key)?.(frame);
      waiting.delete(key);
    });
    socket.on("data", (chunk: Buffer) => reader.push(chunk));
    await call({ name });
    return participant;
  }

  async stop(): Promise<void> {
    await this.leave();
    const child = this.#relay?.child;
    this.#relay = undefined;
    if (child?.kill()) await once(child, "exit");
    rmSync(this.#path, { force: true });
  }
}
