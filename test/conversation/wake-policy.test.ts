import { expect, test } from "vitest";
import { footerText } from "../../extension/terminal/footer.ts";
import type { Incoming } from "../../types.ts";
import { type Peer, World } from "../support/memory/world.ts";

const wakes = (peer: Peer) => peer.conversation.inbox.wakesFor(peer.mail.at(-1) as Incoming);

test.each([
  ["always", { note: true, ask: true, threaded: true, answer: true }],
  ["replies", { note: false, ask: false, threaded: true, answer: true }],
  ["never", { note: false, ask: false, threaded: false, answer: true }],
] as const)("inboundTrigger %s decides what wakes, and everything is shown", async (inboundTrigger, expected) => {
  const [a, b] = await new World().joinAll({ name: "a", config: { inboundTrigger } }, "b");
  const { messageId: replyTo } = await a.send("b", "why?", { kind: "ask" });
  const seen: Record<string, boolean> = {};
  for (const [name, more] of Object.entries({
    note: {},
    ask: { kind: "ask" },
    threaded: { replyTo },
    answer: { kind: "answer", replyTo },
  } as const)) {
    await b.send("a", name, more);
    seen[name] = wakes(a);
  }
  expect(seen).toEqual(expected);
  expect(a.mail).toHaveLength(4);
});

async function courtesy(from: Peer, to: Peer, duringRun = () => {}) {
  await from.send(to.id, "thanks");
  to.conversation.wakePolicy.promptedBy(to.mail.slice(-1));
  duringRun();
  await to.send(from.id, "you are welcome");
  return to.conversation.runEnded({ finished: true });
}

test("after 8 runs of courtesies that peer's notes stop waking, and the sender is told", async () => {
  const [a, b, c] = await new World().joinAll("a", "b", "c");
  for (let run = 1; run < 8; run++) expect(await courtesy(a, b)).toBeUndefined();
  expect(await courtesy(a, b)).toMatchObject({ name: "a" });
  expect(await a.send("b")).toMatchObject({ delivery: "delivered", resting: true });
  expect(wakes(b)).toBe(false);
  expect(footerText(b.conversation, true)).toBe("parley: not waking for a");
  for (const [sender, more] of [
    [a, { kind: "ask" }],
    [a, { provenance: { type: "person" } }],
    [c, {}],
  ] as const) {
    expect((await sender.send("b", "hi", more)).resting).toBeUndefined();
    expect(wakes(b)).toBe(true);
  }
  b.conversation.wakePolicy.worked();
  await a.send("b");
  expect(wakes(b)).toBe(true);
});

test("real work breaks the row, and courtesyLimit sets its length", async () => {
  const [a, b, free] = await new World().joinAll(
    "a",
    { name: "b", config: { courtesyLimit: 2 } },
    { name: "free", config: { courtesyLimit: 0 } },
  );
  await courtesy(a, b);
  await courtesy(a, b, () => b.conversation.wakePolicy.worked());
  expect([await courtesy(a, b), await courtesy(a, b)]).toMatchObject([undefined, { name: "a" }]);
  for (let run = 0; run < 10; run++) expect(await courtesy(a, free)).toBeUndefined();
});
