/** Storage faults at chosen moments, on the in-memory disk. */
import { expect, test } from "vitest";
import { encodeLine } from "../../broker/store/journal-lines.ts";
import { footerText } from "../../extension/terminal/footer.ts";
import { World } from "../support/memory/world.ts";

const SWEEP_MS = 60_000;

async function withMailWaiting(...texts: string[]) {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  await b.quit();
  const outcomes = [];
  for (const text of texts) outcomes.push(await a.send("b", text));
  return { world, a, b, outcomes, disk: world.broker.disk };
}

test("a full disk refuses a send and a cancel, and the half-written records spoil nothing", async () => {
  const { world, a, b, disk, outcomes } = await withMailWaiting("before");
  disk.fill();
  const refusal = { code: "E_STORAGE", reason: expect.stringMatching(/\.mail cannot be written: ENOSPC/) };
  expect(await a.send("b", "refused")).toMatchObject({ delivery: "failed", ...refusal });
  expect(await world.finish(a.conversation.cancel(outcomes[0].messageId as string))).toMatchObject({
    cancellation: "unknown",
    ...refusal,
  });
  disk.mend();
  await a.send("b", "after");
  world.broker.kill();
  expect((await b.resume()).texts).toEqual(["before", "after"]);
  expect(world.broker.core.health().problems).toEqual([]);
});

test("mail that cannot be marked as offered waits, and leaves unaided once there is room", async () => {
  const { world, b, disk } = await withMailWaiting("waiting");
  disk.fill();
  const resumed = await b.resume();
  expect(resumed.texts).toEqual([]);
  disk.mend();
  await world.pass(1000);
  expect(resumed.texts).toEqual(["waiting"]);
});

test("a body leaves the disk within a minute of its release, or of there being room to rewrite", async () => {
  const { world, a, b, disk } = await withMailWaiting("first secret");
  await world.pass(SWEEP_MS);
  expect(disk.text()).toContain("first secret");
  await b.resume();
  await world.pass(SWEEP_MS);
  expect(disk.text()).not.toContain("secret");

  await a.send("b", "second secret");
  disk.fill();
  await world.pass(SWEEP_MS);
  expect(world.broker.logged).toEqual([expect.stringContaining("Released mail is still on the disk")]);
  disk.mend();
  await world.pass(SWEEP_MS);
  expect(disk.text()).not.toContain("secret");
});

test("a body that a killed broker left behind is removed by the next", async () => {
  const { world, b, disk } = await withMailWaiting("secret");
  await b.resume();
  world.broker.kill();
  await world.pass(SWEEP_MS + 1000);
  expect(disk.text()).not.toContain("secret");
});

test("after damage, a message that the broker cannot find is unknown, and never called failed", async () => {
  const { world, a, disk, outcomes } = await withMailWaiting("spoiled", "sound");
  world.broker.kill();
  const name = disk.list().find((file) => file.endsWith(".mail")) as string;
  disk.replace(name, [Buffer.from(String(disk.read(name)).replace("spoiled", "SPOILED"))]);
  const report = await world.finish(a.conversation.cancel(outcomes[0].messageId as string));
  expect(report).toMatchObject({ delivery: "unknown", cancellation: "unknown" });
  expect(footerText(a.conversation, true)).toBe("parley: storage problem (/parley doctor)");
});

test.each(["compaction", "channels"])("a %s journal of a newer version is reported, and mail flows", async (kind) => {
  const { world, a, b, disk } = await withMailWaiting("before");
  world.broker.kill();
  const name = (disk.list().find((file) => file.endsWith(".mail")) as string).replace(/mail$/, kind);
  const newer = encodeLine({ format: "pi-parley-journal", version: 2 });
  disk.replace(name, [newer]);
  const resumed = await b.resume();
  await a.send("b", "after");
  expect(resumed.texts).toEqual(["before", "after"]);
  expect(a.client.brokerProblems).toEqual([expect.stringMatching(`${name}.*version 2`)]);
  world.broker.stop();
  expect(disk.read(name)).toEqual(newer);
});
