/** The session's side of extension channels. Their traffic never reaches the transcript. */
import type { ParleyClient } from "../../broker/client.ts";
import { LIMITS, NAMESPACE } from "../../broker/protocol/limits.ts";
import { type ChannelFrame, EXTENSION_BUS } from "../../broker/protocol/types.ts";
import type { ParleyExtensionChannel, ParleyExtensionEvent, ParleyExtensionRegistration } from "../../extension-api.ts";
import { isObject } from "../../lib/json.ts";
import { errorText, oneLine } from "../../lib/text.ts";
import { type ExtensionCapability, ParleyError } from "../../types.ts";

type ChannelClient = Pick<
  ParleyClient,
  "id" | "connected" | "features" | "post" | "request" | "onConnection" | "onChannel" | "watchRoster"
>;

/** What channels need of a session. */
export interface ChannelHost {
  client: ChannelClient;
  /** Aborted when the session ends. */
  signal: AbortSignal;
  /** Puts these in the session's presence. */
  advertise(extensions: ExtensionCapability[]): void;
  warn(text: string): void;
}

/** The channels of one runtime. They can be joined before it has a session. */
export class Channels {
  host: ChannelHost | undefined;
  private readonly joined = new Map<string, Channel>();
  /** The first error from each namespace's extension. */
  private readonly faults = new Map<string, string>();
  private watchesRoster = false;
  /** The channels that were joined since the host last fired `session_start`. */
  private readonly joinedLately = new Set<Channel>();

  /** Ignores a malformed registration. Throws if the namespace is invalid, taken, or one too many. */
  register(registration: unknown): void {
    if (!isRegistration(registration)) return;
    const { namespace } = registration;
    if (!NAMESPACE.test(namespace)) {
      throw new Error(
        `"${oneLine(namespace, 80)}" cannot be a parley namespace. Use 1 to 64 of a-z, 0-9 and ._/-, starting with a letter or a digit.`,
      );
    }
    const joined = this.joined.get(namespace);
    if (joined && (this.joinedLately.has(joined) || !joined.hasCodeOf(registration)))
      throw new Error(`The parley namespace "${namespace}" is already registered.`);
    if (!joined && this.joined.size >= LIMITS.namespacesPerSession)
      throw new Error(`A session can join at most ${LIMITS.namespacesPerSession} parley namespaces.`);
    const channel = joined ?? new Channel(this, registration);
    this.joined.set(namespace, channel);
    this.joinedLately.add(channel);
    this.announce();
    channel.open(registration);
  }

  /** Some hosts fire `session_start` twice, so after each one an extension may repeat its own registration. */
  sessionAnnounced(): void {
    this.joinedLately.clear();
  }

  attach(host: ChannelHost): void {
    const { client, signal } = host;
    const connectionChanged = (): void => {
      for (const channel of this.joined.values()) channel.connectionChanged();
    };
    this.host = host;
    this.watchesRoster = false;
    client.onConnection.listen(connectionChanged);
    signal.addEventListener("abort", connectionChanged);
    client.onChannel.listen((frame) => this.joined.get(frame.namespace)?.receive(frame));
    for (const fault of this.faults.values()) host.warn(fault);
    this.announce();
    connectionChanged();
  }

  /** Runs an extension's callback, and reports what it throws or rejects with instead of passing that on. */
  shield(namespace: string, callback: () => unknown): void {
    const report = (error: unknown): void => {
      if (this.faults.has(namespace)) return;
      const fault = `The extension on the channel "${namespace}" failed: ${oneLine(errorText(error), 300)}`;
      this.faults.set(namespace, fault);
      this.host?.warn(fault);
    };
    try {
      const result = callback();
      if (result instanceof Promise) result.catch(report);
    } catch (error) {
      report(error);
    }
  }

  private announce(): void {
    if (!this.host || this.joined.size === 0) return;
    this.host.advertise([...this.joined.values()].map(({ capability }) => capability));
    // Subscribe late, so that a session with no channel gets no roster traffic.
    if (this.watchesRoster) return;
    this.watchesRoster = true;
    this.host.client.watchRoster((event) => {
      for (const channel of this.joined.values()) channel.tell(structuredClone(event));
    });
  }
}

class Channel {
  readonly capability: ExtensionCapability;
  private known: ReturnType<ParleyExtensionChannel["snapshot"]> = { connected: false, supported: false };

  constructor(
    private readonly channels: Pick<Channels, "host" | "shield">,
    private consumer: ParleyExtensionRegistration,
  ) {
    this.capability = { namespace: consumer.namespace, ownerEligible: consumer.ownerEligible };
  }

  /** Whether the registration comes from the same code. Its callbacks are new closures each time, so compare their text. */
  hasCodeOf({ ownerEligible, onReady, onEvent }: ParleyExtensionRegistration): boolean {
    const { consumer } = this;
    return (
      ownerEligible === consumer.ownerEligible && `${onReady}${onEvent}` === `${consumer.onReady}${consumer.onEvent}`
    );
  }

