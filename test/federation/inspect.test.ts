import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { inspect } from "node:util";
import { describe, expect, test } from "vitest";
import { BrokerInspectionError, createLocalBrokerAccess, inspectBroker } from "../../federation/index.ts";
import { inventoryOf, ScriptedStream, scriptedAccess, servedBroker, tempDir } from "./hosts.ts";

const { signal } = new AbortController();
const portFile = (changes = {}) =>
  Buffer.from(JSON.stringify({ transport: "tcp", host: "127.0.0.1", port: 4000, stateId: "secret", ...changes }));

const secretOf = (paths) => JSON.parse(readFileSync(paths.portFile, "utf8")).stateId;
const PIPE = { transport: "pipe", name: `pi-parley-${"a".repeat(64)}` };

describe("local access", () => {
  test("is rooted at the option, else the variable, else the home directory", () => {
    const base = { cwd: "/work", homeDir: "/home/me", env: { PI_CODING_AGENT_DIR: "from-env" } };
    const roots = [{ agentDir: "~/mine" }, {}, { env: {} }].map(
      (more) => createLocalBrokerAccess({ ...base, ...more }).agentDir,
    );
    expect(roots).toEqual(["/home/me/mine", "/work/from-env", "/home/me/.pi/agent"].map((path) => resolve(path)));
  });

  test("reads within its root and within the bound", async () => {
    const dir = tempDir();
    mkdirSync(join(dir, "agent"));
    for (const file of ["outside", "agent/file"]) writeFileSync(join(dir, file), "12345");
    const access = createLocalBrokerAccess({ agentDir: join(dir, "agent") });
    const read = (path: string[], maxBytes = 5) => access.readAgentFile(path, { maxBytes, signal });
    expect(String(await read(["file"]))).toBe("12345");
    expect(await read(["absent"])).toBeUndefined();
    await expect(read(["file"], 4)).rejects.toThrow(RangeError);
    for (const path of [["..", "outside"], ["../outside"], [join(dir, "outside")], []]) {
      await expect(read(path)).rejects.toThrow(TypeError);
      await expect(access.openLocal({ transport: "unix", path }, { signal })).rejects.toThrow(TypeError);
    }
    await expect(access.openLocal({ transport: "pipe", name: "not-ours" }, { signal })).rejects.toThrow(TypeError);
  });

  test("reaches a socket whose path is too long for the system", async () => {
    const { access } = await servedBroker(undefined, join(tempDir(), "deep".repeat(30)));
    expect((await inspectBroker(access)).origin.id).toMatch(/^install:/);
  });
});

test("a handle is a frozen snapshot of the origin and the live scopes", async () => {
  const { access, session } = await servedBroker();
  await session("ann", "team");
  const handle = await inspectBroker(access);
  await session("amy", "team");
  expect({ ...handle }).toEqual({
    origin: { id: expect.stringMatching(/^install:/) },
    scopes: [{ scopeId: "team", liveSessions: 1 }],
  });
  expect([handle, handle.origin, handle.scopes, handle.scopes[0]].every(Object.isFrozen)).toBe(true);
});

test("a handle shows no path, port or secret, and keeps no stream", async () => {
  const { access, paths } = await servedBroker("tcp");
  const opened = [];
  const handle = await inspectBroker({
    ...access,
    async openLocal(endpoint, options) {
      const stream = await access.openLocal(endpoint, options);
      opened.push({ endpoint, stream });
      return stream;
    },
  });
  expect(opened.map(({ endpoint, stream }) => [endpoint, stream.closed])).toEqual([
    [{ transport: "tcp", port: expect.any(Number) }, true],
  ]);
  const shown = JSON.stringify(handle) + inspect(handle, { showHidden: true, depth: null });
  for (const hidden of [secretOf(paths), paths.agentDir, "port"]) expect(shown).not.toContain(hidden);
  expect(handle.constructor).toBe(Object);
});

test("over TCP, a wrong secret learns nothing and mints no origin", async () => {
  const { access, broker, paths } = await servedBroker("tcp");
  const readAgentFile: typeof access.readAgentFile = async (...args) =>
    Buffer.from(String(await access.readAgentFile(...args)).replace(secretOf(paths), "a-guess"));
  await expect(inspectBroker({ ...access, readAgentFile })).rejects.toMatchObject({ code: "E_BROKER_PROTOCOL" });
  expect(broker.federation).toBeUndefined();
});

