import { expect, test } from "vitest";
import { rosterText } from "../../conversation/text/overview-text.ts";
import { link, linkedPair, list, Machine, names, ROSTER_MS, row, scriptedPeer } from "./network.ts";

const child = (name: string, of: string) => ({ name, identity: { isSubagent: true, supervisorSessionId: of } });
const delta = (sequence: number, rows: object[], epoch = "e1") => ({
  type: "peer_roster_delta",
  epoch,
  sequence,
  rows,
  left: [],
});

test("a remote row has a qualified ID and its origin, and is never trusted", async () => {
  const { laptop, server, ann, bob } = await linkedPair();
  await bob.publish({ status: "thinking", description: "Mending the build", contextPct: 12 });
  await server.pass(ROSTER_MS);
  const rows = await list(laptop, ann);
  expect(rows[1]).toMatchObject({
    id: expect.stringMatching(/^oqs1\./),
    shortId: expect.stringMatching(/^remote:[0-9a-f]{12}$/),
    name: "bob",
    status: "thinking",
    description: "Mending the build",
    contextPct: 12,
    trustedLocal: false,
    federation: {
      originId: "install:server",
      originLabel: "SERVER",
      originEpoch: server.broker.core.instanceId,
      remoteScopeAlias: "server",
      remoteStableSessionId: bob.id,
    },
  });
  expect(rosterText(rows, ann.id)).toContain("remote:SERVER (text conversations)");
});

test("a snapshot is followed by numbered deltas, and changes close together share one", async () => {
  const { laptop, server, ann, bob, relay } = await linkedPair();
  const events: string[] = [];
  ann.client.watchRoster(({ type }) => events.push(type));
  const bea = await server.join("bea");
  await server.pass(ROSTER_MS);
  for (const name of ["b1", "b2", "b3"]) await bob.publish({ name });
  await server.pass(ROSTER_MS);
  await bea.quit();
  await server.pass(ROSTER_MS);
  expect(await names(laptop, ann)).toEqual(["ann", "b3"]);
  expect(events).toEqual(["session_joined", "presence_update", "session_left"]);
  const frames = relay.lines[1].heard.filter(({ type }) => type.startsWith("peer_roster"));
  expect(frames.map(({ type, sequence }) => `${type.slice(12)} ${sequence}`)).toEqual([
    "snapshot 1",
    "delta 2",
    "delta 3",
    "delta 4",
  ]);
});

test("a gap brings a fresh snapshot", async () => {
  const { laptop, server, ann, bob, relay } = await linkedPair();
  relay.drop("peer_roster_delta");
  await bob.quit();
  await server.pass(ROSTER_MS);
  relay.drop("nothing");
  await server.join("bea");
  await server.pass(2 * ROSTER_MS);
  expect(relay.frames("peer_roster_resync")).toHaveLength(1);
  expect(await names(laptop, ann)).toEqual(["ann", "bea"]);
});

test("a sender that the gap hid is refused, and the link stays", async () => {
  const { peer, send } = await scriptedPeer();
  const result = await peer.say(delta(3, []), send({ from: { scope: "rogue", id: "new", endpoint: "p1" } }));
  expect(result).toMatchObject({ outcome: "E_NOT_CONNECTED" });
  expect(peer.isClosed).toBe(false);
});

test("another epoch or an old number cannot roll the roster back", async () => {
  const { laptop, ann, peer } = await scriptedPeer();
  await peer.say(
    delta(2, [row("fay")]),
    { type: "peer_roster_snapshot", epoch: "e1", sequence: 1, rows: [] },
    { type: "peer_roster_snapshot", epoch: "e0", sequence: 9, rows: [] },
    delta(2, [row("repeated")]),
    delta(3, [row("stale")], "e0"),
  );
  expect(await names(laptop, ann)).toEqual(["amy", "ann", "eve", "fay"]);
});

test("a lost link takes its own sessions away at once, and nothing is passed on a second hop", async () => {
  const { laptop, server, ann, bob, relay } = await linkedPair();
  const cloud = new Machine("cloud", laptop.clock);
  const cat = await cloud.join("cat");
  await server.join("bea");
  await link(cloud, laptop);
  expect(await names(laptop, ann)).toEqual(["ann", "bea", "bob", "cat"]);
  expect(await names(server, bob)).toEqual(["ann", "bea", "bob"]);
  expect(await names(cloud, cat)).toEqual(["ann", "cat"]);
  const { id } = (await list(laptop, ann)).find(({ name }) => name === "cat");
  expect(await bob.send(id)).toMatchObject({ delivery: "failed", reason: expect.stringContaining("second hop") });

  const sizes: number[] = [];
  const { roster, registry } = laptop.broker.core.scope(null);
  roster.onChange.listen(() => sizes.push(registry.size));
  relay.cut();
  expect(await laptop.pass().then(() => names(laptop, ann))).toEqual(["ann", "cat"]);
  expect(sizes).toEqual([2, 2]);
});

test("a subagent crosses only once it is advertised, and sees nothing remote until then", async () => {
  const { laptop, server, ann, bob, relay } = await linkedPair();
  const kid = await server.join(child("kid", bob.id));
  await server.join({ name: "command", identity: { role: "transient" } });
  await server.pass(ROSTER_MS);
  expect(JSON.stringify(relay.frames())).not.toMatch(/kid|command/);
  expect(await names(server, kid)).toEqual(["bob", "kid"]);
  expect(await kid.send("ann")).toMatchObject({ code: "E_TARGET_NOT_FOUND" });

  await server.finish(kid.client.request("advertise", { name: "tester" }));
  await server.pass(ROSTER_MS);
  expect(await names(laptop, ann)).toEqual(["ann", "bob", "tester"]);
  expect(await kid.send("ann")).toMatchObject({ delivery: "delivered" });
  kid.pipe.cut();
  await server.pass(2000);
  expect(await names(laptop, ann)).toEqual(["ann", "bob"]);
});

test("each bound scope meets its own counterpart, and no other scope takes part", async () => {
  const laptop = new Machine("laptop");
  const server = new Machine("server", laptop.clock);
  const inScope = (scope: string, name: string) => ({ name, id: "same-id", config: { scope } });
  const here = await laptop.joinAll(inScope("a", "a1"), inScope("b", "b1"), inScope("c", "c1"));
  const there = await server.joinAll(inScope("x", "x1"), inScope("y", "y1"), inScope("c", "c2"));
  await link(laptop, server, {
    scopes: [
      ["a", "x"],
      ["b", "y"],
    ],
  });
  const seen = [];
  for (const peer of here) seen.push(await names(laptop, peer));
  expect(seen).toEqual([["a1", "x1"], ["b1", "y1"], ["c1"]]);
  expect(await here[0].send("y1")).toMatchObject({ code: "E_TARGET_NOT_FOUND" });
  await here[1].send("y1");
  expect(there.map(({ texts }) => texts)).toEqual([[], ["hello"], []]);
});

test("imported sessions are never stored", async () => {
  const { laptop, ann } = await linkedPair();
  await ann.send("bob");
  await laptop.pass(61_000);
  await laptop.restartBroker();
  expect((await laptop.finish(ann.client.request("overview", {}))).map(({ name }) => name)).toEqual(["ann"]);
  expect(await ann.send("bob")).toMatchObject({ code: "E_TARGET_NOT_FOUND" });
});
