import { existsSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { brokerHealth } from "../../broker/client/admin.ts";
import { GuardedDisk } from "../../broker/process/guarded-disk.ts";
import { runtimePaths } from "../../broker/process/paths.ts";
import { Caller } from "../support/client.ts";
import { needsPosix, until, useSandbox } from "../support/index.ts";
import type { Sandbox } from "../support/sandbox.ts";

const remove = (path: string) => rmSync(path, { recursive: true, force: true, maxRetries: 5 });

/** A sender, and mail that waits for the offline session "b". */
async function withQueuedMail(env = {}) {
  const sandbox = await useSandbox();
  const [a, b] = [await Caller.join(sandbox, "a", { env }), await Caller.join(sandbox, "b", { env })];
  await b.conversation.close();
  expect((await a.send("b", "before")).delivery).toBe("queued");
  return { sandbox, a, paths: runtimePaths(sandbox.agentDir), pid: sandbox.brokerPid() };
}

/** What "b" gets from the files alone. */
async function mailAfterKill(sandbox: Sandbox): Promise<string[]> {
  await sandbox.killBroker();
  const b = await Caller.join(sandbox, "b");
  await b.received("after");
  return b.mail.map(({ message }) => message.content.text);
}

describe.each([{}, { PI_PARLEY_TRANSPORT: "tcp" }])("with %j", (env) => {
  test("a deleted runtime directory comes back with its mail, under the same broker, each time", async () => {
    needsPosix("deleting a process's working directory");
    const { sandbox, a, paths, pid } = await withQueuedMail(env);
    for (const round of [1, 2]) {
      remove(paths.dir);
      await until(() => sandbox.brokerPid() === pid, `the broker to write its files, in round ${round}`);
      expect(await brokerHealth(paths)).toMatchObject({ pid, sessions: 1 });
    }
    await Caller.join(sandbox, "c", { env });
    expect(sandbox.processes().map((found) => found.pid)).toEqual([pid]);
    expect((await a.send("b", "after")).delivery).toBe("queued");
    expect(await mailAfterKill(sandbox)).toEqual(["before", "after"]);
  });

  test("a deleted socket or port file comes back, and a newcomer starts no second broker", async () => {
    const { sandbox, paths, pid } = await withQueuedMail(env);
    for (const file of [paths.socket, paths.portFile]) remove(file);
    const c = await Caller.join(sandbox, "c", { env });
    expect(await c.client.request("health", {})).toMatchObject({ pid, sessions: 2 });
    expect(sandbox.processes()).toHaveLength(1);
  });
});

test.each<[string, (paths) => void]>([
  ["the directory is deleted", ({ dir }) => remove(dir)],
  ["the directory is moved away", ({ dir }) => renameSync(dir, `${dir}.old`)],
  ["state/ is deleted", ({ state }) => remove(state)],
  ["each journal is deleted", ({ state }) => readdirSync(state).map((name) => remove(join(state, name)))],
])("a receipt that is given just after %s is true", async (_, destroy) => {
  const { sandbox, a, paths, pid } = await withQueuedMail();
  process.kill(pid, "SIGSTOP");
  destroy(paths);
  const sending = a.send("b", "after");
  process.kill(pid, "SIGCONT");
  expect((await sending).delivery).toBe("queued");
  expect(await mailAfterKill(sandbox)).toEqual(["before", "after"]);
});

test("a broker that wakes to find another in its place exits, and touches none of that one's files", async () => {
  const { sandbox, a, paths, pid } = await withQueuedMail();
  process.kill(pid, "SIGSTOP");
  remove(paths.dir);
  const b = await Caller.join(sandbox, "b");
  const successor = sandbox.brokerPid();
  const sending = a.send("b", "after");
  process.kill(pid, "SIGCONT");
  await sending;
  await b.received("after");
  expect(sandbox.processes().map((found) => found.pid)).toEqual([successor]);
  expect(await brokerHealth(paths)).toMatchObject({ pid: successor, sessions: 2, problems: [] });
  expect(readFileSync(paths.log, "utf8")).toContain("The mail that was there is lost");
});

test("a broker whose whole agent directory is deleted exits, and writes no mail back", async () => {
  const { sandbox, a, pid } = await withQueuedMail();
  await a.conversation.close();
  process.kill(pid, "SIGSTOP");
  remove(sandbox.agentDir);
  process.kill(pid, "SIGCONT");
  await until(() => sandbox.processes().length === 0);
  expect(existsSync(sandbox.agentDir)).toBe(false);
});

test("a file that cannot be put back refuses writes, and loses nothing once it can", async () => {
  needsPosix("deleting a directory whose files are open");
  const sandbox = await useSandbox();
  const dir = sandbox.dir("state");
  const disk = new GuardedDisk(dir, () => {});
  onTestFinished(() => disk.close("journal"));
  disk.append("journal", Buffer.from("one "));
  remove(dir);
  expect(() => disk.append("journal", Buffer.from("refused "))).toThrow("ENOENT");
  sandbox.dir("state");
  disk.append("journal", Buffer.from("two"));
  remove(join(dir, "journal"));
  disk.overwrite("journal", [[0, Buffer.from("ONE")]]);
  expect(readFileSync(join(dir, "journal"), "utf8")).toBe("ONE two");
});
