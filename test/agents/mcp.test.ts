import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { expect, onTestFinished, test } from "vitest";
import { TOOL_DESCRIPTION } from "../../conversation/tool/definition.ts";
import { ParleyTool } from "../../conversation/tool/tool.ts";
import { useCommand } from "../cli/setup.ts";
import type { Shell } from "../cli/shell.ts";
import { until } from "../support/index.ts";
import { Peer } from "./peer.ts";

const newShell = useCommand();

async function connect({ bin, sandbox }: Shell, ...args: string[]) {
  const client = new Client({ name: "some-editor", version: "1" });
  const env = sandbox.env as Record<string, string>;
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [bin, "mcp", ...args],
    env,
    cwd: sandbox.dir("work"),
  });
  await client.connect(transport);
  onTestFinished(() => client.close());
  const call = async (input: object, options = {}) => {
    const { content, isError } = await client.callTool({ name: "parley", arguments: { ...input } }, undefined, options);
    return { text: content[0].text as string, isError };
  };
  return { client, call, pid: transport.pid as number };
}

test("a client is listed as one that cannot be woken, and its mail comes with its next result", async () => {
  const shell = await newShell();
  const peer = await Peer.join(shell.sandbox, "planner");
  const { client, call } = await connect(shell, "--as", "editor");
  expect((await client.listTools()).tools).toMatchObject([{ name: "parley", description: TOOL_DESCRIPTION }]);
  const row = await peer.sees("editor", { agent: "mcp", model: "some-editor", wakeable: false });

  const asked = await new ParleyTool(peer.conversation).call({ action: "ask", to: "editor", message: "Which port?" });
  expect(asked.details).toMatchObject({ waitEnd: "stalled", cause: "no_wake" });
  const receipt = await new ParleyTool(peer.conversation).call({ action: "send", to: "editor", message: "Hello." });
  expect(receipt.text).toContain("does not wake");
  const note = await peer.tell(row, "A line\u2028with a separator.");
  expect(await peer.progress(note)).not.toBe("read");
  expect((await call({ action: "list" })).text).toMatch(/planner.*Which port\?.*with a separator/s);
  await peer.reaches(note, "read");
  expect((await call({ action: "list" })).text).not.toContain("with a separator");
  await call({ action: "reply", replyTo: asked.details.messageId, message: "8080" });
  await until(() => peer.mail.some(({ message }) => message.kind === "answer"));
});

test("an ask returns its answer once, and after a cancelled ask or a kill the answer comes as mail", async () => {
  const shell = await newShell();
  const peer = await Peer.join(shell.sandbox, "planner");
  const answer = async (message: string) => {
    await until(() => peer.conversation.pending.length > 0);
    return new ParleyTool(peer.conversation).call({ action: "reply", message });
  };
  const first = await connect(shell, "--as", "editor");
  const progress: unknown[] = [];
  const ask = { action: "ask", to: "planner", message: "Well?" };
  const [answered] = await Promise.all([
    first.call(ask, { onprogress: (step) => progress.push(step) }),
    answer("FIRST"),
  ]);
  expect(answered.text.match(/FIRST/g)).toHaveLength(1);
  expect(progress[0]).toMatchObject({ message: expect.stringContaining("planner") });

  const cancellation = new AbortController();
  const cancelled = first.call(ask, { signal: cancellation.signal }).catch(() => "cancelled");
  await until(() => peer.conversation.pending.length > 0);
  cancellation.abort();
  expect(await cancelled).toBe("cancelled");
  await first.client.ping();
  await answer("SECOND");
  process.kill(first.pid, "SIGKILL");

  const second = await connect(shell, "--as", "editor");
  const { text } = await second.call({ action: "list" });
  expect(text).toContain("SECOND");
  expect(text).not.toContain("FIRST");
});

test("bad calls are refused with their cause, and nothing reaches past the client's own permissions", async () => {
  const shell = await newShell();
  await Peer.join(shell.sandbox, "planner");
  const { client, call } = await connect(shell);
  const send = { action: "send", to: "planner", message: "Hello" };
  const path = shell.sandbox.write("work/secret.txt", "secret");
  for (const [input, cause] of [
    [{}, "action is missing"],
    [{ action: "dance" }, "action must be one of"],
    [{ ...send, message: { text: "Hello" } }, "message must be of type string"],
    [{ ...send, cwd: ".", openProjectPaneIfMissing: true }, "Only a Pi session can start Pi"],
    [{ ...send, attachments: [{ path }] }, "read"],
  ] as const)
    expect(await call(input)).toEqual({ isError: true, text: expect.stringContaining(cause) });
  await expect(client.callTool({ name: "other" })).rejects.toThrow('There is no tool "other"');
  await expect(client.listPrompts()).rejects.toThrow("There is no method");
  expect((await call({ ...send, replyTo: "", profile: { description: null } })).isError).toBe(false);
});

test("the server starts when parley is turned off, and says so when it is called", async () => {
  const shell = await newShell();
  shell.sandbox.config({ enabled: false });
  const { call } = await connect(shell);
  expect(await call({ action: "list" })).toEqual({ isError: true, text: expect.stringContaining("turned off") });
  expect(shell.sandbox.brokerPid()).toBeUndefined();
});
