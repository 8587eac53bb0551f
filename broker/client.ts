import { Emitter } from "../lib/emitter.ts";
import { type Incoming, ParleyError, type Receipt, type Refusal } from "../types.ts";
import { BrokerConnection, type ConnectionOptions, type Registered } from "./client/connection.ts";
import { type Exchange, PendingRequests } from "./client/pending-requests.ts";
import {
  type AckStage,
  type AskUpdate,
  type Attention,
  type BrokerFrame,
  type ChannelFrame,
  FEATURES,
  type Frame,
  type FrameFields,
  type Identity,
  type OutgoingMessage,
  PROTOCOL_VERSION,
  type Presence,
  type Results,
  type RosterEvent,
  type Target,
  TEAMWORK,
  type WatchUpdate,
} from "./protocol/types.ts";

const MAX_ACKS_PER_STAGE = 1024;
const CLOSED: Refusal = { code: "E_NOT_CONNECTED", reason: "This session has closed its connection to parley." };

export interface ClientOptions extends ConnectionOptions {
  scope?: string;
  identity: Identity;
  /** Asked at every registration. If it throws, that attempt fails with its message. */
  presence(): Presence;
}

type Response = Extract<BrokerFrame, { type: "response" }>;

/** One participant's end of the protocol. It reconnects by itself, and what it was doing carries on. */
export class ParleyClient {
  /** After `connected` or `refusal` has changed. */
  readonly onConnection = new Emitter<void>();
  readonly onMail = new Emitter<Incoming>();
  readonly onAskUpdate = new Emitter<AskUpdate>();
  readonly onWatchUpdate = new Emitter<WatchUpdate>();
  readonly onChannel = new Emitter<ChannelFrame>();
  /** Those that the broker and this client both support. */
  features: readonly string[] = [];
  /** Storage faults that the broker reported at registration. */
  brokerProblems: readonly string[] = [];
  /** Another process holds this ID, so this client takes only its own answers and publishes no presence. */
  isGuest = false;
  /** Why the last attempt to connect failed. */
  refusal: Refusal | undefined;
  private readonly onRoster = new Emitter<RosterEvent>();
  private readonly onAttention = new Emitter<Attention>();
  private readonly connection: BrokerConnection;
  private readonly pending: PendingRequests;
  private acks: Frame<"ack"> | undefined;
  private lastRequestId = 0;
  private hasRegistered = false;

  constructor(private readonly options: ClientOptions) {
    this.pending = new PendingRequests(options.clock);
    this.connection = new BrokerConnection(options, {
      registration: () => this.registration(),
      up: (frame) => this.up(frame),
      frame: (frame) => this.dispatch(frame),
      down: (refusal) => this.down(refusal),
    });
  }

  get id(): string {
    return this.options.identity.id;
  }

  get connected(): boolean {
    return this.connection.isUp;
  }

  /** Starts connecting. Any send or request does so too. */
  connect(): void {
    this.connection.connect();
  }

  /** Never rejects: what cannot be known is `unknown`. */
  send(target: Target, message: OutgoingMessage): Promise<Receipt> {
    return new Promise((resolve) => {
      this.begin(message.id, {
        frame: JSON.stringify({ type: "send", target, message } satisfies Frame),
        answered: resolve,
        abandoned(refusal, transmitted) {
          resolve(
            transmitted
              ? { messageId: message.id, delivery: "unknown", code: "E_DELIVERY_UNKNOWN", reason: refusal.reason }
              : { messageId: message.id, delivery: "failed", ...refusal },
          );
        },
      });
    });
  }

  awaitsReceipt(messageId: string): boolean {
    return this.pending.has(messageId);
  }

  /** Rejects with a ParleyError. Every request may safely be repeated, and is after a reconnect. */
  request<T extends keyof Results>(type: T, fields: Omit<FrameFields<T>, "requestId">): Promise<Results[T]> {
    const requestId = ++this.lastRequestId;
    return new Promise((resolve, reject) => {
      const refuse = ({ code, reason }: Refusal): void => reject(new ParleyError(code, reason));
      this.begin(requestId, {
        frame: JSON.stringify({ type, ...fields, requestId }),
        answered: (response: Response) =>
          "refusal" in response ? refuse(response.refusal) : resolve(response.result as Results[T]),
        abandoned: refuse,
      });
    });
  }

  /** For frames with no answer. They are dropped while disconnected: state again on `onConnection`. */
  post(
    frame: Frame<"presence" | "wait" | "progress" | "watch" | "unwatch" | "subscribe" | "publish" | "commit">,
  ): void {
    this.connection.send(JSON.stringify(frame));
  }

  /** Acknowledgements made together share a frame. One that is lost is made again when the mail is offered again. */
  acknowledge(stage: AckStage, messageId: string): void {
    if (!this.acks) {
      this.acks = { type: "ack" };
      Promise.resolve().then(this.flushAcks);
    }
    this.acks[stage] ??= [];
    if (this.acks[stage].push(messageId) >= MAX_ACKS_PER_STAGE) this.flushAcks();
  }

