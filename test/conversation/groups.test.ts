import { expect, test } from "vitest";
import type { Intent } from "../../conversation/intent.ts";
import { deliveryResult } from "../../message-results.ts";
import { World } from "../support/memory/world.ts";

const group = (...names: string[]) => names.map((to) => ({ to }));

test("each target has its own message and outcome, aliases deliver once, and nothing is rolled back", async () => {
  const world = new World();
  const [a, b, c] = await world.joinAll("a", "b", "c");
  await c.quit();
  const intent: Intent = { kind: "note", text: "hello", to: group("b", "nobody", b.id, "c", "B") };
  const report = await world.finish(a.begin(intent));
  expect(report).toMatchObject({
    duplicates: 2,
    outcomes: [
      { to: "b", delivery: "delivered" },
      { to: "nobody", code: "E_TARGET_NOT_FOUND" },
      { to: "c", delivery: "queued" },
    ],
  });
  expect(report.outcomes[0]?.messageId).not.toBe(report.outcomes[2]?.messageId);
  expect(b.mail).toHaveLength(1);
  const { text, details } = deliveryResult(intent, report, { now: 0, room: 100_000 });
  expect(details).toMatchObject({
    requestedTargetCount: 5,
    recipientCount: 3,
    acceptedCount: 2,
    failedCount: 1,
    duplicateCount: 2,
    allAccepted: false,
    error: undefined,
  });
  expect(text).toContain("Do not send to the whole group again");
});

test("a group has 1 to 32 targets and no thread fields", async () => {
  const [a, b] = await new World().joinAll("a", "b");
  expect((await a.send(group(...Array(32).fill("b")))).delivery).toBe("delivered");
  for (const size of [0, 33]) expect((await a.send(group(...Array(size).fill("b")))).code).toBe("E_INVALID_TARGET");
  for (const field of ["replyTo", "supersedes", "retryOf"]) {
    for (const to of [group("b"), "everyone"])
      expect((await a.send(to, "hi", { [field]: "m1" })).reason).toContain(field);
  }
  expect(b.mail).toHaveLength(1);
});

test("a broadcast reaches every visible live peer, and queues for nobody", async () => {
  const world = new World();
  const hidden = { name: "child", identity: { isSubagent: true, supervisorName: "b" } };
  const [a, b, c, gone, child, outsider] = await world.joinAll("a", "b", "c", "gone", hidden, {
    name: "outsider",
    config: { scope: "s" },
  });
  await gone.quit();
  expect((await world.finish(a.begin({ to: "everyone" }))).outcomes).toMatchObject([
    { to: "b", delivery: "delivered" },
    { to: "c", delivery: "delivered" },
  ]);
  expect([a, b, c, await gone.resume(), child, outsider].map(({ mail }) => mail.length)).toEqual([0, 1, 1, 0, 0, 0]);
  expect((await outsider.send("everyone")).reason).toContain("No other local session");
});

test("consent is asked once for a group, and a refusal sends nothing", async () => {
  const [a, b] = await new World().joinAll("a", "b", "c");
  const plans: unknown[] = [];
  const consent = async (plan: unknown) => plans.push(plan) === 0;
  expect((await a.send(group("b", "c"), "hi", { consent })).code).toBe("E_CANCELLED");
  expect(plans).toMatchObject([{ recipients: [{ name: "b" }, { name: "c" }] }]);
  expect(b.mail).toEqual([]);
});

test("approval is pinned: a name that moves, or a session that restarts, gets nothing that was meant for another", async () => {
  const world = new World();
  const [a, b, c, usurper] = await world.joinAll("a", "b", "c", "usurper");
  let approve = (_: boolean) => {};
  const sending = a.begin({ to: group("b", "c"), consent: () => new Promise((resolve) => (approve = resolve)) });
  await world.pass();
  await b.publish({ name: "renamed" });
  await usurper.publish({ name: "b" });
  await c.quit();
  const restarted = await c.resume();
  world.broker.kill();
  approve(true);
  expect((await world.finish(sending)).outcomes).toMatchObject([
    { delivery: "delivered", recipient: { id: b.id } },
    { code: "E_TARGET_REBOUND" },
  ]);
  expect([usurper.mail, restarted.mail]).toEqual([[], []]);
});
