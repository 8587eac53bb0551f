import { describe, expect, test, vi } from "vitest";
import { World } from "../support/memory/world.ts";
import { join, joinAll, restartBroker } from "./client.ts";

const SWEEP_MS = 60_000;
const DAY_MS = 24 * 3_600_000;

/** 3 MB waits for an offline session, so a released body is erased in place. */
async function withBacklog() {
  const world = new World();
  const [a, b, away] = await joinAll(world, "a", "b", "away");
  await away.quit();
  for (let n = 0; n < 30; n++) await a.send("away", `${n}é`.padEnd(100_000, "x"));
  const backlogIsWhole = async () => {
    await restartBroker(world);
    expect(world.broker.core.health().problems).toEqual([]);
    expect((await away.resume()).texts.map((text) => text.length)).toEqual(Array(30).fill(100_000));
  };
  return { world, a, b, disk: world.broker.disk, backlogIsWhole };
}

test("a journal that fills with unread mail is not rewritten, since nothing in it is dead", async () => {
  const world = new World();
  const [a, away] = await joinAll(world, "a", "away");
  await away.quit();
  const replace = vi.spyOn(world.broker.disk, "replace");
  for (let n = 0; n < 20; n++) expect((await a.send("away", "x".repeat(1_000_000))).delivery).toBe("queued");
  expect(replace).not.toHaveBeenCalled();
});

test("the bodies of a busy minute leave the disk, even when a backlog has come since", async () => {
  const world = new World();
  const [a, , away] = await joinAll(world, "a", "b", "away");
  await away.quit();
  for (let n = 0; n < 300; n++) await a.send("b", "a tiny secret");
  for (let n = 0; n < 30; n++) await a.send("away", "x".repeat(100_000));
  expect(world.broker.disk.text()).toContain("secret");
  await world.pass(SWEEP_MS);
  expect(world.broker.disk.text()).not.toContain("secret");
  await restartBroker(world);
  expect((await away.resume()).texts).toHaveLength(30);
});

describe("with a backlog", () => {
  test("a released body leaves the disk within a minute, and little else is written", async () => {
    const { world, a, disk, backlogIsWhole } = await withBacklog();
    const replace = vi.spyOn(disk, "replace");
    const before = disk.text().length;
    for (let n = 0; n < 5; n++) {
      await a.send("b", "a tiny sécret");
      await world.pass(SWEEP_MS);
      expect(disk.text()).not.toContain("sécret");
    }
    expect(replace).not.toHaveBeenCalled();
    expect(disk.text().length - before).toBeLessThan(5000);
    await backlogIsWhole();
  });

  test("bodies are still found after a rewrite and after a restart", async () => {
    const { world, a, disk, backlogIsWhole } = await withBacklog();
    const slow = await join(world, "slow", { acks: ["received"] });
    const receipts = [await a.send("slow", "first secret"), await a.send("slow", "second secret")];
    const replace = vi.spyOn(disk, "replace");
    while (replace.mock.calls.length === 0) await a.send("b", "é".repeat(400_000));
    for (const [index, { messageId }] of receipts.entries()) {
      await slow.ack("released", messageId);
      await world.pass(SWEEP_MS);
      expect(disk.text().match(/secret/g) ?? []).toHaveLength(1 - index);
      await restartBroker(world);
    }
    await backlogIsWhole();
  });

  test("a question's first line stays until its answer", async () => {
    const { world, a, b, disk } = await withBacklog();
    const question = await a.ask("b", { text: "Which port?\nThe rest is private." });
    await world.pass(SWEEP_MS);
    await restartBroker(world);
    expect(disk.text()).not.toContain("private");
    expect(await a.request("questions")).toMatchObject([{ preview: "Which port?" }]);
    await b.answer(question);
    await world.pass(SWEEP_MS);
    expect(disk.text()).not.toContain("Which port");
  });

  test.each([0, 4, 9, 200, 300])(
    "a kill %i bytes into an erasure is no damage, and the next broker finishes it",
    async (bytes) => {
      const { world, a, b, disk, backlogIsWhole } = await withBacklog();
      const { messageId } = await a.send("b", "secret ".repeat(100));
      const overwrite = disk.overwrite.bind(disk);
      const torn = vi.spyOn(disk, "overwrite").mockImplementationOnce((name, [[offset, data]]) => {
        overwrite(name, [[offset, data.subarray(0, bytes)]]);
      });
      await world.pass(SWEEP_MS);
      expect(torn).toHaveBeenCalledOnce();
      await restartBroker(world);
      await world.pass(SWEEP_MS);
      expect(disk.text()).not.toContain("secret");
      expect([b.mail.length, (await a.request("lookup", { messageId, sentAt: 0 })).progress]).toEqual([1, "read"]);
      await backlogIsWhole();
    },
  );

  test("an erased message is not offered again when its release is lost to damage", async () => {
    const { world, a, b, disk } = await withBacklog();
    await a.send("b");
    await world.pass(SWEEP_MS);
    world.broker.kill();
    const name = disk.list().find((file) => file.endsWith(".mail")) as string;
    disk.replace(name, [Buffer.from(String(disk.read(name)).replace('"release"', '"RELEASE"'))]);
    await world.pass(5000);
    expect([b.mail.length, b.client.connected]).toEqual([1, true]);
  });
});

test("scopes that nobody uses leave memory and the disk, and only their channel state stays", async () => {
  const world = new World();
  await join(world, "keeper", { scope: "kept" });
  const extensions = [{ namespace: "cards", ownerEligible: true }];
  for (let n = 0; n < 50; n++) {
    const scope = `scope-${n}`;
    const [a, b] = [await join(world, "a", { scope }), await join(world, "b", { scope })];
    await a.send("b");
    if (n === 0) {
      a.client.onChannel.listen(({ type, owner }) => {
        if (type === "channel_owner")
          a.client.post({
            type: "commit",
            namespace: "cards",
            ownerEpoch: owner.epoch,
            expectedRevision: 0,
            payload: "1",
          });
      });
      await a.publish({ extensions });
    }
    await b.quit();
    await a.send("b", "never read");
    await a.quit();
  }
  for (let day = 0; day < 3; day++) {
    world.clock.epoch += DAY_MS;
    await world.pass(SWEEP_MS);
  }
  expect(world.broker.core.scopes.size).toBe(1);
  expect(
    world.broker.disk
      .list()
      .map((name) => name.split(".")[1])
      .sort(),
  ).toEqual(["channels", "mail"]);
  const back = await join(world, "a", { scope: "scope-0" });
  const heard: unknown[] = [];
  back.client.onChannel.listen((frame) => heard.push(frame));
  await back.publish({ extensions });
  expect(heard).toContainEqual({ type: "channel_state", namespace: "cards", revision: 1, payload: "1" });
});

test("a bug in a handler is logged with its stack, and reported under its own code", async () => {
  const world = new World();
  const [a] = await joinAll(world, "a", "b");
  const { roster, messages } = world.broker.core.scope(null);
  const bug = () => {
    throw new TypeError("a bug");
  };
  vi.spyOn(roster, "list").mockImplementationOnce(bug);
  vi.spyOn(messages, "apply").mockImplementationOnce(bug);
  await expect(a.request("list")).rejects.toMatchObject({ code: "E_INTERNAL" });
  expect(await a.send("b")).toMatchObject({ delivery: "unknown", code: "E_INTERNAL" });
  expect(world.broker.logged).toEqual(Array(2).fill(expect.stringMatching(/TypeError: a bug\n\s+at /)));
  expect(await a.send("b")).toMatchObject({ delivery: "delivered" });
});
