import { describe, expect, test } from "vitest";
import { ORIGIN_FILE } from "../../broker/links/origin.ts";
import {
  PEER_CONVERSATION,
  PEER_IDENTITY,
  PEER_ROSTER,
  PEER_SEND,
  PEER_SEND_EXACT,
} from "../../broker/links/protocol.ts";
import { remoteLabel } from "../../conversation/text/overview-text.ts";
import { hello, Line, link, linkedPair, list, Machine, names, terms, without } from "./network.ts";

const inventory = (machine: Machine) => new Line(machine).say({ type: "broker_list_scopes" });
const accept = (linkId = "link") => terms("broker_accept_peer", "laptop", "rogue", linkId);

describe("the origin", () => {
  test("is minted at the first inspection and outlives the broker", async () => {
    const laptop = new Machine("laptop");
    const { origin } = await inventory(laptop);
    expect(origin.id).toMatch(/^install:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/);
    await laptop.restartBroker();
    expect((await inventory(laptop)).origin).toEqual(origin);
  });

  test("is adopted from the first controller, and every later one must present it", async () => {
    const laptop = new Machine("laptop");
    expect(await new Line(laptop).say(accept())).toEqual({ type: "broker_prepared" });
    await laptop.restartBroker();
    expect((await inventory(laptop)).origin).toEqual({ id: "install:laptop" });
    for (const type of ["bridge_attach", "broker_accept_peer"]) {
      expect(await new Line(laptop).say(terms(type, "other", "rogue", type))).toMatchObject({
        code: "E_ORIGIN_MISMATCH",
      });
    }
  });

  test("is not replaced when its file is damaged, nor given out when it cannot be stored", async () => {
    const laptop = new Machine("laptop");
    const { disk } = laptop.broker;
    disk.fill();
    expect(await inventory(laptop)).toMatchObject({ type: "error" });
    disk.mend();
    expect(await inventory(laptop)).toMatchObject({ type: "broker_scopes" });
    laptop.broker.kill();
    disk.replace(ORIGIN_FILE, [Buffer.from(String(disk.read(ORIGIN_FILE)).replace("install", "instell"))]);
    expect(await inventory(laptop)).toMatchObject({ type: "error" });
    expect(laptop.broker.core.health().problems).toEqual([expect.stringContaining(ORIGIN_FILE)]);
  });

  test("comes with the scopes that have live sessions, at most 64, the busiest first", async () => {
    const laptop = new Machine("laptop");
    await laptop.joinAll("ann", { name: "b", config: { scope: "team" } }, { name: "c", config: { scope: "team" } });
    await (await laptop.join({ name: "gone", config: { scope: "empty" } })).quit();
    expect((await inventory(laptop)).scopes).toEqual([
      { scopeId: "team", liveSessions: 2 },
      { scopeId: null, liveSessions: 1 },
    ]);
    for (let n = 0; n < 70; n++) await laptop.join({ name: "s", config: { scope: `scope ${n}` } });
    expect((await inventory(laptop)).scopes).toHaveLength(64);
  });
});

describe("the handshake", () => {
  test("needs a preparation on that very connection", async () => {
    const laptop = new Machine("laptop");
    await new Line(laptop).say(accept());
    const other = new Line(laptop);
    expect(await other.say(hello("peer_hello"))).toEqual({ type: "error", code: "E_NOT_PREPARED" });
    expect(other.isClosed).toBe(true);
  });

  test.each([
    ["E_VERSION_UNSUPPORTED", { protocol: 2, novelty: true }],
    ["E_FEATURE_UNSUPPORTED", { features: [PEER_ROSTER] }],
    ["E_ORIGIN_MISMATCH", { from: "install:other" }],
    ["E_ORIGIN_MISMATCH", { to: "install:other" }],
    ["E_SCOPE_MISMATCH", { scopes: [{ from: "rogue", to: "secret" }] }],
    ["E_NOT_PREPARED", { linkId: "another" }],
    ["E_HANDSHAKE_FAILED", { epoch: 1 }],
    ["E_HANDSHAKE_FAILED", { type: "peer_ready" }],
  ])("gives %s for %j, at either end", async (code, change) => {
    for (const [preface, type] of [
      ["broker_accept_peer", "peer_hello"],
      ["bridge_attach", "peer_hello_ack"],
    ]) {
      const line = new Line(new Machine("laptop"));
      expect(await line.say(terms(preface, "laptop", "rogue", "link"), hello(type, change))).toEqual({
        type: "error",
        code,
      });
      expect(line.isClosed).toBe(true);
    }
  });

  test("shows no roster until both have accepted, and is given up after 10 s", async () => {
    const laptop = new Machine("laptop");
    await laptop.join("ann");
    const line = new Line(laptop);
    await line.say(accept(), hello("peer_hello"));
    await laptop.pass(10_000);
    expect(line.heard.map(({ type }) => type)).toEqual(["broker_prepared", "peer_hello_ack", "error"]);
    expect(line.isClosed).toBe(true);
  });

  test("takes a preface once", async () => {
    const laptop = new Machine("laptop");
    const preface = terms("bridge_attach", "laptop", "rogue", "link");
    expect(await new Line(laptop).say(preface, preface)).toMatchObject({ code: "E_HANDSHAKE_FAILED" });
    expect(await new Line(laptop).say(preface)).toMatchObject({ code: "E_INVALID_REQUEST" });
  });

  test("refuses a second link to one peer, and leaves the first alone", async () => {
    const { laptop, server, ann, relay } = await linkedPair();
    expect((await link(server, laptop)).frames("error")[0]).toMatchObject({ code: "E_ALREADY_CONNECTED" });
    expect(relay.isUp).toBe(true);
    expect(await names(laptop, ann)).toEqual(["ann", "bob"]);
  });
});

