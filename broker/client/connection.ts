import { Alarm, type Clock } from "../../lib/clock.ts";
import { parseObject } from "../../lib/json.ts";
import { ParleyError, type Refusal, refusalOf } from "../../types.ts";
import type { BrokerFrame, Dial, Frame, Receiver, Transport } from "../protocol/types.ts";
import { Heartbeat, type Liveness } from "./heartbeat.ts";

const REDIAL_MS = [0, 100, 250, 1000, 2000, 5000];
const DISPLACED_REDIAL_MS = 2000;
const REGISTER_WITHIN_MS = 10_000;
/** A connection that lasted this long ends the back-off. */
const STEADY_MS = 1000;
const CLOSE_WITHIN_MS = 250;
/** No request has this ID, so this frame and its response are only signs of life. */
const PROBE = JSON.stringify({ type: "ping", requestId: 0 } satisfies Frame);

export type Registered = Extract<BrokerFrame, { type: "registered" }>;

export interface ConnectionOptions {
  clock: Clock;
  dial: Dial;
  liveness: Liveness;
}

export interface ConnectionListener {
  /** May throw, which fails this attempt. */
  registration(): Frame<"register">;
  up(frame: Registered): void;
  frame(frame: BrokerFrame): void;
  /** With a refusal, no broker could be had. Without one, a connection was lost and the next may well work. */
  down(refusal?: Refusal): void;
}

interface Attempt {
  transport?: Transport;
  upAt?: number;
  onClosed?: () => void;
}

/** A registered connection to the broker, dialled again whenever it is lost. */
export class BrokerConnection {
  private attempt: Attempt | undefined;
  private failures = 0;
  private readonly lifetime = new AbortController();
  private readonly redial: Alarm;
  private readonly registerDeadline: Alarm;
  private readonly heartbeat: Heartbeat;

  constructor(
    private readonly options: ConnectionOptions,
    private readonly listener: ConnectionListener,
  ) {
    const { clock, liveness } = options;
    const silent = (): void =>
      this.drop(this.attempt, { code: "E_NOT_CONNECTED", reason: "The parley broker does not answer." });
    this.redial = new Alarm(clock, () => this.connect());
    this.registerDeadline = new Alarm(clock, silent);
    this.heartbeat = new Heartbeat(
      clock,
      liveness,
      () => this.send(PROBE),
      () => this.drop(this.attempt),
    );
  }

  get isUp(): boolean {
    return this.attempt?.upAt !== undefined;
  }

  get hasEnded(): boolean {
    return this.lifetime.signal.aborted;
  }

  /** Dials now, unless an attempt is under way. */
  connect(): void {
    if (this.attempt || this.hasEnded) return;
    this.redial.clear();
    const attempt: Attempt = {};
    this.attempt = attempt;
    this.register(attempt).catch((error) => this.drop(attempt, refusalOf(error, "E_NOT_CONNECTED")));
  }

  send(frame: string): void {
    if (this.isUp) this.attempt?.transport?.send(frame);
  }

  /** Resolves when the broker has read what was sent, or shortly after. */
  async close(): Promise<void> {
    const { attempt } = this;
    this.lifetime.abort();
    this.hangUp();
    if (attempt?.upAt === undefined) return;
    await new Promise<void>((resolve) => {
      const cancel = this.options.clock.after(CLOSE_WITHIN_MS, resolve);
      attempt.onClosed = () => {
        cancel();
        resolve();
      };
    });
  }

  private async register(attempt: Attempt): Promise<void> {
    const receiver: Receiver = {
      receive: (text) => this.receive(attempt, text),
      malformed: (reason) => this.drop(attempt, { code: "E_PROTOCOL", reason }),
      closed: () => {
        this.drop(attempt);
        attempt.onClosed?.();
      },
    };
    const { transport } = await this.options.dial(receiver, this.lifetime.signal);
    if (this.attempt !== attempt) return transport.close();
    attempt.transport = transport;
    this.registerDeadline.set(REGISTER_WITHIN_MS);
    transport.send(JSON.stringify(this.listener.registration()));
  }

  private receive(attempt: Attempt, text: string): void {
    if (this.attempt !== attempt) return;
    this.heartbeat.heard();
    try {
      const frame = parseObject(text) as BrokerFrame | undefined;
      if (!frame) throw new ParleyError("E_PROTOCOL", "The broker sent something that is not a frame.");
      if (frame.type === "error") this.drop(attempt, refusalIn(frame));
      else if (frame.type === "registered") {
        attempt.upAt = this.options.clock.monotonic();
        this.registerDeadline.clear();
        this.heartbeat.start();
        this.listener.up(frame);
      } else if (frame.type === "probe") this.send(PROBE);
      else this.listener.frame(frame);
    } catch (error) {
      // This runs in a socket's callback, where an exception would end the host process.
      this.drop(attempt, refusalOf(error, "E_PROTOCOL"));
    }
  }

  private drop(attempt: Attempt | undefined, refusal?: Refusal): void {
    if (!attempt || this.attempt !== attempt) return;
    this.hangUp();
    // The broker refuses an older process for as long as a newer one has the ID, so trying again evicts nobody.
    if (refusal?.code === "E_REPLACED") this.redial.set(DISPLACED_REDIAL_MS);
    else {
      if (attempt.upAt !== undefined && this.options.clock.monotonic() - attempt.upAt >= STEADY_MS) this.failures = 0;
      this.redial.set(REDIAL_MS[Math.min(this.failures++, REDIAL_MS.length - 1)] as number);
    }
    this.listener.down(refusal);
  }

  private hangUp(): void {
    const transport = this.attempt?.transport;
    this.attempt = undefined;
    this.redial.clear();
    this.registerDeadline.clear();
    this.heartbeat.stop();
    transport?.close();
  }
}

/** Undefined when the broker only wants the client to dial again. */
function refusalIn({ code, reason }: Refusal): Refusal | undefined {
  if (code === "E_NOT_CONNECTED") return undefined;
  // The first release rejects unknown fields, and every registration has one in `requires`.
  if (code !== "E_PROTOCOL" || !reason.endsWith("is not a known field.")) return { code, reason };
  return {
    code: "E_VERSION_UNSUPPORTED",
    reason: 'The running broker is from an older release of parley. Run "pi-parley broker restart". No mail is lost.',
  };
}
