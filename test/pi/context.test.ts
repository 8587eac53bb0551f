/** Mail and results fit the model's window. The scripted model counts tokens, and refuses a request that is too long. */
import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { Caller } from "../support/client.ts";
import { parley, until, useSandbox } from "../support/index.ts";
import { hold, TOKENISERS } from "../support/model.ts";
import { Gate } from "../support/wait.ts";
import { onlineWithWindow, setWindow } from "../support/window.ts";

const log = (bytes: number) =>
  randomBytes(bytes / 2)
    .toString("hex")
    .replace(/.{99}/g, "$&\n");

test("eight large logs that start no turn are all named, and each can be read", async () => {
  const sandbox = await useSandbox();
  sandbox.config({ inboundTrigger: "replies" });
  const peer = await Caller.join(sandbox, "peer");
  const pi = await onlineWithWindow(sandbox, { name: "pi", window: 200_000, tokeniser: TOKENISERS.dense });
  const ids: string[] = [];
  for (let count = 0; count < 8; count++) {
    ids.push((await peer.send("pi", `${log(120_000)}end of log ${count}`)).messageId as string);
    await pi.received(ids[count]);
  }
  await pi.prompt("What came?");
  for (const id of ids) expect(pi.model.requests[0].text).toContain(id);
  for (const [count, messageId] of ids.entries())
    expect((await pi.call({ action: "read", messageId, offset: 115_000 })).text).toContain(`end of log ${count}`);
  expect(pi.model.overflows).toEqual([]);
});

test("a small window that resumes to a large backlog learns of every message", async () => {
  const sandbox = await useSandbox();
  const peer = await Caller.join(sandbox, "peer");
  const pi = await onlineWithWindow(sandbox, { name: "pi", window: 32_000 });
  await pi.quit();
  const ids = await Promise.all(
    Array.from({ length: 60 }, async () => (await peer.send("pi", log(3000))).messageId as string),
  );
  const enforce = setWindow(sandbox, 32_000, TOKENISERS.dense);
  const resumed = await sandbox.pi({ session: pi.sessionFile });
  enforce(resumed);
  for (const id of ids) await resumed.model.read(id);
  await until(async () => (await peer.heldFor("pi")) === 0);
  await resumed.idle();
  expect((await resumed.call({ action: "read", messageId: ids[59] })).isError).toBe(false);
  expect(resumed.model.overflows).toEqual([]);
});

test("a huge answer, pages of it side by side, and a long list of questions all fit", async () => {
  const sandbox = await useSandbox();
  const peer = await Caller.join(sandbox, "peer");
  const pi = await onlineWithWindow(sandbox, { name: "pi", window: 60_000, tokeniser: TOKENISERS.dense });
  const asking = pi.call({ action: "ask", to: "peer", message: "The log?" });
  await peer.reply("The log?", log(900_000));
  const { text, details } = await asking;
  const offset = Number(/parley read, messageId \w+, offset (\d+)/.exec(text)?.[1]);
  const read = parley({ action: "read", messageId: details.replyMessageId, offset });
  const [page] = await pi.callTools([read, read, read, read]);
  expect(page.text).toMatch(/\[cut at \d+ of \d+: parley read/);
  await pi.idle();
  await pi.callTools(
    Array.from({ length: 40 }, () => parley({ action: "ask", to: "peer", message: log(80), blocking: false })),
  );
  await pi.idle();
  const lists = await pi.callTools(Array(12).fill(parley({ action: "pending" })));
  await pi.idle();
  expect(lists.at(-1)?.text).toContain("more lines do not fit");
  expect(pi.model.overflows).toEqual([]);
});

test("mail that has filled a small window is left out once read, so the session goes on and can compact", async () => {
  const sandbox = await useSandbox();
  const peer = await Caller.join(sandbox, "peer");
  const pi = await onlineWithWindow(sandbox, { name: "pi", window: 32_000, tokeniser: TOKENISERS.dense });
  for (let count = 0; count < 14; count++) {
    await peer.send("pi", `log ${count}.\n${log(16_000)}`);
    await pi.model.read(`> log ${count}.`);
    await pi.idle();
  }
  expect(pi.model.requests.some(({ text }) => text.includes("removed to make room"))).toBe(true);
  await pi.compact().catch((error) => expect(String(error)).toMatch(/Nothing to compact|Already compacted/));
  await pi.prompt("Still there?");
  await pi.model.read("Still there?");
  expect(pi.model.overflows).toEqual([]);
});

test("mail stays left out of the request that an older Pi makes after /resume has ended its session", async () => {
  const sandbox = await useSandbox();
  const peer = await Caller.join(sandbox, "peer");
  const [other] = await sandbox.online("other");
  await other.quit();
  const pi = await onlineWithWindow(sandbox, { name: "pi", window: 32_000, tokeniser: TOKENISERS.dense });
  for (let count = 0; count < 6; count++) {
    await peer.send("pi", `log ${count}.\n${log(16_000)}`);
    await pi.model.read(`> log ${count}.`);
    await pi.idle();
  }
  const gate = new Gate();
  pi.model.script(hold(gate));
  await pi.begin("Work.");
  await gate.reached();
  await pi.resume(other.sessionFile);
  gate.open();
  await pi.prompt("Back again.");
  const working = pi.model.requests.filter(({ text }) => text.includes("Work."));
  expect(working.map(({ text }) => text.includes("removed to make room"))).toEqual(working.map(() => true));
  expect(pi.model.overflows).toEqual([]);
});
