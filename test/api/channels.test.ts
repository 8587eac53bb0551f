import { expect, test } from "vitest";
import { Channels } from "../../extension/api/channels.ts";
import type { ParleyExtensionChannel } from "../../extension-api.ts";
import { type PeerOptions, World } from "../support/memory/world.ts";
import type { Json } from "../support/session-file.ts";

const NAMESPACE = "build/v1";

function register(channels: Channels, changes: object = {}) {
  const events: Json[] = [];
  let channel!: ParleyExtensionChannel;
  channels.register({
    namespace: NAMESPACE,
    ownerEligible: true,
    onReady: (given: ParleyExtensionChannel) => {
      channel = given;
    },
    onEvent: (event: Json) => events.push(event),
    ...changes,
  });
  const of = (wanted: string) => events.filter(({ type }) => type === wanted);
  return { channel, events, of, heard: () => of("message").map(({ payload }) => payload) };
}

async function session(world: World, options: string | PeerOptions, channels = new Channels()) {
  const peer = await world.join(options);
  const warnings: string[] = [];
  channels.attach({
    client: peer.client,
    signal: peer.conversation.signal,
    advertise: (extensions) =>
      peer.client.post({ type: "presence", presence: Object.assign(peer.presence, { extensions }) }),
    warn: (text) => warnings.push(text),
  });
  return { peer, channels, warnings };
}

async function member(world: World, options: string | PeerOptions, changes: object = {}) {
  const joined = await session(world, options);
  const consumer = register(joined.channels, changes);
  await world.pass(1);
  return { ...joined, ...consumer };
}

/** A string whose JSON has this many bytes, and about half as many characters. */
const ofBytes = (bytes: number) => "é".repeat((bytes - 2) >> 1) + "x".repeat(bytes % 2);

test("a payload goes to the owner, or to every member with the sender, and to nobody else", async () => {
  const world = new World();
  const [a, b, c] = [await member(world, "a"), await member(world, "b"), await member(world, "c")];
  const elsewhere = await member(world, "d", { namespace: "other/v1" });
  b.channel.publish({ n: 1 });
  b.channel.publish([null], { audience: "capable" });
  await world.pass(1);
  expect([a, b, c, elsewhere].map(({ heard }) => heard())).toEqual([[{ n: 1 }, [null]], [[null]], [[null]], []]);
  expect(a.of("message")[0]).toMatchObject({ fromSessionId: b.peer.id, owner: a.channel.snapshot().owner });
  expect([a, b, c].flatMap(({ peer }) => peer.store.events)).toEqual([]);
});

test("the eligible session that registered first is the owner, and the next takes over", async () => {
  const world = new World();
  const watcher = await member(world, "watcher", { ownerEligible: false });
  expect(watcher.of("owner")).toEqual([{ type: "owner" }]);
  const [a, b] = [await member(world, "a"), await member(world, "b")];
  const first = b.channel.snapshot().owner;
  expect(first).toEqual({ sessionId: a.peer.id, epoch: expect.any(String) });
  await a.peer.quit();
  await b.peer.quit();
  expect(watcher.of("owner").map(({ owner }) => owner?.sessionId)).toEqual([
    undefined,
    a.peer.id,
    b.peer.id,
    undefined,
  ]);
});

test("a replaced socket gets a new epoch, and writes under the old one are refused", async () => {
  const world = new World();
  const owner = await member(world, "owner");
  const watcher = await member(world, "watcher", { ownerEligible: false });
  const old = owner.channel.snapshot().owner;
  owner.peer.pipe.cut();
  await world.pass(1000);
  const now = owner.channel.snapshot().owner;
  expect(now?.sessionId).toBe(old?.sessionId);
  expect(now?.epoch).not.toBe(old?.epoch);

  const stale = { namespace: NAMESPACE, ownerEpoch: old?.epoch, payload: '"stale"' };
  owner.peer.client.post({ type: "publish", audience: "capable", ...stale });
  owner.peer.client.post({ type: "commit", expectedRevision: 0, ...stale });
  owner.channel.publish("fresh", { audience: "capable", ownerOnly: true });
  await world.pass(1);
  expect(watcher.heard()).toEqual(["fresh"]);
  expect(owner.of("state_result")).toMatchObject([{ committed: false, revision: 0 }]);
  expect(watcher.of("state")).toEqual([]);
});

test("an owner that has not yet heard that it lost the role is not heard either", async () => {
  const world = new World();
  const earlier = await session(world, "earlier");
  const owner = await member(world, "owner");
  owner.peer.freeze();
  const successor = register(earlier.channels);
  await world.pass(1);
  owner.channel.publish("stale", { audience: "capable", ownerOnly: true });
  owner.channel.commitState("stale");
  await world.pass(1);
  expect(successor.channel.snapshot()).toMatchObject({ owner: { sessionId: earlier.peer.id } });
  expect([...successor.of("message"), ...successor.of("state")]).toEqual([]);
});

