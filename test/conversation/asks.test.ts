import { expect, test } from "vitest";
import type { Report } from "../../conversation/intent.ts";
import { MemoryStore, World } from "../support/memory/world.ts";

const answerIn = ({ wait }: Report) => (wait?.end === "answered" ? wait.answer.message.content.text : wait?.end);
const DAY = 24 * 3_600_000;

test("three blocking asks, answered in reverse, each get their own answer", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  const asking = Promise.all(["1", "2", "3"].map((text) => a.ask("b", text)));
  await world.pass();
  for (const { message } of b.mail.toReversed()) await b.reply(`re ${message.content.text}`, { replyTo: message.id });
  expect((await world.finish(asking)).map(answerIn)).toEqual(["re 1", "re 2", "re 3"]);
  expect([a.conversation.asks.open, b.conversation.pending]).toEqual([[], []]);
});

test.each([2, 3])("a ring of %i ends its earliest wait at once, and leaves that question open", async (size) => {
  const world = new World();
  const peers = await world.joinAll(...Array.from({ length: size }, (_, index) => `p${index}`));
  const asks: Promise<Report>[] = [];
  for (const [index, peer] of peers.entries()) {
    asks.push(peer.ask(`p${(index + 1) % size}`));
    await world.pass(5);
  }
  const { wait } = await world.finish(asks[0], 0);
  expect(wait).toMatchObject({
    end: "ring",
    owed: { messageId: peers[0].mail[0].message.id, from: { name: `p${size - 1}` } },
  });
  for (const peer of [peers[0], ...peers.slice(1).reverse()]) await peer.reply("done");
  expect((await Promise.all(asks.slice(1))).map(answerIn)).toEqual(Array(size - 1).fill("done"));
  expect(peers[0].mail.at(-1)?.message.kind).toBe("answer");
});

test.each(["quit", "kill"] as const)(
  "when the asked session ends by %s, the wait ends within 10 s and a later answer arrives",
  async (how) => {
    const world = new World();
    const [a, b] = await world.joinAll("a", "b");
    const asking = a.ask("b");
    await world.pass();
    await b[how]();
    expect(answerIn(await world.finish(asking, 10_000))).toBe("away");
    await (await b.resume()).reply("late");
    expect(a.texts).toEqual(["late"]);
  },
);

test("an asker that is not blocking is told once that the asked session left", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  await a.send("b", "why?", { kind: "ask" });
  await b.quit();
  await a.quit({ returning: true });
  expect((await a.resume()).texts).toEqual([expect.stringContaining('"b" left before answering')]);
});

test("a wait survives the asked session's reload and a broker kill", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  const asking = a.ask("b");
  await world.pass();
  await b.quit({ returning: true });
  await world.pass(2000);
  const reloaded = await b.resume();
  world.broker.kill();
  await world.pass(60_000);
  expect((await world.finish(a.client.request("list", {}))).find(({ id }) => id === a.id)?.waitingOn).toMatchObject([
    { id: b.id },
  ]);
  await reloaded.reply("still here");
  expect(answerIn(await asking)).toBe("still here");
});

test("an ask to an offline session fails, and an answer to one is queued", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  await a.send("b", "why?", { kind: "ask" });
  await a.quit();
  expect(await world.finish(b.ask("a"), 0)).toMatchObject({ outcomes: [{ code: "E_TARGET_DISCONNECTED" }] });
  expect((await b.reply("because")).delivery).toBe("queued");
  const resumed = await a.resume();
  expect([resumed.texts, resumed.conversation.asks.open]).toEqual([["because"], []]);
});

test("a timeout leaves the question open", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  expect((await world.finish(a.ask("b", "why?", { waitMs: 5000 }))).wait).toEqual({ end: "timeout", state: "shown" });
  expect(a.conversation.asks.open).toMatchObject([{ waiting: false }]);
  expect((await world.finish(a.client.request("list", {})))[0]?.waitingOn).toBeUndefined();
  await b.reply("late");
  expect(a.texts).toEqual(["late"]);
});

test("an abort withdraws the question, and the recipient sees that", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  const interrupt = new AbortController();
  const asking = a.ask("b", "why?", { signal: interrupt.signal });
  await world.pass();
  interrupt.abort();
  expect(await world.finish(asking, 0)).toMatchObject({
    wait: { end: "aborted" },
    cancellation: "withdrawal_requested",
  });
  expect(b.mail.map(({ message }) => message.kind)).toEqual(["ask", "withdrawal"]);
  expect([a.conversation.asks.open, b.conversation.pending]).toEqual([[], []]);
});

test("an abort returns promptly even when the broker is frozen", async () => {
  const world = new World();
  const [a] = await world.joinAll("a", "b");
  a.freeze();
  const interrupt = new AbortController();
  const calls = Promise.all([
    a.ask("b", "why?", { signal: interrupt.signal }),
    a.begin({ to: { to: "b" }, signal: interrupt.signal }),
  ]);
  await world.pass();
  interrupt.abort();
  expect(await world.finish(calls, 1000)).toMatchObject([
    { cancellation: "unknown" },
    { outcomes: [{ delivery: "unknown" }] },
  ]);
});

test("the asker follows its question from received to shown, reminded and unanswered", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", { name: "b", rests: true });
  const states = new Set<unknown>();
  void a.ask("b", "why?", { onAskChange: ({ state }) => states.add(state) });
  for (const _run of ["the question", "the reminder"]) {
    await world.pass(20);
    b.endRun();
  }
  await world.pass();
  expect([...states]).toEqual(["received", "shown", "reminded", "unanswered"]);
  expect(b.mail.map(({ message }) => message.kind)).toEqual(["ask", "notice"]);
});

test("there is no reminder when the policy forbids a wake, or the run was interrupted", async () => {
  const world = new World();
  const [a, quiet, interrupted] = await world.joinAll(
    "a",
    { name: "quiet", config: { inboundTrigger: "never" } },
    "interrupted",
  );
  for (const to of ["quiet", "interrupted"]) await a.send(to, "why?", { kind: "ask" });
  quiet.endRun();
  interrupted.endRun("aborted");
  await world.pass(20);
  expect([quiet.mail.length, interrupted.mail.length]).toEqual([1, 1]);
  expect(a.conversation.asks.open.map(({ state }) => state)).toEqual(["unanswered", "unanswered"]);
});

test("a question that nobody answers expires after 24 hours, and its asker is told", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  await a.send("b", "why?", { kind: "ask" });
  world.clock.epoch += DAY;
  await world.pass(60_000);
  expect(a.mail).toMatchObject([{ message: { kind: "expiry" } }]);
  expect([a.conversation.asks.open, b.conversation.pending]).toEqual([[], []]);
});

test("a wait whose question never reached the broker ends when the connection is back", async () => {
  const world = new World();
  const [a] = await world.joinAll("a", "b");
  a.pipe.toBroker.stall();
  expect(answerIn(await world.finish(a.ask("b"), 40_000))).toBe("failed");
});

test("a fork can answer what its original was asked", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  const asking = a.ask("b");
  await world.pass();
  const store = new MemoryStore();
  store.events.push(...b.store.events);
  await (await world.join({ name: "fork", store })).reply("from the fork");
  expect(answerIn(await asking)).toBe("from the fork");
});
