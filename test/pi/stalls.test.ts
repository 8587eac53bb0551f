/** Whatever the asked session does, the asker's model hears of it. */
import { expect, test } from "vitest";
import { after, Gate, hold, parley, until, useSandbox } from "../support/index.ts";
import { piAndPeer, timesShown } from "../support/pair.ts";

const ASK = { action: "ask", to: "b", message: "Which port?" };

test("an asker's model is told why a question stopped, and never the provider's own words", async () => {
  const [a, b] = await (await useSandbox()).online("a", "b");
  const stalled = async () => {
    const result = await a.call(ASK);
    await a.call({ action: "cancel", messageId: result.details.messageId });
    await b.model.read(`withdrew its message ${result.details.messageId}`);
    await b.idle();
    return result.text;
  };
  for (const status of [401, 429]) {
    b.model.script({ error: "secret key sk-123", status });
    expect(await stalled()).toContain("its model provider failed");
  }
  expect(await stalled()).toContain("it was reminded, and stopped");
  b.model.script(parley({ action: "send", to: "a", message: "Port 8443." }));
  expect(await stalled()).toMatch(/> Port 8443\.\n.*sent a note/);
  const gate = new Gate();
  b.model.script(hold(gate));
  void gate.reached().then(() => b.abort());
  expect(await stalled()).toContain("Esc");

  await a.call({ ...ASK, blocking: false });
  await a.model.read("about your question");
  await a.prompt("Anything else?");
  const { text } = a.model.requests.at(-1) ?? { text: "" };
  expect([text.match(/about your question/g)?.length, text.includes("sk-123")]).toEqual([1, false]);
  expect(timesShown(a.model.requests.at(-1), "Port 8443.")).toBe(1);
});

test("a session with no parley tool is not reminded, and its asker is told", async () => {
  const sandbox = await useSandbox();
  const [[a], b] = await Promise.all([sandbox.online("a"), sandbox.pi({ name: "b", args: ["--tools", "read"] })]);
  await until(async () => (await a.call({ action: "list" })).text.includes('"b"'));
  expect([(await a.call(ASK)).details.cause, b.model.requests.length]).toEqual(["no_tool", 1]);
});

test.each(["before", "after"])(
  "a session killed %s its model had the question takes it up when resumed",
  async (when) => {
    const { sandbox, pi, peer } = await piAndPeer();
    const gate = new Gate();
    pi.model.script(when === "before" ? after(gate) : hold(gate));
    await peer.send("pi", "Which port?", { kind: "ask" });
    await gate.reached();
    await pi.kill();
    const resumed = await sandbox.pi({
      session: pi.sessionFile,
      script: [parley({ action: "reply", message: "8443" })],
    });
    expect((await peer.received("8443")).message.kind).toBe("answer");
    expect(timesShown(resumed.model.requests[0], "Which port?")).toBe(1);
  },
);

test.each(["prompt", "steer"])("a wait gives way to the person's %s, and the question stays open", async (type) => {
  const { pi, peer } = await piAndPeer();
  const asking = pi.callTools([parley({ action: "ask", to: "peer", message: "Which port?" })]);
  await peer.received("Which port?");
  await pi.rpc(type, { message: "Never mind the wait.", streamingBehavior: "steer" });
  expect((await asking)[0].text).toMatch(/gave way to a message from your user.*stays open/);
  await pi.model.read("Never mind the wait.");
  await peer.reply("Which port?", "8443");
  await pi.model.read("> 8443");
});

test("a session that delegates is not reminded, and answers when its colleague has", async () => {
  const { pi, peer, sandbox } = await piAndPeer();
  const [c] = await sandbox.online("c");
  const gate = new Gate();
  c.model.script(after(gate, parley({ action: "reply", message: "8443" })));
  const { messageId: replyTo } = await peer.send("pi", "Which port?", { kind: "ask", urgency: "quiet" });
  await pi.callTools([
    parley({ action: "send", replyTo, message: "Asking c." }),
    parley({ action: "ask", to: "c", message: "Do you know?", blocking: false }),
  ]);
  await until(() => peer.conversation.asks.open[0]?.waitingOn?.[0] === "c");
  pi.model.when("> 8443", parley({ action: "reply", replyTo, message: "It is 8443." }));
  gate.open();
  await peer.received("It is 8443.");
  expect(pi.model.requests.at(-1)?.text).not.toContain("has no answer");
});

test.each(["tree", "compact"] as const)("an open question is stated again after %s", async (move) => {
  const { pi, peer } = await piAndPeer({ config: { inboundTrigger: "never" } });
  await pi.prompt("Before the question.");
  const [{ entryId }] = (await pi.rpc("get_fork_messages")).messages.slice(-1);
  await peer.send("pi", "Which port?", { kind: "ask" });
  await pi.received("Which port?");
  for (const prompt of ["Read it.", "And more."]) await pi.prompt(prompt);
  await (move === "tree" ? pi.tree(entryId) : pi.compact());
  await pi.prompt("Anything?");
  expect(pi.model.requests.at(-1)?.text).toMatch(/is still open, and is no longer in your context.*\n> Which port\?/);
  expect(timesShown(pi.model.requests.at(-1), "Which port?")).toBe(1);
});

test("after /new the terminal keeps its alias and its open question, which the old session no longer owes", async () => {
  const { pi, peer } = await piAndPeer({ config: { inboundTrigger: "never" } });
  const original = pi.sessionFile as string;
  await pi.prompt("/alias builder");
  await peer.sees("builder");
  await peer.send("builder", "Which port?", { kind: "ask" });
  await pi.received("Which port?");
  await pi.prompt("Read it.");
  await pi.newSession();
  await pi.event(({ message }) => String(message).includes('keeps the name "builder"'));
  await peer.sees("builder", { id: pi.sessionId });
  await until(() => peer.conversation.asks.open[0]?.cause === "new_session");
  await pi.call({ action: "reply", message: "8443" });
  expect(timesShown(pi.model.requests.at(-1), "Which port?")).toBe(1);
  expect((await peer.received("8443")).message.kind).toBe("answer");
  await pi.resume(original);
  await until(async () => (await pi.call({ action: "pending" })).text.includes("You owe no answers"));
});
