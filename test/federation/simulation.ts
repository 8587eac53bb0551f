import { expect } from "vitest";
import type { Intent, Report } from "../../conversation/intent.ts";
import { FakeClock } from "../support/memory/clock.ts";
import type { Peer } from "../support/memory/world.ts";
import { Machine, names, Relay } from "./network.ts";

export const FRAME_FAULTS = ["cut", "stall briefly", "stall for good", "kill sender", "kill receiver"] as const;
export const APPEND_FAULTS = ["kill before", "kill during", "kill after", "fail"] as const;
export type Fault = (typeof FRAME_FAULTS)[number] | (typeof APPEND_FAULTS)[number];

const WAIT_MS = 120_000;

interface Parcel {
  from: string;
  to: string;
  text: string;
  sentAt: number;
  report?: Report;
  wasCancelled?: boolean;
}

/** Three brokers in a triangle, two sessions on each. Every session answers what it is asked. */
export class Simulation {
  readonly clock = new FakeClock();
  readonly machines = ["alpha", "beta", "gamma"].map((name) => new Machine(name, this.clock));
  readonly sessions = new Map<string, { machine: Machine; peer: Peer }>();
  readonly parcels: Parcel[] = [];
  readonly relays: Relay[] = [];
  readonly counts = { frames: 0, appends: 0 };
  /** Asked at every frame on a link and every append to a journal, counted from 0. */
  faultAt: (point: "frames" | "appends", index: number) => Fault | undefined = () => undefined;
  readonly #current: Relay[] = [];

  async start(): Promise<this> {
    for (const machine of this.machines) {
      for (const number of [1, 2]) await this.#join(machine, `${machine.name}${number}`);
      this.#watchDisk(machine);
    }
    return this;
  }

  /** What a controller would do: links whichever pairs are not linked. */
  async relink(): Promise<void> {
    for (const [index, machine] of this.machines.entries()) {
      if (this.#current[index]?.isUp) continue;
      const relay = new Relay(machine, this.machines[(index + 1) % 3]);
      relay.filter = (frame, from) => this.#carry(relay, frame, from);
      this.#current[index] = relay;
      this.relays.push(relay);
    }
    await this.clock.advance(100);
  }

  send(from: string, to: string, more: Partial<Intent> = {}): Parcel {
    const parcel: Parcel = { from, to, text: `#${this.parcels.length}`, sentAt: this.clock.now() };
    this.parcels.push(parcel);
    const { peer } = this.#session(from);
    void peer.begin({ to: { to }, text: parcel.text, ...more }).then((report) => {
      parcel.report = report;
      if (more.kind === "answer" && report.outcomes[0].delivery === "failed") {
        // As a model would that gave up: it is reminded once, and then reported as not answering.
        for (const _ of [1, 2]) peer.conversation.runEnded({ finished: true });
      }
    });
    return parcel;
  }

  ask(from: string, to: string): Parcel {
    return this.send(from, to, { kind: "ask", waitMs: WAIT_MS });
  }

  cancel(parcel: Parcel): void {
    const messageId = parcel.report?.outcomes[0].messageId;
    if (!messageId) return;
    parcel.wasCancelled = true;
    void this.#session(parcel.from).peer.conversation.cancel(messageId);
  }

  redial(name: string): void {
    this.#session(name).peer.pipe.cut();
  }

  async reload(name: string): Promise<void> {
    const { machine, peer } = this.#session(name);
    await peer.quit({ returning: true });
    await this.#join(machine, name, peer);
  }

  /** Stops the faults, lets everything settle, and holds the outcome to the promises. */
  async check(): Promise<void> {
    this.faultAt = () => undefined;
    await this.clock.advance(WAIT_MS + 30_000);
    await this.relink();
    await this.#checkParcels();
    this.#checkLinks();

    // A journal that a kill left torn stops dispatch until its broker has stopped cleanly.
    for (const { broker } of this.machines) broker.stop();
    await this.clock.advance(10_000);
    await this.relink();
    const all = [...this.sessions.keys()];
    for (const [index, name] of all.entries()) {
      const { machine, peer } = this.#session(name);
      expect(await names(machine, peer)).toEqual(all);
      expect((await machine.finish(peer.ask(all[(index + 2) % 6], "last"))).wait?.end).toBe("answered");
    }
  }

  async #checkParcels(): Promise<void> {
    const shown = [...this.sessions].flatMap(([name, { peer }]) =>
      peer.mail.map(({ from, message }) => ({ to: name, from: from.name, text: message.content.text })),
    );
    for (const { from, to, text, sentAt, report, wasCancelled } of this.parcels) {
      const copies = shown.filter((mail) => mail.text === text);
      expect(copies, text).toEqual(copies.length > 0 ? [{ from, to, text }] : []);
      const { delivery, messageId } = (report as Report).outcomes[0];
      const { machine, peer } = this.#session(from);
      const looked = messageId && (await machine.finish(peer.client.request("lookup", { messageId, sentAt })));
      for (const said of [delivery, looked?.delivery]) {
        if (said === "failed") expect(copies, `${text} was called failed`).toEqual([]);
        else if (said && said !== "unknown" && !wasCancelled) expect(copies, `${text} was lost`).toHaveLength(1);
      }
      if (report?.wait?.end === "timeout") expect(report.wait.state, `${text} stalled in silence`).toBe("unanswered");
    }
    for (const [from, to] of [...this.sessions.keys()].flatMap((a) => [...this.sessions.keys()].map((b) => [a, b]))) {
      const order = shown.filter((mail) => mail.from === from && mail.to === to && mail.text.startsWith("#"));
      const numbers = order.map(({ text }) => Number(text.slice(1)));
      expect(numbers, `from ${from} to ${to}`).toEqual(numbers.toSorted((a, b) => a - b));
    }
  }

