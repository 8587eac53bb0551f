import { spawn } from "node:child_process";
import { chmodSync, readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { historyFiles } from "../../conversation/file-history.ts";
import { CHECKOUT } from "../support/cache.ts";
import { needsPosix, needsProgram, until } from "../support/index.ts";
import { useCommand } from "./setup.ts";
import { Running, type Shell } from "./shell.ts";

const useShell = useCommand();

/** Runs a shell script that has `pi-parley`, and these other programs, on its PATH. */
function script(shell: Shell, interpreter: string, text: string, programs = {}): Running {
  const { sandbox, bin } = shell;
  const all = { ...programs, "pi-parley": `exec "${process.execPath}" "${bin}" "$@"` };
  const paths = Object.entries(all).map(([name, body]) => sandbox.write(`bin/${name}`, `#!/bin/sh\n${body}\n`));
  for (const path of paths) chmodSync(path, 0o700);
  const env = { ...sandbox.env, PATH: dirname(paths[0] as string) + delimiter + process.env.PATH };
  return new Running(spawn(interpreter, ["-c", text], { env, cwd: sandbox.dir("work") }));
}

test("a note stays cancellable while its mailbox sends", async () => {
  const shell = await useShell();
  await shell.open("ci", "x");
  const { messageId } = await shell.json("send ci regret --as author");
  await shell.json("send x hi --as ci");
  expect(await shell.json(`cancel ${messageId} --as author`)).toMatchObject({ cancellation: "removed_from_mailbox" });
  expect(await shell.lines("inbox --as ci --limit 1")).toEqual([]);
  expect(await shell.run(`cancel ${messageId} --as x`)).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("that this mailbox sent"),
  });
});

test("the question of a one-time ask that was killed is withdrawn", async () => {
  const shell = await useShell();
  await shell.open("ci");
  const asking = shell.start("ask ci hello");
  const { id } = await shell.json("inbox --as ci --wait");
  await asking.kill("SIGKILL");
  expect(await shell.lines("inbox --as ci --wait")).toMatchObject([{ kind: "withdrawal", replyTo: id }]);
  expect(await shell.json("pending")).toEqual([]);
});

test("an ask whose answer the reader took while it was reconnecting is told so at once", async () => {
  needsPosix("SIGSTOP");
  const shell = await useShell();
  await shell.open("oracle");
  const asking = shell.start("ask oracle hello --as ci");
  await shell.lines("inbox --as oracle --wait");
  await shell.sees(({ waitingOn }) => waitingOn);
  asking.child.kill("SIGSTOP");
  await shell.sandbox.killBroker();
  const reader = shell.start("inbox --as ci --wait --json");
  await shell.json("reply --as oracle yes");
  expect((await reader.ended).lines).toMatchObject([{ kind: "answer", text: "yes" }]);
  expect(await asking.kill("SIGCONT")).toMatchObject({ code: 6, stderr: expect.stringContaining("took the answer") });
});

test("a closed standard output takes no mail, and /dev/null does", async () => {
  needsPosix("sh");
  const shell = await useShell();
  await shell.open("ci");
  await shell.json("send ci kept");
  expect(await script(shell, "sh", "pi-parley inbox --as ci >&-").ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Standard output is closed"),
  });
  expect(await shell.lines("inbox --as ci")).toMatchObject([{ text: "kept" }]);
  await shell.json("send ci discarded");
  expect((await script(shell, "sh", "pi-parley inbox --as ci >/dev/null").ended).code).toBe(0);
  expect(await shell.lines("inbox --as ci")).toEqual([]);
});

describe("the manual's worker loop", () => {
  const bash = needsProgram("bash");
  needsProgram("jq");

  test("answers when its check prints nothing, and when it fails", async () => {
    const shell = await useShell();
    await shell.open("ci");
    const [loop] = /^while question=[\s\S]*?^done$/m.exec(readFileSync(join(CHECKOUT, "docs/cli.md"), "utf8")) ?? [];
    const worker = script(shell, bash, `set -euo pipefail\n${loop}`, { make: "test ! -e broken" });
    onTestFinished(() => void worker.child.kill());
    expect((await shell.run("ask ci check")).stdout).toBe("make check exited with 0\n");
    shell.sandbox.write("work/broken", "");
    expect((await shell.run("ask ci check")).stdout).toBe("make check exited with 1\n");
  });
});

test("forget removes a mailbox and its history, and tells those who wrote to it", async () => {
  const shell = await useShell();
  await shell.open("ci");
  await shell.json("send ci read");
  const reader = await shell.run("inbox --as ci");
  expect([reader.code, historyFiles({ dir: shell.sandbox.runtimeDir }).length]).toEqual([0, 1]);
  const asking = shell.start("ask ci unread");
  await until(async () => (await shell.json("pending")).length);
  expect(await shell.json("forget --as CI")).toEqual({ removed: true, returned: 1 });
  expect(await asking.ended).toMatchObject({ code: 6, stderr: expect.stringContaining("No answer can come") });
  expect(historyFiles({ dir: shell.sandbox.runtimeDir })).toEqual([]);
  expect((await shell.run("send ci again")).code).toBe(3);
  expect((await shell.run("forget --as ci")).stdout).toBe('There is no mailbox "ci".\n');
  expect(await shell.json("list")).toEqual([]);
});

test("calls that write one history together keep each record whole", async () => {
  const shell = await useShell();
  await shell.open("oracle");
  const bodies = ["a", "b", "c", "d", "e", "f"].map((letter) => letter.repeat(900_000));
  await Promise.all(bodies.map((input) => shell.json("send oracle --as ci", { input })));
  const logged = await shell.lines("log --with ci");
  expect(logged.map(({ text }) => bodies.indexOf(text)).sort()).toEqual([0, 1, 2, 3, 4, 5]);
});
