import { errorText } from "../../lib/text.ts";
import { LIMITS } from "../protocol/limits.ts";
import { type ChannelFrame, type ChannelOwner, EXTENSION_BUS, type Frame } from "../protocol/types.ts";
import { Journal } from "../store/journal.ts";
import type { Environment } from "./environment.ts";
import type { Member } from "./member.ts";
import type { MemberConnection } from "./member-connection.ts";
import type { Registry } from "./registry.ts";

const FORMAT_VERSION = 1;

interface ChannelState {
  namespace: string;
  revision: number;
  payload: string;
}

interface Channel {
  /** Each member, and whether it may be the owner. */
  members: Map<Member, boolean>;
  owner?: ChannelOwner;
}

/** Extension channels: one elected owner and one revisioned value for each namespace. */
export class Channels {
  readonly journal: Journal<ChannelState>;
  private readonly channels = new Map<string, Channel>();
  private readonly states = new Map<string, ChannelState>();

  constructor(
    private readonly env: Pick<Environment, "disk" | "newId">,
    scopeKey: string,
    private readonly registry: Registry,
    private readonly onWrite: () => void,
  ) {
    this.journal = new Journal<ChannelState>(env.disk, `${scopeKey}.channels`, FORMAT_VERSION, {
      apply: (state) => this.states.set(state.namespace, state),
      snapshot: () => [...this.states.values()].map((state) => [state]),
    });
    this.journal.load();
  }

  /** Brings the channels in line with the namespaces that `member` advertises now. */
  sync(member: Member): void {
    const advertised = member.holder?.supports(EXTENSION_BUS) ? member.presence?.extensions : undefined;
    if (!advertised && this.channels.size === 0) return;
    const wanted = new Map(advertised?.map(({ namespace, ownerEligible }) => [namespace, ownerEligible]));
    for (const [namespace, channel] of this.channels) {
      if (wanted.has(namespace) || !channel.members.delete(member)) continue;
      this.elect(namespace, channel);
      if (channel.members.size === 0) this.channels.delete(namespace);
    }
    for (const [namespace, ownerEligible] of wanted) {
      const channel: Channel = this.channels.get(namespace) ?? { members: new Map() };
      const known = channel.members.get(member);
      if (known === ownerEligible) continue;
      this.channels.set(namespace, channel);
      channel.members.set(member, ownerEligible);
      // The state goes first, so that a new owner already has it.
      const state = known === undefined && this.states.get(namespace);
      if (state) member.holder?.send({ type: "channel_state", ...state });
      const announced = this.elect(namespace, channel);
      if (known === undefined && !announced)
        member.holder?.send({ type: "channel_owner", namespace, owner: channel.owner });
    }
  }

  /** With an `ownerEpoch` the sender speaks as the owner, and a stale one is heard by nobody. */
  publish(sender: Member, { namespace, audience, ownerEpoch, payload }: Frame<"publish">): void {
    const channel = this.channels.get(namespace);
    if (!channel?.members.has(sender) || Buffer.byteLength(payload) > LIMITS.channelPayloadBytes) return;
    if (ownerEpoch !== undefined && !owns(sender, channel, ownerEpoch)) return;
    const frame: ChannelFrame = {
      type: "channel_message",
      namespace,
      fromSessionId: sender.id,
      owner: channel.owner,
      payload,
    };
    if (audience === "capable") tellAll(channel, frame);
    else if (channel.owner) this.registry.get(channel.owner.sessionId)?.holder?.send(frame);
  }

  commit(
    sender: Member,
    connection: MemberConnection,
    { namespace, ownerEpoch, expectedRevision, payload }: Frame<"commit">,
  ): void {
    const channel = this.channels.get(namespace);
    const revision = this.states.get(namespace)?.revision ?? 0;
    const refuse = (reason: string): void =>
      connection.send({ type: "channel_result", namespace, committed: false, revision, reason });

    if (!channel || connection.isGuest || !owns(sender, channel, ownerEpoch))
      refuse("Only the current owner can commit.");
    else if (Buffer.byteLength(payload) > LIMITS.channelStateBytes) refuse("The state is larger than 64 KiB.");
    else if (expectedRevision !== revision) refuse(`The revision is ${revision}, not ${expectedRevision}.`);
    else if (revision === 0 && this.states.size >= LIMITS.namespacesPerScope) refuse("Too many namespaces have state.");
    else {
      const state = { namespace, revision: revision + 1, payload };
      try {
        this.journal.commit(state);
      } catch (error) {
        refuse(`The state could not be stored: ${errorText(error)}`);
        return;
      }
      this.onWrite();
      tellAll(channel, { type: "channel_state", ...state });
      connection.send({ type: "channel_result", namespace, committed: true, revision: state.revision });
    }
  }

  /** The owner is the eligible member that registered first. Returns whether that changed. */
  private elect(namespace: string, channel: Channel): boolean {
    let first: Member | undefined;
    const order = (member: Member | undefined): number => member?.holder?.options.order ?? Number.POSITIVE_INFINITY;
    for (const [member, eligible] of channel.members) if (eligible && order(member) < order(first)) first = member;
    if (first?.id === channel.owner?.sessionId) return false;
    channel.owner = first && { sessionId: first.id, epoch: this.env.newId() };
    tellAll(channel, { type: "channel_owner", namespace, owner: channel.owner });
    return true;
  }
}

function owns(member: Member, { owner }: Channel, epoch: string | undefined): boolean {
  return owner?.sessionId === member.id && owner.epoch === epoch;
}

function tellAll(channel: Channel, frame: ChannelFrame): void {
  const text = JSON.stringify(frame);
  for (const member of channel.members.keys()) member.holder?.sendText(text);
}
