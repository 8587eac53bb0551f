import { describe, expect, test } from "vitest";
import { deliveryResult } from "../../message-results.ts";
import type { Peer } from "../support/memory/world.ts";
import { type Json, link, linkedPair, Machine, names, ROSTER_MS } from "./network.ts";

async function asking() {
  const pair = await linkedPair();
  const states: unknown[] = [];
  const asked = pair.ann.ask("bob", "Which port?", { onAskChange: ({ state }) => states.push(state) });
  await pair.laptop.pass();
  return { ...pair, asked, states, question: pair.bob.mail[0].message };
}

test("an ask is answered across a link, under a short ID on each side", async () => {
  const { laptop, ann, bob, asked, question } = await asking();
  expect(question).toMatchObject({ kind: "ask", replyDeadline: laptop.clock.now() + 600_000 });
  expect(await bob.reply("8443")).toMatchObject({ delivery: "delivered" });
  const { outcomes, wait } = await asked;
  expect(outcomes[0].delivery).toBe("delivered");
  expect(wait).toMatchObject({
    end: "answered",
    answer: { message: { replyTo: outcomes[0].messageId, content: { text: "8443" } } },
  });
  expect(JSON.stringify([ann.mail, bob.mail])).not.toContain("oqm1.");
  expect([bob.conversation.pending, ann.conversation.asks.open]).toEqual([[], []]);
});

test("a reply names the original by an identity that holds both incarnations of its author", async () => {
  const { laptop, server, ann, bob, relay, asked } = await asking();
  await bob.reply("8443");
  const { messageId } = (await asked).outcomes[0];
  const [question, { replyTo }] = relay.frames("peer_send");
  const parts = JSON.parse(Buffer.from(replyTo.replace(/^oqm1\./, ""), "base64url").toString());
  expect(parts).toEqual([
    "install:laptop",
    "laptop",
    laptop.broker.core.instanceId,
    ann.id,
    question.from.endpoint,
    messageId,
  ]);

  // Either ID will do, on either side.
  expect(await laptop.finish(ann.client.request("lookup", { messageId: replyTo, sentAt: 0 }))).toMatchObject({
    messageId,
    delivery: "delivered",
  });
  await bob.send({}, "and 8444", { replyTo });
  expect(ann.mail.at(-1)?.message).toMatchObject({ replyTo: messageId, content: { text: "and 8444" } });
  expect(server.broker.logged).toEqual([]);
});

test("progress and a question back leave the ask open", async () => {
  const { ann, bob, asked, question } = await asking();
  await bob.send({}, "looking", { replyTo: question.id });
  await bob.send("ann", "TCP?", { kind: "ask", replyTo: question.id });
  expect(ann.conversation.asks.open).toMatchObject([{ waiting: true }]);
  expect(await ann.reply("yes")).toMatchObject({ delivery: "delivered" });
  await bob.reply("8443", { replyTo: question.id });
  expect((await asked).wait?.end).toBe("answered");
  expect(ann.texts).toEqual(["looking", "TCP?", "8443"]);
});

test("a note can be replied to, and followed up by its author", async () => {
  const { ann, bob } = await linkedPair();
  const { messageId } = await ann.send("bob", "done");
  await ann.send({}, "really", { replyTo: messageId });
  const { id } = bob.mail[0].message;
  await bob.reply("thanks", { replyTo: id });
  expect([bob.mail[1].message.replyTo, ann.mail[0].message.replyTo]).toEqual([id, messageId]);
});

test("only the session that was asked can answer, and only to the asker", async () => {
  const { laptop, server, ann, bob, question } = await asking();
  const bea = await server.join("bea");
  const amy = await laptop.join("amy");
  await laptop.pass(ROSTER_MS);
  const answer = { kind: "answer" as const, replyTo: question.id };
  expect([await bea.send("ann", "x", answer), await bob.send("amy", "x", answer)]).toMatchObject([
    { code: "E_REPLY_TARGET" },
    { code: "E_REPLY_TARGET" },
  ]);
  expect([ann.mail, amy.mail]).toEqual([[], []]);
});