test("only the owner commits or speaks as the owner", async () => {
  const world = new World();
  const [owner, other] = [await member(world, "owner"), await member(world, "other")];
  expect(() => other.channel.publish(1, { ownerOnly: true })).toThrow("not the owner");
  other.channel.commitState("mine");
  await world.pass(1);
  expect(other.of("state_result")).toEqual([
    { type: "state_result", committed: false, revision: 0, reason: expect.stringContaining("owner") },
  ]);
  expect(owner.channel.snapshot().state).toBeUndefined();
});

test("state is swapped against the last revision seen, reaches every member, and outlives the broker", async () => {
  const world = new World();
  const [owner, other] = [await member(world, "owner"), await member(world, "other")];
  owner.channel.commitState("one");
  owner.channel.commitState("raced");
  await world.pass(1);
  owner.channel.commitState("two");
  owner.channel.commitState("three", 2);
  await world.pass(1);
  expect(owner.of("state_result").map(({ committed, revision }) => [committed, revision])).toEqual([
    [true, 1],
    [false, 1],
    [true, 2],
    [true, 3],
  ]);
  expect(other.of("state").map(({ state }) => state.payload)).toEqual(["one", "two", "three"]);
  expect(other.of("state_result")).toEqual([]);

  for (const { peer } of [owner, other]) peer.kill();
  world.broker.kill();
  const next = await member(world, "next");
  expect(next.of("state")).toEqual([{ type: "state", state: { revision: 3, payload: "three" } }]);
  next.channel.commitState("four");
  await world.pass(1);
  expect(next.channel.snapshot().state).toEqual({ revision: 4, payload: "four" });
});

test("a consumer has the latest state when it hears that it is the owner, or that its commit went through", async () => {
  const world = new World();
  const first = await member(world, "first");
  first.channel.commitState(10);
  await world.pass(1);
  await first.peer.quit();
  const { channels } = await session(world, "counter");
  const { channel } = register(channels, {
    onEvent(event: Json) {
      const count = (channel?.snapshot().state?.payload ?? 0) as number;
      if ((event.type === "owner" || event.committed) && count < 13) channel.commitState(count + 1);
    },
  });
  await world.pass(10);
  expect(channel.snapshot().state).toEqual({ revision: 4, payload: 13 });
});

test("payloads may have 16 KiB of JSON and state 64 KiB, counted in bytes, on both sides", async () => {
  const world = new World();
  const { channel, peer, heard, of } = await member(world, "owner");
  channel.publish(ofBytes(16_384));
  channel.commitState(ofBytes(65_536));
  expect(() => channel.publish(ofBytes(16_385))).toThrow("16385 bytes of JSON, over 16 KiB");
  expect(() => channel.commitState(ofBytes(65_537))).toThrow("over 64 KiB");
  const raw = { namespace: NAMESPACE, ownerEpoch: channel.snapshot().owner?.epoch };
  peer.client.post({ type: "publish", ...raw, audience: "owner", payload: JSON.stringify(ofBytes(16_385)) });
  peer.client.post({ type: "commit", ...raw, expectedRevision: 1, payload: JSON.stringify(ofBytes(65_537)) });
  await world.pass(1);
  expect(heard()).toEqual([ofBytes(16_384)]);
  expect(of("state_result").map(({ committed }) => committed)).toEqual([true, false]);
  expect(channel.snapshot().state).toEqual({ revision: 1, payload: ofBytes(65_536) });
});

test("a wrong argument throws, and costs the session nothing", async () => {
  const world = new World();
  const { channel, peer } = await member(world, "owner");
  const { pipe } = peer;
  expect(() => channel.publish(undefined)).toThrow("JSON value");
  expect(() => channel.publish(1n)).toThrow(TypeError);
  expect(() => channel.publish(1, { audience: "all" as never })).toThrow("audience");
  for (const revision of [-1, 0.5, "1"]) expect(() => channel.commitState(1, revision as never)).toThrow("whole");
  await world.pass(1000);
  expect(peer.pipe).toBe(pipe);
});

test("scopes share no owner, payload, state or roster", async () => {
  const world = new World();
  const red = await member(world, { name: "red", config: { scope: "red" } });
  red.channel.commitState("red");
  const others = [await member(world, { name: "blue", config: { scope: "blue" } }), await member(world, "plain")];
  red.channel.publish("red", { audience: "capable" });
  await red.peer.publish({ status: "thinking" });
  for (const { channel, peer, events } of others) {
    expect(channel.snapshot().owner?.sessionId).toBe(peer.id);
    expect(JSON.stringify(events)).not.toMatch(/\bred\b/);
    expect((await world.finish(channel.listSessions())).map(({ id }) => id)).toEqual([peer.id]);
  }
});

