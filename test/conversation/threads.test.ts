import { expect, test } from "vitest";
import { World } from "../support/memory/world.ts";

const ask = { kind: "ask" } as const;

test("a threaded send does not complete an ask, and a clarifying ask leaves the first open", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  const { messageId: replyTo } = await a.send("b", "ship it?", ask);
  await b.send("a", "looking", { replyTo });
  await b.send("a", "which one?", { ...ask, replyTo });
  await a.reply("the new one");
  expect(a.conversation.asks.open).toMatchObject([{ messageId: replyTo }]);
  await b.reply("yes");
  expect(a.mail.at(-1)?.message).toMatchObject({ kind: "answer", replyTo, content: { text: "yes" } });
  expect(a.conversation.asks.open).toEqual([]);
});

test("a reply to a note is a threaded note, even while its sender has an older question open", async () => {
  const [a, b] = await new World().joinAll("a", { name: "b", config: { inboundTrigger: "never" } });
  await a.send("b", "why?", ask);
  b.endRun();
  const { messageId } = await a.send("b", "by the way");
  await b.reply("thanks");
  expect(a.mail.filter(({ local }) => !local)).toMatchObject([{ message: { kind: "note", replyTo: messageId } }]);
  expect(b.conversation.pending).toHaveLength(1);
});

test("a bare reply means the question of this run, and otherwise the sole pending one", async () => {
  const [a, b, c] = await new World().joinAll("a", { name: "b", config: { inboundTrigger: "never" } }, "c");
  await a.send("b", "old", ask);
  b.endRun();
  await c.send("b", "new", ask);
  expect((await b.reply("first")).recipient?.name).toBe("c");
  expect((await b.reply("second")).recipient?.name).toBe("a");
  expect(() => b.reply("third")).toThrow("no message to reply to");
});

test("an ambiguous reply lists its candidates, and to or replyTo picks one", async () => {
  const [a, b, c] = await new World().joinAll("a", "b", "c");
  const fromA = await a.send("b", "red?", ask);
  const fromC = await c.send("b", "a note");
  expect(() => b.reply("yes")).toThrow(new RegExp(`${fromA.messageId}.*"a".*red\\?[^]*${fromC.messageId}.*"c"`));
  expect(() => b.reply("yes", { to: "c", replyTo: fromA.messageId })).toThrow('is from "a"');
  expect(() => b.reply("yes", { to: "d" })).toThrow('no message from "d"');
  expect(() => b.reply("yes", { replyTo: fromA.messageId?.slice(0, 8) })).toThrow("is not the ID");
  expect((await b.reply("yes", { to: "A" })).recipient?.id).toBe(a.id);
});

test("consulting a colleague does not change what a bare reply means", async () => {
  const world = new World();
  const [a, b, c] = await world.joinAll("a", "b", "c");
  await a.send("b", "why?", ask);
  const consulting = b.ask("c");
  await world.pass();
  await c.reply("because");
  await consulting;
  expect((await b.reply("c says because")).recipient?.id).toBe(a.id);
});

test("a thread cannot be joined by a stranger or carried to one", async () => {
  const [a, b, c] = await new World().joinAll("a", "b", "c");
  const { messageId: replyTo } = await a.send("b", "why?", ask);
  expect((await c.send("a", "me", { kind: "answer", replyTo })).code).toBe("E_REPLY_TARGET");
  expect((await b.send("c", "psst", { replyTo })).code).toBe("E_REPLY_TARGET");
  expect([a.mail, c.mail]).toEqual([[], []]);
});

test("a thread outlives the broker but not an hour, and its message stays readable", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  const { messageId: replyTo = "" } = await a.send("b");
  world.broker.kill();
  expect((await b.reply("soon", { replyTo })).delivery).toBe("delivered");
  world.clock.epoch += 3_600_000;
  await world.pass(60_000);
  expect(await b.reply("late", { replyTo })).toMatchObject({
    code: "E_REPLY_TARGET",
    reason: expect.stringContaining("without replyTo"),
  });
  expect(b.conversation.history.tracker.get(replyTo)).toBeDefined();
});

test("superseding removes queued mail, and closes a question that was shown", async () => {
  const [a, b, c] = await new World().joinAll("a", "b", "c");
  const shown = await a.send("b", "old?", ask);
  expect((await a.send("c", "new?", { supersedes: shown.messageId })).code).toBe("E_SUPERSEDE_TARGET");
  const replacement = await a.send("b", "new?", { ...ask, supersedes: shown.messageId, retryOf: "earlier" });
  expect(b.conversation.pending).toMatchObject([
    { message: { id: replacement.messageId, supersedes: shown.messageId, retryOf: "earlier" } },
  ]);
  expect(a.conversation.asks.open).toMatchObject([{ messageId: replacement.messageId }]);
  expect(b.texts).toEqual(["old?", "new?"]);

  await c.quit();
  await a.send("c", "second", { supersedes: (await a.send("c", "first")).messageId });
  expect((await c.resume()).texts).toEqual(["second"]);
});

test("cancel tells removal, known nondelivery, withdrawal and the unknown apart", async () => {
  const world = new World();
  const [a, b, c] = await world.joinAll("a", "b", "c");
  const cancel = async ({ messageId = "" }, by = a) => {
    const { cancellation, code } = await world.finish(by.conversation.cancel(messageId));
    return cancellation ?? code;
  };
  await c.quit();
  expect(await cancel(await a.send("c"))).toBe("removed_from_mailbox");
  expect((await c.resume()).mail).toEqual([]);
  expect(await cancel(await a.send("nobody"))).toBe("not_delivered");

  const delivered = await a.send("b");
  expect(await cancel(delivered, b)).toBe("E_MESSAGE_NOT_FOUND");
  expect(await cancel({ messageId: delivered.messageId?.slice(0, 11) })).toBe("E_MESSAGE_NOT_FOUND");
  expect([await cancel(delivered), await cancel(delivered)]).toEqual(["withdrawal_requested", "withdrawal_requested"]);
  expect(b.mail.map(({ message }) => message.kind)).toEqual(["note", "withdrawal"]);

  const forgotten = await a.send("b");
  world.clock.epoch += 2 * 3_600_000;
  await world.pass(60_000);
  expect(await cancel(forgotten)).toBe("unknown");
});

test("mail that was once offered is never called removed, even by a new broker", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  b.freeze();
  const { messageId = "" } = await a.send("b");
  b.kill();
  world.broker.kill();
  expect((await world.finish(a.conversation.cancel(messageId))).cancellation).toBe("withdrawal_requested");
});

test("cancelling an answer that is still queued makes its question pending again", async () => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  await a.send("b", "why?", ask);
  await a.quit();
  await world.finish(b.conversation.cancel((await b.reply("wrong")).messageId as string));
  await b.reply("right");
  expect((await a.resume()).mail).toMatchObject([{ message: { kind: "answer", content: { text: "right" } } }]);
});

test.each([
  ["was removed", 1],
  ["had left", 0],
])("an answer that %s when it was cancelled leaves %i questions pending, even after a kill", async (fate, pending) => {
  const world = new World();
  const [a, b] = await world.joinAll("a", "b");
  await a.send("b", "why?", ask);
  await a.quit();
  const { messageId = "" } = await b.reply("wrong");
  if (fate === "had left") await a.resume();
  // The broker carries the cancel out, and its result is never heard.
  else b.freeze();
  void b.conversation.cancel(messageId);
  await world.pass(1);
  b.kill();
  expect((await b.resume()).conversation.pending).toHaveLength(pending);
});
