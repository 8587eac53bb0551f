import { getEventListeners } from "node:events";
import { readFileSync } from "node:fs";
import { setImmediate as tick } from "node:timers/promises";
import { inspect } from "node:util";
import { describe, expect, test, vi } from "vitest";
import { attachBrokers, BrokerAttachmentError, inspectBroker } from "../../federation/index.ts";
import { needsPosix } from "../support/index.ts";
import { binding, ScriptedStream, scriptedHandle, servedBroker, sides } from "./hosts.ts";

const PREPARED = { type: "broker_prepared" };
const initiating = () => new ScriptedStream(PREPARED, { type: "peer_hello" }, { type: "peer_ready" });
const accepting = () => new ScriptedStream(PREPARED, { type: "peer_hello_ack" });

async function scripted(openFirst, openSecond) {
  return sides(await scriptedHandle("a", openFirst), await scriptedHandle("b", openSecond));
}

async function linked(more = {}) {
  const [first, second] = [initiating(), accepting()];
  const link = await attachBrokers({
    ...(await scripted(
      async () => first,
      async () => second,
    )),
    ...more,
  });
  return { link, first, second };
}

async function isPending(promise: Promise<unknown>): Promise<boolean> {
  return Promise.race([
    promise.then(
      () => false,
      () => false,
    ),
    tick().then(() => tick(true)),
  ]);
}

describe("between real brokers", () => {
  test.each([
    ["sockets or pipes", undefined, undefined],
    ["TCP", "tcp", "tcp"],
    ["one of each", undefined, "tcp"],
  ] as const)("a link works over %s, and can be made again once closed", async (_, first, second) => {
    const brokers = [await servedBroker(first), await servedBroker(second)];
    const [laptop, server] = await Promise.all(brokers.map(({ access }) => inspectBroker(access)));
    const link = await attachBrokers(sides(laptop, server));
    expect(link).toMatchObject({
      initiatorOrigin: { id: laptop.origin.id, label: "Laptop" },
      acceptorOrigin: { id: server.origin.id, label: "Server" },
    });
    expect(inspect(link, { showHidden: true, depth: 3 })).not.toMatch(/[0-9a-f]{64}|broker\.sock/);
    await expect(attachBrokers(sides(server, laptop))).rejects.toMatchObject({ code: "E_ALREADY_CONNECTED" });
    await link.close();
    const again = await attachBrokers(sides(laptop, server));
    expect(again.linkId).not.toBe(link.linkId);
    brokers[1].stop();
    expect(await again.completion).toEqual({ status: "end" });
  });

  test("the rosters cross", async () => {
    const [laptop, server] = [await servedBroker(), await servedBroker()];
    const ann = await laptop.session("ann", "team");
    await server.session("bob", "team");
    const link = await attachBrokers(
      sides(await inspectBroker(laptop.access), await inspectBroker(server.access), "team"),
    );
    const names = async () => (await ann.request("list", {})).map(({ name }) => name);
    await expect.poll(names).toEqual(["ann", "bob"]);
    await link.close();
    await expect.poll(names).toEqual(["ann"]);
  });

  test("a TCP handle is stale once its broker has been replaced, even on the same port", async () => {
    const [laptop, server, successor] = [await servedBroker(), await servedBroker("tcp"), await servedBroker("tcp")];
    const access = { ...server.access };
    const options = sides(await inspectBroker(laptop.access), await inspectBroker(access));
    const { port } = JSON.parse(readFileSync(successor.paths.portFile, "utf8"));
    access.openLocal = (_, limits) => successor.access.openLocal({ transport: "tcp", port }, limits);
    await expect(attachBrokers(options)).rejects.toMatchObject({ code: "E_DIAL_FAILED" });
  });

  test("a handle does not follow its socket to another installation", async () => {
    needsPosix("Unix sockets");
    const [laptop, server] = [await servedBroker(), await servedBroker()];
    const options = sides(await inspectBroker(laptop.access), await inspectBroker(server.access));
    server.stop();
    await inspectBroker((await servedBroker(undefined, server.paths.agentDir)).access);
    await expect(attachBrokers(options)).rejects.toMatchObject({ code: "E_ORIGIN_MISMATCH" });
  });
});