test("a late registration joins on the same connection, and can publish at once", async () => {
  const world = new World();
  const owner = await member(world, "owner");
  const { peer, channels } = await session(world, "late");
  const { pipe } = peer;
  const late = register(channels, { onReady: (channel: ParleyExtensionChannel) => channel.publish("here") });
  await world.pass(1);
  expect(peer.pipe).toBe(pipe);
  expect(owner.heard()).toEqual(["here"]);
  expect(late.events[0]).toEqual({ type: "connection", connected: true, supported: true });
  const [, row] = await world.finish(owner.channel.listSessions());
  expect(row?.extensions).toEqual([{ namespace: NAMESPACE, ownerEligible: true }]);
});

test("a channel is handed over before there is a session, and refuses work whenever it is disconnected", async () => {
  const world = new World();
  const channels = new Channels();
  const { channel, events } = register(channels);
  const refusesWork = async () => {
    expect(channel.snapshot()).toEqual({ connected: false, supported: false });
    expect(() => channel.publish(1)).toThrow("not connected");
    expect(() => channel.commitState(1)).toThrow("not connected");
    await expect(channel.listSessions()).rejects.toThrow("not connected");
  };
  const parting = [{ type: "connection", connected: false, supported: false }, { type: "owner" }];
  await refusesWork();
  const { peer } = await session(world, "a", channels);
  await world.pass(1);
  expect(channel.snapshot()).toMatchObject({ connected: true, supported: true, owner: { sessionId: peer.id } });

  events.length = 0;
  world.broker.unreachable = "no broker";
  world.broker.kill();
  await world.pass(10_000);
  expect(events).toEqual(parting);
  await refusesWork();
  world.broker.unreachable = undefined;
  await world.pass(10_000);
  expect(events.slice(2, 4)).toMatchObject([{ connected: true }, { owner: { sessionId: peer.id } }]);

  events.length = 0;
  await peer.quit();
  expect(events).toEqual(parting);
  await refusesWork();
});

test("the broker advertises extension-bus-v1, and without it nothing is sent", async () => {
  const world = new World();
  const { peer, channel, of, heard } = await member(world, "a");
  expect(peer.client.features).toContain("extension-bus-v1");
  peer.client.features = [];
  expect(channel.snapshot()).toMatchObject({ connected: true, supported: false });
  expect(() => channel.publish(1)).toThrow("no extension channels");
  expect(() => channel.commitState(1)).toThrow("no extension channels");
  await world.pass(1);
  expect([...heard(), ...of("state_result")]).toEqual([]);
});

test("members hear of sessions that join, change and leave", async () => {
  const world = new World();
  const { events } = await member(world, "a");
  events.length = 0;
  const peer = await world.join("b");
  await peer.publish({ status: "thinking" });
  await peer.quit();
  expect(events).toMatchObject([
    { type: "session_joined", session: { id: peer.id } },
    { type: "presence_update", session: { status: "thinking" } },
    { type: "session_left", sessionId: peer.id },
  ]);
});

test("a malformed registration is ignored, and one that cannot be had throws", () => {
  const channels = new Channels();
  for (const junk of [null, "x", {}]) channels.register(junk);
  for (const missing of ["namespace", "ownerEligible", "onEvent"])
    expect(register(channels, { [missing]: undefined }).channel).toBeUndefined();
  for (const namespace of ["", "Upper", "-dash", "a b", "a\n", "a".repeat(65)])
    expect(() => register(channels, { namespace })).toThrow("cannot be a parley namespace");
  expect(register(channels).channel.namespace).toBe(NAMESPACE);
  expect(() => register(channels)).toThrow("already registered");
  for (let count = 1; count < 32; count++) register(channels, { namespace: `${count}._/-`.padEnd(64, "a") });
  expect(() => register(channels, { namespace: "one-more" })).toThrow("at most 32");
});

test("after another session_start an extension may repeat its registration, but no other may take it", async () => {
  const channels = new Channels();
  const first = register(channels);
  channels.sessionAnnounced();
  expect(() => register(channels, { onEvent: () => "other code" })).toThrow("already registered");
  const again = register(channels);
  await session(new World(), "solo", channels);
  await expect.poll(() => again.channel.snapshot().connected).toBe(true);
  expect([first.events.length, again.of("connection").length]).toEqual([0, 1]);
});

test("a consumer that throws or rejects harms nobody else, and is reported once", async () => {
  const world = new World();
  const channels = new Channels();
  const fail = () => {
    throw new Error("boom");
  };
  register(channels, { namespace: "throws", onReady: fail, onEvent: fail });
  register(channels, { namespace: "rejects", onEvent: async () => fail() });
  register(channels, { namespace: "meddles", onEvent: (event: Json) => delete event.session });
  const good = register(channels);
  const { peer, warnings } = await session(world, "a", channels);
  const { pipe } = peer;
  await world.join("b");
  good.channel.publish("still here");
  await world.pass(1000);
  expect(good.heard()).toEqual(["still here"]);
  expect(good.of("session_joined")).toMatchObject([{ session: { name: "b" } }]);
  expect(peer.pipe).toBe(pipe);
  expect(warnings).toEqual(["throws", "rejects"].map((name) => `The extension on the channel "${name}" failed: boom`));
});
