import { expect, test } from "vitest";
import { COMPACTION_AWARENESS } from "../../broker/protocol/types.ts";
import { type Peer, World } from "../support/memory/world.ts";

async function compact(world: World, peer: Peer, eventId = world.newId()) {
  peer.store.append({ type: "compaction", eventId });
  peer.conversation.compacted(eventId);
  await world.pass();
}

/** Sends, and surfaces the outcome as the tool does. Returns the sender's notice. */
async function contact(from: Peer, to: string, more = {}) {
  const outcome = await from.send(to, "hello", more);
  from.conversation.surfaced([outcome]);
  return outcome.peerCompaction;
}

async function acquainted() {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  await contact(a, "b");
  return { world, a, b };
}

test("first contact makes no claim, and the next after a compaction does, once, with the live context use", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", { name: "b", presence: { contextPct: 12 } });
  await compact(world, b);
  expect(await contact(a, "b")).toBeUndefined();
  await compact(world, b);
  await compact(world, b);
  expect(a.mail).toEqual([]);
  expect(await contact(a, "b", { kind: "ask" })).toMatchObject({
    peerSessionId: b.id,
    previousGeneration: 1,
    generation: 3,
    contextPct: 12,
  });
  expect(await contact(a, "b")).toBeUndefined();
});

test("an incoming message carries the notice, and watermarks are directional", async () => {
  const { world, a, b } = await acquainted();
  const c = await world.join("c");
  await contact(c, "a");
  await compact(world, a);
  expect([await contact(a, "b"), await contact(a, "b")]).toEqual([undefined, undefined]);
  expect(b.mail.map(({ peerCompaction }) => peerCompaction?.generation)).toEqual([undefined, 1, undefined]);
  expect(await contact(b, "a")).toBeUndefined();
  expect(await contact(c, "a")).toMatchObject({ generation: 1 });
});

test("queued contact gives the notice without a context figure", async () => {
  const { world, a, b } = await acquainted();
  await b.publish({ contextPct: 40 });
  await compact(world, b);
  await b.quit();
  const notice = await contact(a, "b");
  expect([notice?.generation, notice?.contextPct]).toEqual([1, undefined]);
});

test("a notice that was not surfaced repeats", async () => {
  const { world, a, b } = await acquainted();
  await compact(world, b);
  expect((await a.send("b")).peerCompaction).toBeDefined();
  expect((await a.send([{ to: "b" }])).peerCompaction).toBeDefined();
});

test("a broadcast and a refused send neither show a notice, use one up, nor set a baseline", async () => {
  const { world, a, b } = await acquainted();
  const c = await world.join("c");
  await Promise.all([compact(world, a), compact(world, b)]);
  expect(await contact(a, "everyone")).toBeUndefined();
  expect(b.mail.at(-1)?.peerCompaction).toBeUndefined();
  expect(await contact(a, "c", { replyTo: "unknown" })).toBeUndefined();
  await compact(world, c);
  expect(await contact(a, "c")).toBeUndefined();
  expect(await contact(a, "b")).toBeDefined();
  expect(b.mail.at(-1)?.peerCompaction).toBeDefined();
});

test("a change of the clock makes no notice", async () => {
  const { world, a } = await acquainted();
  for (const jump of [-7_200_000, 14_400_000]) {
    world.clock.epoch += jump;
    expect(await contact(a, "b")).toBeUndefined();
  }
});

test("a compaction that the broker never heard of is reported from the history, and counted once", async () => {
  const { world, a, b } = await acquainted();
  b.pipe.toBroker.stall();
  await compact(world, b, "first");
  b.kill();
  const resumed = await b.resume();
  resumed.freeze();
  await compact(world, resumed, "second");
  resumed.kill();
  expect((await b.resume()).conversation.history.pendingCompactions.size).toBe(0);
  expect(await contact(a, "b")).toMatchObject({ generation: 2 });
});

test("a receiver's baseline is staged until it has the message, and confirmed from its history", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", { name: "b", shows: false });
  await contact(a, "b");
  const watermarks = () => [...world.broker.core.scope(null).compactions.state.watermarks.values()];
  expect(watermarks()).toMatchObject([{ seen: 0 }, { staged: 0 }]);
  b.show();
  b.kill();
  world.broker.kill();
  await b.resume();
  expect(watermarks()).toMatchObject([{ seen: 0 }, { seen: 0 }]);
});

test("baselines and generations are flushed before anyone hears of them", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  const heardAtFlush: number[] = [];
  world.broker.disk.beforeWrite = (operation) => {
    if (operation === "flush") heardAtFlush.push(b.pipe.toClient.carried.length);
  };
  await contact(a, "b");
  await contact(a, "b");
  await compact(world, b);
  expect(heardAtFlush).toEqual([1, 3]);
});

test("notices hold across a broker kill at every step", async () => {
  for (let killAt = 0, steps = 0; killAt <= steps; killAt++) {
    const world = new World();
    const [a, b] = await world.joinAll("a", "b");
    const after = world.clock.after.bind(world.clock);
    steps = 0;
    world.clock.after = (ms, call) =>
      after(ms, () => {
        if (ms === 0 && steps++ === killAt) world.broker.kill();
        call();
      });
    const first = await contact(a, "b");
    await Promise.all([compact(world, a), compact(world, b)]);
    await world.pass(500);
    expect([first, await contact(a, "b")], `killed at step ${killAt}`).toMatchObject([
      undefined,
      { generation: 1, previousGeneration: 0 },
    ]);
    expect(b.mail.map(({ peerCompaction }) => peerCompaction?.generation)).toEqual([undefined, 1]);
  }
});

test("the state is one file for each scope, and names no scope, session or event", async () => {
  const world = new World();
  for (const scope of ["secret-scope", "other-scope"]) {
    const [a, b] = await world.joinAll({ name: "a", config: { scope } }, { name: "b", config: { scope } });
    expect(await contact(a, "b")).toBeUndefined();
    await compact(world, b, "secret-event");
    expect(await contact(a, "b")).toMatchObject({ generation: 1 });
  }
  const files = world.broker.disk.list().filter((name) => name.endsWith(".compaction"));
  expect(files).toHaveLength(2);
  expect(files.map((name) => name + world.broker.disk.read(name)).join()).not.toMatch(/secret|id-of/);
});

test("a client without the feature is given no notice, and uses none up", async () => {
  const { world, a, b } = await acquainted();
  const registration = JSON.parse(b.pipe.toBroker.carried[0] as string);
  await b.quit();
  await compact(world, a);
  const plain = world.broker.connect();
  plain.clientEnd.send(
    JSON.stringify({
      ...registration,
      features: registration.features.filter((name: string) => name !== COMPACTION_AWARENESS),
    }),
  );
  const { messageId } = await a.send("b");
  plain.clientEnd.send(JSON.stringify({ type: "ack", released: [messageId] }));
  plain.clientEnd.close();
  expect(plain.toClient.carried.join()).toContain(messageId);
  expect(plain.toClient.carried.join()).not.toContain("peerCompaction");
  const resumed = await b.resume();
  await contact(a, "b");
  expect(resumed.mail.at(-1)?.peerCompaction).toMatchObject({ generation: 1 });
});