  open(consumer: ParleyExtensionRegistration): void {
    this.consumer = consumer;
    const { namespace } = this.capability;
    this.channels.shield(namespace, () =>
      this.consumer.onReady({
        namespace,
        snapshot: () => ({ ...this.known, ...this.connection() }),
        publish: (payload, options) => this.publish(payload, options),
        commitState: (payload, expectedRevision) => this.commit(payload, expectedRevision),
        listSessions: async () => this.client().request("list", {}),
      }),
    );
    this.connectionChanged();
  }

  connectionChanged(): void {
    const now = this.connection();
    if (now.connected === this.known.connected) return;
    this.known = { ...this.known, ...now, owner: undefined };
    this.tell({ type: "connection", ...now });
    if (!now.connected) this.tell({ type: "owner" });
  }

  receive(frame: ChannelFrame): void {
    // Parsing can throw too, because the broker passes payloads on unchecked.
    this.channels.shield(frame.namespace, () => this.consumer.onEvent(this.learn(frame)));
  }

  tell(event: ParleyExtensionEvent): void {
    this.channels.shield(this.capability.namespace, () => this.consumer.onEvent(event));
  }

  private learn(frame: ChannelFrame): ParleyExtensionEvent {
    switch (frame.type) {
      case "channel_owner":
        this.known.owner = frame.owner;
        return { type: "owner", owner: frame.owner };
      case "channel_message": {
        const { fromSessionId, owner, payload } = frame;
        return { type: "message", fromSessionId, owner, payload: JSON.parse(payload) };
      }
      case "channel_state":
        this.known.state = { revision: frame.revision, payload: JSON.parse(frame.payload) };
        return { type: "state", state: this.known.state };
      case "channel_result": {
        const { committed, revision, reason } = frame;
        // The broker's files were removed. Keeping the old revision would make every commit fail.
        if (revision === 0) this.known.state = undefined;
        return { type: "state_result", committed, revision, reason };
      }
    }
  }

  private publish(
    value: unknown,
    { audience = "owner", ownerOnly }: Parameters<ParleyExtensionChannel["publish"]>[1] = {},
  ): void {
    const client = this.client(EXTENSION_BUS);
    const { namespace } = this.capability;
    const { owner } = this.known;
    if (audience !== "owner" && audience !== "capable") throw new TypeError('audience must be "owner" or "capable".');
    if (ownerOnly && owner?.sessionId !== client.id)
      throw new ParleyError("E_NOT_ELIGIBLE", `This session is not the owner of "${namespace}".`);
    const payload = encode(value, LIMITS.channelPayloadBytes);
    client.post({ type: "publish", namespace, audience, ownerEpoch: ownerOnly ? owner?.epoch : undefined, payload });
  }

  private commit(value: unknown, expectedRevision = this.known.state?.revision ?? 0): void {
    const client = this.client(EXTENSION_BUS);
    const { namespace } = this.capability;
    if (!Number.isSafeInteger(expectedRevision) || expectedRevision < 0)
      throw new TypeError("expectedRevision must be a whole number, 0 or more.");
    const payload = encode(value, LIMITS.channelStateBytes);
    client.post({ type: "commit", namespace, ownerEpoch: this.known.owner?.epoch, expectedRevision, payload });
  }

  private connection(): { connected: boolean; supported: boolean } {
    const { host } = this.channels;
    const connected = host?.client.connected === true && !host.signal.aborted;
    return { connected, supported: connected && host.client.features.includes(EXTENSION_BUS) };
  }

  /** Throws unless the broker is connected and has the feature. */
  private client(feature?: string): ChannelClient {
    const client = this.channels.host?.client;
    if (!client || !this.connection().connected)
      throw new ParleyError("E_NOT_CONNECTED", "Parley is not connected. Wait for the channel's connection event.");
    if (feature && !client.features.includes(feature))
      throw new ParleyError("E_VERSION_UNSUPPORTED", "The running broker has no extension channels.");
    return client;
  }
}

function isRegistration(value: unknown): value is ParleyExtensionRegistration {
  return (
    isObject(value) &&
    typeof value.namespace === "string" &&
    typeof value.ownerEligible === "boolean" &&
    typeof value.onReady === "function" &&
    typeof value.onEvent === "function"
  );
}

function encode(value: unknown, maxBytes: number): string {
  const json: string | undefined = JSON.stringify(value);
  if (json === undefined) throw new TypeError("A channel's payload must be a JSON value.");
  const bytes = Buffer.byteLength(json);
  if (bytes <= maxBytes) return json;
  throw new ParleyError("E_MESSAGE_TOO_LARGE", `The payload is ${bytes} bytes of JSON, over ${maxBytes / 1024} KiB.`);
}
