import { isObject, type JsonObject, parseObject } from "../../lib/json.ts";
import { errorText, oneLine } from "../../lib/text.ts";
import { ParleyError, type Refusal } from "../../types.ts";
import { CHECKS } from "../protocol/checks.generated.ts";
import { dropUnknownFields, frameProblem } from "../protocol/frame-check.ts";
import {
  type BrokerFrame,
  FEATURES,
  type Frame,
  type Health,
  PROTOCOL_VERSION,
  type Receiver,
  type Transport,
} from "../protocol/types.ts";
import type { Environment } from "./environment.ts";
import { refusalFor } from "./failures.ts";
import { HOLD, type Hold } from "./hold.ts";
import { joinMode } from "./joining.ts";
import { type Departure, MemberConnection } from "./member-connection.ts";
import { FEDERATION_OPENERS, type Federation } from "./remote.ts";
import { RequestQueue } from "./request-queue.ts";
import { type Context, handle, type RequestType, UNQUEUED } from "./requests.ts";
import type { Scope } from "./scope.ts";

const REGISTER_WITHIN_MS = 10_000;

/** What a connection needs from the broker. */
export interface ConnectionHost {
  readonly env: Environment;
  scope(id: string | null): Scope;
  /** Counts a connection as a session, and returns its place in the order of registration. Throws at the limit. */
  enrol(connection: Connection, replacesAnother: boolean): number;
  forget(connection: Connection): void;
  federate(): Federation | undefined;
  health(): Health;
  stop(): void;
}

/** One client's socket. It checks each frame, registers the client, and runs its requests in order. */
export class Connection implements Receiver {
  private session: { scope: Scope; context: Context } | undefined;
  /** Once federation has the connection, it can never be a client's again. */
  private link: Receiver | undefined;
  private isOpen = true;
  private readonly requests: RequestQueue;
  private readonly cancelDeadline: () => void;

  constructor(
    private readonly host: ConnectionHost,
    private readonly transport: Transport,
  ) {
    const { clock } = host.env;
    this.requests = new RequestQueue(clock, transport);
    this.cancelDeadline = clock.after(REGISTER_WITHIN_MS, () =>
      this.malformed("The connection did not register in time."),
    );
  }

  receive(text: string): void {
    this.link?.receive(text);
    if (!this.isOpen) return;
    try {
      const frame = parseObject(text);
      if (!frame) throw new ParleyError("E_PROTOCOL", "A frame must be a JSON object.");
      if (!this.session && FEDERATION_OPENERS.includes(frame.type)) this.handOver(frame);
      else this.check(frame, text);
    } catch (error) {
      // Whatever goes wrong while serving one connection ends that connection alone.
      this.refuse(refusalFor(error, this.host.env.log), "dropped");
    }
  }

  malformed(reason: string): void {
    this.link?.malformed(reason);
    this.refuse({ code: "E_PROTOCOL", reason }, "dropped");
  }

  closed(): void {
    this.link?.closed();
    this.end("dropped");
  }

