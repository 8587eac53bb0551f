import { describe, expect, test } from "vitest";
import { PEER_SEND_EXACT } from "../../broker/links/protocol.ts";
import { linkedPair, list, ROSTER_MS, without } from "./network.ts";

test("a name, a short ID and a qualified ID all reach a remote session", async () => {
  const { laptop, ann, bob } = await linkedPair();
  const { id, shortId } = (await list(laptop, ann))[1];
  for (const to of [" Bob", shortId, id]) {
    expect(await ann.send(to, to)).toMatchObject({ delivery: "delivered", recipient: { id, name: "bob" } });
  }
  expect(bob.texts).toEqual([" Bob", shortId, id]);
  expect(bob.mail[0].from).toMatchObject({ name: "ann", federation: { originLabel: "LAPTOP" } });
  expect(await ann.send("oqs")).toMatchObject({ code: "E_TARGET_NOT_FOUND" });
});

test("who wrote a message crosses with it, and a retry names its original", async () => {
  const { ann, bob } = await linkedPair();
  const first = await ann.send("bob", "one", { provenance: { type: "person" } });
  await ann.send("bob", "two", { retryOf: first.messageId });
  expect(bob.mail[0].message.provenance).toEqual({ type: "person" });
  expect(bob.mail[1].message.retryOf).toBe(bob.mail[0].message.id);
});

test("text is limited to 32 KiB, counted in bytes", async () => {
  const { ann, bob, relay } = await linkedPair();
  const largest = ["é".repeat(16_384), "\u0001".repeat(32_768)];
  for (const text of largest) expect(await ann.send("bob", text)).toMatchObject({ delivery: "delivered" });
  expect(await ann.send("bob", `${largest[0]}!`)).toMatchObject({
    code: "E_MESSAGE_TOO_LARGE",
    reason: expect.stringContaining("32 KiB"),
  });
  expect(bob.texts).toEqual(largest);
  expect(relay.isUp).toBe(true);
});

test("a recipient that does not acknowledge is reported as silent, and gets the message later", async () => {
  const { laptop, ann, bob } = await linkedPair();
  bob.freeze();
  expect(await ann.send("bob")).toMatchObject({ delivery: "queued", queuedBecause: "silent" });
  bob.thaw();
  await laptop.pass();
  expect(bob.texts).toEqual(["hello"]);
});

test("a burst larger than the link's window arrives whole and in order", async () => {
  const { laptop, ann, bob, relay } = await linkedPair();
  const texts = Array.from({ length: 700 }, (_, n) => `${n} `.padEnd(32_000, "x"));
  const reports = await laptop.finish(Promise.all(texts.map((text) => ann.begin({ to: { to: "bob" }, text }))));
  expect(new Set(reports.map(({ outcomes }) => outcomes[0].delivery))).toEqual(new Set(["delivered"]));
  expect(bob.texts.map((text) => Number.parseInt(text, 10))).toEqual(texts.map((_, n) => n));
  expect(relay.isUp).toBe(true);
});

test("a link that confirms nothing refuses more, and local mail goes on", async () => {
  const { laptop, ann, bob, relay } = await linkedPair();
  await laptop.join("amy");
  relay.drop("peer_send_result");
  await laptop.finish(Promise.all(Array.from({ length: 256 }, () => ann.begin({ to: { to: "bob" } }))));
  expect(await ann.send("bob")).toMatchObject({
    delivery: "failed",
    reason: expect.stringContaining("256 unconfirmed"),
  });
  expect(bob.mail).toHaveLength(256);
  expect(await ann.send("amy")).toMatchObject({ delivery: "delivered" });
});