describe("before anything is opened", () => {
  const both = (make: (local: string, remote: string) => unknown) => (options) => {
    options.initiator.scopeBindings = make("a", "b");
    options.acceptor.scopeBindings = make("b", "a");
  };
  const many = (count: number) => (l: string, r: string) =>
    Array.from({ length: count }, (_, n) => binding(l + n, r + n, `${n}`));
  const acceptor = (make: (side) => object) => (options) => Object.assign(options.acceptor, make(options.acceptor));

  test.each<[string, (options) => unknown]>([
    ["a copied handle", acceptor(({ broker }) => ({ broker: { ...broker } }))],
    ["a handle made from another", acceptor(({ broker }) => ({ broker: Object.create(broker) }))],
    ["one origin twice", (options) => Object.assign(options.acceptor, { broker: options.initiator.broker })],
    ["a missing side", (options) => Object.assign(options, { acceptor: undefined })],
    ["no bindings", both(() => [])],
    ["17 bindings", both(many(17))],
    ["a binding that is no object", both(() => [null])],
    ["a repeated scope", both((l, r) => [binding(l, r), binding(`${l}2`, `${r}2`)])],
    ["a repeated alias", both((l, r) => [binding(l, r), binding(l, r, "other")])],
    ["sides that do not mirror", acceptor(() => ({ scopeBindings: [binding("server", "desk")] }))],
    ["a mirror in another order", (options) => [both(many(2))(options), options.acceptor.scopeBindings.reverse()]],
    ["a capital in an alias", both((l, r) => [binding(l.toUpperCase(), r.toUpperCase())])],
    ["a dash at an alias's edge", both((l, r) => [binding(`${l}-`, `${r}-`)])],
    ["an untrimmed scope", both((l, r) => [binding(l, r, " team")])],
    ["a control character in a label", acceptor(() => ({ originLabel: "a\u001bb" }))],
    ["too long a label", acceptor(() => ({ originLabel: "x".repeat(81) }))],
    ["a fractional timeout", (options) => Object.assign(options, { timeoutMs: 1.5 })],
  ])("%s is refused", async (_, spoil) => {
    const open = vi.fn();
    const options = await scripted(open, open);
    spoil(options);
    await expect(attachBrokers(options)).rejects.toMatchObject({
      name: "BrokerAttachmentError",
      code: "E_INVALID_OPTIONS",
    });
    expect(open).not.toHaveBeenCalled();
  });

  test("an aborted signal stops it", async () => {
    const open = vi.fn();
    await expect(attachBrokers({ ...(await scripted(open, open)), signal: AbortSignal.abort() })).rejects.toMatchObject(
      { code: "E_ABORTED" },
    );
    expect(open).not.toHaveBeenCalled();
  });
});

