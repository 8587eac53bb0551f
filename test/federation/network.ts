import { PEER_FEATURES } from "../../broker/links/protocol.ts";
import { MemoryBroker } from "../support/memory/broker.ts";
import { FakeClock } from "../support/memory/clock.ts";
import type { Pipe } from "../support/memory/pipe.ts";
import { type Peer, World } from "../support/memory/world.ts";

// biome-ignore lint/suspicious/noExplicitAny: tests read and bend frames freely
export type Json = any;

/** Long enough for a roster change to have crossed a link. */
export const ROSTER_MS = 60;

/** An installation: a broker and its sessions. Several share a clock. */
export class Machine extends World {
  readonly origin: string;

  constructor(
    readonly name: string,
    clock = new FakeClock(),
  ) {
    super(new MemoryBroker(clock), name[0]);
    this.origin = `install:${name}`;
  }

  async restartBroker(): Promise<void> {
    this.broker.kill();
    await this.pass(5000);
  }
}

/** A connection to a broker that a test speaks on by hand. */
export class Line {
  readonly heard: Json[] = [];
  isClosed = false;
  readonly pipe: Pipe;
  onFrame: (frame: Json) => void = () => {};
  onClosed: () => void = () => {};

  constructor(readonly machine: Machine) {
    this.pipe = machine.broker.connect();
    this.pipe.toClient.receiver = {
      receive: (text) => {
        this.heard.push(JSON.parse(text));
        this.onFrame(JSON.parse(text));
      },
      malformed: () => {},
      closed: () => {
        this.isClosed = true;
        this.onClosed();
      },
    };
  }

  send(frame: Json): void {
    this.pipe.clientEnd.send(typeof frame === "string" ? frame : JSON.stringify(frame));
  }

  async say(...frames: Json[]): Promise<Json> {
    for (const frame of frames) this.send(frame);
    await this.machine.pass();
    return this.heard.at(-1);
  }

  ofType(type: string): Json[] {
    return this.heard.filter((frame) => frame.type === type);
  }
}

export interface LinkOptions {
  /** Pairs of private scope IDs: the initiator's, then the acceptor's. */
  scopes?: [string | null, string | null][];
  /** What each broker is told that the other supports. */
  features?: readonly string[];
}

export function terms(type: string, own: string, other: string, linkId: string, scopes: (string | null)[] = [null]) {
  return {
    type,
    linkId,
    localOrigin: { id: `install:${own}`, label: own.toUpperCase() },
    remoteOrigin: { id: `install:${other}`, label: other.toUpperCase() },
    scopeBindings: scopes.map((localScopeId, index) => ({
      localScopeId,
      localScopeAlias: `${own}${index || ""}`,
      remoteScopeAlias: `${other}${index || ""}`,
    })),
  };
}

/** Does the facade's work frame by frame, so that a test can watch, bend, drop or hold each one. */
export class Relay {
  readonly lines: [Line, Line];
  /** Returns what to pass on in place of the frame. */
  filter: (frame: Json, from: Machine) => Json[] = (frame) => [frame];

  constructor(initiator: Machine, acceptor: Machine, { scopes = [[null, null]], features }: LinkOptions = {}) {
    this.lines = [new Line(initiator), new Line(acceptor)];
    const linkId = initiator.newId();
    for (const [side, type] of ["bridge_attach", "broker_accept_peer"].entries()) {
      const [own, other] = [this.lines[side], this.lines[1 - side]] as [Line, Line];
      const ownScopes = scopes.map((pair) => pair[side] as string | null);
      own.send(terms(type, own.machine.name, other.machine.name, linkId, ownScopes));
      own.onClosed = () => other.pipe.clientEnd.close();
      own.onFrame = (frame) => {
        if (frame.type === "broker_prepared") return;
        if (features && frame.features) frame.features = features;
        for (const passed of this.filter(frame, own.machine)) other.send(passed);
      };
    }
  }

  get isUp(): boolean {
    return this.lines.every((line) => !line.isClosed);
  }

  /** What either broker put on the link. */
  frames(type?: string): Json[] {
    return this.lines.flatMap((line) => (type ? line.ofType(type) : line.heard));
  }

  drop(type: string): void {
    this.filter = (frame) => (frame.type === type ? [] : [frame]);
  }

  cut(): void {
    for (const line of this.lines) line.pipe.cut();
  }

  stall(): void {
    for (const line of this.lines) line.pipe.toClient.stall();
  }

  flow(): void {
    for (const line of this.lines) line.pipe.toClient.flow();
  }
}

export async function link(initiator: Machine, acceptor: Machine, options?: LinkOptions): Promise<Relay> {
  await initiator.pass();
  const relay = new Relay(initiator, acceptor, options);
  await initiator.pass(ROSTER_MS);
  return relay;
}

/** "ann" on the laptop and "bob" on the server, linked. */
export async function linkedPair(options?: LinkOptions) {
  const laptop = new Machine("laptop");
  const server = new Machine("server", laptop.clock);
  const ann = await laptop.join("ann");
  const bob = await server.join("bob");
  return { laptop, server, ann, bob, relay: await link(laptop, server, options) };
}

export function without(...features: string[]): LinkOptions {
  return { features: PEER_FEATURES.filter((feature) => !features.includes(feature)) };
}

export function list(machine: Machine, peer: Peer) {
  return machine.finish(peer.client.request("list", {}));
}

export async function names(machine: Machine, peer: Peer): Promise<string[]> {
  return (await list(machine, peer)).map(({ name }) => name as string).sort();
}

/** A message for the client itself, whose ID a test can use twice. */
export function note(machine: Machine, text = "hello", more: object = {}) {
  return { id: machine.newId(), timestamp: machine.clock.now(), kind: "note" as const, content: { text }, ...more };
}

export function hello(type: string, more: object = {}) {
  const scopes = [{ from: "rogue", to: "laptop" }];
  const origins = { from: "install:rogue", to: "install:laptop" };
  return { type, protocol: 1, linkId: "link", ...origins, epoch: "e1", features: PEER_FEATURES, scopes, ...more };
}

export function row(id: string, more: object = {}) {
  const numbers = { pid: 1, startedAt: 1, lastActivity: 1 };
  return {
    scope: "rogue",
    id,
    endpoint: "p1",
    name: id,
    cwd: "/",
    model: "m",
    conversation: true,
    ...numbers,
    ...more,
  };
}

/** The laptop with "ann" and "amy", linked to a peer that the test plays, which lists "eve". */
export async function scriptedPeer() {
  const laptop = new Machine("laptop");
  const [ann, amy] = await laptop.joinAll("ann", "amy");
  const peer = new Line(laptop);
  await peer.say(
    terms("broker_accept_peer", "laptop", "rogue", "link"),
    hello("peer_hello"),
    { type: "peer_ready" },
    { type: "peer_roster_snapshot", epoch: "e1", sequence: 1, rows: [row("eve")] },
  );
  const { endpoint } = peer.ofType("peer_roster_snapshot")[0].rows.find(({ id }) => id === ann.id);
  let attempt = 0;
  const send = (more: object = {}) => ({
    type: "peer_send",
    attempt: ++attempt,
    from: { scope: "rogue", id: "eve", endpoint: "p1" },
    to: { id: ann.id, endpoint },
    nonce: `n${attempt}`,
    kind: "note",
    text: "from eve",
    ...more,
  });
  return { laptop, ann, amy, peer, send };
}