describe("what a link cannot do is refused by name", () => {
  test("attachments, supersession and broadcast", async () => {
    const { laptop, ann, bob } = await linkedPair();
    const { messageId } = await ann.send("bob", "first");
    const attachments = [{ type: "snippet" as const, name: "a", content: "b" }];
    const broadcast = { id: "b", timestamp: 1, kind: "note" as const, content: { text: "x" }, broadcast: true };
    expect([
      await ann.send("bob", "x", { attachments }),
      await ann.send("bob", "x", { supersedes: messageId }),
      await laptop.finish(ann.client.send({ to: "bob" }, broadcast)),
    ]).toMatchObject(
      ["attachments", "supersession", "broadcast"].map((word) => ({
        code: "E_SEND_UNSUPPORTED",
        reason: expect.stringContaining(word),
      })),
    );
    const amy = await laptop.join("amy");
    await ann.send("everyone", "all");
    expect([amy.texts, bob.texts]).toEqual([["all"], ["first"]]);
  });

  test("mail for a session that has left, whether or not the roster has caught up", async () => {
    const { laptop, ann, bob } = await linkedPair();
    const { shortId } = (await list(laptop, ann))[1];
    await bob.quit();
    expect(await ann.send("bob")).toMatchObject({
      code: "E_TARGET_DISCONNECTED",
      reason: expect.stringContaining("nothing is queued"),
    });
    await laptop.pass(ROSTER_MS);
    expect(await ann.send(shortId)).toMatchObject({
      delivery: "failed",
      reason: expect.stringContaining("not queued"),
    });
    expect((await bob.resume()).texts).toEqual([]);
  });

  test("channels and compaction notices stay on their machine", async () => {
    const { laptop, ann, bob, relay } = await linkedPair();
    const heard: string[] = [];
    bob.client.onChannel.listen(({ type }) => heard.push(type));
    for (const peer of [ann, bob]) await peer.publish({ extensions: [{ namespace: "shared", ownerEligible: true }] });
    ann.client.post({ type: "publish", namespace: "shared", audience: "capable", payload: "1" });
    await ann.send("bob");
    for (const peer of [ann, bob]) peer.conversation.compacted("event");
    await laptop.pass(ROSTER_MS);
    expect((await ann.send("bob")).peerCompaction).toBeUndefined();
    expect(bob.mail.map(({ peerCompaction }) => peerCompaction)).toEqual([undefined, undefined]);
    expect(heard).toEqual(["channel_owner"]);
    expect(JSON.stringify(relay.frames())).not.toContain("shared");
  });
});

describe("an exact send", () => {
  test("does not reach a replacement, whichever broker knows of it first", async () => {
    const { laptop, ann, bob } = await linkedPair();
    const { id, endpointEpoch: endpoint } = (await list(laptop, ann))[1];
    expect(await ann.send({ id, endpoint }, "pinned")).toMatchObject({ delivery: "delivered" });
    await bob.quit({ returning: true });
    const replacement = await bob.resume();
    for (const wait of [0, ROSTER_MS]) {
      await laptop.pass(wait);
      expect(await ann.send({ id, endpoint })).toMatchObject({ delivery: "failed", code: "E_TARGET_REBOUND" });
    }
    expect(replacement.texts).toEqual(["pinned"]);
  });

  test("is refused by a link that cannot pin, where an ordinary one follows the session", async () => {
    const { laptop, ann, bob } = await linkedPair(without(PEER_SEND_EXACT));
    const { id, endpointEpoch: endpoint } = (await list(laptop, ann))[1];
    expect(await ann.send({ id, endpoint })).toMatchObject({ code: "E_SEND_UNSUPPORTED" });
    await bob.quit({ returning: true });
    const replacement = await bob.resume();
    expect(await ann.send("bob", "ordinary")).toMatchObject({ delivery: "delivered" });
    expect(replacement.texts).toEqual(["ordinary"]);
  });
});

describe("a remote name never draws away local mail", () => {
  test("from a namesake, present or absent", async () => {
    const { laptop, ann, bob } = await linkedPair();
    const local = await laptop.join({ name: "bob", id: "local-bob" });
    expect(await ann.send("bob")).toMatchObject({
      code: "E_AMBIGUOUS_TARGET",
      reason: expect.stringContaining("remote:"),
    });
    await local.quit();
    expect(await ann.send("bob")).toMatchObject({ code: "E_AMBIGUOUS_TARGET" });
    expect(bob.mail).toEqual([]);
  });

  const id = "0199abcd-1234-7000-8000-00000000000a";
  test.each(["0199abcd", id])("from a session whose ID is or starts with %s", async (name) => {
    const { laptop, ann, bob } = await linkedPair();
    await (await laptop.join({ name: "amy", id })).quit();
    await bob.publish({ name });
    await laptop.pass(ROSTER_MS);
    await ann.send(name);
    expect(bob.mail).toEqual([]);
  });
});
