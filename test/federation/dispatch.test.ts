import { describe, expect, test } from "vitest";
import { DISPATCH_FILE } from "../../broker/core/remote.ts";
import { PEER_CONVERSATION, PEER_SEND } from "../../broker/links/protocol.ts";
import { link, linkedPair, note, ROSTER_MS, without } from "./network.ts";

const UNKNOWN = { delivery: "unknown", code: "E_DELIVERY_UNKNOWN" };
const HOUR_MS = 3_600_000;

/** Ann's message has reached Bob, and its result has been lost. */
async function uncertain(options?: Parameters<typeof linkedPair>[0]) {
  const pair = await linkedPair(options);
  const { laptop, ann, relay } = pair;
  const message = note(laptop);
  const query = { messageId: message.id, sentAt: message.timestamp };
  const send = () => laptop.finish(ann.client.send({ to: "bob" }, message));
  relay.drop("peer_send_result");
  expect(await send()).toMatchObject(UNKNOWN);
  expect(pair.bob.texts).toEqual(["hello"]);
  const lookUp = () => laptop.finish(ann.client.request("lookup", query));
  const forgetThreads = async () => {
    laptop.clock.epoch += 2 * HOUR_MS;
    await laptop.pass(60_000);
    expect(laptop.broker.core.scope(null).messages.find(message.id)).toBeUndefined();
  };
  return { ...pair, message, query, send, lookUp, forgetThreads };
}

test("an attempt is flushed before it leaves, and its text is not stored by the sender's broker", async () => {
  const { laptop, ann, relay } = await linkedPair();
  const steps: string[] = [];
  laptop.broker.disk.beforeWrite = (operation, name) => {
    const hasLeft = relay.lines[0].pipe.toClient.carried.some((frame) => frame.includes('"peer_send"'));
    if (name === DISPATCH_FILE) steps.push(`${operation} ${hasLeft ? "after" : "before"}`);
  };
  await ann.send("bob", "confidential");
  expect(steps).toEqual(["append before", "flush before", "append after"]);
  expect(laptop.broker.disk.text()).not.toContain("confidential");
});

describe("an unknown outcome stays unknown, and is never sent again", () => {
  const cases = {
    "on the same link": async () => {},
    "with no link": ({ relay }) => relay.cut(),
    "on a new link": ({ relay, laptop, server }) => [relay.cut(), link(laptop, server)][1],
    "after a kill, with no link": ({ laptop }) => laptop.restartBroker(),
    "after a clean stop": ({ laptop }) => [laptop.broker.stop(), laptop.pass(5000)][1],
    "after both brokers were killed": async ({ laptop, server }) => {
      await laptop.restartBroker();
      await server.restartBroker();
      await link(laptop, server);
    },
    "on a link that can do less": ({ relay, laptop, server }) =>
      [relay.cut(), link(laptop, server, without(PEER_SEND))][1],
  };

  test.each(Object.entries(cases))("%s", async (_, change) => {
    for (const isLongAgo of [false, true]) {
      const pair = await uncertain();
      const { laptop, ann, bob, query } = pair;
      if (isLongAgo) await pair.forgetThreads();
      await change(pair);
      await laptop.pass(ROSTER_MS);
      expect([await pair.send(), await pair.lookUp()]).toMatchObject([UNKNOWN, UNKNOWN]);
      expect(bob.texts).toEqual(["hello"]);
      const { cancellation } = await laptop.finish(ann.client.request("cancel", query));
      expect(["unknown", "withdrawal_requested"]).toContain(cancellation);
    }
  });

  test("when the name has come to mean a local session", async () => {
    const { laptop, send, forgetThreads } = await uncertain();
    await forgetThreads();
    await laptop.restartBroker();
    const local = await laptop.join({ name: "bob", id: "local" });
    expect(await send()).toMatchObject(UNKNOWN);
    expect(local.mail).toEqual([]);
  });

  test("when the target has gained conversations", async () => {
    const { laptop, server, bob, relay, send } = await uncertain(without(PEER_CONVERSATION));
    relay.cut();
    await link(laptop, server);
    expect(await send()).toMatchObject(UNKNOWN);
    expect(bob.mail).toHaveLength(1);
  });

  test("when its ID is used for other text, or its qualified ID in place of its own", async () => {
    const { laptop, ann, bob, message } = await uncertain();
    const qualified = laptop.broker.core.scope(null).messages.find(message.id)?.record.remote?.id as string;
    for (const change of [{ content: { text: "other" } }, { id: qualified }]) {
      const verdict = await laptop.finish(ann.client.send({ to: "bob" }, { ...message, ...change }));
      expect(verdict).toMatchObject({ delivery: "unknown", code: "E_MESSAGE_ID_REUSE" });
    }
    expect(bob.mail).toHaveLength(1);
  });

  test("when a reconnecting session lists it before one that was accepted", async () => {
    const { laptop, ann, bob } = await linkedPair();
    await laptop.join("amy");
    ann.freeze();
    const verdicts = Promise.all(["bob", "amy"].map((to) => ann.client.send({ to }, note(laptop))));
    bob.freeze();
    await laptop.pass();
    laptop.broker.kill();
    expect(await laptop.finish(verdicts)).toMatchObject([UNKNOWN, { delivery: "delivered" }]);
  });
});