describe("while attaching", () => {
  test("both streams open together, and neither is written to until both are open", async () => {
    const [first, second] = [initiating(), accepting()];
    let release = (_: unknown) => {};
    const attaching = attachBrokers(
      await scripted(
        () =>
          new Promise((resolve) => {
            release = resolve;
          }),
        vi.fn(async () => second),
      ),
    );
    expect(await isPending(attaching)).toBe(true);
    expect([second.listenerCount("data"), second.written]).toEqual([1, []]);
    release(first);
    await (await attaching).close();
  });

  test("a failure aborts the sibling, joins its late stream and is not retried", async () => {
    const late = new ScriptedStream();
    let release = (_: unknown) => {};
    const failing = vi.fn(() => Promise.reject(new Error("ssh: /secret/key")));
    const slow = vi.fn(
      (_, __) =>
        new Promise((resolve) => {
          release = resolve;
        }),
    );
    const attaching = attachBrokers(await scripted(failing, slow));
    expect(await isPending(attaching)).toBe(true);
    expect(slow.mock.calls[0][1].signal.aborted).toBe(true);
    release(late);
    const error = await attaching.catch((thrown) => thrown);
    expect(error).toEqual(new BrokerAttachmentError("E_DIAL_FAILED"));
    expect(inspect(error, { showHidden: true })).not.toContain("secret");
    expect([late.closed, late.written, failing.mock.calls.length]).toEqual([true, [], 1]);
  });

  test("one deadline covers the opening and the handshake", async () => {
    const streams = [initiating(), new ScriptedStream(PREPARED)];
    const options = await scripted(
      () => new Promise((resolve) => setTimeout(resolve, 600, streams[0])),
      async () => streams[1],
    );
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    const outcome = attachBrokers({ ...options, timeoutMs: 1000 }).catch(({ code }) => code);
    await vi.advanceTimersByTimeAsync(999);
    const wasPending = await isPending(outcome);
    await vi.advanceTimersByTimeAsync(1);
    vi.useRealTimers();
    expect([wasPending, await outcome, streams.map(({ closed }) => closed)]).toEqual([true, "E_TIMEOUT", [true, true]]);
  });

  test("nothing from one broker reaches the other until that one has been prepared", async () => {
    const [first, second] = [new ScriptedStream(), new ScriptedStream({ type: "register" })];
    await expect(
      attachBrokers(
        await scripted(
          async () => first,
          async () => second,
        ),
      ),
    ).rejects.toMatchObject({ code: "E_HANDSHAKE_FAILED" });
    expect(first.written.map((frame) => JSON.parse(frame.subarray(4).toString()).type)).toEqual(["bridge_attach"]);
  });

  test.each<[string, (stream: ScriptedStream, abort: () => void) => unknown, object[]?]>([
    ["E_VERSION_UNSUPPORTED", () => {}, [{ type: "error", code: "E_VERSION_UNSUPPORTED" }]],
    ["E_HANDSHAKE_FAILED", () => {}, [{ type: "error", code: "/secret/path" }]],
    ["E_HANDSHAKE_FAILED", (stream) => stream.push("SSH-2.0-OpenSSH")],
    ["E_CLOSED", (stream) => stream.push(null)],
    ["E_STREAM_FAILED", (stream) => stream.destroy(new Error("secret"))],
    ["E_STREAM_FAILED", (stream) => stream.setEncoding("utf8").push("text")],
    ["E_ABORTED", (_, abort) => abort()],
  ])("the initiator has the last word: %s", async (code, act, frames = []) => {
    const [first, second] = [new ScriptedStream(PREPARED, { type: "peer_hello" }, ...frames), accepting()];
    const controller = new AbortController();
    const options = await scripted(
      async () => first,
      async () => second,
    );
    const outcome = attachBrokers({ ...options, signal: controller.signal }).catch((error) => error);
    await tick();
    act(first, () => controller.abort());
    expect(await outcome).toEqual(new BrokerAttachmentError(code as never));
    expect([first.closed, second.closed, getEventListeners(controller.signal, "abort")]).toEqual([true, true, []]);
  });
});

describe("once linked", () => {
  test("bytes pass unchanged, and no faster than they are taken", async () => {
    const { link, first, second } = await linked();
    second.written.length = 0;
    second.held = [];
    const chunks = Array.from({ length: 20 }, (_, n) => Buffer.alloc(100_000, n));
    for (const chunk of chunks) first.push(chunk);
    await tick();
    expect(second.writableLength).toBe(100_000);
    const [done] = second.held;
    second.held = undefined;
    done();
    await expect.poll(() => Buffer.concat(second.written).equals(Buffer.concat(chunks))).toBe(true);
    await link.close();
  });

  test("close() is idempotent, and joins a write that was admitted", async () => {
    const { link, first, second } = await linked();
    second.held = [];
    first.push("last words");
    await tick();
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    expect([link.close(), link.close()].every((promise) => promise === link.completion)).toBe(true);
    const before = [await isPending(link.completion), second.destroyed];
    vi.useRealTimers();
    second.held[0]();
    expect(before).toEqual([true, false]);
    expect(await link.completion).toEqual({ status: "closed", reason: "close" });
    expect([first.closed, second.closed]).toEqual([true, true]);
  });

  test("close() does not wait for ever on a stream that has stalled", async () => {
    const { link, first, second } = await linked();
    second.held = [];
    first.push("stuck");
    await tick();
    await link.close();
    expect(second.closed).toBe(true);
  });

  test.each<[object, (stream: ScriptedStream, abort: () => void) => unknown]>([
    [{ status: "end" }, (stream) => stream.push(null)],
    [{ status: "closed", reason: "stream" }, (stream) => stream.destroy()],
    [{ status: "closed", reason: "aborted" }, (_, abort) => abort()],
    [
      { status: "failure", error: new BrokerAttachmentError("E_STREAM_FAILED") },
      (stream) => stream.destroy(new Error("secret")),
    ],
  ])("completion resolves with %j, and that stands", async (expected, act) => {
    const controller = new AbortController();
    const { link, first, second } = await linked({ signal: controller.signal });
    act(second, () => controller.abort());
    expect(await link.completion).toEqual(expected);
    expect(await link.close()).toEqual(expected);
    expect([first.closed, second.closed, getEventListeners(controller.signal, "abort")]).toEqual([true, true, []]);
  });
});
