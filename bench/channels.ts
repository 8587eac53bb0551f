/** Extension channels, through the interface that an extension gets, beside a message over the floor. */
import { LIMITS } from "../broker/protocol/limits.ts";
import { Channels } from "../extension/api/channels.ts";
import type { ParleyExtensionChannel, ParleyExtensionEvent } from "../extension-api.ts";
import { type Bench, textOf, timeEach } from "./support/bench.ts";
import { Floor } from "./support/floor.ts";
import { Parley } from "./support/parley.ts";

/** Fewer than a connection may send in a burst, so that the rate limit is not what is timed. */
const CALLS = 1000;
const CROWD = 50;

interface Member {
  channel: ParleyExtensionChannel;
  next(type: ParleyExtensionEvent["type"]): Promise<ParleyExtensionEvent>;
}

export default async function suite(bench: Bench): Promise<void> {
  const sandbox = await bench.sandbox();
  const parley = new Parley(sandbox);
  const floor = new Floor(sandbox);
  bench.defer(() => Promise.all([parley.stop(), floor.stop()]));

  async function compare(name: string, bytes: number, listeners: number, call: Call): Promise<void> {
    const payload = payloadOf(bytes);
    const calls = CALLS / listeners;
    await bench.compare({
      name,
      unit: "µs",
      async ours() {
        // The first to join is the owner.
        const members: Member[] = [];
        while (members.length <= listeners) members.push(await join(parley));
        const ms = await timeEach(calls, () => call(members as [Member, Member], payload));
        await parley.leave();
        return ms * 1000;
      },
      async baseline() {
        const [sender, ...others] = await floor.joinMany(listeners + 1);
        const reach = (other: (typeof others)[number]): Promise<void> =>
          new Promise((resolve) => {
            other.onNote = resolve;
            void sender?.send(other.name, payload.text);
          });
        const ms = await timeEach(calls, () => Promise.all(others.map(reach)));
        await floor.leave();
        return ms * 1000;
      },
    });
  }

  await compare("Publish to the owner, 200 B", 200, 1, publishToOwner);
  await compare("Publish to the owner, 16 KiB", LIMITS.channelPayloadBytes, 1, publishToOwner);
  await compare(`Publish to ${CROWD} others, 200 B`, 200, CROWD, publishToAll);
  await compare(`Publish to ${CROWD} others, 16 KiB`, LIMITS.channelPayloadBytes, CROWD, publishToAll);
  await compare("Commit until another member has it, 200 B", 200, 1, commit);
  await compare("Commit until another member has it, 64 KiB", LIMITS.channelStateBytes, 1, commit);
}

type Call = (members: [Member, Member, ...Member[]], payload: unknown) => Promise<unknown>;

const publishToOwner: Call = ([owner, other], payload) => {
  other.channel.publish(payload);
  return owner.next("message");
};

const publishToAll: Call = (members, payload) => {
  members[0].channel.publish(payload, { audience: "capable" });
  return Promise.all(members.map((member) => member.next("message")));
};

const commit: Call = async ([owner, other], payload) => {
  owner.channel.commitState(payload);
  const shared = other.next("state");
  const result = await owner.next("state_result");
  if (result.type === "state_result" && !result.committed) throw new Error(result.reason);
  await shared;
};

async function join(parley: Parley): Promise<Member> {
  const { conversation, name } = await parley.join();
  const { client, signal } = conversation;
  const waiting = new Map<string, (event: ParleyExtensionEvent) => void>();
  const member = { next: (type) => new Promise((resolve) => waiting.set(type, resolve)) } as Member;
  const channels = new Channels();
  channels.attach({
    client,
    signal,
    advertise: (extensions) =>
      client.post({ type: "presence", presence: { name, cwd: "/", model: "none", extensions } }),
    warn: console.error,
  });
  channels.register({
    namespace: "bench/v1",
    ownerEligible: true,
    onReady: (channel: ParleyExtensionChannel) => Object.assign(member, { channel }),
    onEvent: (event: ParleyExtensionEvent) => waiting.get(event.type)?.(event),
  });
  await member.next("owner");
  return member;
}

/** Its JSON is just within this many bytes. */
function payloadOf(bytes: number): { text: string } {
  for (let length = bytes; ; length -= 8) {
    const payload = { text: textOf(length) };
    if (Buffer.byteLength(JSON.stringify(payload)) <= bytes) return payload;
  }
}