test("a fresh message with no link is known not to have been sent", async () => {
  const { laptop, ann, relay } = await uncertain();
  relay.cut();
  await laptop.pass();
  const { delivery, messageId } = await ann.send("bob");
  const looked = await laptop.finish(ann.client.request("lookup", { messageId, sentAt: laptop.clock.now() }));
  expect([delivery, looked.delivery]).toEqual(["failed", "failed"]);
});

test("a session that reconnects while its send is in flight gets the result, and the message leaves once", async () => {
  const { laptop, ann, relay } = await linkedPair();
  relay.stall();
  const verdict = ann.client.send({ to: "bob" }, note(laptop));
  await laptop.pass();
  ann.pipe.cut();
  await laptop.pass(1000);
  relay.flow();
  expect(await laptop.finish(verdict)).toMatchObject({ delivery: "delivered" });
  expect(relay.frames("peer_send")).toHaveLength(1);
});

test("a late result is recorded, and outlives the broker and the link", async () => {
  const { laptop, relay, send, lookUp } = await uncertain();
  await relay.lines[0].say(relay.frames("peer_send_result")[0]);
  await laptop.restartBroker();
  expect([await lookUp(), await send()]).toMatchObject([{ delivery: "delivered" }, { delivery: "delivered" }]);
});

test("a result counts only on the link that carried its send", async () => {
  const { laptop, server, relay, lookUp } = await uncertain();
  relay.cut();
  const next = await link(laptop, server);
  await next.lines[0].say({ ...relay.frames("peer_send_result")[0], outcome: "E_TARGET_DISCONNECTED" });
  expect(await lookUp()).toMatchObject(UNKNOWN);
});

test("a refusal before acceptance allows the same message to be sent again", async () => {
  const { laptop, server, ann, bob } = await linkedPair();
  const message = note(laptop);
  server.broker.disk.fill();
  expect(await laptop.finish(ann.client.send({ to: "bob" }, message))).toMatchObject({
    delivery: "failed",
    code: "E_STORAGE",
  });
  server.broker.disk.mend();
  expect(await laptop.finish(ann.client.send({ to: "bob" }, message))).toMatchObject({ delivery: "delivered" });
  expect(bob.texts).toEqual(["hello"]);
});

test("a look-up or a refused send makes no journal, and a settled one is removed", async () => {
  const { laptop, ann } = await linkedPair();
  const { disk } = laptop.broker;
  await laptop.finish(ann.client.request("lookup", { messageId: "none", sentAt: 0 }));
  await ann.send("bob", "x".repeat(40_000));
  expect(disk.list()).not.toContain(DISPATCH_FILE);
  await ann.send("bob");
  expect(disk.list()).toContain(DISPATCH_FILE);
  await laptop.pass(60_000);
  expect(disk.list()).not.toContain(DISPATCH_FILE);
});