  /** The broker sends roster changes only while somebody here watches. List again after a reconnect. */
  watchRoster(listener: (event: RosterEvent) => void): () => void {
    if (!this.onRoster.hasListeners) this.post({ type: "subscribe", on: true });
    const stop = this.onRoster.listen(listener);
    return () => {
      stop();
      if (!this.onRoster.hasListeners) this.post({ type: "subscribe", on: false });
    };
  }

  /** The listener gets what needs the person now, after each change, and after each reconnect. */
  watchAttention(listener: (attention: Attention) => void): () => void {
    const stop = this.onAttention.listen(listener);
    this.subscribeToAttention();
    return () => {
      stop();
      if (!this.onAttention.hasListeners) this.subscribeToAttention();
    };
  }

  /** `returning` asks the broker to hold sends briefly, and to leave askers waiting. */
  close({ returning = false } = {}): Promise<void> {
    this.flushAcks();
    this.connection.send(JSON.stringify({ type: "leave", returning } satisfies Frame));
    const closed = this.connection.close();
    this.refusal = CLOSED;
    this.pending.disconnected();
    this.pending.abandon(CLOSED, () => true);
    return closed;
  }

  /** A failure means that the connection is down, and `up` subscribes again. */
  private subscribeToAttention(): void {
    if (!this.connected) return;
    this.request("attention", { subscribe: this.onAttention.hasListeners }).then(
      (attention) => this.onAttention.emit(attention),
      () => {},
    );
  }

  private begin(key: string | number, exchange: Exchange): void {
    if (this.connection.hasEnded) {
      exchange.abandoned(this.refusal ?? CLOSED, false);
      return;
    }
    this.flushAcks();
    this.pending.add(key, exchange);
    this.connection.connect();
  }

  private readonly flushAcks = (): void => {
    if (this.acks) this.connection.send(JSON.stringify(this.acks));
    this.acks = undefined;
  };

  private registration(): Frame<"register"> {
    const { scope, identity } = this.options;
    return {
      type: "register",
      protocol: PROTOCOL_VERSION,
      features: [...FEATURES],
      requires: [TEAMWORK],
      scope,
      identity,
      presence: this.options.presence(),
      rejoining: this.hasRegistered,
      unsettled: this.pending.transmittedMessageIds,
    };
  }

  private up({ features, problems, refused, guest }: Registered): void {
    this.isGuest = guest === true;
    this.features = features;
    this.brokerProblems = problems;
    this.refusal = undefined;
    this.hasRegistered = true;
    for (const messageId of refused) {
      const reason = "The broker refused it, and its reason was lost with the connection. It is safe to send again.";
      this.pending.answer(messageId, {
        messageId,
        delivery: "failed",
        code: "E_DELIVERY_FAILED",
        reason,
      } satisfies Receipt);
    }
    if (this.onRoster.hasListeners) this.post({ type: "subscribe", on: true });
    this.pending.connected((frame) => this.connection.send(frame));
    if (this.onAttention.hasListeners) this.subscribeToAttention();
    this.onConnection.emit();
  }

  private down(refusal: Refusal | undefined): void {
    const isDisplaced = refusal?.code === "E_REPLACED";
    // A displaced client is refused every few seconds, which is no news.
    const isNews = !isDisplaced || this.refusal?.code !== "E_REPLACED";
    this.refusal = refusal;
    this.features = [];
    this.hasRegistered ||= isDisplaced;
    this.pending.disconnected();
    // What has never left can fail at once, with the cause. The rest waits, because a broker may hold it.
    if (refusal) this.pending.abandon(refusal, ({ transmitted }) => !transmitted || isDisplaced);
    if (isNews) this.onConnection.emit();
  }

  private dispatch(frame: BrokerFrame): void {
    switch (frame.type) {
      case "verdict": {
        const { type: _, ...receipt } = frame;
        this.pending.answer(frame.messageId, receipt);
        break;
      }
      case "response":
        this.pending.answer(frame.requestId, frame);
        break;
      case "mail": {
        const { mail, possibleRepeat, peerCompaction } = frame;
        const incoming: Incoming = { from: mail.from, message: mail.sent.message };
        if (possibleRepeat) incoming.possibleRepeat = true;
        if (peerCompaction) incoming.peerCompaction = peerCompaction;
        this.onMail.emit(incoming);
        break;
      }
      case "ask_update":
        this.onAskUpdate.emit(frame);
        break;
      case "watch_update":
        this.onWatchUpdate.emit(frame);
        break;
      case "attention":
        this.onAttention.emit(frame.attention);
        break;
      case "session_joined":
      case "presence_update":
      case "session_left":
        this.onRoster.emit(frame);
        break;
      case "channel_owner":
      case "channel_message":
      case "channel_state":
      case "channel_result":
        this.onChannel.emit(frame);
        break;
    }
  }
}
