import { describe, expect, test } from "vitest";
import { World } from "../support/memory/world.ts";
import { command, join, joinAll, restartBroker } from "./client.ts";

describe("a mailbox", () => {
  test.each(["nothing", "answers"] as const)("keeps mail cancellable while a command consumes %s", async (consumes) => {
    const world = new World();
    const a = await join(world, "a");
    await (await command(world, "ci")).quit();
    const { messageId } = await a.send("ci", "old");
    const sender = await command(world, "ci", consumes);
    await sender.send("a");
    const later = await world.finish(a.begin("ci", "new"), 0);
    expect(later).toMatchObject({ delivery: "queued", queuedBecause: "offline", recipient: { role: "mailbox" } });
    expect(await a.request("cancel", { messageId, sentAt: 0 })).toMatchObject({ cancellation: "removed_from_mailbox" });
    expect([sender.mail, (await command(world, "ci")).texts]).toEqual([[], ["new"]]);
  });

  test("gives each asker its own answer, and the reader the rest", async () => {
    const world = new World();
    const b = await join(world, "b");
    const reader = await command(world, "ci");
    const [one, two] = [await command(world, "ci", "answers"), await command(world, "ci", "answers")];
    const [first, second] = [await one.ask("b"), await two.ask("b")];
    await b.answer(second, "2");
    await b.send("ci", "note");
    await b.answer(first, "1");
    expect([one.texts, two.texts, reader.texts]).toEqual([["1"], ["2"], ["note"]]);
    expect(reader.updates).toEqual([]);
  });

  test("keeps the answer for an asker that is reconnecting, when it has no reader", async () => {
    const world = new World();
    const b = await join(world, "b");
    const asker = await command(world, "ci", "answers");
    const messageId = await asker.ask("b");
    await asker.kill();
    await b.answer(messageId);
    const again = await asker.resume();
    expect(again.mail).toEqual([]);
    await again.post({ type: "wait", messageId, blocking: true });
    expect(again.texts).toEqual(["because"]);
  });

  test("tells a reconnecting asker at once when its reader has taken the answer", async () => {
    const world = new World();
    const b = await join(world, "b");
    const reader = await command(world, "ci");
    const asker = await command(world, "ci", "answers");
    const messageId = await asker.ask("b");
    await asker.kill();
    await b.answer(messageId);
    const again = await asker.resume();
    await again.post({ type: "wait", messageId, blocking: true });
    expect([reader.texts, again.status]).toEqual([["because"], { state: "foreign", final: true }]);
  });

  test("cannot be made under the name or ID of a session, present or absent, or as the person", async () => {
    const world = new World();
    const [a, planner] = await joinAll(world, "a", "planner");
    const refusal = async (name: string) => {
      const { client } = await command(world, name);
      const { refusal } = client;
      await client.close();
      return refusal?.code;
    };
    for (const name of ["Planner", planner.id, "USER"]) expect(await refusal(name)).toBe("E_NAME_TAKEN");
    await planner.quit();
    expect(await refusal("planner")).toBe("E_NAME_TAKEN");
    expect(await a.send("planner")).toMatchObject({ delivery: "queued", recipient: { id: planner.id } });
  });

  test("can be forgotten, even under a session's name, and the senders of its mail are told", async () => {
    const world = new World();
    const a = await join(world, "a");
    const reader = await command(world, "ci");
    const read = await a.ask("ci");
    await reader.quit();
    const { messageId } = await a.send("ci", "unread");
    const session = await join(world, "ci");
    const forgetting = await command(world, "ci", "nothing");
    expect(await forgetting.request("forget")).toEqual({ removed: true, returned: 2 });
    await forgetting.quit();
    expect(a.updates.at(-1)).toMatchObject({ messageId: read, state: "away", final: true });
    expect(a.mail).toMatchObject([{ message: { kind: "expiry", replyTo: messageId } }]);
    await session.quit();
    await restartBroker(world);
    expect(await a.send("ci")).toMatchObject({ recipient: { id: session.id } });
    expect(world.broker.logged).toEqual([]);
  });

  test("is not forgotten while another command uses it, and nor is a session", async () => {
    const world = new World();
    const [first, second] = [await command(world, "ci"), await command(world, "ci", "nothing")];
    await expect(second.request("forget")).rejects.toMatchObject({ code: "E_NOT_ELIGIBLE" });
    await expect((await join(world, "a")).request("forget")).rejects.toMatchObject({ code: "E_NOT_ELIGIBLE" });
    expect(first.client.connected).toBe(true);
    expect(await (await command(world, "new", "nothing")).request("forget")).toEqual({ removed: false, returned: 0 });
  });
});

