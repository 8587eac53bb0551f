import { describe, expect, test } from "vitest";
import { World } from "../support/memory/world.ts";
import { command, join, joinAll, restartBroker } from "./client.ts";

async function asked(options = {}) {
  const world = new World();
  const [a, b, c] = await joinAll(world, "a", "b", "c");
  return { world, a, b, c, question: await a.ask("b", options) };
}

test("the asker hears each report once, with its cause, and only from the party that it asked", async () => {
  const { a, b, c, question } = await asked();
  await c.progress(question, "unanswered", { cause: "ignored" });
  await b.progress(question, "reminded");
  for (const cause of ["provider_error", "provider_error", "a_newer_cause"])
    await b.progress(question, "unanswered", { cause });
  await b.progress(question, "waiting", { waitingFor: "subagent" });
  expect(a.updates.map(({ state, cause, waitingFor }) => cause ?? waitingFor ?? state)).toEqual([
    "shown",
    "reminded",
    "provider_error",
    "a_newer_cause",
    "subagent",
  ]);
});

test.each([
  ["quit", (b) => b.quit()],
  ["killed", (b) => b.kill()],
  ["replaced", (b) => b.quit({ returning: true })],
])("the asker hears within 10 s that the asked session was %s, and the question stays open", async (cause, leave) => {
  const { world, a, b, question } = await asked();
  await leave(b);
  await world.pass(9000);
  expect(a.status).toEqual({ state: "away", cause });
  await restartBroker(world);
  expect(await a.request("questions")).toMatchObject([{ state: "away", cause, blocking: false }]);
  expect(await (await b.resume()).request("owed")).toEqual([question]);
  expect(a.status).toEqual({ state: "shown" });
});

describe("an asked session that is suspended", () => {
  test.each([0, 700, 60_000])("%i ms after the question is reported within 10 s, until it runs again", async (ms) => {
    const { world, a, b } = await asked();
    await world.pass(ms);
    b.pipe.toClient.stall();
    await world.pass(5000);
    expect(a.order).toEqual(["shown"]);
    await world.pass(4500);
    expect(a.status).toEqual({ state: "unanswered", cause: "unresponsive" });
    await world.pass(60_000);
    b.pipe.toClient.flow();
    await world.pass(60_000);
    expect(a.order).toEqual(["shown", "unanswered", "shown"]);
  });

  test("before the question is reported too", async () => {
    const world = new World();
    const [a, b] = await joinAll(world, "a", "b");
    b.pipe.toClient.stall();
    await a.ask("b");
    await world.pass(7500);
    expect(a.status).toEqual({ state: "unanswered", cause: "unresponsive" });
  });

  test("is not probed once it owes nothing", async () => {
    const { world, b, question } = await asked();
    await world.pass(10_000);
    await b.answer(question);
    const frames = b.pipe.toClient.carried.length;
    await world.pass(60_000);
    expect(b.pipe.toClient.carried).toHaveLength(frames);
  });
});

test("a party that is blocked is reported as waiting, on those whom the asker may see", async () => {
  const { world, a, b, c } = await asked();
  await join(world, "kid", { isSubagent: true, supervisorSessionId: b.id });
  const [toKid, toC] = [await b.ask("kid"), await b.ask("c")];
  expect(a.status).toEqual({ state: "waiting", waitingFor: "colleague", waitingOn: ["c"] });
  await c.answer(toC);
  await b.request("cancel", { messageId: toKid, sentAt: 0 });
  expect(a.status).toEqual({ state: "shown" });
  await b.ask("user");
  expect(a.status).toEqual({ state: "waiting", waitingFor: "person" });
});

test("an update does not overtake the mail that the asked party sent before it", async () => {
  const world = new World();
  const [a, b] = [await join(world, "a", { acks: [] }), await join(world, "b")];
  const question = await a.ask("b");
  for (let n = 0; n < 300; n++) void b.begin("a");
  await b.progress(question, "unanswered", { cause: "sent_note" });
  expect(a.order).not.toContain("unanswered");
  for (const { message } of a.mail) a.client.acknowledge("received", message.id);
  await world.pass();
  expect([a.mail.length, a.order.at(-1)]).toEqual([300, "unanswered"]);
});