test.each(["append", "flush"])("when the journal cannot %s, nothing leaves", async (failing) => {
  const { laptop, ann, relay } = await linkedPair();
  laptop.broker.disk.beforeWrite = (operation, name) => {
    if (name === DISPATCH_FILE && operation === failing) throw new Error("EIO");
  };
  expect(await ann.send("bob", "why?", { kind: "ask" })).toMatchObject({ delivery: "failed", code: "E_STORAGE" });
  expect(relay.frames("peer_send")).toEqual([]);
  expect(laptop.broker.core.scope(null).messages.openQuestions()).toEqual([]);
  laptop.broker.disk.mend();
  expect(await ann.send("bob")).toMatchObject({ delivery: "delivered" });
});

test("an incomplete last record keeps the rest, allows local mail and stops dispatch until a clean restart", async () => {
  const { laptop, server, ann, send, forgetThreads } = await uncertain();
  await forgetThreads();
  laptop.broker.disk.append(DISPATCH_FILE, Buffer.from('0badc0de {"key":'));
  await laptop.restartBroker();
  await laptop.join("amy");
  await link(laptop, server);
  expect(await send()).toMatchObject(UNKNOWN);
  expect(await ann.send("amy")).toMatchObject({ delivery: "delivered" });
  expect(await ann.send("bob")).toMatchObject({ code: "E_STORAGE", reason: expect.stringContaining("broker restart") });

  laptop.broker.stop();
  await link(laptop, server);
  expect([await send(), await ann.send("bob")]).toMatchObject([UNKNOWN, { delivery: "delivered" }]);
});

test.each(["damaged", "unreadable"])("a journal that is %s is not taken for an empty one", async (fault) => {
  const { laptop, server, ann, bob, send, lookUp, forgetThreads } = await uncertain();
  await forgetThreads();
  const { disk } = laptop.broker;
  const read = disk.read.bind(disk);
  if (fault === "damaged")
    disk.replace(DISPATCH_FILE, [Buffer.from(String(read(DISPATCH_FILE)).replace("key", "kex"))]);
  else {
    disk.read = (name) => {
      if (name === DISPATCH_FILE) throw new Error("EACCES");
      return read(name);
    };
  }
  for (const stop of ["kill", "stop"] as const) {
    laptop.broker[stop]();
    await laptop.pass(5000);
    const local = await laptop.join({ name: "bob", id: "local" });
    expect([await send(), await lookUp()]).toMatchObject([UNKNOWN, UNKNOWN]);
    expect(await ann.send("local", "new")).toMatchObject({ delivery: "delivered" });
    expect(local.texts).toEqual(["new"]);
    await local.quit();
  }
  await bob.publish({ name: "robert" });
  await link(laptop, server);
  expect(await ann.send("robert")).toMatchObject({ delivery: "failed", code: "E_STORAGE" });
  expect(laptop.broker.core.health().problems).toEqual([expect.stringContaining(DISPATCH_FILE)]);
});

test("a full journal refuses new sends and forgets none, until they are a day old", async () => {
  const { laptop, server, ann, relay, send } = await uncertain();
  for (let current = relay, sent = 1; sent < 4096; current = await link(laptop, server)) {
    current.drop("peer_send");
    const count = Math.min(255, 4096 - sent);
    await laptop.finish(Promise.all(Array.from({ length: count }, () => ann.client.send({ to: "bob" }, note(laptop)))));
    sent += count;
    current.cut();
  }
  expect(await ann.send("bob")).toMatchObject({ code: "E_STORAGE", reason: expect.stringContaining("4,096") });
  expect(await send()).toMatchObject(UNKNOWN);
  laptop.clock.epoch += 24 * HOUR_MS;
  await laptop.pass(60_000);
  expect(await ann.send("bob")).toMatchObject({ delivery: "delivered" });
});