  /** With no departure the broker itself is stopping, and the next one should expect this session. */
  end(departure?: Departure): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    this.cancelDeadline();
    this.requests.clear();
    this.transport.close();
    if (this.session && departure) {
      const { member, connection } = this.session.context;
      this.session.scope.disconnect(member, connection, departure);
    }
    this.host.forget(this);
  }

  private send(frame: BrokerFrame): void {
    this.transport.send(JSON.stringify(frame));
  }

  /** Says why, and closes. */
  private refuse(refusal: Refusal, departure: Departure): void {
    if (this.isOpen) this.send({ type: "error", ...refusal });
    this.end(departure);
  }

  private check(frame: JsonObject, text: string): void {
    const problem = frameProblem(CHECKS, frame);
    if (!problem) this.route(frame as Frame, text);
    else {
      const reason = `The broker refused the request: ${problem}.`;
      // A bad frame that can be answered keeps its connection.
      if (!this.answerFailure(frame, { code: "E_INVALID_REQUEST", reason }))
        throw new ParleyError("E_PROTOCOL", reason);
    }
  }

  private route(frame: Frame, text: string): void {
    // These two are stored and shown to others, where an unknown field could pass for one of the broker's.
    if (frame.type === "register" || frame.type === "presence") dropUnknownFields(CHECKS, frame);
    const context = this.session?.context;
    if (context) this.session?.scope.responsiveness.heard(context.member, context.connection);
    if (frame.type === "health" || frame.type === "stop") this.administer(frame);
    else if (frame.type === "register") this.register(frame);
    else if (!context) throw new ParleyError("E_PROTOCOL", `"${frame.type}" came before "register".`);
    else if (frame.type === "leave") this.end(frame.returning ? "returning" : "quit");
    else if (UNQUEUED.has(frame.type)) this.serve(context, frame, text);
    else this.requests.push(() => this.serve(context, frame, text), text.length);
  }

  private serve(context: Context, frame: Frame<RequestType>, text: string): Hold | undefined {
    try {
      const result = handle(context, frame, text);
      if (result === HOLD) return HOLD;
      const requestId = "requestId" in frame ? frame.requestId : undefined;
      if (requestId !== undefined) this.send({ type: "response", requestId, result: result ?? null });
    } catch (error) {
      const refusal = refusalFor(error, this.host.env.log);
      // A refused presence leaves the last one in place.
      if (!this.answerFailure(frame, refusal) && frame.type !== "presence") this.refuse(refusal, "dropped");
    }
    return undefined;
  }

  /** Returns false for a frame that has no answer to carry the refusal. */
  private answerFailure({ type, message, requestId }: JsonObject, refusal: Refusal): boolean {
    const messageId = type === "send" && isObject(message) ? message.id : undefined;
    if (this.session && typeof messageId === "string") {
      // After a bug, the message may or may not have been stored.
      const delivery = refusal.code === "E_INTERNAL" ? "unknown" : "failed";
      const code = refusal.code === "E_INVALID_REQUEST" ? "E_INVALID_MESSAGE" : refusal.code;
      this.send({ type: "verdict", messageId, delivery, ...refusal, code });
    } else if (typeof requestId === "number") this.send({ type: "response", requestId, refusal });
    else return false;
    return true;
  }

  private handOver(opener: JsonObject): void {
    let federation: Federation | undefined;
    try {
      federation = this.host.federate();
    } catch (error) {
      // The facade passes on no text from a broker, so the log is where a person finds the cause.
      this.host.env.log(`A link was refused: ${errorText(error)}`);
      throw new ParleyError("E_PROTOCOL", errorText(error));
    }
    if (!federation) throw new ParleyError("E_PROTOCOL", "This broker cannot be linked.");
    this.link = federation.adopt(this.transport, opener);
    this.isOpen = false;
    this.cancelDeadline();
    this.host.forget(this);
  }

  private administer({ type, requestId }: Frame<"health" | "stop">): void {
    const health = this.host.health();
    this.send({ type: "response", requestId, result: type === "health" ? health : { pid: health.pid } });
    if (type === "stop") this.host.stop();
  }

  private register(frame: Frame<"register">): void {
    if (this.session) throw new ParleyError("E_PROTOCOL", "The connection is already registered.");
    checkVersion(frame);
    const { identity, unsettled = [] } = frame;
    const scope = this.host.scope(frame.scope ?? null);
    const mode = joinMode(scope.registry, frame);
    const before = scope.registry.get(identity.id);
    const order = this.host.enrol(this, mode === "take" && (before?.online ?? false));
    this.cancelDeadline();
    const features = FEATURES.filter((feature) => frame.features.includes(feature));

    // An unknown send that comes before an accepted one had been refused. Taking it now would break the order.
    const isKnown = (id: string): boolean => scope.lookups.hasAccepted(id);
    const refused = unsettled.slice(0, unsettled.findLastIndex(isKnown) + 1).filter((id) => !isKnown(id));
    const isGuest = mode === "guest";
    this.send({ type: "registered", features, problems: scope.problems, refused, guest: isGuest || undefined });

    const connection = new MemberConnection(this.transport, {
      identity,
      features,
      order,
      isGuest,
      isFirst: !before,
      evict: ({ code, message }) => this.refuse({ code, reason: message }, "returning"),
    });
    const member = scope.membership.join(connection, frame, mode);
    this.session = { scope, context: { ...scope, member, connection } };
  }
}

function checkVersion({ protocol, requires = [] }: Frame<"register">): void {
  const missing = requires.find((feature) => !FEATURES.includes(feature));
  if (protocol === PROTOCOL_VERSION && missing === undefined) return;
  const difference =
    missing === undefined
      ? `speaks protocol ${PROTOCOL_VERSION}, and this session ${protocol}`
      : `lacks ${oneLine(missing)}, which this session needs`;
  throw new ParleyError(
    "E_VERSION_UNSUPPORTED",
    `The running broker ${difference}. Update parley everywhere, then run "pi-parley broker restart".`,
  );
}
