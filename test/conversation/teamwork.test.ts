import { expect, test } from "vitest";
import { World } from "../support/memory/world.ts";

test("a group ask gives each answer first, then the reason for each absence, and a late answer comes as mail", async () => {
  const world = new World();
  const [a, quick, failing, slow] = await world.joinAll("a", "quick", { name: "failing", rests: true }, "slow");
  const asking = a.beginCall({
    action: "ask",
    targets: ["nobody", "slow", "failing", "quick"],
    message: "ready?",
    timeout: 5,
  });
  await world.pass(20);
  failing.endRun("failed");
  await quick.reply("yes");
  const { text, details } = await world.finish(asking, 5000);
  expect(text).toMatch(
    /^Answered by 1 of 4\.\n.*from peer "quick".*\n> yes\n- Not sent to "nobody".*\n- No answer came from "slow".*\n- "failing".*provider failed/,
  );
  expect(details).toMatchObject({
    answeredCount: 1,
    outcomes: [{}, { waitEnd: "timeout" }, { waitEnd: "stalled" }, {}],
  });
  await slow.reply("at last");
  expect(a.texts).toEqual(["yes", "at last"]);
});

test("a group wait gives way as a whole when one of the group waits on the asker", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b", "c");
  const asking = a.beginCall({ action: "ask", targets: ["b", "c"], message: "ready?" });
  await world.pass(20);
  void b.ask("a", "for what?");
  expect((await world.finish(asking, 0)).details.outcomes).toMatchObject([{ waitEnd: "ring" }, { waitEnd: "ring" }]);
});

test("wait returns when a session has dealt with its mail, even straight after the send", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", { name: "b", rests: true });
  await a.send("b", "build it");
  let result: string | undefined;
  void a.beginCall({ action: "wait", to: "b" }).then(({ text }) => (result ??= text));
  await world.pass(5000);
  expect(result).toBeUndefined();
  b.endRun();
  await world.pass(20);
  expect(result).toBe('"b" is idle.');
});

test("a wait that does not block gives one notice, also across a restart", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", { name: "b", rests: true });
  await a.send("b", "build it");
  await a.call({ action: "wait", to: "b", blocking: false });
  a.kill();
  const resumed = await a.resume();
  await b.quit();
  world.broker.kill();
  await world.pass(60_000);
  expect(resumed.texts).toEqual(['"b" has left.']);
});

test("wait with messageId returns the answer, whether it comes later or has come unseen", async () => {
  const world = new World();
  const [a, b] = await world.joinAll({ name: "a", shows: false }, "b");
  const ask = async () => (await a.send("b", "why?", { kind: "ask" })).messageId;
  const waiting = a.beginCall({ action: "wait", messageId: await ask() });
  await b.reply("later");
  expect((await world.finish(waiting)).text).toContain("> later");
  const messageId = await ask();
  await b.reply("sooner");
  expect((await a.call({ action: "wait", messageId })).text).toContain("> sooner");
  expect((await a.call({ action: "wait", messageId })).text).toContain("no longer open");
  expect(a.conversation.inbox.waiting).toEqual([]);
});

test("a wait for a session that asks the waiter is not a deadlock", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", { name: "b", rests: true });
  await a.send("b", "build it");
  const waiting = a.beginCall({ action: "wait", to: "b" });
  await world.pass(20);
  void b.ask("a", "which branch?");
  expect((await world.finish(waiting, 0)).text).toContain("waiting on each other");
});

test("done ends a turn only when the message was accepted and nothing is left to read", async () => {
  const [a, b] = await new World().joinAll({ name: "a", shows: false }, "b");
  const ends = async (args: object) =>
    (await a.call({ action: "send", to: "b", message: "hi", done: true, ...args })).endsTurn;
  expect(await ends({})).toBe(true);
  expect(await ends({ action: "ask", blocking: false })).toBe(true);
  expect(await ends({ to: "nobody" })).toBe(false);
  expect(await ends({ action: "ask", timeout: 1 })).toBe(false);
  expect(await ends({ urgency: "interrupt", to: undefined, targets: ["b", "nobody"] })).toBe(false);
  await b.send("a", "one more thing");
  expect(await ends({})).toBe(false);
});

test("calls that run side by side never call an answered question pending", async () => {
  const world = new World();
  const [a, b] = await world.joinAll({ name: "a", shows: false }, "b");
  const asking = Promise.all(["1", "2", "3"].map((message) => a.tool.call({ action: "ask", to: "b", message })));
  await world.pass();
  const replying = b.mail.map(({ message }) => b.beginCall({ action: "reply", replyTo: message.id, message: "yes" }));
  const results = [...(await world.finish(Promise.all(replying))), ...(await asking)];
  expect(results.map(({ text }) => text).join()).not.toContain("Pending");
});

test("a compaction is mentioned once, however many messages or receipts carry its notice", async () => {
  const world = new World();
  const [a, b] = await world.joinAll({ name: "a", rests: true }, "b");
  await a.send("b");
  await b.send("a");
  await world.pass(20);
  a.endRun();
  b.conversation.compacted("event");
  await world.pass(20);
  const three = (peer: typeof a, to: string) =>
    world.finish(Promise.all(["1", "2", "3"].map((message) => peer.beginCall({ action: "send", to, message }))));
  const receipts = (await three(a, "b")).map(({ text }) => text).join();
  b.conversation.compacted("another");
  await three(b, "a");
  await world.pass(20);
  for (const text of [receipts, a.host.batches.at(-1)?.text]) expect(text?.match(/has compacted/g)).toHaveLength(1);
});
