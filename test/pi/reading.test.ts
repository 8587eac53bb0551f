/** Mail is kept until a request that holds it has been answered, wherever the person goes meanwhile. */
import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Caller } from "../support/client.ts";
import { hostIsAtLeast } from "../support/hosts.ts";
import { after, Gate, hold, parley, until, useSandbox } from "../support/index.ts";
import { piAndPeer, timesShown } from "../support/pair.ts";

const QUIET = { config: { inboundTrigger: "never" } };

test.each(["tree", "fork", "newSession"] as const)(
  "mail that waited through Esc is read once after %s",
  async (move) => {
    const { pi, peer } = await piAndPeer();
    const gate = new Gate();
    pi.model.script(after(gate));
    await pi.begin("First wording.");
    await gate.reached();
    await peer.send("pi", "a note");
    const { messageId } = await peer.send("pi", "a question", { kind: "ask" });
    await pi.abort();
    await pi.received("a question");
    await pi[move]();
    await until(async () => JSON.stringify(await pi.rpc("get_messages")).includes("> a question"));
    expect(pi.model.requests).toHaveLength(1);

    const { details } = await pi.call({ action: "reply", replyTo: messageId, message: "an answer" });
    expect([details.delivery, (await peer.received("an answer")).message.kind]).toEqual(["delivered", "answer"]);
    expect(pi.model.requests[1].text).not.toContain("First wording.");
    expect(["a note", "a question"].map((text) => timesShown(pi.model.requests.at(-1), text))).toEqual([1, 1]);
    await until(async () => (await peer.heldFor("pi")) === 0);
  },
);

test("unread mail that a compaction summarises is presented again", async () => {
  const { pi, peer } = await piAndPeer(QUIET);
  await peer.send("pi", "unread");
  await pi.received("unread");
  pi.model.script({ error: "overheated" });
  await pi.prompt("This fails.");
  expect(await peer.heldFor("pi")).toBe(1);
  await pi.compact();
  await pi.prompt("Anything?");
  expect(timesShown(await pi.model.read("> unread"), "unread")).toBe(1);
  await until(async () => (await peer.heldFor("pi")) === 0);
});

test("a compaction that stops a run leaves the session idle, and able to wake", async () => {
  const { pi, peer } = await piAndPeer();
  const gate = new Gate();
  pi.model.script(hold(gate));
  await pi.begin("Work.");
  await gate.reached();
  await pi.compact();
  await peer.sees("pi", { status: "idle" });
  await peer.send("pi", "are you there?");
  await pi.model.read("> are you there?");
});

test("mail whose entry is glued to a torn line is in the context after a resume", async () => {
  const { sandbox, pi, peer } = await piAndPeer(QUIET);
  const file = pi.sessionFile as string;
  await peer.send("pi", "torn");
  await pi.received("torn");
  writeFileSync(file, readFileSync(file, "utf8").slice(0, -40));
  for (const text of ["glued", "whole"]) {
    await peer.send("pi", text);
    await until(() => readFileSync(file, "utf8").includes(`> ${text}`));
  }
  await pi.prompt("Read them.");
  await until(async () => (await peer.heldFor("pi")) === 2);
  await pi.kill();

  const resumed = await sandbox.pi({ session: file });
  await until(async () => JSON.stringify(await resumed.rpc("get_messages")).includes("> glued"));
  await resumed.prompt("Anything?");
  expect(["torn", "glued", "whole"].map((text) => timesShown(resumed.model.requests[0], text))).toEqual([1, 1, 1]);
});

test("a one-shot run of an open session leaves that session reachable", async () => {
  const { sandbox, pi, peer } = await piAndPeer();
  const gate = new Gate();
  const printing = sandbox.print("Once.", { session: pi.sessionFile, script: [after(gate, "Done.")] });
  await gate.reached();
  await peer.send("pi", "during");
  gate.open();
  const { code, model } = await printing;
  await peer.send("pi", "afterwards");
  expect(timesShown(await pi.model.read("> afterwards"), "during")).toBe(1);
  expect([code, timesShown(model.requests[0], "during")]).toEqual([0, 0]);
});

test("a displaced session returns by itself once its ID is free", async () => {
  const { sandbox, pi, peer } = await piAndPeer();
  const second = await sandbox.pi({ session: pi.sessionFile });
  await peer.sees("pi", { pid: second.pid });
  await second.quit();
  await peer.send("pi", "back again");
  await pi.model.read("> back again");
});

test("a woken turn has the system-prompt text of other extensions, from the first turn on", async () => {
  const sandbox = await useSandbox();
  const peer = await Caller.join(sandbox, "peer");
  const rules = sandbox.write(
    "rules.ts",
    `export default (pi) => pi.on("before_agent_start", ({ systemPrompt }) => ({ systemPrompt: systemPrompt + "\\nHouse rule." }));`,
  );
  const pi = await sandbox.pi({ name: "pi", extensionsAfter: [rules] });
  await peer.sees("pi");
  for (const text of ["first", "second"]) {
    await peer.send("pi", text);
    await pi.model.read(`> ${text}`);
    await pi.idle();
  }
  expect(pi.model.requests.map(({ text }) => text.includes("House rule."))).toEqual([true, true]);
});

test("a prompt typed while a wake is being prepared is not lost, and neither is the mail", async () => {
  const sandbox = await useSandbox();
  const peer = await Caller.join(sandbox, "peer");
  const slow = sandbox.write(
    "slow.ts",
    `export default (pi) => pi.on("before_agent_start", async (_event, ctx) => {
      ctx.ui.notify("preparing");
      await new Promise((resolve) => setTimeout(resolve, 500));
    });`,
  );
  const pi = await sandbox.pi({ name: "pi", extensions: [slow] });
  await peer.sees("pi");
  await peer.send("pi", "mail");
  await pi.event(({ message }) => message === "preparing");
  await pi.begin("My own prompt.");
  expect(timesShown(await pi.model.read("My own prompt."), "mail")).toBe(1);
});

test.skipIf(hostIsAtLeast("0.81.0"))(
  "mail is not repeated in a run that goes on after the person has left its branch",
  async () => {
    const { pi, peer } = await piAndPeer();
    const gate = new Gate();
    pi.model.script(after(gate, parley({ action: "pending" })));
    await peer.send("pi", "once");
    await gate.reached();
    await pi.tree();
    gate.open();
    await until(async () => (await peer.heldFor("pi")) === 0 || pi.mail().length === 2);
    await pi.idle();
    expect(pi.model.requests.slice(0, 2).map((request) => timesShown(request, "once"))).toEqual([1, 1]);
  },
);
