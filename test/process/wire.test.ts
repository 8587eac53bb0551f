import { existsSync, readFileSync, statSync } from "node:fs";
import { connect, type NetConnectOpts } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { encodeFrames, FrameReader } from "../../broker/protocol/framing.ts";
import { Caller } from "../support/client.ts";
import { until, useSandbox } from "../support/index.ts";
import type { Json } from "../support/session-file.ts";

const frames = (...values: unknown[]) =>
  encodeFrames(values.map((value) => (typeof value === "string" ? value : JSON.stringify(value))));
const register = (id: string, more = {}) => ({
  type: "register",
  protocol: 1,
  features: ["from-the-future", "extension-bus-v1"],
  identity: { id, endpointEpoch: "e", pid: 1, startedAt: 1, role: "session" },
  presence: { name: id, cwd: "/", model: "none" },
  ...more,
});

/** Writes the chunks, and gives back the first `count` frames, or all of them once the broker hangs up. */
async function exchange(endpoint: NetConnectOpts, chunks: Buffer[], count = Infinity): Promise<Json[]> {
  const heard: Json[] = [];
  const reader = new FrameReader(Infinity, (text) => heard.push(JSON.parse(text)));
  const socket = connect(endpoint)
    .on("data", (chunk: Buffer) => reader.push(chunk))
    .on("error", () => {});
  onTestFinished(() => void socket.destroy());
  for (const chunk of chunks) await new Promise((written) => socket.write(chunk, written));
  await until(() => heard.length >= count || socket.destroyed);
  return heard;
}

test("a bad frame gets a reason, and harms nobody else", async () => {
  const sandbox = await useSandbox();
  const [a, b] = await Promise.all(["a", "b"].map((name) => Caller.join(sandbox, name)));
  const { instanceId } = await a.client.request("health", {});
  const endpoint = { path: join(sandbox.runtimeDir, "broker.sock") };
  const cases: [Buffer, RegExp][] = [
    [frames("{not json"), /JSON object/],
    [frames({ type: "list", requestId: 1 }), /before "register"/],
    [frames({ type: "dance" }), /not a frame type/],
    [frames(register("x", { identity: {} })), /identity.id is missing/],
    [frames(register("x", { protocol: 2 })), /protocol 1/],
    [frames(register("x"), register("x")), /already registered/],
    [frames(register("x", { presence: { name: "\x1b[2J", cwd: "/", model: "m" } })), /control/],
    [frames(`{"type":"ack","shown":${"[".repeat(200_000)}${"]".repeat(200_000)}}`), /shown has the wrong type/],
    [Buffer.from([0x7f, 0xff, 0xff, 0xff]), /over the limit/],
  ];
  for (const [bytes, reason] of cases) {
    expect((await exchange(endpoint, [bytes])).at(-1)).toMatchObject({
      type: "error",
      reason: expect.stringMatching(reason),
    });
  }
  expect((await a.send("b", "still fine")).delivery).toBe("delivered");
  expect((await b.client.request("health", {})).instanceId).toBe(instanceId);
});

test("frames arrive in any fragments, features are negotiated, and a refused request keeps its connection", async () => {
  const sandbox = await useSandbox();
  await Caller.join(sandbox, "a");
  const oversized = {
    type: "send",
    target: { to: "a" },
    message: { id: "m", timestamp: 1, kind: "note", content: { text: "x".repeat(1024 * 1024 + 1) } },
  };
  const bytes = [...frames(register("é"), { type: "list", requestId: 7, extra: 1 })].map((byte) => Buffer.of(byte));
  expect(
    await exchange(
      { path: join(sandbox.runtimeDir, "broker.sock") },
      [...bytes, frames(oversized, { type: "list", requestId: 8 })],
      4,
    ),
  ).toMatchObject([
    { type: "registered", features: ["extension-bus-v1"] },
    { requestId: 7, refusal: { code: "E_INVALID_REQUEST" } },
    { messageId: "m", code: "E_MESSAGE_TOO_LARGE" },
    { requestId: 8, result: [{ name: "a" }, { name: "é" }] },
  ]);
});

test.each([{ PI_PARLEY_TRANSPORT: "tcp" }, { PI_PARLEY_TCP: "1" }])(
  "with %j the broker is on loopback, behind a secret that it never repeats",
  async (env) => {
    const sandbox = await useSandbox();
    const a = await Caller.join(sandbox, "a", { env });
    await Caller.join(sandbox, "b");
    expect((await a.send("b", "over TCP")).delivery).toBe("delivered");
    const portFile = join(sandbox.runtimeDir, "broker.port.json");
    const { host, port, stateId } = JSON.parse(readFileSync(portFile, "utf8"));
    expect([host, statSync(portFile).mode & 0o777, existsSync(join(sandbox.runtimeDir, "broker.sock"))]).toEqual([
      "127.0.0.1",
      0o600,
      false,
    ]);

    for (const frame of [
      { type: "health", requestId: 1 },
      { type: "stop", requestId: 1, secret: "wrong" },
      register("x"),
    ]) {
      expect(await exchange({ host, port }, [frames(frame)])).toMatchObject([
        { type: "error", code: "E_UNAUTHORIZED" },
      ]);
    }
    const [health] = await exchange({ host, port }, [frames({ type: "health", requestId: 1, secret: stateId })], 1);
    expect(health?.result.pid).toBe(sandbox.brokerPid());
    expect(JSON.stringify(health)).not.toContain(stateId);

    await sandbox.killBroker();
    expect((await a.send("b", "on a new port")).delivery).not.toBe("failed");
  },
);
