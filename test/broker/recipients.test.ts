import { describe, expect, test } from "vitest";
import { partiesCalled } from "../../broker/protocol/address.ts";
import { World } from "../support/memory/world.ts";
import { command, join, joinAll, restartBroker } from "./client.ts";

const UUID = "db41aaaa-bbbb-7000-8000-00000000000a";

test("an exact ID wins over a name, even while its owner is offline", async () => {
  const world = new World();
  const a = await join(world, "a");
  await (await join(world, "owner", { id: "lead" })).quit();
  const named = await join(world, "lead");
  expect(await a.send("lead")).toMatchObject({ delivery: "queued", recipient: { name: "owner" } });
  expect(await a.send({ to: "lead", cwd: "/other" })).toMatchObject({ code: "E_TARGET_NOT_FOUND" });
  expect(named.mail).toEqual([]);
});

test("only a generated ID matches by prefix, and from 8 characters", async () => {
  const world = new World();
  const a = await join(world, "a");
  await command(world, "ci");
  await join(world, "x", { id: UUID });
  await join(world, "y", { id: "reviewer-backend" });
  for (const to of ["mail", "mailbox-", "db", "db41aaa", "reviewer"])
    expect(await a.send(to), to).toMatchObject({ code: "E_TARGET_NOT_FOUND" });
  const rows = (await a.request("list")).slice(1);
  expect(rows.map(({ shortId }) => shortId)).toEqual(["mailbox-ci", "db41aaaa", "reviewer-backend"]);
  for (const { id, shortId } of rows) expect((await a.send(shortId)).recipient?.id).toBe(id);
});

test("a name that is another session's printed ID draws no mail away", async () => {
  const world = new World();
  const a = await join(world, "a");
  await (await join(world, "x", { id: UUID })).quit();
  await join(world, "db41aaaa");
  expect(await a.send("db41aaaa")).toMatchObject({ code: "E_AMBIGUOUS_TARGET" });
});

test("a session applies the same rule to the senders that it knows", () => {
  const parties = [
    { id: "lead", name: "owner" },
    { id: "other", name: "Lead" },
    { id: UUID, name: "user" },
  ];
  const ids = (address: string) => partiesCalled(address, parties).map(({ id }) => id);
  expect(["lead", "LEAD", "db41aaaa", "db41", "othe", "user"].map(ids)).toEqual([
    ["lead"],
    ["other"],
    [UUID],
    [],
    [],
    [],
  ]);
});

describe("mail for a departed session", () => {
  test.each([false, true])("never goes to a namesake that ran beside it (broker restarts: %s)", async (restarts) => {
    const world = new World();
    const a = await join(world, "a");
    const first = await join(world, "worker", { id: "first" });
    const second = await join(world, "worker", { id: "second" });
    await first.quit();
    await a.send("first", "one");
    await second.quit();
    if (restarts) await restartBroker(world);
    const resumed = await second.resume();
    await a.send("first", "two");
    expect([resumed.texts, (await first.resume()).texts]).toEqual([[], ["one", "two"]]);
  });

  test("nor after the broker has forgotten that namesake", async () => {
    const world = new World();
    const a = await join(world, "a");
    const first = await join(world, "worker", { id: "first" });
    const second = await join(world, "worker", { id: "second" });
    await second.quit();
    world.clock.epoch += 25 * 3_600_000;
    await world.pass(60_000);
    await first.quit();
    await a.send("first");
    expect((await second.resume()).mail).toEqual([]);
  });

  test("goes to a colleague that takes its name only if it was sent to the name", async () => {
    const world = new World();
    const [a, worker, helper] = await joinAll(world, "a", "worker", "helper");
    await worker.quit();
    await a.send(worker.id, "to the ID");
    await a.send("Worker", "to the name");
    await helper.publish({ name: "worker" });
    await a.send(worker.id, "to the ID again");
    expect(helper.texts).toEqual(["to the name"]);
  });

  test("takes its place among its successor's own mail", async () => {
    const world = new World();
    const a = await join(world, "a");
    const first = await join(world, "b", { id: "first" });
    await first.quit();
    const second = await join(world, "b", { id: "second" });
    await second.quit();
    for (const [index, id] of ["first", "second", "first"].entries()) await a.send({ id }, `${index}`);
    expect((await second.resume()).texts).toEqual(["0", "1", "2"]);
  });
});

describe("a session that succeeds another in its terminal", () => {
  async function owing() {
    const world = new World();
    const a = await join(world, "a");
    const old = await join(world, "b", { acks: ["received"], piSessionId: "one" });
    const question = await a.ask("b");
    await old.ack("released", question);
    await a.send("b", "unread");
    return { world, a, old, question };
  }

  test.each([true, false])("takes its mail and questions at once (it has left: %s)", async (hasLeft) => {
    const { world, a, old, question } = await owing();
    if (hasLeft) await old.quit({ returning: true });
    const next = await join(world, "unnamed", { succeeds: old.id });
    if (!hasLeft) await old.quit({ returning: true });
    expect([next.texts, await next.request("owed")]).toEqual([["unread"], [question]]);
    expect(await world.finish(a.client.request("list", {}), 0)).toHaveLength(2);
    await world.pass(20_000);
    await restartBroker(world);
    expect(a.order).not.toContain("away");
    expect(await next.answer(question)).toMatchObject({ delivery: "delivered" });
  });

  test("does so once, and never from another process", async () => {
    const { world, a, old } = await owing();
    await old.quit({ returning: true });
    expect((await join(world, "stranger", { succeeds: old.id, pid: 2 })).mail).toEqual([]);
    const next = await join(world, "unnamed", { succeeds: old.id });
    await a.send(old.id, "later");
    await restartBroker(world);
    const resumed = await old.resume();
    await restartBroker(world);
    expect([next.texts, resumed.texts[0], resumed.client.connected]).toEqual([["unread"], "later", true]);
  });

  test("keeps the questions under a stable ID, which a stranger under that ID does not", async () => {
    const { a, old } = await owing();
    const next = await old.resume({ piSessionId: "two", succeeds: old.id });
    expect(a.status).toEqual({ state: "shown" });
    await next.resume({ piSessionId: "three", succeeds: undefined });
    expect(a.status).toEqual({ state: "away", cause: "replaced" });
  });
});
