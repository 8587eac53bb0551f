import { closeSync, existsSync, openSync } from "node:fs";
import { expect, test } from "vitest";
import { useCommand } from "./setup.ts";

const useShell = useCommand();
const texts = (mail) => mail.map(({ text }) => text);

test("a name keeps its mail through other calls and a killed broker, and shows it once", async () => {
  const shell = await useShell();
  await shell.open("Build Bot", "other");
  await shell.json(["send", "build bot", "one"]);
  await shell.json(["send", "other", "hello", "--as", "Build Bot"]);
  await shell.json(["send", "Build Bot", "two"]);
  await shell.sandbox.killBroker();
  expect(texts(await shell.lines(["inbox", "--as", " build  BOT ", "--limit", "1"]))).toEqual(["one"]);
  expect(texts(await shell.lines(["inbox", "--as", "Build Bot"]))).toEqual(["two"]);
  expect(await shell.run(["inbox", "--as", "Build Bot"])).toMatchObject({ code: 0, stdout: "" });
});

test("a backlog of more than one flight comes whole and in order", async () => {
  const shell = await useShell();
  await shell.open("ci");
  const sender = await shell.session("sender");
  const sent = Array.from({ length: 600 }, (_, index) => `${index}`);
  await Promise.all(sent.map((text) => sender.deliver({ kind: "note", to: { to: "ci" }, text })));
  await sender.close();
  expect(texts(await shell.lines("inbox --as ci"))).toEqual(sent);
  expect(await shell.lines("inbox --as ci")).toEqual([]);
});

test("a script cannot take a session's name, or its mail", async () => {
  const shell = await useShell();
  await (await shell.session("planner")).close();
  await shell.json("send planner private");
  for (const args of [
    "inbox --as Planner",
    "inbox --as planner --wait",
    "send planner hi --as planner",
    "inbox --as user",
  ])
    expect(await shell.run(args), args).toMatchObject({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining("cannot use it"),
    });
  expect(await shell.json("send planner again")).toMatchObject({
    delivery: "queued",
    recipient: { id: "id-of-planner" },
  });
});

test("mail that could not be written stays, and cannot be replied to", async () => {
  const shell = await useShell();
  const reader = shell.start("inbox --as ci --wait");
  reader.child.stdout?.destroy();
  await shell.sees(({ online }) => online);
  await shell.json("ask ci kept --as bot --no-wait");
  expect(await reader.ended).toMatchObject({ code: 141, stderr: "" });
  if (existsSync("/dev/full")) {
    const full = openSync("/dev/full", "w");
    const call = await shell.run("inbox --as ci", { stdio: ["pipe", full, "pipe"] }).finally(() => closeSync(full));
    expect(call).toMatchObject({ code: 1, stderr: expect.stringContaining("ENOSPC") });
  }
  expect((await shell.run("reply --as ci yes")).code).toBe(3);
  expect(texts(await shell.lines("inbox --as ci"))).toEqual(["kept"]);
});

test("a wait ends with its time or a signal, and outlasts the broker", async () => {
  const shell = await useShell();
  expect(await shell.run("inbox --as ci --wait --timeout 0.3")).toMatchObject({ code: 5, stdout: "" });
  const interrupted = shell.start("inbox --as ci --wait");
  await shell.sees(({ online }) => online);
  expect((await interrupted.kill()).child.signalCode).toBe("SIGINT");

  const waiting = shell.start("inbox --as ci --wait --json");
  await shell.sees(({ online }) => online);
  await shell.sandbox.killBroker();
  await shell.json("send ci after");
  expect(texts((await waiting.ended).lines)).toEqual(["after"]);
});

test("a reply means one message that was shown, or none", async () => {
  const shell = await useShell();
  await shell.open("ci");
  const first = await shell.json("ask ci first --as a --no-wait");
  const { stdout } = await shell.run("inbox --as ci");
  expect(stdout).toContain(`> first\n[Answer with: pi-parley reply --as ci --reply-to ${first.messageId} MESSAGE]`);
  const second = await shell.json("ask ci second --as b --no-wait");
  expect((await shell.run("inbox --as ci")).stderr).toContain(first.messageId);

  const unclear = await shell.run("reply --as ci yes");
  expect(unclear.code).toBe(3);
  expect(unclear.stderr).toMatch(new RegExp(`${first.messageId}.*\n.*${second.messageId}`));
  await shell.json(`reply --as ci two --reply-to ${second.messageId}`);
  const unseen = await shell.json("ask ci unseen --as b --no-wait");
  expect((await shell.run(`reply --as ci no --reply-to ${unseen.messageId}`)).stderr).toContain("with inbox first");
  await shell.json("reply --as ci one");
  expect(await shell.lines("inbox --as a")).toMatchObject([{ kind: "answer", text: "one" }]);
  expect(await shell.lines("inbox --as b")).toMatchObject([{ kind: "answer", text: "two" }]);

  await shell.json("reply --as a thanks");
  expect(await shell.lines("inbox --as ci")).toMatchObject([{ text: "unseen" }, { kind: "note", text: "thanks" }]);
  expect((await shell.run("reply --as ci yes --reply-to 0123456789ab")).code).toBe(3);
});

test("calls under one name run together: each ask gets its own answer, and inbox only the rest", async () => {
  const shell = await useShell();
  await shell.open("oracle");
  const reader = shell.start("inbox --as ci --wait --json");
  await shell.sees(({ name, online }) => name === "ci" && online);
  const asks = ["a", "b", "c"].map((word) => shell.start(`ask oracle ${word} --as ci`));
  await shell.sees(({ waitingOn }) => waitingOn?.length === 3);
  await shell.json("send oracle aside --as ci");
  for (const { id, kind, text } of (await shell.lines("inbox --as oracle")).reverse())
    if (kind === "ask") await shell.json(`reply --as oracle --reply-to ${id} ${text.toUpperCase()}`);
  expect(await Promise.all(asks.map(async ({ ended }) => (await ended).stdout))).toEqual(["A\n", "B\n", "C\n"]);

  await shell.json("send ci rest");
  expect(texts((await reader.ended).lines)).toEqual(["rest"]);
});

test("the answer to an ask that was killed goes to the reader of its mailbox", async () => {
  const shell = await useShell();
  await shell.open("oracle");
  const reader = shell.start("inbox --as ci --wait --json");
  await shell.sees(({ name, online }) => name === "ci" && online);
  const asking = shell.start("ask oracle hello --as ci");
  await shell.lines("inbox --as oracle --wait");
  asking.child.kill("SIGSTOP");
  await shell.json("reply --as oracle yes");
  await asking.kill("SIGKILL");
  expect((await reader.ended).lines).toMatchObject([{ kind: "answer", text: "yes" }]);
});

test("two readers take turns, so each message is shown once", async () => {
  const shell = await useShell();
  await shell.open("ci");
  const readers = [1, 2].map(() => shell.start("inbox --as ci --wait --limit 1 --json"));
  await shell.sees(({ online }) => online);
  expect(await shell.run("inbox --as ci --timeout 0.2")).toMatchObject({
    code: 5,
    stderr: expect.stringContaining("Another"),
  });
  for (const text of ["one", "two"]) await shell.json(`send ci ${text}`);
  const mail = await Promise.all(readers.map(async ({ ended }) => (await ended).lines));
  expect(texts(mail.flat()).sort()).toEqual(["one", "two"]);
});