  #checkLinks(): void {
    const mayHaveArrived = this.relays.flatMap(({ lines }) =>
      lines.flatMap((line, side) => {
        const refusals = lines[1 - side].ofType("peer_send_result").filter(({ outcome }) => outcome.startsWith("E_"));
        const sends = line.ofType("peer_send");
        return sends.filter(({ attempt }) => !refusals.some((refusal) => refusal.attempt === attempt));
      }),
    );
    expect(new Set(mayHaveArrived.map(({ nonce }) => nonce)).size, "a send was replayed").toBe(mayHaveArrived.length);
    const codes = this.relays.flatMap((relay) => relay.frames("error").map(({ code }) => code));
    expect(codes.filter((code) => /FORGED|FLOOD|PROTOCOL|MISMATCH/.test(code))).toEqual([]);
    expect(this.machines.flatMap(({ broker }) => broker.logged).filter((line) => /\n\s+at /.test(line))).toEqual([]);
  }

  #session(name: string) {
    return this.sessions.get(name) as { machine: Machine; peer: Peer };
  }

  async #join(machine: Machine, name: string, before?: Peer): Promise<void> {
    const joining = machine.join({ name, store: before?.store });
    const peer = await joining;
    this.sessions.set(name, { machine, peer });
    const answer = ({ from, message }) => {
      if (message.kind !== "ask") return;
      this.clock.after(5, () => {
        if (!peer.conversation.isClosed) this.send(name, from.name, { kind: "answer", to: {}, replyTo: message.id });
      });
    };
    for (const ask of peer.conversation.pending) answer(ask);
    peer.conversation.inbox.onArrival.listen(answer);
  }

  #carry(relay: Relay, frame: object, from: Machine): object[] {
    const fault = this.faultAt("frames", this.counts.frames++);
    const to = relay.lines.find(({ machine }) => machine !== from)?.machine as Machine;
    if (fault === "cut") relay.cut();
    if (fault === "kill sender") from.broker.kill();
    if (fault === "kill receiver") to.broker.kill();
    if (fault?.startsWith("stall")) {
      relay.stall();
      this.clock.after(fault === "stall briefly" ? 3000 : 25_000, () => relay.flow());
    }
    return [frame];
  }

  /** A killed broker's code runs on to the end of its call, so the files are put back as the kill left them. */
  #watchDisk({ broker }: Machine): void {
    const { disk } = broker;
    const append = disk.append.bind(disk);
    let isDying = false;
    disk.append = (name, data) => {
      const fault = isDying ? undefined : this.faultAt("appends", this.counts.appends++);
      const written = fault === "kill before" ? 0 : !fault || fault === "kill after" ? data.length : data.length >> 1;
      append(name, data.subarray(0, written));
      if (fault === "fail") throw new Error("ENOSPC");
      if (!fault) return;
      const files = new Map(disk.list().map((file) => [file, disk.read(file) as Buffer]));
      isDying = true;
      broker.kill();
      queueMicrotask(() => {
        for (const file of disk.list()) disk.remove(file);
        for (const [file, contents] of files) disk.replace(file, [contents]);
        isDying = false;
      });
    };
  }
}