test.each([
  [
    "linux",
    {},
    [
      { transport: "unix", path: ["parley", "broker.sock"] },
      "parley/broker.port.json 4096",
      { transport: "tcp", port: 4000 },
    ],
  ],
  ["win32", {}, ["parley/broker.port.json 4096", { transport: "tcp", port: 4000 }]],
  ["win32", PIPE, ["parley/broker.port.json 4096", PIPE]],
] as const)("discovery on %s asks for exact endpoints, in order: %j", async (platform, published, expected) => {
  const asked: unknown[] = [];
  const access = scriptedAccess({
    platform,
    agentDir: platform === "win32" ? "C:\\agent" : "/agent",
    readAgentFile: async (path, { maxBytes }) =>
      (asked.push(`${path.join("/")} ${maxBytes}`) && portFile(published)) || undefined,
    // A tunnel opens first, and finds out afterwards that nobody is there.
    openLocal: async (endpoint) => (asked.push(endpoint) && new ScriptedStream().end()) as ScriptedStream,
  });
  await expect(inspectBroker(access)).rejects.toMatchObject({ code: "E_BROKER_UNAVAILABLE" });
  expect(asked).toEqual(expected);
});

const never = () => new Promise<never>(() => {});
const replying = (frame: object) => ({ openLocal: async () => new ScriptedStream(frame) });

test.each([
  ["E_INVALID_OPTIONS", { agentDir: "relative" }, {}],
  ["E_INVALID_OPTIONS", { platform: "plan9" }, {}],
  ["E_INVALID_OPTIONS", { openLocal: undefined }, {}],
  ["E_INVALID_OPTIONS", {}, { timeoutMs: 0 }],
  ["E_INVALID_OPTIONS", {}, { timeoutMs: 2 ** 31 }],
  ["E_INVALID_OPTIONS", {}, { signal: true }],
  ["E_ABORTED", replying(inventoryOf("a")), { signal: AbortSignal.abort("/secret/reason") }],
  ["E_TIMEOUT", { readAgentFile: never }, { timeoutMs: 1 }],
  ["E_TIMEOUT", { openLocal: async () => new ScriptedStream() }, { timeoutMs: 1 }],
  ["E_DISCOVERY_FAILED", { readAgentFile: async () => "secret text" }, {}],
  ["E_DISCOVERY_FAILED", { readAgentFile: async () => Buffer.alloc(4097) }, {}],
  ["E_BROKER_UNAVAILABLE", {}, {}],
  ["E_BROKER_UNAVAILABLE", { readAgentFile: () => Promise.reject(new Error("secret")) }, {}],
  ["E_BROKER_UNAVAILABLE", { openLocal: async () => "no stream" }, {}],
  ["E_BROKER_PROTOCOL", { readAgentFile: async () => Buffer.from("{secret") }, {}],
  ["E_BROKER_PROTOCOL", { readAgentFile: async () => portFile({ host: "elsewhere.invalid" }) }, {}],
  ["E_BROKER_PROTOCOL", { readAgentFile: async () => portFile({ port: 0 }) }, {}],
  ["E_BROKER_PROTOCOL", { readAgentFile: async () => portFile({ ...PIPE, name: "..\\secret" }) }, {}],
  ["E_BROKER_PROTOCOL", replying({ type: "error", reason: "secret" }), {}],
  ["E_BROKER_PROTOCOL", replying(inventoryOf("Secret Origin")), {}],
  ["E_BROKER_PROTOCOL", replying({ ...inventoryOf("a"), scopes: [{ scopeId: "x".repeat(200_000) }] }), {}],
])("%s (%#) says nothing of its cause", async (code, changes, options) => {
  const error = await inspectBroker(scriptedAccess(changes as object), options as object).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(BrokerInspectionError);
  expect(error).toMatchObject({
    name: "BrokerInspectionError",
    code,
    message: new BrokerInspectionError(code as never).message,
  });
  expect(inspect(error, { showHidden: true })).not.toMatch(/secret/i);
});
