import { expect, test } from "vitest";
import { type Peer, World } from "../support/memory/world.ts";

const presented = ({ host }: Peer) =>
  host.batches.map(({ how, mail }) => `${how}: ${mail.map(({ message }) => message.content.text.slice(0, 20))}`);

async function pair(config = {}) {
  const world = new World();
  const [a, b] = await world.joinAll("a", { name: "b", rests: true, config });
  const held = async () =>
    (await world.finish(a.client.request("overview", {}))).find(({ id }) => id === b.id)?.mail?.count ?? 0;
  return { world, a, b, held };
}

test("a burst wakes once, and is released only when a response has followed it", async () => {
  const { world, a, b, held } = await pair();
  for (const text of ["1", "2", "3"]) void a.begin({ to: { to: "b" }, text });
  await world.pass(20);
  expect([presented(b), await held()]).toEqual([["wake: 1,2,3"], 3]);
  b.endRun("failed");
  await world.pass(10_000);
  expect([presented(b).length, await held()]).toEqual([1, 3]);
  b.endRun();
  await world.pass();
  expect(await held()).toBe(0);
});

test("unread mail that leaves the context is presented again, and mail that was read is not", async () => {
  const { world, a, b } = await pair({ inboundTrigger: "never" });
  await a.send("b", "read");
  await world.pass(20);
  b.endRun();
  await a.send("b", "unread");
  await world.pass(20);
  b.store.context.clear();
  await world.pass(3000);
  expect(presented(b)).toEqual(["quiet: read", "quiet: unread", "quiet: unread"]);
});

test("a host that gives no hints is still given its mail, and a wake that it loses is tried again", async () => {
  const { world, a, b } = await pair();
  const { present } = b.host;
  b.host.now.phase = "running";
  await a.send("b", "hello");
  await world.pass(5000);
  b.host.present = () => {
    b.host.present = present;
  };
  b.host.now.phase = "idle";
  await world.pass(5000);
  expect(presented(b)).toEqual(["wake: hello"]);
});

test("mail that waited through Esc starts no turn, and later mail does", async () => {
  const { world, a, b } = await pair();
  b.host.now.phase = "running";
  await a.send("b", "during");
  await world.pass(20);
  b.endRun("aborted");
  await world.pass(10_000);
  await a.send("b", "after");
  await world.pass(20);
  expect(presented(b)).toEqual(["quiet: during", "wake: after"]);
});

test("a restarted session is woken for mail that it had stored and not read", async () => {
  const { world, a, b } = await pair();
  await a.send("b", "hello");
  await world.pass(20);
  b.kill();
  const resumed = await b.resume();
  await world.pass(20);
  expect(presented(resumed)).toEqual(["wake: you have not yet dea"]);
});

test("quiet batches together never pass the window, and what cannot be named waits for room", async () => {
  const { world, a, b, held } = await pair({ inboundTrigger: "never" });
  b.host.self.context = { window: 16_000, tokens: 2000 };
  for (let count = 0; count < 80; count++) {
    await a.send("b", "語".repeat(2000));
    await world.pass(20);
  }
  const shown = () => b.host.batches.flatMap(({ mail }) => mail).length;
  expect(Buffer.byteLength(b.host.batches.map(({ text }) => text).join(""))).toBeLessThan(12_000);
  expect(shown()).toBeLessThan(80);
  while (await held()) b.endRun();
  expect(shown()).toBe(80);
});

test("calls of read that run side by side share the room, and their pages make up the message", async () => {
  const { world, a, b } = await pair();
  b.host.self.context = { window: 40_000, tokens: 2000 };
  const text = Array.from({ length: 9000 }, (_, index) => `w${index}`).join(" ");
  const { messageId } = await a.send("b", text);
  await world.pass(20);
  b.host.respond("unfinished");
  const both = await world.finish(Promise.all([0, 1].map(() => b.beginCall({ action: "read", messageId }))));
  expect(both.map(({ details }) => details.error)).toEqual([undefined, true]);

  let whole = "";
  for (let offset: number | undefined = 0; offset !== undefined;) {
    b.host.respond("unfinished");
    const [, page, next] = (await b.call({ action: "read", messageId, offset })).text.split("\n");
    whole += page.slice(2);
    offset = next ? Number(/offset (\d+)/.exec(next)?.[1]) : undefined;
  }
  expect(whole).toBe(text);
});

test("status tells stored from read", async () => {
  const { world, a, b } = await pair({ inboundTrigger: "never" });
  await a.send("b", "first");
  await world.pass(20);
  b.endRun();
  await a.send("b", "second");
  await world.pass(20);
  expect((await a.call({ action: "status" })).text).toMatch(/, read: "first"\n.*, stored, not yet read: "second"/);
});

test("a question that has left the context is stated again, but not beside its original", async () => {
  const { world, a, b } = await pair({ inboundTrigger: "never" });
  const { messageId = "" } = await a.send("b", "why?", { kind: "ask" });
  await world.pass(20);
  b.endRun();
  b.store.context.clear();
  await world.pass(3000);
  expect(b.host.batches.map(({ text }) => text.includes("> why?"))).toEqual([true, true]);
  b.store.context.clear();
  b.store.context.add(messageId);
  await world.pass(3000);
  expect(b.host.batches).toHaveLength(2);
});
