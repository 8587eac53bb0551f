import { expect, test } from "vitest";
import { MemoryStore, World } from "../support/memory/world.ts";

const DAY = 24 * 3_600_000;

test("B quits, A sends and quits, the broker exits, B resumes: shown once", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  await b.quit();
  expect(await a.send("b", "kept")).toMatchObject({ delivery: "queued", queuedBecause: "offline" });
  await a.quit();
  await world.pass(4900);
  expect(world.broker.isRunning).toBe(true);
  await world.pass(200);
  expect(world.broker.isRunning).toBe(false);
  await (await b.resume()).quit();
  expect((await b.resume()).texts).toEqual(["kept"]);
});

test("an offline session can still be addressed after the broker's idle exit", async () => {
  const world = new World();
  await (await world.join("b")).quit();
  await world.pass(6000);
  expect((await (await world.join("a")).send("b")).delivery).toBe("queued");
});

test("mail to a frozen session is queued, never called delivered, and arrives in order", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  b.freeze();
  for (const text of ["1", "2"])
    expect(await a.send("b", text)).toMatchObject({ delivery: "queued", queuedBecause: "silent" });
  b.thaw();
  await world.pass();
  expect(b.texts).toEqual(["1", "2"]);
});

test("the broker keeps a shown message until its session has a file", async () => {
  const world = new World();
  const store = Object.assign(new MemoryStore(), { durable: false });
  const [a, b] = await world.joinAll("a", { name: "b", store });
  await a.send("b", "early");
  b.kill();
  expect((await b.resume({ store: new MemoryStore() })).texts).toEqual(["early"]);
});

test("a message whose release was lost is offered again, and not shown again", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", { name: "b", shows: false });
  await a.send("b");
  b.show();
  b.kill();
  const resumed = await b.resume({ shows: true });
  expect(resumed.pipe.toClient.carried.join()).toContain('"type":"mail"');
  expect(resumed.mail).toHaveLength(1);
  expect(world.broker.core.scope(null).messages.heldBytes).toBe(0);
});

test("a send whose verdict dies with the broker is sent again, and delivered once", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  a.freeze();
  const sending = a.begin({ to: { to: "b" } });
  await world.pass(10);
  world.broker.kill();
  expect((await world.finish(sending)).outcomes).toMatchObject([{ delivery: "delivered" }]);
  expect(b.mail).toHaveLength(1);
});

test("with no broker a send fails with the cause, and with a silent one it is unknown", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  a.freeze();
  expect(await a.send("b", "arrives")).toMatchObject({ delivery: "unknown", code: "E_DELIVERY_UNKNOWN" });
  world.broker.unreachable = "It is out of order.";
  world.broker.kill();
  await world.pass();
  expect(await a.send("b", "never")).toMatchObject({
    delivery: "failed",
    code: "E_NOT_CONNECTED",
    reason: "It is out of order.",
  });
  await world.pass(3_600_000);
  world.broker.unreachable = undefined;
  await world.pass(5000);
  expect([a.client.connected, b.client.connected]).toEqual([true, true]);
  expect(b.texts).toEqual(["arrives"]);
});

test("the heartbeat replaces a connection that has gone silent", async () => {
  const world = new World();
  const a = await world.join({ name: "a", config: { liveness: { intervalMs: 1000, timeoutMs: 500 } } });
  const { pipe } = a;
  await world.pass(10_000);
  expect(a.pipe).toBe(pipe);
  pipe.toBroker.stall();
  await world.pass(1600);
  expect(a.pipe).not.toBe(pipe);
  expect(await world.finish(a.client.request("list", {}))).toHaveLength(1);
});

test("a full mailbox refuses the overflow, and evicts nothing", async () => {
  const world = new World();
  const [a, b, c] = await world.joinAll("a", "b", "c");
  await Promise.all([b.quit(), c.quit()]);
  await a.send("c", "waiting");
  const reports = await world.finish(
    Promise.all(Array.from({ length: 1002 }, (_, index) => a.begin({ to: { to: "b" }, text: `${index}` }))),
  );
  expect(reports.map(({ outcomes }) => outcomes[0]?.code).slice(999)).toEqual([
    undefined,
    "E_MAILBOX_FULL",
    "E_MAILBOX_FULL",
  ]);
  expect((await c.resume()).texts).toEqual(["waiting"]);
  expect((await b.resume()).texts).toEqual(Array.from({ length: 1000 }, (_, index) => `${index}`));
});

test("a sender over its rate is slowed, not disconnected", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  const { pipe } = a;
  const start = world.clock.monotonic();
  await world.finish(Promise.all(Array.from({ length: 2500 }, () => a.begin({ to: { to: "b" } }))));
  expect(world.clock.monotonic() - start).toBeGreaterThanOrEqual(490);
  expect(b.mail).toHaveLength(2500);
  expect(a.pipe).toBe(pipe);
});

test("a message of 1 MiB is carried, and one byte more is refused before it leaves", async () => {
  const [a, b] = await new World().joinAll("a", "b");
  const attachments = [{ type: "file" as const, name: "big", content: "é".repeat(512 * 1024 - 1) }];
  expect((await a.send("b", "ab", { attachments })).delivery).toBe("delivered");
  const frames = a.pipe.toBroker.carried.length;
  expect((await a.send("b", "abc", { attachments })).code).toBe("E_MESSAGE_TOO_LARGE");
  expect(a.pipe.toBroker.carried).toHaveLength(frames);
  expect(b.mail[0]?.message.content.attachments).toEqual(attachments);
});

test("an ID that is used again for other content is refused", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  const send = (text: string) =>
    world.finish(a.client.send({ to: "b" }, { id: "same", timestamp: 1, kind: "note", content: { text } }));
  expect([await send("one"), await send("one"), await send("two")]).toMatchObject([
    { delivery: "delivered" },
    { delivery: "delivered" },
    { code: "E_MESSAGE_ID_REUSE" },
  ]);
  expect(b.texts).toEqual(["one"]);
});

test("mail expires after 24 hours, and its sender is told", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  await b.quit();
  const { messageId } = await a.send("b");
  world.clock.epoch += DAY - 120_000;
  await world.pass(60_000);
  expect(a.mail).toEqual([]);
  await world.pass(120_000);
  expect(a.mail).toMatchObject([{ message: { kind: "expiry", replyTo: messageId } }]);
  expect((await b.resume()).mail).toEqual([]);
});

test.each([
  { lane: "toClient", says: "was delivered", shown: 1 },
  { lane: "toBroker", says: "was not delivered", shown: 0 },
] as const)(
  "a sender killed before its verdict learns that the message $says, and sends nothing again",
  async ({ lane, says, shown }) => {
    const world = new World();
    const [a, b] = await world.joinAll("a", "b");
    a.pipe[lane].stall();
    void a.begin({ to: { to: "b" } });
    await world.pass(10);
    a.kill();
    await (await a.resume()).quit();
    expect((await a.resume()).texts).toEqual([expect.stringContaining(says)]);
    expect(b.mail).toHaveLength(shown);
  },
);

test("after closing, a conversation sends and records nothing", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  await a.quit();
  expect((await a.send("b")).delivery).toBe("failed");
  await world.pass(60_000);
  expect([a.store.events, b.mail, a.client.connected]).toEqual([[], [], false]);
});
