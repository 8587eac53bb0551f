import * as fc from "fast-check";
import { expect, test } from "vitest";
import { type Json, list, names, ROSTER_MS, row, scriptedPeer } from "./network.ts";

const delta = (rows: object[], sequence = 2) => ({ type: "peer_roster_delta", epoch: "e1", sequence, rows, left: [] });
const times = (count: number, make: (n: number) => Json) => Array.from({ length: count }, (_, n) => make(n));
const from = (change: object) => ({ from: { scope: "rogue", id: "eve", endpoint: "p1", ...change } });

const OFFENCES: [string, string, (send: (more?: object) => Json) => Json[]][] = [
  ["a sender that it never listed", "E_FORGED", (send) => [send(from({ id: "mallory" }))]],
  ["a local session as the sender", "E_FORGED", (send) => [send(from({ id: "id-of-amy" }))]],
  ["another runtime of its sender", "E_FORGED", (send) => [send(from({ endpoint: "p2" }))]],
  ["a result for no send", "E_FORGED", () => [{ type: "peer_send_result", attempt: 1, outcome: "delivered" }]],
  ["a sender in an unbound scope", "E_SCOPE_MISMATCH", (send) => [send(from({ scope: "laptop" }))]],
  ["a row in an unbound scope", "E_SCOPE_MISMATCH", () => [delta([row("ok"), row("x", { scope: "other" })])]],
  ["a row that it imported", "E_PROTOCOL", () => [delta([row("oqs1.abc")])]],
  ["a second hop", "E_PROTOCOL", (send) => [send({ to: { id: "oqs1.abc" } })]],
  ["a kind that only brokers write", "E_PROTOCOL", (send) => [send({ kind: "notice" })]],
  ["too long a text", "E_PROTOCOL", (send) => [send({ text: "é".repeat(16_385) })]],
  ["no JSON", "E_PROTOCOL", () => ["{"]],
  ["no object", "E_PROTOCOL", () => ["[]"]],
  ["an unknown type", "E_PROTOCOL", () => [{ type: "constructor" }]],
  ["a second peer_ready", "E_PROTOCOL", () => [{ type: "peer_ready" }]],
  ["more sessions than a broker has", "E_FLOOD", () => [delta(times(1024, (n) => row(`s${n}`)))]],
  ["a flood of frames", "E_FLOOD", () => times(70, () => `{"type":"peer_pong"${" ".repeat(1_000_000)}}`)],
];

test.each(OFFENCES)("a peer that sends %s loses its link, and that is all", async (_, code, frames) => {
  const { laptop, ann, amy, peer, send } = await scriptedPeer();
  const { pipe } = ann;
  const events: string[] = [];
  ann.client.watchRoster(({ type }) => events.push(type));
  await laptop.pass();
  expect(await peer.say(...frames(send))).toEqual({ type: "error", code });
  expect(peer.isClosed).toBe(true);
  expect(events).toEqual(["session_left"]);
  expect(await amy.send("ann", "local")).toMatchObject({ delivery: "delivered" });
  expect(ann.texts).toEqual(["local"]);
  expect(ann.pipe).toBe(pipe);
});

test("a peer that sends without waiting for results loses its link", async () => {
  const { ann, peer, send } = await scriptedPeer();
  ann.freeze();
  expect(await peer.say(...times(257, () => send()))).toEqual({ type: "error", code: "E_FLOOD" });
});

test("a peer cannot fill a mailbox so that local mail is refused", async () => {
  const { laptop, ann, amy, peer, send } = await scriptedPeer();
  ann.store.durable = false;
  for (let n = 0; n < 5; n++) await peer.say(...times(250, () => send()));
  expect(peer.heard.at(-1)).toMatchObject({ outcome: "E_MAILBOX_FULL" });
  await laptop.pass();
  expect(ann.mail).toHaveLength(500);
  expect(await amy.send("ann")).toMatchObject({ delivery: "delivered" });
});

test("requests for a snapshot are not answered one for one", async () => {
  const { laptop, peer } = await scriptedPeer();
  await peer.say(...times(100, () => ({ type: "peer_roster_resync" })));
  await laptop.pass(ROSTER_MS);
  expect(peer.ofType("peer_roster_snapshot")).toHaveLength(2);
});

test("hidden, departed, other-scope and unknown sessions cannot be reached or told apart", async () => {
  const { laptop, ann, amy, peer, send } = await scriptedPeer();
  const others = await laptop.joinAll(
    { name: "kid", identity: { isSubagent: true, supervisorSessionId: ann.id } },
    { name: "far", config: { scope: "other" } },
    { name: "command", identity: { role: "transient" } },
  );
  await amy.quit();
  await peer.say(...[...others, amy, { id: "nobody" }, { id: "ann" }].map(({ id }) => send({ to: { id } })));
  expect(peer.ofType("peer_send_result").map(({ outcome }) => outcome)).toEqual(
    times(6, () => "E_TARGET_DISCONNECTED"),
  );
  expect([ann, ...others, await amy.resume()].flatMap(({ mail }) => mail)).toEqual([]);
});

