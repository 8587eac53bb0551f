import { isObject, type JsonObject, parseObject } from "../../lib/json.ts";
import { ParleyError, type Refusal, refusalOf } from "../../types.ts";
import { CHECKS } from "../protocol/checks.generated.ts";
import { dropUnknownFields, frameProblem } from "../protocol/frame-check.ts";
import {
  type BrokerFrame,
  FEATURES,
  type Frame,
  PROTOCOL_VERSION,
  type Receiver,
  type Transport,
} from "../protocol/types.ts";
import type { HOLD } from "./addressing.ts";
import type { Broker } from "./broker.ts";
import type { Departure } from "./membership.ts";
import { FEDERATION_OPENERS } from "./remote.ts";
import { RequestQueue } from "./request-queue.ts";
import { type Session, serve } from "./requests.ts";

const REGISTER_WITHIN_MS = 10_000;

/** One client's connection: checks each frame, and its place in the order, before anything acts on it. */
export class Connection implements Receiver {
  /** The features that both ends support. */
  features: string[] = [];
  /** Its place among all registrations. */
  order = 0;
  private session: Session | undefined;
  /** Once federation has the connection, it can never be a client's again. */
  private link: Receiver | undefined;
  private isOpen = true;
  private readonly requests: RequestQueue;
  private readonly cancelDeadline: () => void;

  constructor(
    private readonly board: Broker,
    private readonly transport: Transport,
  ) {
    const { clock } = board.env;
    this.requests = new RequestQueue(clock, transport);
    this.cancelDeadline = clock.after(REGISTER_WITHIN_MS, () =>
      this.malformed("The connection did not register in time."),
    );
  }

  send(frame: BrokerFrame): void {
    this.transport.send(JSON.stringify(frame));
  }

  sendText(frame: string): void {
    this.transport.send(frame);
  }

  receive(text: string): void {
    this.link?.receive(text);
    this.guarded(() => {
      const frame = parseObject(text);
      if (!frame) throw new ParleyError("E_PROTOCOL", "A frame must be a JSON object.");
      if (!this.session) this.board.authorize(frame.secret);
      if (!this.session && FEDERATION_OPENERS.includes(frame.type)) return this.handOver(frame);
      const problem = frameProblem(CHECKS, frame);
      if (!problem && (frame.type === "register" || frame.type === "presence"))
        dropUnknownFields(CHECKS, frame as Frame);
      if (problem) this.reject(frame, problem);
      else if (this.session) this.serve(this.session, frame as Frame, text);
      else this.greet(frame as Frame);
      return undefined;
    });
  }

  malformed(reason: string): void {
    this.link?.malformed(reason);
    this.refuse(new ParleyError("E_PROTOCOL", reason), "dropped");
  }

  closed(): void {
    this.link?.closed();
    this.end("dropped");
  }

  /** Says why, and closes. */
  refuse(error: unknown, departure: Departure): void {
    if (this.isOpen) this.send({ type: "error", ...refusalOf(error, "E_PROTOCOL") });
    this.end(departure);
  }

  /** With no departure the broker itself is stopping, and the next one should expect this session. */
  end(departure?: Departure): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    this.cancelDeadline();
    this.requests.clear();
    this.transport.close();
    if (this.session && departure) this.session.scope.membership.leave(this.session.member, this, departure);
    this.board.forget(this);
  }

  /** Whatever goes wrong while serving one connection ends that connection alone. */
  private guarded(work: () => typeof HOLD | undefined): typeof HOLD | undefined {
    try {
      return this.isOpen ? work() : undefined;
    } catch (error) {
      if (!(error instanceof ParleyError))
        this.board.env.log(error instanceof Error ? `${error.stack}` : String(error));
      this.refuse(error, "dropped");
      return undefined;
    }
  }

  /** A bad frame that can be answered keeps its connection. */
  private reject(frame: JsonObject, problem: string): void {
    const refusal: Refusal = { code: "E_INVALID_REQUEST", reason: `The broker refused the request: ${problem}.` };
    const messageId = frame.type === "send" && isObject(frame.message) ? frame.message.id : undefined;
    if (this.session && typeof messageId === "string") {
      this.send({ type: "verdict", messageId, delivery: "failed", ...refusal, code: "E_INVALID_MESSAGE" });
    } else if (typeof frame.requestId === "number")
      this.send({ type: "response", requestId: frame.requestId, refusal });
    else throw new ParleyError("E_PROTOCOL", refusal.reason);
  }

  private handOver(opener: JsonObject): undefined {
    const federation = this.board.federate();
    if (!federation) throw new ParleyError("E_PROTOCOL", "This broker cannot be linked.");
    this.link = federation.adopt(this.transport, opener);
    this.isOpen = false;
    this.cancelDeadline();
    this.board.forget(this);
  }

  private greet(frame: Frame): void {
    if (frame.type === "health" || frame.type === "stop") this.administer(frame);
    else if (frame.type === "register") this.register(frame);
    else throw new ParleyError("E_PROTOCOL", `"${frame.type}" came before "register".`);
  }

  private serve(session: Session, frame: Frame, text: string): void {
    switch (frame.type) {
      // These skip the queue: they must get through while it is held or over its rate.
      case "ack":
        session.scope.dispatcher.acknowledge(session.member, frame);
        break;
      case "ping":
        this.send({ type: "response", requestId: frame.requestId, result: null });
        break;
      case "leave":
        this.end(frame.returning ? "returning" : "quit");
        break;
      case "health":
      case "stop":
        this.administer(frame);
        break;
      case "register":
        throw new ParleyError("E_PROTOCOL", "The connection is already registered.");
      default:
        this.requests.push(() => this.guarded(() => serve(session, frame, text)), text.length);
    }
  }

  private administer({ type, requestId }: Frame<"health" | "stop">): void {
    const health = this.board.health();
    this.send({ type: "response", requestId, result: type === "health" ? health : { pid: health.pid } });
    if (type === "stop") this.board.options.onStop();
  }

  private register(frame: Frame<"register">): void {
    if (frame.protocol !== PROTOCOL_VERSION) {
      throw new ParleyError(
        "E_VERSION_UNSUPPORTED",
        `The running broker speaks protocol ${PROTOCOL_VERSION}, and this session ${frame.protocol}. Update parley everywhere, then run "pi-parley broker restart".`,
      );
    }
    const scope = this.board.scope(frame.scope ?? null);
    const { id, role } = frame.identity;
    scope.membership.checkJoin(frame);
    this.order = this.board.enrol(this, role !== "mailbox" && (scope.registry.get(id)?.online ?? false));
    this.cancelDeadline();
    this.features = FEATURES.filter((feature) => frame.features.includes(feature));

    // A send that went missing before one that was accepted had been refused. Taking it now would break the order.
    const { unsettled = [] } = frame;
    const isKnown = (id: string): boolean => scope.hasAccepted(id);
    const refused = unsettled.slice(0, unsettled.findLastIndex(isKnown) + 1).filter((id) => !isKnown(id));
    this.send({ type: "registered", features: this.features, problems: scope.problems, refused });

    const member = scope.membership.join(this, frame);
    this.session = { scope, member, connection: this };
    scope.roster.changed(member);
    scope.channels.sync(member);
    scope.dispatcher.offer(member);
  }
}