describe("a one-time command", () => {
  test.each(["kill", "quit", "a kill with the broker"])("has its question withdrawn after %s", async (how) => {
    const world = new World();
    const b = await join(world, "b");
    const script = await join(world, "script", { role: "transient", consumes: "answers" });
    const replyTo = await script.ask("b");
    expect(b.mail[0].from.role).toBe("transient");
    await (how === "quit" ? script.quit() : script.kill());
    if (how.endsWith("broker")) world.broker.kill();
    await world.pass(10_000);
    expect(b.mail.slice(1)).toMatchObject([{ message: { kind: "withdrawal", replyTo } }]);
    expect(await b.request("owed")).toEqual([]);
  });

  test("keeps its question through a reconnect, and refuses mail that it would never read", async () => {
    const world = new World();
    const b = await join(world, "b");
    const script = await join(world, "script", { role: "transient", consumes: "answers" });
    const messageId = await script.ask("b");
    script.pipe.cut();
    await world.pass(20_000);
    await script.post({ type: "wait", messageId, blocking: true });
    expect(await b.send({}, "soon", { replyTo: messageId })).toMatchObject({ code: "E_TARGET_DISCONNECTED" });
    await b.answer(messageId);
    expect(script.texts).toEqual(["because"]);
  });
});

describe("one ID in two processes", () => {
  test("a guest joins beside the holder, and takes only its own answers", async () => {
    const world = new World();
    const [a, b] = await joinAll(world, "a", "b");
    const holders = await b.ask("a");
    const guest = await b.resume({ guest: true, presence: { status: "thinking" } });
    await guest.publish({ name: "other" });
    await guest.post({ type: "wait", messageId: holders, blocking: false });
    const guests = await guest.ask("a");
    await a.send("b", "note");
    await a.answer(guests, "for the guest");
    expect([guest.client.isGuest, guest.texts, b.texts]).toEqual([true, ["for the guest"], ["note"]]);
    await guest.quit();
    const row = (await a.request("list")).find(({ id }) => id === b.id);
    expect(row).toMatchObject({ name: "b", status: "idle", waitingOn: [{ id: a.id, name: "a" }] });
  });

  test("a guest takes the ID once its holder has quit", async () => {
    const world = new World();
    const [a, b] = await joinAll(world, "a", "b");
    const guest = await b.resume({ guest: true });
    await b.quit();
    expect(await a.send("b")).toMatchObject({ delivery: "delivered" });
    expect([guest.client.isGuest, guest.texts]).toEqual([false, ["hello"]]);
  });

  test("a run with no terminal keeps its ID through a reload, and a second one is its guest", async () => {
    const world = new World();
    const first = await join(world, "b", { guest: true });
    await first.quit({ returning: true });
    const [reloaded, second] = [await first.resume(), await first.resume({ pid: 2 })];
    expect([reloaded, second].map(({ client }) => [client.connected, client.isGuest])).toEqual([
      [true, false],
      [true, true],
    ]);
  });

  test("a one-shot run that came first becomes the guest of a terminal, whichever started earlier", async () => {
    const world = new World();
    const a = await join(world, "a");
    const oneShot = await join(world, "b", { guest: true });
    expect(oneShot.client.isGuest).toBe(false);
    const terminal = await join(world, "b", { startedAt: 1 });
    await world.pass(1000);
    await a.send("b");
    expect([oneShot.client.isGuest, oneShot.mail.length, terminal.mail.length]).toEqual([true, 0, 1]);
  });

  test.each(["quit", "kill"] as const)("a displaced session returns after the newer one's %s", async (how) => {
    const world = new World();
    const [a, older] = await joinAll(world, "a", "b");
    const newer = await older.resume({ acks: ["received"] });
    let changes = 0;
    older.client.onConnection.listen(() => changes++);
    await a.send("b", "unread");
    await world.pass(60_000);
    expect([older.client.refusal?.code, newer.client.connected, changes]).toEqual(["E_REPLACED", true, 0]);
    await newer[how]();
    await world.pass(2000);
    expect(older.texts).toEqual(["unread"]);
  });

  test("a displaced session does not slip in while the newer one reloads, or the broker restarts", async () => {
    const world = new World();
    const older = await join(world, "b");
    const newer = await older.resume();
    let wasUp = false;
    older.client.onConnection.listen(() => {
      wasUp ||= older.client.connected;
    });
    await restartBroker(world);
    await newer.quit({ returning: true });
    await world.pass(2500);
    await newer.resume();
    expect(wasUp).toBe(false);
  });
});
