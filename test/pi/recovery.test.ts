import { expect, test } from "vitest";
import { Caller } from "../support/client.ts";
import { after, Gate, hold, parley, until, useSandbox } from "../support/index.ts";
import { piAndPeer, timesShown } from "../support/pair.ts";

const QUIET = { config: { inboundTrigger: "never" } };

test("a killed Pi resumes with its questions, its retained text, and a backlog in one request", async () => {
  const { sandbox, pi, peer } = await piAndPeer(QUIET);
  const { messageId } = await peer.send("pi", "owed", { kind: "ask" });
  await pi.received("owed");
  void pi.callTools([parley({ action: "ask", to: "peer", message: "awaited" })]);
  await peer.received("awaited");
  await until(() => pi.entries().some(({ customType }) => customType === "parley_outcome"));
  await pi.kill();
  await until(async () => (await peer.list()).length === 1);
  await Promise.all(Array.from({ length: 300 }, (_, index) => peer.send("pi", `backlog ${index}.`)));
  await peer.reply("awaited", "the answer");
  await sandbox.killBroker();

  const resumed = await sandbox.pi({ session: pi.sessionFile });
  const { news } = await resumed.model.saw("> the answer");
  await resumed.idle();
  expect(news.match(/backlog \d+/g)).toEqual(Array.from({ length: 300 }, (_, index) => `backlog ${index}`));
  expect(resumed.model.requests).toHaveLength(1);
  expect((await resumed.call({ action: "read", messageId })).text).toContain("> owed");
  expect((await resumed.call({ action: "reply", message: "paid" })).details).toMatchObject({
    delivery: "delivered",
    replyTo: messageId,
  });
  expect(timesShown(resumed.model.requests.at(-1), "the answer")).toBe(1);
});

test("a release that a killed broker never read is made again, and the mail is not shown again", async () => {
  const { sandbox, pi, peer } = await piAndPeer(QUIET);
  pi.freeze();
  expect((await peer.send("pi", "once")).delivery).toBe("queued");
  process.kill(sandbox.brokerPid() as number, "SIGSTOP");
  pi.thaw();
  await pi.received("once");
  await pi.prompt("Something later.");
  await sandbox.killBroker();
  await until(async () => (await peer.heldFor("pi")) === 0, "the release", 15_000);
  expect(pi.mail()).toHaveLength(1);
});

test("mail to a session that has no file yet survives its reload and its kill", async () => {
  const sandbox = await useSandbox();
  sandbox.config(QUIET.config);
  const peer = await Caller.join(sandbox, "peer");
  const pi = await sandbox.pi("new");
  await peer.sees("new");
  await peer.send("new", "early");
  await pi.event(({ type, message }) => type === "message_end" && message.role === "custom");
  const { endpointEpoch } = await peer.sees("new");
  await pi.reload();
  await until(async () => (await peer.sees("new")).endpointEpoch !== endpointEpoch);
  expect((await pi.rpc("get_messages")).messages).toHaveLength(1);
  await pi.kill();
  expect(await peer.heldFor("new")).toBe(1);

  const successor = await sandbox.pi("new");
  await successor.event(({ type, message }) => type === "message_end" && message.role === "custom");
  await successor.prompt("Anything?");
  expect(successor.model.requests[0]?.text).toMatch(/an earlier session may have seen it\]\n> early/);
  await until(async () => (await peer.heldFor("new")) === 0);
});

test("reload, new, fork and resume leave one row and one handler, during a connect or an ask", async () => {
  const { pi, peer } = await piAndPeer(QUIET);
  const original = { id: pi.sessionId, file: pi.sessionFile as string };
  const expectSoleRow = async (step: string) => {
    await until(
      async () =>
        (await peer.list())
          .map(({ id }) => id)
          .sort()
          .join() === [peer.id, pi.sessionId].sort().join(),
      `one row after ${step}`,
    );
    await peer.send(pi.sessionId, step);
    await pi.prompt("Anything?");
    expect(timesShown(pi.model.requests.at(-1), step)).toBe(1);
  };
  await peer.send("pi", "owed", { kind: "ask" });
  await pi.received("owed");
  for (let times = 0; times < 3; times++) await pi.reload();
  await expectSoleRow("reloads");

  await pi.fork();
  await expectSoleRow("fork");
  expect(pi.sessionId).not.toBe(original.id);
  expect((await pi.call({ action: "reply", to: "peer", message: "from the fork" })).isError).toBe(false);
  expect((await peer.received("from the fork")).message.kind).toBe("answer");

  void pi.callTools([parley({ action: "ask", to: "peer", message: "abandoned" })]);
  await peer.received("abandoned");
  await pi.newSession();
  await pi.newSession();
  await expectSoleRow("new");
  expect((await pi.call({ action: "pending" })).text).toMatch(/You owe no answers.\nYou await no answers/);

  await pi.resume(original.file);
  await expectSoleRow("resume");
  expect(pi.events.filter(({ type }) => type === "extension_error")).toEqual([]);
  expect([await pi.quit(), pi.stderr]).toEqual([0, ""]);
});

test("print mode runs its prompt and exits, with the broker down, up, and holding mail", async () => {
  const sandbox = await useSandbox();
  const printed = { code: 0, stdout: "The answer.\n", stderr: "" };
  expect(await sandbox.print("First.", { name: "job", script: ["The answer."] })).toMatchObject(printed);

  const peer = await Caller.join(sandbox, "peer");
  expect((await peer.send("job", "waiting")).delivery).toBe("queued");
  const [tool, final] = [new Gate(), new Gate()];
  const printing = sandbox.print("Second.", { name: "job", script: [hold(tool), after(final, "The answer.")] });
  await tool.reached();
  await peer.send("job", "during the tool");
  tool.open();
  await final.reached();
  await peer.send("job", "during the answer");
  final.open();
  const { model, ...result } = await printing;
  expect(result).toEqual(printed);
  expect(model.requests.map(({ news }) => news.match(/^> .*/gm))).toEqual([["> waiting"], ["> during the tool"]]);
  expect(await peer.heldFor("job")).toBe(1);
});

test("print mode still answers when the broker is frozen", async () => {
  const sandbox = await useSandbox();
  await Caller.join(sandbox, "peer");
  process.kill(sandbox.brokerPid() as number, "SIGSTOP");
  expect(await sandbox.print("Hello.", { script: ["The answer."] })).toMatchObject({
    code: 0,
    stdout: "The answer.\n",
  });
});
