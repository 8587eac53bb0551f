import { execFile, execFileSync } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { needsProgram, parley, until } from "../support/index.ts";
import { includes } from "../support/wait.ts";
import { useCommand } from "./setup.ts";
import type { Shell } from "./shell.ts";

const useShell = useCommand();

/** Runs a shell script in a terminal. `$0 $1` is the command. */
function terminal({ sandbox, bin }: Shell, script: string, columns = 100) {
  const socket = join(sandbox.root, `tmux-${Math.random().toString(36).slice(2, 6)}`);
  const tmux = (...args: string[]) =>
    execFileSync("tmux", ["-u", "-S", socket, "-f", "/dev/null", ...args], { env: sandbox.env, encoding: "utf8" });
  const size = ["-x", `${columns}`, "-y", "50"];
  tmux("new-session", "-d", ...size, "sh", "-c", `${script}; echo "exit $?"; cat`, process.execPath, bin);
  return {
    press: (...keys: string[]) => tmux("send-keys", ...keys),
    shows: (pattern: string | RegExp) =>
      until(
        () => [tmux("capture-pane", "-p")].find((screen) => includes(screen, pattern)),
        () => `${pattern} in:\n${tmux("capture-pane", "-p")}`,
      ),
  };
}

const ANSWER = '"$0" "$1" answer';

test("no argument, option, pipe or variable answers for the person", async () => {
  const shell = await useShell();
  await shell.open("other");
  const { messageId } = await shell.json("ask user deploy? --as ci --no-wait");
  const attempts: [string, number][] = [
    ["answer", 2],
    ["answer yes", 2],
    ["answer --json", 2],
    ["answer --as other", 2],
    [`answer --reply-to ${messageId}`, 2],
    [`reply yes --as other --reply-to ${messageId}`, 3],
    [`reply yes --as user --reply-to ${messageId}`, 2],
    ["send ci yes --as user", 2],
  ];
  const env = { FORCE_TTY: "1", TERM: "xterm" };
  for (const [args, code] of attempts) expect((await shell.run(args, { input: "yes\n", env })).code, args).toBe(code);
  expect(await shell.json("pending")).toMatchObject([{ messageId, to: { role: "person" }, preview: "deploy?" }]);
  expect(await shell.lines("inbox --as ci")).toEqual([]);
  expect((await shell.run("watch --once")).stdout).toMatch(/^NEEDS YOU.*\nci +\d+ s +asks you a question/);
});

describe("at a terminal", () => {
  needsProgram("tmux");

  test("what is typed reaches the model as its user's words", async () => {
    const shell = await useShell();
    const [pi] = await shell.sandbox.online("planner");
    pi.model.script(parley({ action: "ask", to: "user", message: "Ship it?" }));
    await pi.begin("Go.");
    await shell.sees(({ questions }) => questions);
    const screen = terminal(shell, ANSWER);
    await screen.shows(/Question from planner.*\n> Ship it\?\n.*\nAnswer:/);
    screen.press("Yes, ship.", "Enter");
    expect((await pi.model.saw("> Yes, ship.")).news).toContain("your user, typed at the pi-parley answer prompt");
    await screen.shows(/Nothing is waiting for you\.\nexit 0/);
  });

  test("a paste answers one question, an empty line skips or dismisses, and the first answer wins", async () => {
    const shell = await useShell();
    await shell.json("send user fyi --as ci");
    await shell.json("send user news --as ci");
    for (const text of [`first ${"word ".repeat(20)}\x1b[2J`, "second", "third"])
      await shell.json(["ask", "user", text, "--as", "ci", "--no-wait"]);
    const [screen, rival] = [terminal(shell, ANSWER, 60), terminal(shell, ANSWER)];
    await screen.shows(/\(1 of 5\)\n> first word.*\n> word.*\n> \\u001b\[2J\n.*\nAnswer:/);
    await rival.shows("Answer:");
    screen.press("one\rtwo\r");
    await screen.shows(/> second\n.*\nAnswer:/);
    rival.press("late", "Enter");
    await rival.shows(/Not sent[\s\S]*> second\n.*\nAnswer:/);
    rival.press("unsent", "C-c");
    await rival.shows("exit 0");
    screen.press("Enter");
    await screen.shows(/> third\n.*\nAnswer:/);
    screen.press("a\\", "Enter");
    await screen.shows("\n...");
    screen.press("b", "Enter");
    await screen.shows(/> fyi\n.*\nReply:/);
    screen.press("Enter");
    await screen.shows(/> news\n.*\nReply:/);
    screen.press("thanks", "Enter");
    await screen.shows(/Still waiting for you: 1\.\nexit 0/);

    const provenance = { type: "person", typedIn: "answer" };
    expect(await shell.lines("inbox --as ci")).toMatchObject([
      { kind: "answer", text: "one\ntwo", provenance },
      { kind: "answer", text: "a\nb", provenance },
      { kind: "note", text: "thanks", provenance },
    ]);
  });

  test("it refuses a pipe at either end, and an agent's environment", async () => {
    const shell = await useShell();
    await shell.json("ask user deploy? --as ci --no-wait");
    await terminal(shell, `echo yes | ${ANSWER}`).shows(/needs a terminal[\s\S]*exit 2/);
    await terminal(shell, `${ANSWER} | cat`).shows("needs a terminal");
    for (const name of ["PI_CODING_AGENT", "PI_PARLEY_SESSION_ID", "CLAUDECODE", "CODEX_THREAD_ID", "OPENCODE"])
      await terminal(shell, `${name}=1 ${ANSWER}`).shows(new RegExp(`${name} is set[\\s\\S]*exit 2`));
    expect(await shell.json("pending")).toHaveLength(1);
  });
});

describe("under a session", () => {
  const script = needsProgram("script");

  test("it refuses even with a terminal and no agent's variable", async ({ skip }) => {
    skip(process.platform !== "linux", "needs the script command of util-linux");
    const shell = await useShell();
    // This session runs in the test's own process, which is therefore the command's ancestor.
    const session = await shell.session("agent");
    onTestFinished(() => session.close());
    const command = `"${process.execPath}" "${shell.bin}" answer; echo "exit $?"`;
    const { stdout } = await promisify(execFile)(script, ["-qc", command, "/dev/null"], { env: shell.sandbox.env });
    expect(stdout).toMatch(/started under the session "agent".*\s+exit 2/);
  });
});
