import { expect, test } from "vitest";
import { fallbackAlias } from "../../broker/protocol/names.ts";
import { World } from "../support/memory/world.ts";

const uuid = (index: number) => `0199aaaa-bbbb-7${String(index).padStart(3, "0")}-8000-00000000000a`;

test("a session is reached by its ID, its name in any case, and a unique prefix", async () => {
  const [a, b] = await new World().joinAll("a", { name: "Release Lead", id: uuid(1) });
  for (const to of [uuid(1), "release  lead", "RELEASE LEAD", "0199aaaa"]) {
    expect(await a.send(to, to)).toMatchObject({ delivery: "delivered", recipient: { id: b.id } });
  }
  expect(b.mail).toHaveLength(4);
});

test("every ID and alias printed for 20 unnamed sessions, in errors too, reaches exactly one", async () => {
  const world = new World();
  const unnamed = Array.from({ length: 20 }, (_, index) => ({
    id: uuid(index),
    name: fallbackAlias(uuid(index)),
    presence: { runtimeFallbackAlias: true },
  }));
  const [a] = await world.joinAll("a", ...unnamed);
  const rows = (await world.finish(a.client.request("list", {}))).filter(({ id }) => id !== a.id);
  expect(rows).toHaveLength(20);
  for (const { id, name, shortId } of rows) {
    for (const printed of [name, shortId]) expect((await a.send(printed as string)).recipient?.id).toBe(id);
  }
  const { code, reason } = await a.send("0199aaaa");
  expect(code).toBe("E_AMBIGUOUS_TARGET");
  const printed = reason?.match(/0199aaaa-[\w-]+/g) ?? [];
  expect(printed.length).toBeGreaterThan(1);
  for (const to of printed) expect((await a.send(to)).delivery).toBe("delivered");
});

test("a misspelt name fails, queues nothing, and gets a suggestion", async () => {
  const world = new World();
  const [a, engineer] = await world.joinAll("a", "engineer");
  expect(await a.send("enginer")).toMatchObject({
    delivery: "failed",
    code: "E_TARGET_NOT_FOUND",
    reason: expect.stringContaining('Did you mean "engineer"?'),
  });
  expect((await world.join("enginer")).mail).toEqual([]);
  expect(engineer.mail).toEqual([]);
});

