/** Faults that the simulation found, each cut down to the few steps that matter. */
import { expect, test } from "vitest";
import { MemoryStore, type Peer, World } from "../support/memory/world.ts";

const inHistory = (piSessionId: string) => ({ identity: { piSessionId }, store: new MemoryStore() });

test("the late registration of a runtime that has since been reloaded does not evict the new one", async () => {
  const world = new World();
  const startedAt = world.clock.now() - 1;
  const current = await world.join("a");
  await current.resume({ identity: { startedAt } });
  expect(current.client.connected).toBe(true);
});

test("a new history under the same ID is warned of a possible repeat, even on a full disk", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", { name: "b", ...inHistory("first") });
  b.store.durable = false;
  await a.send("b");
  b.kill();
  world.broker.disk.fill();
  expect((await b.resume(inHistory("second"))).mail).toMatchObject([{ possibleRepeat: true }]);
});

test("inherited mail takes its place among the heir's own", async () => {
  const world = new World();
  const [a, second] = await world.joinAll("a", { name: "b", id: "second" });
  await second.quit();
  await world.pass(1000);
  await (await world.join({ name: "b", id: "first" })).quit();
  for (const [index, to] of ["b", { id: "second" }, "b"].entries()) await a.send(to, `${index}`);
  expect((await second.resume()).texts).toEqual(["0", "1", "2"]);
});

test("an heir that arrives while the disk is full still inherits", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  await b.quit();
  await a.send("b");
  world.broker.disk.fill();
  const heir = await world.join({ name: "b", id: "heir" });
  world.broker.disk.mend();
  await world.pass(1000);
  expect(heir.texts).toEqual(["hello"]);
});

test("a question that stayed in an earlier history ends its wait, even when the broker is killed meanwhile", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", { name: "b", ...inHistory("first") });
  const asking = a.ask("b");
  await world.pass();
  a.freeze();
  b.kill();
  await b.resume(inHistory("second"));
  world.broker.kill();
  expect((await world.finish(asking)).wait?.end).toBe("away");
});

test("a ring that an inherited question closes is broken", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", { name: "b", shows: false });
  const first = a.ask("b");
  await world.pass(1);
  await b.quit({ returning: true });
  const heir = await world.join({ name: "b", id: "heir", shows: false });
  void heir.ask("a");
  expect((await world.finish(first)).wait?.end).toBe("ring");
});

test("a fork is not told that a message failed while its parent is still sending it", async () => {
  const world = new World();
  const [parent] = await world.joinAll("parent", "b");
  parent.pipe.toBroker.stall();
  void parent.begin({ to: { to: "b" } });
  const store = new MemoryStore();
  store.events.push(...parent.store.past());
  const fork = await world.join({ name: "fork", store });
  expect(fork.texts).toEqual([expect.stringContaining("may or may not")]);
});

test.each(["cancel", "replacement"])("a %s whose result is lost ends the wait on its question", async (how) => {
  const world = new World();
  const [a] = await world.joinAll("a", "b");
  const asking = a.ask("b");
  await world.pass();
  const { messageId } = a.conversation.asks.open[0];
  a.freeze();
  void (how === "cancel" ? a.conversation.cancel(messageId) : a.begin({ to: { to: "b" }, supersedes: messageId }));
  expect((await world.finish(asking)).wait?.end).toBe("aborted");
});

test("an answer that a note replaces before it has left still ends the wait", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  const asking = a.ask("b");
  await world.pass();
  a.pipe.cut();
  a.freeze();
  const { messageId } = await b.reply("yes");
  await b.send("a", "or rather, no", { supersedes: messageId });
  a.thaw();
  expect((await world.finish(asking)).wait?.end).toBe("answered");
  expect(a.texts.sort()).toEqual(["or rather, no", "yes"]);
});

/** Sends, and kills the broker with the letter stored and the baselines of the contact not. */
async function sendAndCrash(world: World, from: Peer, to: string) {
  const { broker } = world;
  broker.disk.beforeWrite = (_, name) => {
    if (name.endsWith(".compaction")) throw new Error("killed");
  };
  from.freeze();
  const sending = from.begin({ to: { to } });
  await world.pass();
  broker.kill();
  from.pipe.toClient.stall();
  broker.disk.mend();
  await world.pass(1000);
  return { sending };
}

test("a send that is repeated after a crash swallows no compaction notice", async () => {
  const world = new World();
  const [a, b] = await world.joinAll({ name: "a", shows: false }, "b");
  await b.send("a");
  const { sending } = await sendAndCrash(world, a, "b");
  b.conversation.compacted("event");
  await world.pass();
  a.thaw();
  await world.finish(sending);
  expect((await a.send("b")).peerCompaction).toMatchObject({ generation: 1, previousGeneration: 0 });
});

test("a first contact counts for its reader, though a crash came before its baseline", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  b.store.durable = false;
  await sendAndCrash(world, a, "b");
  a.kill();
  const resumed = await a.resume();
  resumed.conversation.compacted("event");
  await resumed.send("b");
  expect(b.mail.at(-1)?.peerCompaction).toMatchObject({ generation: 1, previousGeneration: 0 });
});
