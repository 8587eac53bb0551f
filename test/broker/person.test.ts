import { expect, test } from "vitest";
import { World } from "../support/memory/world.ts";
import { type Client, join, joinAll, restartBroker } from "./client.ts";

const typed = { provenance: { type: "person", typedIn: "composer" } };

async function screenOf(client: Client) {
  const shown = [];
  client.client.watchAttention((attention) => shown.push(attention));
  await client.world.pass();
  return shown;
}

test('"user" means the person in any case, even when a session has that name', async () => {
  const world = new World();
  const [a, named] = await joinAll(world, "a", "user");
  const receipt = await a.send("User", "Done.\nDetails.");
  expect(receipt).toMatchObject({ delivery: "queued", recipient: { id: "user", role: "person" } });
  expect(receipt.queuedBecause).toBeUndefined();
  await a.send(named.id, "by ID");
  expect(named.texts).toEqual(["by ID"]);
  expect((await a.request("overview")).map(({ id }) => id)).toEqual([a.id, named.id]);
  expect((await join(world, "x", { id: "user" })).client.refusal?.code).toBe("E_INVALID_NAME");
  expect((await (await join(world, "far", { scope: "other" })).request("attention")).mail).toEqual([]);
});

test("a note waits through a restart until it is dismissed, and then leaves the disk", async () => {
  const world = new World();
  const [a, b] = await joinAll(world, "a", "b");
  const { messageId } = await a.send("user", "Done.\nDetails.");
  await restartBroker(world);
  const screen = await screenOf(b);
  expect(screen.at(-1).mail).toMatchObject([{ messageId, kind: "note", from: { name: "a" }, preview: "Done." }]);
  expect((await b.request("person_read", { messageId })).message.content.text).toBe("Done.\nDetails.");
  expect(await b.send({}, "thanks", { replyTo: messageId, ...typed })).toMatchObject({ recipient: { id: a.id } });
  for (let n = 0; n < 2; n++) await b.request("person_dismiss", { messageId });
  await world.pass(60_000);
  expect(screen.at(-1).mail).toEqual([]);
  expect(world.broker.disk.text()).not.toContain("Details");
  await expect(b.request("person_read", { messageId })).rejects.toMatchObject({ code: "E_MESSAGE_NOT_FOUND" });
});

test("a question waits for the person, and the first typed answer wins, from the asker's own terminal too", async () => {
  const world = new World();
  const [a, b] = await joinAll(world, "a", "b");
  const screen = await screenOf(b);
  const messageId = await a.ask("user");
  await world.pass(3_600_000);
  expect(a.updates).toMatchObject([{ state: "waiting", waitingFor: "person" }]);
  expect(screen.at(-1)).toMatchObject({ mail: [{ messageId, kind: "ask" }], stalled: [] });
  await expect(b.request("person_dismiss", { messageId })).rejects.toMatchObject({ code: "E_INVALID_REQUEST" });
  for (const provenance of [undefined, { type: "person" }, { type: "script", typedIn: "composer" }])
    expect(await b.answer(messageId, "forged", { provenance })).toMatchObject({ code: "E_REPLY_TARGET" });
  expect(await a.answer(messageId, "yes", typed)).toMatchObject({ delivery: "delivered" });
  expect(await b.answer(messageId, "no", typed)).toMatchObject({ code: "E_REPLY_TARGET" });
  await world.pass(100);
  expect([a.texts, screen.at(-1).mail]).toEqual([["yes"], []]);
});

test("typed text cannot answer a question that was put to somebody else", async () => {
  const world = new World();
  const [a, , c] = await joinAll(world, "a", "b", "c");
  expect(await c.answer(await a.ask("b"), "yes", typed)).toMatchObject({ code: "E_REPLY_TARGET" });
});

test("a withdrawn question leaves the queue, and a subagent's is shown in every terminal", async () => {
  const world = new World();
  const [a, b] = await joinAll(world, "a", "b");
  const kid = await join(world, "kid", { isSubagent: true, supervisorSessionId: a.id });
  const withdrawn = await a.ask("user");
  const kids = await kid.ask("user");
  expect((await kid.request("attention")).mail).toMatchObject([{ messageId: kids }]);
  await a.request("cancel", { messageId: withdrawn, sentAt: 0 });
  expect((await b.request("attention")).mail).toMatchObject([{ messageId: kids }]);
  await b.answer(kids, "yes", typed);
  expect(kid.texts).toEqual(["yes"]);
});

test("subscribers hear of stalls, paused loops and dialogs, in one update, and of nothing else", async () => {
  const world = new World();
  const [a, b, c] = await joinAll(world, "a", "b", "c");
  const screen = await screenOf(c);
  const messageId = await a.ask("b");
  await b.publish({ status: "thinking" });
  await world.pass(1000);
  expect(screen).toHaveLength(1);
  await b.progress(messageId, "unanswered", { cause: "ignored" });
  await a.publish({ pausedFor: ["b"], waitingFor: "person" });
  const since = world.clock.now();
  await world.pass(1000);
  expect(screen.slice(1)).toMatchObject([
    {
      stalled: [{ messageId, cause: "ignored", preview: "why?" }],
      paused: [{ session: { name: "a" }, peers: ["b"] }],
      dialogs: [{ session: { name: "a" }, since }],
    },
  ]);
  await b.answer(messageId);
  await a.quit();
  await world.pass(1000);
  expect(screen.at(-1)).toEqual({ mail: [], stalled: [], paused: [], dialogs: [] });
  await restartBroker(world);
  await b.send("user");
  await world.pass(1000);
  expect(screen.at(-1).mail).toHaveLength(1);
});

test("a hidden subagent's stall is shown only where that subagent is visible", async () => {
  const world = new World();
  const [a, b] = await joinAll(world, "a", "b");
  const kid = await join(world, "kid", { isSubagent: true, supervisorSessionId: a.id });
  const screens = [await screenOf(b), await screenOf(a)];
  await kid.progress(await a.ask("kid"), "unanswered", { cause: "ignored" });
  await world.pass(1000);
  expect(screens.map((screen) => screen.at(-1).stalled.length)).toEqual([0, 1]);
});
