import { expect, test } from "vitest";
import { isAccepted } from "../../conversation/intent.ts";
import { Caller } from "../support/client.ts";
import { until, useSandbox } from "../support/index.ts";
import { Member, residentMb } from "./member.ts";
import { Soak } from "./soak.ts";

const numbers = (length: number) => Array.from({ length }, (_, index) => String(index));

test("4,000 messages among 4 clients survive 8 kills and 2 freezes", async () => {
  const soak = new Soak(await useSandbox(), 4);
  await soak.send(4000, { rounds: 8, kills: true });
  const { accepted, faults, brokerLog } = await soak.finish();
  expect(soak.signals).toEqual({ brokerKills: 4, clientKills: 4, brokerStops: 1, clientStops: 1 });
  expect(accepted).toBeGreaterThanOrEqual(4000);
  expect(faults).toEqual({ lost: 0, repeated: 0, outOfOrder: 0, misdelivered: 0, failedButShown: 0 });
  expect(brokerLog).toBe("");
});

test("of 6,000 large messages to a frozen reader none is called delivered, and all that are accepted arrive", async () => {
  const sandbox = await useSandbox();
  const a = await Caller.join(sandbox, "a");
  const b = new Member(sandbox, "b");
  await a.sees("b");
  const broker = sandbox.brokerPid() as number;
  const idleMb = await residentMb(broker);
  b.process.kill("SIGSTOP");

  const text = "x".repeat(32 * 1024);
  const outcomes = [];
  while (outcomes.length < 6000) outcomes.push(...(await Promise.all(numbers(200).map(() => a.send("b", text)))));
  expect(new Set(outcomes.map(({ delivery, code }) => code ?? delivery))).toEqual(
    new Set(["queued", "E_MAILBOX_FULL"]),
  );
  // 188 MiB was sent, and a mailbox holds 32.
  expect((await residentMb(broker)) - idleMb).toBeLessThan(150);

  await b.killAndResume();
  await until(async () => (await a.heldFor("b")) === 0, "the mailbox to empty");
  expect(b.shown).toEqual(outcomes.filter(isAccepted).map(({ messageId }) => messageId));
});

test.each([
  { senders: 1, each: 1000 },
  { senders: 10, each: 1000 },
])("$senders × $each sends at once reach one reader in order, and nobody is cut off", async ({ senders, each }) => {
  const sandbox = await useSandbox();
  const reader = await Caller.join(sandbox, "reader");
  const writers = await Promise.all(numbers(senders).map((name) => Caller.join(sandbox, name)));
  let disconnections = 0;
  for (const { client } of [reader, ...writers]) client.onConnection.listen(() => disconnections++);

  const outcomes = await Promise.all(writers.flatMap((writer) => numbers(each).map((n) => writer.send("reader", n))));
  expect(outcomes.filter((outcome) => !isAccepted(outcome))).toEqual([]);
  await until(() => reader.mail.length >= senders * each, "all the mail");
  for (const { id } of writers) {
    const texts = reader.mail.filter(({ from }) => from.id === id).map(({ message }) => message.content.text);
    expect(texts).toEqual(numbers(each));
  }
  expect(disconnections).toBe(0);
});