describe("a question that will never be answered", () => {
  const giveUp = { cause: "new_session", final: true };

  test("closes, and its asker hears again if it asks after a restart", async () => {
    const { world, a, b, question } = await asked();
    await b.progress(question, "unanswered", giveUp);
    expect(a.status).toEqual({ state: "unanswered", ...giveUp });
    await restartBroker(world);
    a.updates.length = 0;
    await a.post({ type: "wait", messageId: question, blocking: true });
    expect([a.status, a.mail, await a.request("questions")]).toEqual([{ state: "unanswered", ...giveUp }, [], []]);
  });

  test("leaves word in the mailbox of an asker that is offline", async () => {
    const { a, b, question } = await asked();
    await a.quit();
    await b.progress(question, "unanswered", giveUp);
    expect((await a.resume()).mail).toMatchObject([{ message: { kind: "expiry", replyTo: question } }]);
  });

  test("closes when a session that cannot be resumed ends, unless a successor could still read it", async () => {
    const world = new World();
    const [a, b] = [await join(world, "a"), await join(world, "b", { ephemeral: true, acks: ["received"] })];
    const [read, unread] = [await a.ask("b"), await a.ask("b")];
    await b.ack("released", read);
    await b.kill();
    await world.pass(10_000);
    expect(a.updates.filter(({ final }) => final)).toMatchObject([{ messageId: read, cause: "killed" }]);
    expect(await (await join(world, "b", { id: "next" })).request("owed")).toEqual([unread]);
  });

  test("leaves word in a mailbox whose present command is not waiting for it", async () => {
    const world = new World();
    const b = await join(world, "b");
    const question = await (await command(world, "ci", "nothing")).ask("b", { blocking: false });
    await b.progress(question, "unanswered", giveUp);
    expect((await command(world, "ci")).mail).toMatchObject([{ message: { kind: "expiry", replyTo: question } }]);
  });

  test("closes when it was put to a one-time command that exits", async () => {
    const world = new World();
    const [a, script] = [await join(world, "a"), await join(world, "script", { role: "transient" })];
    await a.ask(script.id);
    await script.quit();
    expect(a.status).toEqual({ state: "away", cause: "quit", final: true });
  });
});

test("the list of questions has each one's first line, which outlasts its body and leaves with its answer", async () => {
  const { world, a, b, c, question } = await asked({ text: `\nWhich port? ${"x".repeat(200)}\nThe rest is private.` });
  const kid = await join(world, "kid", { isSubagent: true, supervisorSessionId: b.id });
  await kid.ask("b", { blocking: false });
  const preview = `Which port? ${"x".repeat(68)}`;
  const listed = { messageId: question, from: { name: "a" }, to: { name: "b" }, state: "shown", preview };
  expect(await c.request("questions")).toMatchObject([{ ...listed, blocking: true }]);
  expect(await b.request("questions")).toHaveLength(2);
  for (const wait of [0, 60_000]) {
    await world.pass(wait);
    await restartBroker(world);
    expect(await a.request("questions")).toMatchObject([listed]);
  }
  expect(world.broker.disk.text()).not.toContain("private");
  await b.answer(question);
  await world.pass(60_000);
  expect(world.broker.disk.text()).not.toContain("Which port");
});

describe("a deadlock", () => {
  test("through a party that stopped to wait for its own question ends the blocking wait", async () => {
    const { a, b, question } = await asked();
    const back = await b.ask("a", { blocking: false });
    expect(a.order).not.toContain("ring");
    await b.progress(question, "waiting", { waitingFor: "colleague" });
    expect(a.status).toMatchObject({ state: "ring", owed: { messageId: back, from: { name: "b" } } });
    expect(b.order).not.toContain("ring");
  });

  test("with no blocking wait is reported once, to the earliest asker", async () => {
    const { a, b, c, question } = await asked({ blocking: false });
    const owed = [
      [b, question],
      [c, await b.ask("c", { blocking: false })],
      [a, await c.ask("a", { blocking: false })],
    ] as const;
    for (const [party, id] of [...owed, ...owed]) await party.progress(id, "waiting", { waitingFor: "colleague" });
    expect([a, b, c].map(({ order }) => order.filter((state) => state === "ring").length)).toEqual([1, 0, 0]);
  });

  test("is found through any one question of a group", async () => {
    const { a, c } = await asked();
    const toC = await a.ask("c");
    const back = await c.ask("a");
    expect(a.updates.filter(({ state }) => state === "ring")).toMatchObject([
      { messageId: toC, owed: { messageId: back } },
    ]);
  });

  test("ends a watch that began first, and names what its watcher owes", async () => {
    const world = new World();
    const [a, b] = await joinAll(world, "a", "b");
    await b.publish({ status: "thinking" });
    await a.post({ type: "watch", watchId: "w", id: b.id, blocking: true });
    await world.pass(5);
    const messageId = await b.ask("a");
    expect(a.watchUpdates).toMatchObject([{ watchId: "w", state: "deadlock", owed: { messageId } }]);
    expect(b.order).not.toContain("ring");
  });

  test("of two watches ends one of them", async () => {
    const world = new World();
    const [a, b] = await joinAll(world, "a", "b");
    for (const party of [a, b]) await party.publish({ status: "tool:parley" });
    await a.post({ type: "watch", watchId: "w", id: b.id, blocking: true });
    await b.post({ type: "watch", watchId: "w", id: a.id, blocking: true });
    expect([a.watchUpdates, b.watchUpdates]).toEqual([[{ type: "watch_update", watchId: "w", state: "deadlock" }], []]);
  });
});
