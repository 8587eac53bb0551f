import { expect, test } from "vitest";
import { type Peer, World } from "../support/memory/world.ts";

const notices = (peer: Peer) =>
  peer.mail.filter(({ message }) => message.kind === "notice").map(({ message }) => message.content.text);

const STOPS: [cause: string, words: string, stop: (b: Peer, world: World) => unknown, options?: object][] = [
  ["ignored", "was reminded", (b) => [b.endRun(), b.endRun()]],
  ["provider_error", "provider failed", (b) => b.endRun("failed")],
  ["aborted", "Esc", (b) => b.endRun("aborted")],
  ["no_wake", "may not wake", () => {}, { config: { inboundTrigger: "never" } }],
  ["no_tool", "no parley tool", (b) => [Object.assign(b.host.now, { cannotReply: true }), b.endRun()]],
  ["killed", "killed", (b) => b.kill()],
  ["quit", "closed", (b) => b.quit()],
];

test.each(STOPS)(
  "%s ends a blocking wait within 10 s, and the question stays open",
  async (cause, words, stop, options) => {
    const world = new World();
    const [a, b] = await world.joinAll("a", { name: "b", rests: true, ...options });
    const asking = a.beginCall({ action: "ask", to: "b", message: "why?" });
    await world.pass(20);
    await stop(b, world);
    expect(await world.finish(asking, 10_000)).toMatchObject({
      text: expect.stringContaining(words),
      details: { cause },
    });
    await world.pass(60_000);
    expect([a.conversation.asks.open.length, notices(a)]).toEqual([1, []]);
  },
);

test.each(STOPS)("%s wakes an asker that is not blocking, once", async (_cause, words, stop, options) => {
  const world = new World();
  const [a, b] = await world.joinAll({ name: "a", rests: true }, { name: "b", rests: true, ...options });
  await a.send("b", "why?", { kind: "ask" });
  await world.pass(20);
  await stop(b, world);
  await world.pass(10_000);
  expect(a.host.batches).toMatchObject([{ how: "wake", text: expect.stringContaining(words) }]);
  a.endRun();
  world.broker.kill();
  await world.pass(60_000);
  expect(a.host.batches).toHaveLength(1);
});

test("an asker that has nudged a stalled party is told when it stalls again", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", { name: "b", rests: true });
  await a.send("b", "why?", { kind: "ask" });
  for (const told of [1, 2]) {
    await world.pass(20);
    b.endRun("failed");
    await world.pass(20);
    expect(notices(a)).toHaveLength(told);
    await a.send("b", "try again");
  }
});

test("a party that answers with a note gets no reminder, and the wait ends with that note", async () => {
  const world = new World();
  const [a, b] = await world.joinAll({ name: "a", shows: false }, { name: "b", rests: true });
  const asking = a.beginCall({ action: "ask", to: "b", message: "why?" });
  await world.pass(20);
  b.host.respond("unfinished");
  await b.call({ action: "send", to: "a", message: "because" });
  b.endRun();
  expect((await world.finish(asking, 100)).text).toMatch(
    /^\[parley note .*\n> because\n"b" has not answered: it sent a note/,
  );
  expect(b.host.batches).toHaveLength(1);
});

test("a party that waits on a colleague gets no reminder, until that colleague stalls", async () => {
  const world = new World();
  const [a, b, c] = await world.joinAll("a", { name: "b", rests: true }, { name: "c", rests: true });
  await a.send("b", "why?", { kind: "ask" });
  await world.pass(20);
  b.host.respond("unfinished");
  await b.call({ action: "ask", to: "c", message: "do you know?", blocking: false });
  b.endRun();
  await world.pass(60_000);
  expect((await a.call({ action: "pending" })).text).toContain('it is waiting on "c"');
  expect([b.host.batches.length, notices(a)]).toEqual([1, []]);

  c.endRun("failed");
  await world.pass(20);
  b.endRun();
  b.endRun();
  await world.pass(20);
  expect(notices(a)).toEqual([expect.stringContaining('"b" has not answered')]);
});

test("two sessions whose questions cross do not both count as waiting", async () => {
  const world = new World();
  const peers = await world.joinAll({ name: "a", rests: true }, { name: "b", rests: true });
  for (const [index, peer] of peers.entries()) void peer.begin({ kind: "ask", to: { to: "ba"[index] } });
  for (let round = 0; round < 6; round++) {
    await world.pass(100);
    for (const peer of peers) if (peer.host.now.phase === "running") peer.endRun();
  }
  for (const peer of peers) expect(notices(peer).join()).toContain("has not answered");
});

test("a blocked asker is freed when the asked party asks back without blocking, and stops", async () => {
  const world = new World();
  const [a, b] = await world.joinAll({ name: "a", shows: false }, { name: "b", rests: true });
  const asking = a.ask("b");
  await world.pass(20);
  b.host.respond("unfinished");
  await b.call({ action: "ask", to: "a", message: "which one?", blocking: false });
  b.endRun();
  expect((await world.finish(asking, 10_000)).wait).toMatchObject({ end: "ring", owed: { from: { name: "b" } } });
});

test.each(["person", "subagent"] as const)("a party that waits for its %s has not stopped", async (waitingFor) => {
  const world = new World();
  const [a, b] = await world.joinAll("a", { name: "b", rests: true });
  await a.send("b", "why?", { kind: "ask" });
  await world.pass(20);
  b.host.now.waitingFor = waitingFor;
  b.endRun();
  await world.pass(60_000);
  expect([a.conversation.asks.open[0].waitingFor, b.host.batches.length]).toEqual([waitingFor, 1]);
});

test("a question that a failed provider never saw is put again when the model changes", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", { name: "b", rests: true });
  await a.send("b", "why?", { kind: "ask" });
  await world.pass(20);
  b.endRun("failed");
  await world.pass(60_000);
  b.host.self.model = "another";
  b.conversation.hostChanged();
  expect(b.host.batches.map(({ how }) => how)).toEqual(["wake", "wake"]);
});

test("a patient wait hears the cause and goes on", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", { name: "b", rests: true });
  const causes: unknown[] = [];
  const asking = a.ask("b", "why?", { patient: true, onAskChange: ({ cause }) => causes.push(cause) });
  await world.pass(20);
  b.endRun("aborted");
  await world.pass(60_000);
  await b.reply("at last");
  expect([(await asking).wait?.end, causes.at(-1)]).toEqual(["answered", "aborted"]);
});

test("a stall that ended a wait is told again if that result was never read", async () => {
  const world = new World();
  const [a, b] = await world.joinAll({ name: "a", rests: true }, { name: "b", rests: true });
  const asking = a.tool.call({ action: "ask", to: "b", message: "why?" });
  await world.pass(20);
  b.endRun("failed");
  await world.finish(asking);
  a.kill();
  const resumed = await a.resume();
  await world.pass(20);
  expect(resumed.host.batches).toMatchObject([{ how: "wake", text: expect.stringContaining("provider failed") }]);
});
