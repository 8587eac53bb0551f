import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { COMMANDS } from "../../cli/commands.ts";
import { useCommand } from "./setup.ts";

const useShell = useCommand();

describe("arguments", () => {
  test("each mistake is named, exits with 2, and starts no broker", async () => {
    const shell = await useShell();
    const mistakes: [string[], string][] = [
      [["toString"], 'no command "toString"'],
      [["send"], "needs <to>"],
      [["send", "a", "two", "words"], "in quotes"],
      [["send", " ", "hello"], "recipient is blank"],
      [["send", "a"], "message is empty"],
      [["send", "a", "b", "--wait"], "no option --wait"],
      [["send", "a", "b", "--nonsense"], "--nonsense"],
      [["send", "a", "b", "--as", ""], "cannot be blank"],
      [["ask", "a", "b", "--timeout", "soon"], '"soon"'],
      [["ask", "a", "b", "--timeout", "25h"], "at most 24h"],
      [["ask", "a", "b", "--no-wait"], "needs --as"],
      [["inbox"], "needs --as"],
      [["inbox", "--as", "a", "--limit", "0"], "--limit"],
      [["send", "a", "b", "--quiet", "--interrupt"], "contradict"],
      [["send", "a", "b", "--also", " "], "recipient is blank"],
      [["broadcast", "b", "--cwd", ""], "needs a directory"],
      [["cancel", "x"], "needs --as"],
      [["forget"], "needs --as"],
      [["wait"], "either a session"],
      [["wait", "a", "--question", "x"], "either a session"],
      [["wait", "--question", "x"], "needs --as"],
      [["broker", "kill"], "status, stop or restart"],
    ];
    for (const [args, cause] of mistakes) {
      const call = await shell.run([...args, "--json"]);
      expect([call.code, call.json], `${args}`).toEqual([
        2,
        { error: true, code: "E_USAGE", reason: expect.stringContaining(cause) },
      ]);
      expect(call.stderr).toContain(cause);
    }
    expect(existsSync(shell.sandbox.runtimeDir)).toBe(false);
  });

  test("help lists every command, and a command's help its options and an example", async () => {
    const shell = await useShell();
    const help = await shell.run("--help");
    expect(help.code).toBe(0);
    for (const [name, { about }] of Object.entries(COMMANDS))
      expect(help.stdout.includes(`\n  ${name} `), name).toBe(about !== undefined);
    expect((await shell.run("help ask")).stdout).toMatch(/--timeout TIME[\s\S]*Examples:\n.*pi-parley ask/);
    expect((await shell.run([])).code).toBe(2);
    expect((await shell.run("--version")).stdout).toMatch(/^\d+\.\d+\.\d+\n$/);
  });
});

describe("send", () => {
  test("gives a true receipt, and an exit code to match", async () => {
    const shell = await useShell();
    await shell.open("ci");
    expect(await shell.run("send ci one")).toMatchObject({ code: 0, stdout: expect.stringContaining("Queued") });
    expect(await shell.lines("inbox --as ci")).toMatchObject([{ text: "one", provenance: { type: "script" } }]);

    const waiting = shell.start("inbox --as ci --wait --json");
    await shell.sees(({ online }) => online);
    const { delivery, messageId } = await shell.json("send ci two");
    expect(delivery).toBe("delivered");
    expect((await waiting.ended).lines).toMatchObject([{ id: messageId, kind: "note", text: "two" }]);

    const refused = await shell.run("send nobody three --json");
    expect(refused.code).toBe(3);
    expect(refused.json).toMatchObject({ error: true, delivery: "failed", code: "E_TARGET_NOT_FOUND" });
  });

  test("a withdrawal that a frozen broker never confirmed is not claimed", async () => {
    const shell = await useShell();
    const frozen = shell.start("inbox --as ci --wait");
    await shell.sees(({ online }) => online);
    frozen.child.kill("SIGSTOP");
    const asking = shell.start("ask ci hello --json");
    await shell.sees(({ mail }) => mail);
    process.kill(shell.sandbox.brokerPid() as number, "SIGSTOP");
    const { code, json } = await asking.kill();
    expect([code, json]).toMatchObject([
      130,
      { cancellation: "unknown", reason: expect.stringContaining("could not") },
    ]);
  });

  test("text is the same however it was saved", async () => {
    const shell = await useShell();
    await shell.open("ci");
    const clean = "naïve 日本語 🙂\n  second line\n";
    const windows = `\ufeff${clean.replaceAll("\n", "\r\n")}`;
    for (const input of [clean, clean.replaceAll("\n", "\r"), windows]) {
      await shell.json("send ci", { input });
      writeFileSync(join(shell.sandbox.dir("home"), "my notes.txt"), input);
      await shell.json(["send", "ci", "see", "--attach", "~/my notes.txt"]);
      expect(await shell.lines("inbox --as ci")).toMatchObject([
        { text: clean.trimEnd() },
        { text: "see", attachments: [{ type: "file", content: clean }] },
      ]);
    }
    const utf16 = await shell.run("send ci", { input: Buffer.from(windows, "utf16le") });
    expect(utf16).toMatchObject({ code: 2, stderr: expect.stringContaining("Save it as UTF-8") });
  });

  test("what cannot be sent is refused by name, and the largest message arrives whole", async () => {
    const shell = await useShell();
    await shell.open("ci");
    const refusals: [string, Buffer | undefined, RegExp][] = [
      ["--attach missing.txt", undefined, /"missing.txt".*no such file/],
      ["--attach .", undefined, /is a directory/],
      ["--attach big", undefined, /1 MiB/],
      ["-", Buffer.from("café", "latin1"), /another encoding/],
      ["-", Buffer.from("a\0b"), /binary/],
      ["-", Buffer.alloc(2 ** 20 + 1, "x"), /1 MiB/],
    ];
    shell.sandbox.write("work/big", "x".repeat(2 ** 20 + 1));
    if (existsSync("/dev/zero")) refusals.push(["--attach /dev/zero", undefined, /1 MiB/]);
    for (const [args, input, cause] of refusals)
      expect(await shell.run(`send ci ${args}`, { input })).toMatchObject({
        code: 2,
        stderr: expect.stringMatching(cause),
      });
    await shell.json("send ci", { input: Buffer.alloc(2 ** 20, "x") });
    expect((await shell.lines("inbox --as ci")).map(({ text }) => text.length)).toEqual([2 ** 20]);
  });

  test("scopes keep calls apart, and a scope that cannot be used joins none", async () => {
    const shell = await useShell();
    const env = { PI_PARLEY_SCOPE_ID: "web" };
    await shell.lines("inbox --as ci", { env });
    expect(await shell.json("list")).toEqual([]);
    expect((await shell.run("send ci hello")).code).toBe(3);
    await shell.json("ask ci hello --as bot --no-wait", { env });
    expect(await shell.lines("inbox --as ci")).toEqual([]);
    expect(await shell.lines("inbox --as ci", { env })).toHaveLength(1);
    expect((await shell.run("reply --as ci yes")).stderr).toContain("no message to reply to");

    const unusable = await shell.run("list", { env: { PI_PARLEY_SCOPE_ID: "x".repeat(300) } });
    expect(unusable).toMatchObject({ code: 7, stderr: expect.stringContaining("PI_PARLEY_SCOPE_ID") });
  });

  test("a session's stable ID is never taken", async () => {
    const shell = await useShell({ PI_PARLEY_STABLE_ID: "the-session" });
    await shell.open("ci");
    await shell.json("send ci one");
    await shell.json("send ci two --as bot");
    const senders = (await shell.lines("inbox --as ci")).map(({ from }) => from.id);
    expect(senders).toHaveLength(2);
    expect(senders).not.toContain("the-session");
  });
});