describe("a link", () => {
  test.each(["register", "list", "stop", "broker_list_scopes"])("cannot act as a local client: %s", async (type) => {
    const laptop = new Machine("laptop");
    const ann = await laptop.join("ann");
    const registration = JSON.parse(ann.pipe.toBroker.carried[0]);
    const frame =
      type === "register" ? registration : type === "broker_list_scopes" ? { type } : { type, requestId: 1 };
    for (const opening of [[], [hello("peer_hello"), { type: "peer_ready" }]]) {
      const line = new Line(laptop);
      expect(await line.say(accept(`link${opening.length}`), ...(opening as []), frame)).toMatchObject({
        type: "error",
      });
      expect(line.isClosed).toBe(true);
    }
    expect(ann.pipe.toClient.carried).toHaveLength(1);
    expect(laptop.broker.core.health().sessions).toBe(1);
  });

  test("cannot be made from a session's connection", async () => {
    const laptop = new Machine("laptop");
    const { pipe } = await laptop.join("ann");
    pipe.clientEnd.send(JSON.stringify(accept()));
    await laptop.pass();
    expect(JSON.parse(pipe.toClient.carried.at(-1) as string)).toMatchObject({ type: "error", code: "E_PROTOCOL" });
  });

  test("keeps both brokers running, which exit five seconds after it ends", async () => {
    const laptop = new Machine("laptop");
    const server = new Machine("server", laptop.clock);
    const relay = await link(laptop, server);
    await laptop.pass(120_000);
    expect(relay.isUp).toBe(true);
    relay.cut();
    await laptop.pass(4999);
    expect([laptop.broker.isRunning, server.broker.isRunning]).toEqual([true, true]);
    await laptop.pass(1);
    expect([laptop.broker.isRunning, server.broker.isRunning]).toEqual([false, false]);
  });

  test("carries no private scope ID", async () => {
    const laptop = new Machine("laptop");
    const server = new Machine("server", laptop.clock);
    const ann = await laptop.join({ name: "ann", config: { scope: "private-one" } });
    const bob = await server.join({ name: "bob", config: { scope: "private-two" } });
    const relay = await link(laptop, server, { scopes: [["private-one", "private-two"]] });
    await ann.send("bob");
    await bob.reply("hi", { replyTo: bob.mail[0].message.id });
    expect(ann.texts).toEqual(["hi"]);
    const text = JSON.stringify([relay.frames(), await list(laptop, ann), ann.mail, bob.mail]);
    const decoded = [...text.matchAll(/oq[sm]1\.([\w-]+)/g)].map(([, id]) => Buffer.from(id, "base64url"));
    expect(decoded.length).toBeGreaterThan(0);
    expect(text + decoded.join()).not.toContain("private");
  });

  test("that goes silent is ended", async () => {
    const { laptop, ann, relay } = await linkedPair();
    relay.stall();
    await laptop.pass(18_000);
    expect(await names(laptop, ann)).toEqual(["ann"]);
  });
});

describe("features are negotiated one by one", () => {
  test("identity alone makes a link with no roster", async () => {
    const { laptop, ann, relay } = await linkedPair({ features: [PEER_IDENTITY, "from-the-future"] });
    await laptop.pass(60_000);
    expect(relay.isUp).toBe(true);
    expect(await names(laptop, ann)).toEqual(["ann"]);
  });

  test.each([
    [[], "text conversations", "delivered", "delivered"],
    [[PEER_CONVERSATION], "text sends only", "delivered", "E_SEND_UNSUPPORTED"],
    [[PEER_SEND_EXACT], "text sends only", "delivered", "E_SEND_UNSUPPORTED"],
    [[PEER_SEND], "discovery only", "E_SEND_UNSUPPORTED", "E_SEND_UNSUPPORTED"],
  ])("without %j a row says %s", async (missing, support, sent, asked) => {
    const { laptop, ann } = await linkedPair(without(...missing));
    const remote = (await list(laptop, ann)).find(({ name }) => name === "bob");
    expect(remoteLabel(remote.federation)).toBe(`remote:SERVER (${support})`);
    const outcomes = [await ann.send("bob"), await ann.send("bob", "why?", { kind: "ask" })];
    expect(outcomes.map(({ code, delivery }) => code ?? delivery)).toEqual([sent, asked]);
  });

  test("a client that cannot converse takes plain sends, and gets no frame that it does not know", async () => {
    const { laptop, server, ann, bob } = await linkedPair();
    const registration = JSON.parse(bob.pipe.toBroker.carried[0]);
    await bob.quit();
    const plain = new Line(server);
    await plain.say({ ...registration, features: [] });
    await laptop.pass(100);
    expect(await ann.send("bob", "why?", { kind: "ask" })).toMatchObject({ code: "E_SEND_UNSUPPORTED" });
    expect(await ann.send("bob")).toMatchObject({ delivery: "queued", queuedBecause: "silent" });
    expect(plain.heard.map(({ type }) => type)).toEqual(["registered", "mail"]);
  });
});

test("a broker that was never linked has no federation, and no file of it", async () => {
  const laptop = new Machine("laptop");
  const [ann] = await laptop.joinAll("ann", "amy");
  await ann.send("amy");
  await ann.send("remote:0123456789ab");
  await laptop.finish(ann.client.request("lookup", { messageId: "oqm1.abc", sentAt: 0 }));
  expect(laptop.broker.core.federation).toBeUndefined();
  expect(laptop.broker.disk.list().filter((name) => name.startsWith("federation"))).toEqual([]);
});
