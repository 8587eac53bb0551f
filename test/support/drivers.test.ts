import { describe, expect, test } from "vitest";
import { after, Gate, hold, needsProgram, useSandbox } from "./index.ts";

describe("the drivers, on a Pi without parley", () => {
  test("a script can answer, hold a tool, wait and fail", async () => {
    const sandbox = await useSandbox();
    const [tool, model] = [new Gate(), new Gate()];
    const pi = await sandbox.pi({ parley: false, name: "solo", script: [hold(tool), after(model, { error: "no" })] });
    await pi.begin("go");
    await tool.reached();
    expect(await pi.state()).toMatchObject({ isStreaming: true, sessionName: "solo" });
    tool.open();
    await model.reached();
    expect(pi.model.requests.map(({ news }) => news)).toEqual(["go", "released"]);
    model.open();
    await pi.idle();
    expect(pi.entries().at(-1)?.message.stopReason).toBe("error");
    expect(await pi.quit()).toBe(0);
  });

  test("a session keeps its own model through reload, compaction, fork, new and resume", async () => {
    const sandbox = await useSandbox();
    const pi = await sandbox.pi({ parley: false, script: ["kept for last"] });
    const read = () => pi.call({ path: sandbox.write("work/note", "hello") }, "read");
    expect(await read()).toMatchObject({ text: "hello", isError: false });
    const { sessionId, sessionFile } = pi;
    await pi.reload();
    await read();
    expect((await pi.compact()).summary).toContain("A summary.");
    await pi.fork();
    expect(pi.sessionId).not.toBe(sessionId);
    await pi.newSession();
    await pi.prompt("hi");
    expect(pi.entries().at(-1)?.message.content[0].text).toBe("kept for last");
    expect(await pi.kill()).toBe("SIGKILL");
    expect((await sandbox.pi({ parley: false, session: sessionFile })).sessionId).toBe(sessionId);
  });

  test("print mode gives the answer, and closing ends even a frozen Pi", async () => {
    const sandbox = await useSandbox();
    const [printed, pi] = await Promise.all([
      sandbox.print("hi", { parley: false, script: ["hello"] }),
      sandbox.pi({ parley: false }),
    ]);
    expect(printed).toMatchObject({ code: 0, stdout: "hello\n" });
    pi.freeze();
    expect(sandbox.processes().map(({ pid }) => pid)).toContain(pi.pid);
    await sandbox.close();
    expect(sandbox.processes()).toEqual([]);
  });

  describe("in a terminal", () => {
    needsProgram("tmux");

    test("keys reach Pi and the screen comes back", async () => {
      const sandbox = await useSandbox();
      const terminal = await sandbox.terminal({ parley: false, columns: 60, script: ["**General** Kenobi"] });
      terminal.submit("hello there;");
      await terminal.shows("General Kenobi");
      expect(terminal.model.requests[0]?.news).toBe("hello there;");
      expect(terminal.screen({ colour: true })).toContain("\x1b[1m");
      expect(terminal.entries().some(({ type }) => type === "message")).toBe(true);
    });
  });
});