test("a repeated message is shown once, and a nonce is no local ID", async () => {
  const { ann, amy, peer, send } = await scriptedPeer();
  const { messageId } = await amy.send("ann", "local");
  await peer.say(send({ nonce: messageId }), send({ nonce: messageId }));
  expect(ann.texts).toEqual(["local", "from eve"]);
  expect(
    peer
      .ofType("peer_send_result")
      .map(({ outcome }) => outcome)
      .sort(),
  ).toEqual(["delivered", "unknown"]);
});

test("a question can be answered, reported on or withdrawn only by its own parties", async () => {
  const { laptop, ann, amy, peer, send } = await scriptedPeer();
  await peer.say(delta([row("fay")]), send({ text: "eve's" }));
  void ann.ask("eve");
  await laptop.pass();
  const ids = [...laptop.broker.core.scope(null).messages.byId.values()].map(({ record }) => record.remote?.id);
  const by = { scope: "rogue", id: "fay" };
  await peer.say(
    send({ ...from({ id: "fay" }), kind: "answer", replyTo: ids[1] }),
    send({
      to: { id: amy.id, endpoint: peer.ofType("peer_roster_snapshot")[0].rows[1].endpoint },
      kind: "answer",
      replyTo: ids[1],
    }),
    send({ kind: "answer" }),
    { type: "peer_ask_state", by, messageId: ids[1], state: "unanswered" },
    ...ids.map((messageId) => ({ type: "peer_withdraw", by, messageId })),
  );
  expect(peer.ofType("peer_send_result").map(({ outcome }) => outcome)).toEqual([
    "delivered",
    ...times(3, () => "E_REPLY_TARGET"),
  ]);
  expect([ann.texts, amy.texts]).toEqual([["eve's"], []]);
  expect(ann.conversation.asks.open).toMatchObject([{ waiting: true }]);
  expect(ann.conversation.asks.open[0].state).toBeUndefined();
});

test("a peer's words are cleaned before any session sees them", async () => {
  const { laptop, ann, peer, send } = await scriptedPeer();
  const nasty = "a\u001b[2J\n\u202eb\u009b";
  const texts = { name: nasty, cwd: nasty, model: nasty, status: nasty, description: nasty };
  const impostors = [
    row("x", { name: "Remote:0123456789ab" }),
    row("y", { name: "oqs1.abc" }),
    row("z", { name: "\u200b" }),
  ];
  const provenance = { type: "extension_outbox", extensionId: nasty, extensionName: nasty, requestId: nasty };
  await peer.say(delta([row("eve", texts), row("\u202eid", { name: "w" }), ...impostors]), send({ provenance }));
  const rows = await list(laptop, ann);
  expect(ann.mail).toHaveLength(1);
  expect(JSON.stringify([rows, ann.mail])).not.toMatch(/\\u001b|\\n|\u202e|\u009b/);
  expect(rows.slice(-3).map(({ name, shortId }) => name === shortId)).toEqual([true, true, true]);
});

test("no value in any field of any frame disturbs the local sessions", async () => {
  const values = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom("oqm1.a", "__proto__", 2 ** 53, -1, ""));
  await fc.assert(
    fc.property(fc.nat(), fc.nat(), values, async (which, where, value) => {
      const { laptop, ann, amy, peer, send } = await scriptedPeer();
      const by = { scope: "rogue", id: "eve" };
      const frames: Json[] = [
        send({ kind: "ask", waitMs: 5, retryOf: "oqm1.a", provenance: { type: "person" } }),
        { ...delta([row("fay", { contextPct: 1 })]), left: [by] },
        { type: "peer_ask_state", by, messageId: "oqm1.a", state: "shown" },
        { type: "peer_ring_probe", by, messageId: "oqm1.a", token: "t", hops: 1 },
        { type: "peer_withdraw", by, messageId: "oqm1.a" },
      ];
      const frame = structuredClone(frames[which % frames.length]);
      const places = (object: Json): [Json, string][] =>
        Object.keys(object).flatMap(
          (key) => [[object, key], ...(typeof object[key] === "object" ? places(object[key]) : [])] as [Json, string][],
        );
      const [object, key] = places(frame)[where % places(frame).length];
      object[key] = value;
      await peer.say(frame);
      expect(laptop.broker.logged.join()).not.toMatch(/\n\s+at /);
      expect(await amy.send(ann.id)).toMatchObject({ delivery: "delivered" });
      expect(await names(laptop, ann)).toEqual(expect.arrayContaining(["amy", "ann"]));
    }),
    { seed: 7, numRuns: 300 },
  );
});
