import { expect, test } from "vitest";
import { after, Gate, hold, parley, until } from "../support/index.ts";
import { useCommand } from "./setup.ts";

const useShell = useCommand();

test("a group gets one result for each recipient, and the first failure's exit code", async () => {
  const shell = await useShell();
  await shell.open("a", "b");
  const sent = await shell.run("send a hello --also nobody --also b --also A --json");
  expect([sent.code, sent.lines]).toMatchObject([
    3,
    [{ to: "a", delivery: "queued" }, { error: true, code: "E_TARGET_NOT_FOUND" }, { to: "b" }],
  ]);
  for (const name of ["a", "b"]) expect(await shell.lines(`inbox --as ${name}`)).toMatchObject([{ text: "hello" }]);

  const asking = shell.start("ask a ready? --also b");
  for (const name of ["b", "a"]) {
    await shell.lines(`inbox --as ${name} --wait`);
    await shell.json(`reply --as ${name} ${name}-is-ready`);
  }
  expect(await asking.ended).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/from the script "a".*\n> a-is-ready\n.*from the script "b".*\n> b-is-ready\n$/),
  });

  const late = await shell.run("ask a again? --also b --timeout 0.3 --json");
  const withdrawn = { code: "E_TIMEOUT", cancellation: "removed_from_mailbox" };
  expect([late.code, late.lines]).toMatchObject([5, [withdrawn, withdrawn]]);
});

test("wait --question takes its own answer, before or after it has come, and no other mail", async () => {
  const shell = await useShell();
  await shell.open("oracle");
  const { messageId: first } = await shell.json("ask oracle one --as ci --no-wait");
  const { messageId: second } = await shell.json("ask oracle two --as ci --no-wait");
  await shell.json("send ci aside");
  expect((await shell.run(`wait --as ci --question ${first} --timeout 0.3`)).code).toBe(5);
  const waiting = shell.start(`wait --as ci --question ${second}`);
  await shell.sees(({ waitingOn }) => waitingOn);
  await shell.lines("inbox --as oracle");
  await shell.json(`reply --as oracle --reply-to ${first} ONE`);
  await shell.json(`reply --as oracle --reply-to ${second} TWO`);
  expect((await waiting.ended).stdout).toBe("TWO\n");
  expect((await shell.run(`wait --as ci --question ${first}`)).stdout).toBe("ONE\n");
  expect((await shell.run(`wait --as ci --question ${first}`)).code).toBe(6);
  expect((await shell.run("wait --as ci --question 0123456789ab")).code).toBe(3);
  expect(await shell.lines("inbox --as ci")).toMatchObject([{ text: "aside" }]);
});

test("list puts the caller's repository first, and broadcast --cwd reaches only that, quietly", async () => {
  const shell = await useShell();
  shell.sandbox.write("work/.git/HEAD", "ref: refs/heads/topic\n");
  const [away, here] = await shell.sandbox.online({ name: "away", cwd: "other" }, { name: "here", cwd: "work/src" });
  expect((await shell.run("list")).stdout).toMatch(/BRANCH\nhere .* topic\naway /);
  expect(await shell.lines("broadcast rebased --cwd . --quiet")).toMatchObject([{ to: "here", delivery: "delivered" }]);
  await here.received("rebased");
  expect((await shell.run("wait here")).stdout).toBe('"here" is idle.\n');
  expect(here.model.requests).toEqual([]);
  expect((await shell.run("broadcast lost --cwd missing")).code).toBe(3);
  expect(await shell.lines("broadcast everyone")).toHaveLength(2);
  expect((await away.model.saw("> everyone")).text).not.toContain("rebased");
});

test("wait lasts while a session works, and --interrupt stops its tool", async () => {
  const shell = await useShell();
  const [pi] = await shell.sandbox.online("builder");
  const [tool, response] = [new Gate(), new Gate()];
  pi.model.script(hold(tool), after(response));
  await pi.begin("Work.");
  await shell.sees(({ status }) => status?.startsWith("tool:"));
  expect((await shell.run("wait builder --timeout 0.3")).code).toBe(5);
  const waiting = shell.start("wait builder --as ci --json");
  await shell.sees(({ waitingOn }) => waitingOn);
  expect((await shell.run("watch --once")).stdout).toMatch(/ci +builder +\d+ s +until it is idle; tool:/);
  expect(await shell.json("send builder STOP --interrupt")).toMatchObject({ interrupted: true });
  await pi.model.saw("> STOP");
  expect(waiting.code).toBe(null);
  response.open();
  expect((await waiting.ended).json).toMatchObject({ state: "idle", session: { name: "builder" } });
  expect((await shell.run("wait ci")).stderr).toContain("is not a session");
});

test("a stall is named on standard error, in watch and in pending, and the ask goes on waiting", async () => {
  const shell = await useShell();
  const [pi] = await shell.sandbox.online("builder");
  const asking = shell.start("ask builder which-port?");
  await until(() => asking.stderr.includes('No answer yet from "builder": it was reminded, and stopped'));
  const { messageId } = await shell.json("ask builder later? --as ci --no-wait");
  await shell.sees(({ name, questions }) => name === "ci" && questions?.[0].cause === "ignored");
  const { stdout } = await shell.run("watch --once");
  expect(stdout).toMatch(/^NEEDS YOU.*\nbuilder +\d+ s +has not answered script-\d+: it was reminded/);
  expect(stdout).toMatch(/\nci +builder +\d+ s +it was reminded.* \(not blocking\)\n/);
  expect((await shell.run("pending")).stdout).toMatch(
    new RegExp(`ci → builder +\\d+ s ago +${messageId}\n +it was reminded.*\n +> later\\?\n$`),
  );
  expect(await shell.run("inbox --as ci --timeout 1")).toMatchObject({
    code: 5,
    stdout: "",
    stderr: expect.stringContaining("it was reminded"),
  });

  const [{ messageId: replyTo }] = await shell.json("pending");
  await pi.callTools([parley({ action: "reply", replyTo, message: "8443" })]);
  expect(await asking.ended).toMatchObject({ code: 0, stdout: "8443\n" });
});
