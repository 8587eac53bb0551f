import { expect, onTestFinished, test } from "vitest";
import { findBroker } from "../../broker/client/dial.ts";
import { runtimePaths } from "../../broker/process/paths.ts";
import { encodeFrames, FrameReader } from "../../broker/protocol/framing.ts";
import { Caller } from "../support/client.ts";
import { until, useSandbox } from "../support/index.ts";
import type { Sandbox } from "../support/sandbox.ts";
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
async function exchange(sandbox: Sandbox, chunks: Buffer[], count = Infinity): Promise<Json[]> {
  const heard: Json[] = [];
  const reader = new FrameReader(Infinity, (text) => heard.push(JSON.parse(text)));
  const { socket } = await findBroker(runtimePaths(sandbox.agentDir));
  socket.on("data", (chunk: Buffer) => reader.push(chunk));
  onTestFinished(() => void socket.destroy());
  for (const chunk of chunks) await new Promise((written) => socket.write(chunk, written));
  await until(() => heard.length >= count || socket.destroyed);
  return heard;
}

test("a bad frame gets a reason, and harms nobody else", async () => {
  const sandbox = await useSandbox();
  const [a, b] = await Promise.all(["a", "b"].map((name) => Caller.join(sandbox, name)));
  const { instanceId } = await a.client.request("health", {});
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
    expect((await exchange(sandbox, [bytes])).at(-1)).toMatchObject({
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
  const bytes = [...frames(register("é"), { type: "resolve", requestId: 7 })].map((byte) => Buffer.of(byte));
  expect(
    await exchange(sandbox, [...bytes, frames(oversized, { type: "list", requestId: 8, unknownField: 1 })], 4),
  ).toMatchObject([
    { type: "registered", features: ["extension-bus-v1"] },
    { requestId: 7, refusal: { code: "E_INVALID_REQUEST" } },
    { messageId: "m", code: "E_MESSAGE_TOO_LARGE" },
    { requestId: 8, result: [{ name: "a" }, { name: "é" }] },
  ]);
});
