import { type JsonObject, parseObject } from "../../lib/json.ts";
import { errorText } from "../../lib/text.ts";
import { TokenBucket } from "../../lib/token-bucket.ts";
import { Heartbeat } from "../client/heartbeat.ts";
import type { Broker } from "../core/broker.ts";
import { frameProblem } from "../protocol/frame-check.ts";
import type { Receiver, Transport } from "../protocol/types.ts";
import { Channel } from "./channel.ts";
import { CHECKS } from "./checks.generated.ts";
import type { DispatchJournal } from "./dispatch-journal.ts";
import { type Agreement, agree, hello } from "./handshake.ts";
import { FRAME_COST, INCOMING_RATE, LINK_TIMES } from "./limits.ts";
import { Link } from "./link.ts";
import { LinkError, type LinkTerms, type PeerFrame } from "./protocol.ts";

/** A prepared connection to a remote broker. That broker is not trusted, so its first protocol error ends the link. */
export class LinkConnection implements Receiver {
  private agreement: Agreement | undefined;
  private link: Link | undefined;
  private isOpen = true;
  private readonly incoming: TokenBucket;
  private readonly channel: Channel;
  private readonly heartbeat: Heartbeat;
  private readonly cancelDeadline: () => void;

  constructor(
    private readonly broker: Pick<Broker, "env" | "instanceId" | "scope">,
    private readonly dispatches: DispatchJournal,
    private readonly terms: LinkTerms,
    transport: Transport,
    private readonly onClosed: () => void,
  ) {
    const { clock } = broker.env;
    this.incoming = new TokenBucket(clock, INCOMING_RATE);
    this.channel = new Channel(clock, transport);
    this.heartbeat = new Heartbeat(
      clock,
      LINK_TIMES.liveness,
      () => this.channel.send({ type: "peer_ping" }),
      () => this.fail(new LinkError("E_SILENT", "The remote broker stopped answering.")),
    );
    this.cancelDeadline = clock.after(LINK_TIMES.handshakeMs, () =>
      this.fail(new LinkError("E_HANDSHAKE_FAILED", "The handshake took too long.")),
    );
    this.channel.send({ type: "broker_prepared" });
    if (terms.type === "bridge_attach") this.channel.send(hello("peer_hello", terms, broker.instanceId));
  }

  receive(text: string): void {
    if (!this.isOpen) return;
    try {
      this.heartbeat.heard();
      if (this.incoming.isEmpty) throw new LinkError("E_FLOOD", "The remote broker sent far more than a broker may.");
      this.incoming.take(text.length + FRAME_COST);
      const frame = parseObject(text);
      if (!frame) throw new LinkError("E_PROTOCOL", "A frame must be a JSON object.");
      if (this.agreement) this.serve(this.agreement, frame);
      else this.greet(frame);
    } catch (error) {
      this.fail(error);
    }
  }

  malformed(reason: string): void {
    this.fail(new LinkError("E_PROTOCOL", reason));
  }

  closed(): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    this.cancelDeadline();
    this.heartbeat.stop();
    this.channel.close();
    this.link?.close();
    this.onClosed();
  }

  private greet(frame: JsonObject): void {
    const isInitiator = this.terms.type === "bridge_attach";
    this.agreement = agree(isInitiator ? "peer_hello_ack" : "peer_hello", frame, this.terms);
    this.channel.send(
      isInitiator ? { type: "peer_ready" } : hello("peer_hello_ack", this.terms, this.broker.instanceId),
    );
    if (isInitiator) this.open(this.agreement);
  }

  private serve(agreement: Agreement, unchecked: JsonObject): void {
    const problem = frameProblem(CHECKS, unchecked);
    if (problem) throw new LinkError("E_PROTOCOL", `In a frame, ${problem}.`);
    const frame = unchecked as PeerFrame;
    if (frame.type === "error") {
      this.broker.env.log(`${this.terms.remoteOrigin.id} ended its link (${frame.code}).`);
      this.closed();
    } else if (!this.link) {
      if (frame.type !== "peer_ready") throw new LinkError("E_HANDSHAKE_FAILED", "Expected peer_ready.");
      this.open(agreement);
    } else if (frame.type === "peer_ping") this.channel.send({ type: "peer_pong" });
    else if (frame.type !== "peer_pong") this.link.receive(frame);
  }

  private open(agreement: Agreement): void {
    this.cancelDeadline();
    this.heartbeat.start();
    this.link = new Link(this.broker, this.dispatches, this.terms, agreement, this.channel);
  }

  private fail(error: unknown): void {
    if (!this.isOpen) return;
    const isExpected = error instanceof LinkError;
    const reason = !isExpected && error instanceof Error ? error.stack : errorText(error);
    this.broker.env.log(`The link to ${this.terms.remoteOrigin.id} was ended: ${reason}`);
    this.channel.send({ type: "error", code: isExpected ? error.code : "E_PROTOCOL" });
    this.closed();
  }
}
