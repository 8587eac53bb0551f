import { expect, test } from "vitest";
import type { ToolArguments } from "../../conversation/tool/definition.ts";
import type { Incoming } from "../../types.ts";
import { type Peer, World } from "../support/memory/world.ts";

test.each([
  ["always", { note: true, quiet: false, ask: true, threaded: true, answer: true }],
  ["replies", { note: false, quiet: false, ask: false, threaded: true, answer: true }],
  ["never", { note: false, quiet: false, ask: false, threaded: false, answer: true }],
] as const)("inboundTrigger %s decides what wakes, and everything is shown", async (inboundTrigger, expected) => {
  const [a, b] = await new World().joinAll({ name: "a", config: { inboundTrigger } }, "b");
  const { messageId: replyTo } = await a.send("b", "why?", { kind: "ask" });
  const seen: Record<string, boolean> = {};
  for (const [name, more] of Object.entries({
    note: {},
    quiet: { urgency: "quiet" },
    ask: { kind: "ask" },
    threaded: { replyTo },
    answer: { kind: "answer", replyTo },
  } as const)) {
    await b.send("a", name, more);
    seen[name] = a.conversation.wakePolicy.wakesFor(a.mail.at(-1) as Incoming);
  }
  expect(seen).toEqual(expected);
  expect(a.mail).toHaveLength(5);
});

const wakes = (peer: Peer) => peer.host.batches.filter(({ how }) => how === "wake").length;

/** Starts a team whose members, whenever they are woken, make the calls that `act` gives. Returns once it is at rest. */
async function play(size: number, act: (index: number, peer: Peer) => ToolArguments[], config = {}, most = 1000) {
  const world = new World();
  const peers = await world.joinAll(
    ...Array.from({ length: size }, (_, index) => ({ name: `p${index}`, rests: true, config })),
  );
  const run = async (peer: Peer) => {
    peer.host.respond("unfinished");
    peer.conversation.hostChanged();
    for (const call of act(peers.indexOf(peer), peer)) await peer.call(call);
    peer.endRun();
  };
  await run(peers[0]);
  let runs = 0;
  for (; runs < most; runs++) {
    await world.pass(20);
    const running = peers.filter(({ host }) => host.now.phase === "running");
    if (running.length === 0) break;
    await run(running[runs % running.length]);
  }
  return { peers, runs, world };
}

const note = (index: number): ToolArguments => ({ action: "send", to: `p${index}`, message: "thanks" });

test.each([8, 2])(
  "with courtesyLimit %i a pair wakes that often each, and the person and the sender are told",
  async (courtesyLimit) => {
    const { peers, world } = await play(2, (index) => [note(1 - index)], { courtesyLimit });
    const [a, b] = peers;
    expect(peers.map(wakes)).toEqual([courtesyLimit, courtesyLimit]);
    expect([b.host.batches.at(-1)?.how, b.host.notices]).toEqual(["quiet", [expect.stringContaining('"p0"')]]);
    expect((await a.call(note(1))).text).toContain("no longer wakes");
    expect((await a.send("p1", "hi", { provenance: { type: "person" } })).resting).toBeUndefined();
    a.conversation.personSpoke();
    await world.pass(20);
    expect((await a.call(note(1))).details.resting).toBeUndefined();
  },
);

test("a ring, and a team that answers each broadcast with another, come to rest", async () => {
  expect((await play(3, (index) => [note((index + 1) % 3)])).runs).toBe(16);
  expect((await play(4, () => [{ action: "broadcast", message: "thanks" }])).runs).toBeLessThan(80);
});

test("a lead that only hands out tasks to working colleagues is never stopped, nor is a pair with no limit", async () => {
  const team = await play(
    3,
    (index, peer) => {
      if (index > 0) peer.conversation.worked();
      return index === 0 ? [note(1), note(2)] : [note(0)];
    },
    {},
    200,
  );
  expect([team.runs, (await play(2, (index) => [note(1 - index)], { courtesyLimit: 0 }, 200)).runs]).toEqual([
    200, 200,
  ]);
});

test("nothing but questions and answers goes on far longer, and then comes to rest", async () => {
  const { runs, peers } = await play(2, (index, { conversation }) =>
    index === 0
      ? [{ action: "ask", to: "p1", message: "and then?", blocking: false }]
      : conversation.pending.map(({ message }) => ({ action: "reply", replyTo: message.id, message: "and so on" })),
  );
  expect(runs).toBeGreaterThanOrEqual(200);
  expect(runs).toBeLessThan(210);
  expect(peers[1].host.notices).toEqual([expect.stringContaining("questions no longer start a turn")]);
});

test.each([
  ["a person", { provenance: { type: "person" } }, false, "always", true],
  ["a script", { provenance: { type: "script" } }, false, "always", true],
  ["a model whose question it has", {}, true, "always", true],
  ["any other model", {}, false, "always", false],
  ["a relay", { provenance: { type: "relay" } }, true, "always", false],
  ["a script, where mail may not wake", { provenance: { type: "script" } }, false, "never", false],
] as const)("an interrupt from %s", async (_who, more, hasAsked, inboundTrigger, interrupts) => {
  const world = new World();
  const [a, b] = await world.joinAll("a", { name: "b", shows: false, config: { inboundTrigger } });
  if (hasAsked) await a.send("b", "work", { kind: "ask" });
  b.show();
  const { interrupted = false } = await a.send("b", "stop", { urgency: "interrupt", ...more });
  await world.pass(20);
  b.show();
  expect([interrupted, b.host.interrupts, b.texts.at(-1)]).toEqual([interrupts, Number(interrupts), "stop"]);
});

test("a model that asks again after every stall, in one run, has its turn ended", async () => {
  const world = new World();
  const [a, b] = await world.joinAll({ name: "a", config: { courtesyLimit: 1 } }, { name: "b", rests: true });
  let asked = 0;
  for (let endsTurn = false; !endsTurn && asked < 100; asked++) {
    const asking = a.beginCall({ action: "ask", to: "b", message: "why?" });
    await world.pass(20);
    b.endRun("failed");
    ({ endsTurn } = await world.finish(asking));
  }
  expect([asked, a.host.notices]).toEqual([27, [expect.stringContaining("its turn was ended")]]);
});

test("taking back quiet mail wakes nobody", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", { name: "b", rests: true });
  const { messageId } = await a.send("b", "for your information", { urgency: "quiet" });
  await world.pass(20);
  await a.call({ action: "cancel", messageId });
  await world.pass(20);
  expect(b.host.batches.map(({ how }) => how)).toEqual(["quiet", "quiet"]);
});
