import { expect, test } from "vitest";
import { parley, until } from "../support/index.ts";
import { piAndPeer, timesShown } from "../support/pair.ts";

const ask = (message: string) => parley({ action: "ask", to: "peer", message });

test("three asks in one turn, answered in reverse across a broker kill, each get their own answer, once", async () => {
  const { sandbox, pi, peer } = await piAndPeer();
  const asking = pi.callTools(["q1", "q2", "q3"].map(ask));
  await peer.received("q3");
  await pi.event(
    ({ type, partialResult }) => type === "tool_execution_update" && partialResult.details.ask.state === "shown",
  );
  await sandbox.killBroker();
  for (const number of [3, 2, 1]) await peer.reply(`q${number}`, `a${number}`);
  expect((await asking).map(({ text }) => text.match(/^> .*/gm))).toEqual([["> a1"], ["> a2"], ["> a3"]]);
  await until(async () => (await peer.heldFor("pi")) === 0);
  await pi.idle();
  await pi.reload();
  expect((await pi.call({ action: "status" })).details.outstandingAsks).toEqual([]);
  expect(timesShown(pi.model.requests.at(-1), "a1")).toBe(1);
});

test("in a ring, the session that waited first is shown the question that it owes", async () => {
  const { pi, peer } = await piAndPeer();
  pi.model.script(ask("mine"), parley({ action: "reply", message: "yours first" }));
  await pi.begin("Ask.");
  await peer.received("mine");
  expect((await peer.ask("pi", "theirs")).wait).toMatchObject({
    answer: { message: { content: { text: "yours first" } } },
  });
  expect(pi.model.requests[1]?.news).toMatch(
    /waiting on each other.*Reply to its question (\w+)[\s\S]*question \1[\s\S]*> theirs/,
  );
  await peer.reply("mine", "at last");
  await pi.model.saw("> at last");
});

test("a model that answers in plain text is reminded once, even across a reload", async () => {
  const { pi, peer } = await piAndPeer();
  const states: unknown[] = [];
  const asking = peer.ask("pi", "Which port?", { patient: true, onAskChange: ({ state }) => states.push(state) });
  await until(() => states.includes("unanswered"));
  expect(pi.model.requests.map(({ news }) => news)).toEqual([
    expect.stringContaining("> Which port?"),
    expect.stringContaining("has no answer"),
  ]);
  expect(states).toContain("reminded");

  await pi.reload();
  await pi.prompt("Still not answering.");
  await pi.call({ action: "reply", message: "8443" });
  expect((await asking).wait?.end).toBe("answered");
  expect(pi.mail()).toHaveLength(2);
});

test("an asker hears promptly when the asked session quits", async () => {
  const { pi, peer } = await piAndPeer();
  const asking = peer.ask("pi", "Which port?", { patient: true });
  await pi.received("Which port?");
  await pi.quit();
  expect((await asking).wait?.end).toBe("away");
});

test("a timeout leaves the question open, and an abort withdraws it", async () => {
  const { pi, peer } = await piAndPeer({ env: { PI_PARLEY_ASK_TIMEOUT_MS: "3000" } });
  const timedOut = await pi.call(ask("slow").args);
  expect(timedOut).toMatchObject({ isError: true, text: expect.stringContaining("stays open") });

  const aborted = pi.callTools([ask("never mind")]);
  await peer.received("never mind");
  await pi.abort();
  expect((await aborted)[0]?.details.cancellation).toBe("withdrawal_requested");
  expect(peer.conversation.pending).toMatchObject([{ message: { id: timedOut.details.messageId } }]);
  await peer.reply("slow", "late");
  await pi.model.saw("> late");
});

test("a withdrawal and a supersession are shown beside the messages that they end", async () => {
  const { pi, peer } = await piAndPeer({ config: { inboundTrigger: "never" } });
  const first = await peer.send("pi", "old plan?", { kind: "ask" });
  const second = await peer.send("pi", "new plan?", { kind: "ask", supersedes: first.messageId });
  await peer.conversation.cancel(second.messageId as string);
  await pi.received("withdrew");
  expect((await pi.call({ action: "pending" })).text).toContain("You owe no answers");
  expect(pi.model.requests[0]?.text).toMatch(
    new RegExp(`> old plan[^]*replaces ${first.messageId}[^]*> new plan[^]*withdrew its message ${second.messageId}`),
  );
});
