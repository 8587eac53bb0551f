import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { dialer } from "../../broker/client/dial.ts";
import { ParleyClient } from "../../broker/client.ts";
import { loadConfig } from "../../config.ts";
import { createLocalBrokerAccess, inspectBroker } from "../../federation/index.ts";
import { systemClock } from "../../lib/clock.ts";
import { emit, PROBE, reported } from "../api/probed.ts";
import { useCommand } from "../cli/setup.ts";
import { restoreAgentDir } from "./agent-dir.ts";

const useShell = useCommand();
const texts = (mail) => mail.map(({ text }) => text);

async function upgraded() {
  const shell = await useShell();
  return { shell, sandbox: shell.sandbox, session: restoreAgentDir(shell.sandbox) };
}

test("mailboxes keep their mail, their scopes, and what inbox had shown", async () => {
  const { shell, sandbox } = await upgraded();
  expect(await shell.json("pending")).toHaveLength(3);
  expect(await shell.json("broker status")).toMatchObject({ problems: [] });
  expect(texts(await shell.lines("inbox --as ci", { env: { PI_PARLEY_SCOPE_ID: "web" } }))).toEqual(["a scoped note"]);

  // With no ID, these can only work from the files in mailboxes/.
  expect(await shell.json("reply --as ci late")).toMatchObject({ delivery: "queued", recipient: { name: "planner" } });
  expect(await shell.json("reply --as idle thanks")).toMatchObject({ recipient: { name: "planner" } });
  const left = readdirSync(join(sandbox.runtimeDir, "mailboxes"), { recursive: true, encoding: "utf8" });
  expect(left.filter((name) => name.endsWith(".json"))).toEqual([]);

  expect(texts(await shell.lines("inbox --as ci"))).toEqual(["a queued question"]);
  await shell.json("reply --as ci yes");
  expect(await shell.lines("inbox --as oracle")).toMatchObject([{ kind: "answer", text: "yes" }]);
  expect(await shell.json("pending")).toMatchObject([{ from: { name: "oracle" }, to: { name: "planner" } }]);
});

test("a session carries on: its mail, questions, profile, outbox, channel and compaction", async () => {
  const { shell, sandbox, session } = await upgraded();
  const pi = await sandbox.pi({ session, extensions: [PROBE], env: { PROBE_NAMESPACE: "board" } });
  expect((await pi.model.saw("> a queued note")).text).toContain("> attached 世界");
  await reported(pi, ({ state }) => state?.payload === "three cards");
  await pi.idle();
  const row = await shell.sees(({ name, online }) => name === "planner" && online);
  expect(row).toMatchObject({ description: "Planning the work of the next release" });
  expect(row.status).toContain("upgraded");

  const { text } = await pi.call({ action: "pending" });
  expect(text).toMatch(/You owe 1:\n.*a question that planner owes[\s\S]*You await 1:\n.*a question that ci has read/);
  const { questions } = await shell.sees(({ name }) => name === "oracle");
  const { messageId: replyTo } = questions.find(({ to }) => to.name === "planner");
  await pi.call({ action: "reply", replyTo, message: "at last" });
  expect(await shell.lines("inbox --as oracle")).toMatchObject([{ kind: "answer", text: "at last", replyTo }]);
  await shell.json(["reply", "--as", "ci", "a late answer"]);
  await pi.model.saw("> a late answer");
  await pi.idle();

  const request = { version: 1, requestId: "o1", extensionId: "p", extensionName: "P", to: "ci", message: "again" };
  await emit(pi, "parley:outbox-request", request);
  await reported(pi, ({ code }) => code === "duplicate_request");
  const stored = (words: string) => pi.mail().filter(({ content }) => content.includes(`> ${words}`)).length;
  expect(["a note that was read", "a subagent's result", "a queued note"].map(stored)).toEqual([1, 1, 1]);

  await pi.compact();
  await pi.call({ action: "list" });
  expect((await shell.json("send planner hello --as ci")).peerCompaction).toMatchObject({ generation: 2 });
  expect(texts(await shell.lines("log --unknown-scope"))).toEqual(
    expect.arrayContaining(["an answered question", "its answer", "a late answer"]),
  );
});

test("the installation keeps its origin, and never repeats a send of unknown outcome", async () => {
  const { shell, sandbox } = await upgraded();
  await shell.open("bob");
  const { origin } = await inspectBroker(createLocalBrokerAccess({ agentDir: sandbox.agentDir }));
  expect(origin.id).toBe("install:2f269242-bde8-4603-8993-a1c789710594");

  const { paths, liveness } = loadConfig(sandbox.env);
  const ann = new ParleyClient({
    clock: systemClock,
    dial: dialer(paths),
    liveness,
    identity: { id: "ann", endpointEpoch: "ann", pid: 1, startedAt: 1, role: "session" },
    presence: () => ({ name: "ann", cwd: "/", model: "none" }),
  });
  onTestFinished(() => ann.close());
  const message = { id: "uncertain", timestamp: Date.now(), kind: "note" as const, content: { text: "once" } };
  expect(await ann.send({ to: "bob" }, message)).toMatchObject({ delivery: "unknown" });
  expect(await shell.lines("inbox --as bob")).toEqual([]);
});