test("the asker sees how far its question has come", async () => {
  const { laptop, bob, states, question } = await asking();
  for (const state of ["reminded", "unanswered"] as const) {
    bob.client.post({ type: "progress", messageId: question.id, state });
    await laptop.pass();
  }
  expect([...new Set(states)].slice(-3)).toEqual(["shown", "reminded", "unanswered"]);
});

test("an answer that overtakes a lost receipt is returned, and the receipt stays unknown", async () => {
  const { laptop, ann, bob, relay } = await linkedPair();
  relay.filter = (frame, from) => (frame.type === "peer_send_result" && from !== laptop ? [] : [frame]);
  const asked = ann.ask("bob");
  await laptop.pass();
  await bob.reply("8443");
  const { text, details } = deliveryResult({ kind: "ask", to: {}, text: "" }, await asked, {
    now: laptop.clock.now(),
    room: 100_000,
  });
  expect(text).toContain("8443");
  expect(details).toMatchObject({
    delivery: "unknown",
    outcomeKnown: false,
    retryable: false,
    replyMessageId: expect.any(String),
  });
});

describe("a wait ends", () => {
  test.each([
    ["the link is cut", 0, ({ relay }) => relay.cut()],
    ["the link stalls", 18_000, ({ relay }) => relay.stall()],
    ["the asked session quits", ROSTER_MS, ({ bob }) => bob.quit()],
    ["the asked session is killed", ROSTER_MS, ({ bob }) => bob.kill()],
    ["the asked session is replaced", ROSTER_MS, ({ bob }) => bob.resume()],
    ["its broker is killed", 0, ({ server }) => server.broker.kill()],
    ["our broker is killed", 1000, ({ laptop }) => laptop.broker.kill()],
  ])("when %s", async (what, withinMs, fault) => {
    const pair = await asking();
    await fault(pair);
    expect((await pair.laptop.finish(pair.asked, withinMs)).wait?.end).toBe("away");
    // A thread across a link ends with the runtime, so these two close the question.
    expect(pair.ann.conversation.asks.open).toHaveLength(/quits|replaced/.test(what) ? 0 : 1);
  });

  test("when the question may have been lost with an earlier link", async () => {
    const { laptop, server, ann, relay } = await linkedPair();
    relay.drop("peer_send");
    const asked = ann.ask("bob");
    await laptop.pass();
    ann.freeze();
    relay.cut();
    await link(laptop, server);
    ann.pipe.cut();
    expect(await laptop.finish(asked, 2000)).toMatchObject({
      outcomes: [{ delivery: "unknown" }],
      wait: { end: "away" },
    });
  });

  test("when the question is refused after its outcome was called unknown", async () => {
    const { laptop, server, ann, relay } = await linkedPair();
    server.broker.disk.fill();
    relay.stall();
    const asked = ann.ask("bob");
    await laptop.pass(9000);
    relay.flow();
    expect((await laptop.finish(asked, 0)).wait?.end).toBe("failed");
  });

  test.each([
    ["two sessions wait on each other", "a1 b1"],
    ["a ring has local steps", "a1 a2 b1 b2"],
    ["a ring crosses one link four times", "a1 b1 a2 b2"],
    ["a ring spans three machines", "a1 b1 c1"],
  ])("for one session alone when %s", async (_, ring) => {
    const a = new Machine("a");
    const machines = { a, b: new Machine("b", a.clock), c: new Machine("c", a.clock) };
    const peers: Peer[] = [];
    for (const name of ring.split(" ")) peers.push(await machines[name[0]].join(name));
    for (const [one, other] of ["ab", "bc", "ca"]) await link(machines[one], machines[other]);
    const ends: Json[] = [];
    const ask = (n: number) =>
      peers[n].ask(peers[(n + 1) % peers.length].options.name).then(({ wait }) => ends.push({ ...wait, n }));
    for (let n = 1; n < peers.length; n++) void ask(n);
    await a.pass(10_000);
    expect(ends).toEqual([]);
    void ask(0);
    await a.pass(1000);
    expect(ends).toHaveLength(1);
    await a.pass(10_000);
    expect(ends).toMatchObject([
      { end: "ring", owed: { messageId: peers[ends[0].n].conversation.pending[0].message.id } },
    ]);
  });
});