describe("ask", () => {
  test("prints only the answer, with controls made harmless", async () => {
    const shell = await useShell();
    await shell.open("ci");
    const [plain, exact] = [shell.start("ask ci one"), shell.start("ask ci two --json")];
    const answer = "8443\x1b[2J\x9b";
    for (const _ of [plain, exact]) {
      await shell.lines("inbox --as ci --wait --limit 1");
      await shell.json(["reply", "--as", "ci", answer]);
    }
    expect(await plain.ended).toMatchObject({ code: 0, stdout: "8443\\u001b[2J\\u009b\n", stderr: "" });
    expect((await exact.ended).json.answer.text).toBe(answer);
    expect(exact.stdout).not.toContain("\x9b");
  });

  test("with no name, a timeout withdraws the question", async () => {
    const shell = await useShell();
    await shell.open("ci");
    const { code, json } = await shell.run("ask ci hello --timeout 0.5 --json");
    expect([code, json]).toMatchObject([5, { code: "E_TIMEOUT", cancellation: "removed_from_mailbox" }]);
    expect(await shell.lines("inbox --as ci")).toEqual([]);
  });

  test("with a name, a timeout leaves it open, and the late answer comes to the inbox", async () => {
    const shell = await useShell();
    await shell.open("ci");
    const { code, json } = await shell.run("ask ci hello --as bot --timeout 0.5 --json");
    expect(code).toBe(5);
    await shell.lines("inbox --as ci");
    await shell.json("reply --as ci late");
    expect(await shell.lines("inbox --as bot")).toMatchObject([
      { kind: "answer", text: "late", replyTo: json.messageId },
    ]);
  });

  test.each([
    ["SIGINT", 130],
    ["SIGTERM", 143],
  ] as const)("%s withdraws a question that has been shown", async (signal, code) => {
    const shell = await useShell();
    await shell.open("ci");
    const asking = shell.start("ask ci hello");
    const { id } = await shell.json("inbox --as ci --wait");
    expect(await asking.kill(signal)).toMatchObject({
      code,
      stdout: "",
      stderr: expect.stringContaining("was withdrawn"),
    });
    expect(await shell.lines("inbox --as ci")).toMatchObject([{ kind: "withdrawal", replyTo: id }]);
    expect((await shell.run("reply --as ci yes")).stderr).toContain("no message to reply to");
  });

  test("two that wait on each other do not stall", async () => {
    const shell = await useShell();
    await shell.open("a", "b");
    const first = shell.start("ask b one --as a --json");
    await shell.sees(({ waitingOn }) => waitingOn);
    const second = shell.start("ask a two --as b");
    expect([(await first.ended).code, first.json.waitEnd]).toEqual([6, "ring"]);
    await shell.lines("inbox --as a");
    await shell.json("reply --as a free");
    expect((await second.ended).stdout).toBe("free\n");
  });
});
