import { describe, expect, test } from "vitest";
import { World } from "../support/memory/world.ts";
import { join, joinAll } from "./client.ts";

describe("a receipt", () => {
  test.each(["quiet", "interrupted", "resting"] as const)(
    "says %s, even when the mail is shown at once",
    async (stage) => {
      const world = new World();
      const a = await join(world, "a");
      await join(world, "b", { acks: [stage, "shown"] });
      expect(await a.send("b")).toMatchObject({ delivery: "delivered", [stage]: true });
    },
  );

  test("says what a working reader is in, and for how long", async () => {
    const world = new World();
    const [a, b] = [await join(world, "a"), await join(world, "b", { acks: ["received"] })];
    expect((await a.send("b")).busy).toBeUndefined();
    await b.publish({ status: "tool:bash · on call" });
    await world.pass(20_000);
    await b.publish({ contextPct: 5 });
    await world.pass(3000);
    expect((await a.send("b")).busy).toEqual({ activity: "tool:bash", forMs: 23_000 });
  });

  test("from a lookup tells stored from read", async () => {
    const world = new World();
    const [a, b] = [await join(world, "a"), await join(world, "b", { acks: ["received"] })];
    const { messageId } = await a.send("b");
    const seen: unknown[] = [];
    for (const stage of ["received", "shown", "released"] as const) {
      await b.ack(stage, messageId);
      seen.push((await a.request("lookup", { messageId, sentAt: 0 })).progress);
    }
    expect(seen).toEqual([undefined, "stored", "read"]);
  });
});

describe("mail that is stored but unread", () => {
  test("expires after a day as not read", async () => {
    const world = new World();
    const a = await join(world, "a");
    await join(world, "b", { acks: ["quiet", "shown"] });
    await a.send("b");
    world.clock.epoch += 24 * 3_600_000;
    await world.pass(60_000);
    expect(a.texts).toEqual(["It was not read within 24 hours."]);
  });

  test("fills a mailbox, which holds a sender only while its reader is reading", async () => {
    const world = new World();
    const [a, b] = [await join(world, "a"), await join(world, "b", { acks: ["shown"] })];
    await world.finish(Promise.all(Array.from({ length: 1000 }, () => a.begin("b"))));
    expect(await world.finish(a.begin("b"), 0)).toMatchObject({ code: "E_MAILBOX_FULL" });
    await b.ack("released", b.mail[0].message.id);
    const sends = Promise.all([a.begin("b"), a.begin("b")]);
    await world.pass(1000);
    await b.ack("released", b.mail[1].message.id);
    expect(await world.finish(sends)).toMatchObject([{ delivery: "delivered" }, { delivery: "delivered" }]);
  });
});

describe("a watch", () => {
  const watch = (id: string) => ({ type: "watch", watchId: "w", id, blocking: true }) as const;

  test("fires once, when the session is idle and has no mail to act on", async () => {
    const world = new World();
    const [a, b] = [await join(world, "a"), await join(world, "b", { acks: ["received"] })];
    const { messageId } = await a.send("b");
    await a.post(watch(b.id));
    await b.publish({ status: "thinking" });
    await b.ack("shown", messageId);
    expect([a.watchUpdates, (await b.request("list"))[0].waitingOn]).toMatchObject([[], [{ name: "b" }]]);
    for (const status of ["idle", "thinking", "idle"]) await b.publish({ status });
    expect([a.watchUpdates, (await b.request("list"))[0].waitingOn]).toMatchObject([[{ state: "idle" }], undefined]);
  });

  test("is not held up by quiet mail", async () => {
    const world = new World();
    const [a, b] = [await join(world, "a"), await join(world, "b", { acks: ["quiet"] })];
    await a.send("b");
    await a.post(watch(b.id));
    expect(a.watchUpdates).toMatchObject([{ state: "idle" }]);
  });

  test("outlasts a reload, and says gone within 10 s of a kill", async () => {
    const world = new World();
    const [a, b] = [await join(world, "a"), await join(world, "b", { presence: { status: "thinking" } })];
    await a.post(watch(b.id));
    await b.quit({ returning: true });
    await (await b.resume()).kill();
    expect(a.watchUpdates).toEqual([]);
    await world.pass(10_000);
    expect(a.watchUpdates).toMatchObject([{ state: "gone" }]);
  });

  test("says gone for a hidden session as for an unknown one, and nothing once it is taken back", async () => {
    const world = new World();
    const [a, b] = await joinAll(world, "a", "b");
    const kid = await join(world, "kid", { isSubagent: true, supervisorSessionId: b.id });
    await b.publish({ status: "thinking" });
    for (const id of [kid.id, "nobody", b.id]) await a.post(watch(id));
    await a.post({ type: "unwatch", watchId: "w" });
    await b.publish({ status: "idle" });
    expect(a.watchUpdates.map(({ state }) => state)).toEqual(["gone", "gone"]);
  });
});

test("a change to a file names the other visible sessions that changed it in the last half hour", async () => {
  const world = new World();
  const [a, b] = await joinAll(world, "a", "b");
  const kid = await join(world, "kid", { isSubagent: true, supervisorSessionId: a.id });
  const file = { repo: "/work/.git", path: "src/db.ts" };
  const at = world.clock.now();
  for (const party of [kid, a, a]) await party.request("touched", file);
  expect(await b.request("touched", file)).toMatchObject([{ by: { name: "a" }, at }]);
  expect(await b.request("touched", { ...file, repo: "/other/.git" })).toEqual([]);
  await world.pass(30 * 60_000);
  expect(await a.request("touched", file)).toEqual([]);
});