describe("a thread", () => {
  test("goes on over a new link between the same incarnations", async () => {
    const { laptop, server, ann, bob, relay, asked } = await asking();
    relay.cut();
    const { messageId } = (await laptop.finish(asked)).outcomes[0];
    expect(await bob.reply("8443")).toMatchObject({ delivery: "failed", code: "E_TARGET_DISCONNECTED" });
    await link(server, laptop);
    expect(await bob.reply("8443")).toMatchObject({ delivery: "delivered" });
    expect(ann.mail.at(-1)?.message).toMatchObject({ kind: "answer", replyTo: messageId });
  });

  test.each(["ann", "bob", "laptop", "server"] as const)("ends when %s restarts", async (which) => {
    const pair = await asking();
    if (which === "ann" || which === "bob") {
      await pair[which].quit({ returning: true });
      pair[which] = await pair[which].resume();
    } else {
      await pair[which].restartBroker();
      await link(pair.laptop, pair.server);
    }
    // The first may leave before the roster has caught up, and the other broker then refuses it.
    for (const wait of [0, ROSTER_MS]) {
      await pair.laptop.pass(wait);
      expect(await pair.bob.send({}, "8443", { kind: "answer", replyTo: pair.question.id })).toMatchObject({
        code: "E_REPLY_TARGET",
        reason: expect.stringContaining("without replyTo"),
      });
    }
    expect(pair.bob.conversation.pending).toEqual([]);
    expect(pair.ann.texts).not.toContain("8443");
    expect(await pair.bob.send("ann", "8443")).toMatchObject({ delivery: "delivered" });
  });
});

test("a cancel tells the remote recipient once, and says so when it cannot", async () => {
  const { laptop, server, ann, bob, relay, question } = await asking();
  const [{ messageId }] = ann.conversation.asks.open;
  const cancel = () => laptop.finish(ann.conversation.cancel(messageId));
  relay.cut();
  await laptop.pass();
  expect(await cancel()).toMatchObject({ cancellation: "unknown", delivery: "delivered" });
  await link(laptop, server);
  for (let n = 0; n < 2; n++) expect(await cancel()).toMatchObject({ cancellation: "withdrawal_requested" });
  expect(bob.mail.slice(1)).toMatchObject([{ message: { kind: "withdrawal", replyTo: question.id } }]);
  expect(bob.conversation.pending).toEqual([]);
});

test("a one-time command can ask across a link without being listed there", async () => {
  const { laptop, server, bob } = await linkedPair();
  const command = await laptop.join({ name: "script", identity: { role: "transient" } });
  const asked = command.ask("bob");
  await laptop.pass(ROSTER_MS);
  expect(await names(server, bob)).toEqual(["ann", "bob"]);
  await bob.reply("8443");
  expect((await asked).wait?.end).toBe("answered");
});

test("a mailbox keeps its threads from one command to the next", async () => {
  const { laptop, bob } = await linkedPair();
  const first = await laptop.join({ name: "ci", identity: { role: "mailbox" } });
  await first.send("bob", "Ship it?", { kind: "ask" });
  await first.quit();
  const second = await first.resume();
  await laptop.pass(ROSTER_MS);
  expect(await bob.reply("yes")).toMatchObject({ delivery: "delivered" });
  expect(second.texts).toEqual(["yes"]);
});

test("a question that nobody answers expires at home", async () => {
  const { laptop, ann } = await asking();
  laptop.clock.epoch += 24 * 3_600_000;
  await laptop.pass(60_000);
  expect(ann.mail.map(({ message }) => message.kind)).toEqual(["expiry"]);
});