test("duplicate names are allowed, and fail with the IDs that tell them apart", async () => {
  const [a, one, two] = await new World().joinAll(
    "a",
    { name: "lead", id: "one" },
    { name: "lead", id: "two", cwd: "/other" },
  );
  expect(await a.send("lead")).toMatchObject({
    code: "E_AMBIGUOUS_TARGET",
    reason: expect.stringMatching(/one \(.*two \(/),
  });
  expect([...one.mail, ...two.mail]).toEqual([]);
  expect((await a.send({ to: "lead", cwd: "/other" })).recipient?.id).toBe("two");
});

test("a directory alone means its sole peer, and with a name it constrains the name", async () => {
  const world = new World();
  const [a] = await world.joinAll({ name: "a", cwd: "/api" }, { name: "b", cwd: "/api" }, { name: "c", cwd: "/web" });
  expect((await a.send({ cwd: "/api" })).recipient?.name).toBe("b");
  expect((await a.send({ to: "c", cwd: "/api" })).code).toBe("E_TARGET_NOT_FOUND");
  expect((await a.send({ cwd: "/none" })).code).toBe("E_TARGET_NOT_FOUND");
  await world.join({ name: "d", cwd: "/api" });
  expect((await a.send({ cwd: "/api" })).code).toBe("E_AMBIGUOUS_TARGET");
});

test("a session cannot message itself", async () => {
  const a = await new World().join("a");
  expect((await a.send("a")).code).toBe("E_SELF_TARGET");
});

test("scopes share no roster, address, mail or presence", async () => {
  const world = new World();
  const scoped = (name: string, scope?: string) => ({ name, config: { scope } });
  const [red, redPeer, blue, open] = await world.joinAll(
    scoped("red", "r"),
    scoped("peer", "r"),
    scoped("blue", "b"),
    scoped("open"),
  );
  const heard: unknown[] = [];
  for (const outsider of [blue, open]) outsider.client.watchRoster((event) => heard.push(event));
  expect((await world.finish(red.client.request("list", {}))).map(({ name }) => name)).toEqual(["red", "peer"]);
  for (const outsider of [blue, open]) {
    for (const to of [{ to: "peer" }, { to: redPeer.id }, { to: "id-of-pe" }, { id: redPeer.id }, { cwd: "/work" }]) {
      expect((await outsider.send(to)).code).toBe("E_TARGET_NOT_FOUND");
    }
  }
  await red.publish({ status: "thinking" });
  await redPeer.quit();
  await red.send("peer");
  expect(heard).toEqual([]);
  expect((await world.join(scoped("peer", "b"))).mail).toEqual([]);
  expect((await redPeer.resume()).mail).toHaveLength(1);
});

test("presence goes only to those who watch, and an unchanged one to nobody", async () => {
  const [a, watcher, bystander] = await new World().joinAll("a", "watcher", "bystander");
  const events: unknown[] = [];
  watcher.client.watchRoster((event) => events.push(event));
  const framesBefore = bystander.pipe.toClient.carried.length;
  await a.publish({ status: "thinking" });
  await a.publish({ status: "thinking" });
  await a.quit();
  expect(events).toMatchObject([
    { type: "presence_update", session: { status: "thinking", trustedLocal: true } },
    { type: "session_left", sessionId: a.id },
  ]);
  expect(bystander.pipe.toClient.carried).toHaveLength(framesBefore);
});

test("mail for a departed session goes to a later one with its name and directory, and to no other", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", { name: "b", cwd: "/api" });
  await b.quit();
  await a.send("b", "for b");
  expect((await world.join({ name: "b", id: "elsewhere", cwd: "/web" })).mail).toEqual([]);
  const heir = await world.join({ name: "B", id: "heir", cwd: "/api" });
  expect(heir.mail).toMatchObject([{ message: { content: { text: "for b" } } }]);
  expect(heir.mail[0]?.possibleRepeat).toBeUndefined();
  expect((await b.resume()).mail).toEqual([]);
});

test("inherited mail that the first session was offered is marked as a possible repeat", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", { name: "b", shows: false });
  await a.send("b");
  b.kill();
  await world.pass(10);
  expect((await world.join({ name: "b", id: "heir" })).mail).toMatchObject([{ possibleRepeat: true }]);
});

test("neither a generated alias nor the sender inherits mail", async () => {
  const world = new World();
  const alias = { name: "session-1", presence: { runtimeFallbackAlias: true } };
  const [a, unnamed, b] = await world.joinAll("a", { ...alias, id: "first" }, "b");
  await unnamed.quit();
  await b.quit();
  await a.send("first");
  await a.send("b");
  await a.publish({ name: "b" });
  expect((await world.join({ ...alias, id: "second" })).mail).toEqual([]);
  expect(a.mail).toEqual([]);
  expect((await b.resume()).mail).toHaveLength(1);
});

test("of two processes with one stable ID the newer wins, and the older never evicts it", async () => {
  const world = new World();
  const [a, older, newer] = await world.joinAll("a", { name: "x", id: "pinned" }, { name: "x", id: "pinned" });
  const { pipe } = newer;
  await world.pass(120_000);
  expect(newer.pipe).toBe(pipe);
  expect(older.client.refusal?.code).toBe("E_REPLACED");
  expect((await older.send("a")).code).toBe("E_REPLACED");
  await a.send("pinned");
  expect([older.mail.length, newer.mail.length]).toEqual([0, 1]);
});

test("an older process that missed its eviction does not take the ID back", async () => {
  const world = new World();
  const older = await world.join({ name: "x", id: "pinned" });
  older.freeze();
  const newer = await world.join({ name: "x", id: "pinned" });
  await world.pass(120_000);
  expect([older.client.connected, newer.client.connected]).toEqual([false, true]);
});

test("after a broker restart, a duplicated name does not look unique while its namesake reconnects", async () => {
  const world = new World();
  const [a, , slow] = await world.joinAll("a", { name: "lead", id: "one" }, { name: "lead", id: "two" });
  world.broker.kill();
  slow.freeze();
  const sending = a.begin({ to: { to: "lead" } });
  await world.pass(1000);
  slow.thaw();
  expect((await world.finish(sending)).outcomes).toMatchObject([{ code: "E_AMBIGUOUS_TARGET" }]);
});
