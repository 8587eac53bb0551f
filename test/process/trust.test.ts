import { once } from "node:events";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { brokerHealth, stopBroker } from "../../broker/client/admin.ts";
import { findBroker } from "../../broker/client/dial.ts";
import { connectTo } from "../../broker/client/discovery.ts";
import { locateBroker } from "../../broker/client/find.ts";
import { pipeName, pipePath, runtimePaths } from "../../broker/process/paths.ts";
import { encodePortFile, parsePortFile } from "../../broker/process/port-file.ts";
import { frameChannel, proveToBroker, randomToken } from "../../broker/protocol/proof.ts";
import { createLocalBrokerAccess, inspectBroker } from "../../federation/index.ts";
import { tryProcessLock } from "../../lib/process-lock.ts";
import { Caller } from "../support/client.ts";
import { until, useSandbox } from "../support/index.ts";

const IS_WINDOWS = process.platform === "win32";
const OPEN_TRANSPORTS = IS_WINDOWS ? ["tcp", "pipe"] : ["tcp"];

/** A server of the test's own, in the place that a port file names. It records the frames that it is sent. */
async function standIn(transport: string, reply: (frame) => object | undefined, name = `pi-parley-${randomToken()}`) {
  const heard = [];
  const server = createServer(async (socket: Socket) => {
    sockets.push(socket.on("error", () => {}));
    const channel = frameChannel(socket);
    for (let frame = await channel.read(); frame; frame = await channel.read()) {
      heard.push(frame);
      const answer = reply(frame);
      if (answer) channel.send(answer);
    }
  });
  const sockets: Socket[] = [];
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  await once(transport === "tcp" ? server.listen(0, "127.0.0.1") : server.listen(pipePath(name)), "listening");
  const endpoint =
    transport === "tcp"
      ? ({ transport: "tcp", port: (server.address() as AddressInfo).port } as const)
      : ({ transport: "pipe", name } as const);
  return { heard, endpoint };
}

/** An agent directory whose lock is held, as by a running broker. */
async function ownedDirectory() {
  const sandbox = await useSandbox();
  const paths = runtimePaths(sandbox.agentDir);
  const unlock = tryProcessLock(paths.ownershipLock);
  onTestFinished(unlock);
  return { sandbox, paths };
}

test.each([{ PI_PARLEY_TRANSPORT: "tcp" }, { PI_PARLEY_TCP: "1" }])(
  "with %j the broker is on loopback, and sessions follow it to a new port",
  async (env) => {
    const sandbox = await useSandbox();
    const paths = runtimePaths(sandbox.agentDir);
    const a = await Caller.join(sandbox, "a", { env });
    await Caller.join(sandbox, "b");
    expect((await a.send("b", "over TCP")).delivery).toBe("delivered");
    const { host, stateId } = JSON.parse(readFileSync(paths.portFile, "utf8"));
    expect(host).toBe("127.0.0.1");
    if (!IS_WINDOWS) expect([statSync(paths.portFile).mode & 0o777, existsSync(paths.socket)]).toEqual([0o600, false]);
    const health = await brokerHealth(paths);
    expect(health.pid).toBe(sandbox.brokerPid());
    expect(JSON.stringify(health)).not.toContain(stateId);

    await sandbox.killBroker();
    expect((await a.send("b", "on a new port")).delivery).not.toBe("failed");
  },
);

describe.each(OPEN_TRANSPORTS)("over %s", (transport) => {
  test("the broker serves only a connection that proves the secret, and a proof works once", async () => {
    const sandbox = await useSandbox();
    const paths = runtimePaths(sandbox.agentDir);
    await Caller.join(sandbox, "a", { env: { PI_PARLEY_TRANSPORT: transport } });
    const { endpoint, secret } = parsePortFile(readFileSync(paths.portFile));
    expect(endpoint.transport).toBe(transport);
    const open = async () => {
      const socket = (await connectTo(paths.agentDir, endpoint)).on("error", () => {});
      onTestFinished(() => void socket.destroy());
      return frameChannel(socket);
    };
    const refused = { type: "error", code: "E_UNAUTHORIZED" };
    const stop = { type: "stop", requestId: 1 };

    for (const frame of [stop, { ...stop, secret }, { type: "broker_list_scopes" }, { type: "challenge", nonce: 1 }]) {
      const channel = await open();
      channel.send(frame);
      expect([await channel.read(), await channel.read()]).toMatchObject([refused, undefined]);
    }

    const sent = [];
    const honest = await open();
    expect(await proveToBroker({ ...honest, send: (frame) => sent.push(frame) && honest.send(frame) }, secret)).toBe(
      true,
    );
    honest.send({ type: "health", requestId: 1 });
    expect(await honest.read()).toMatchObject({ result: { pid: sandbox.brokerPid() } });
    expect(JSON.stringify(sent)).not.toContain(secret);

    const [challenge, earlierProof] = sent;
    for (const answer of [() => earlierProof, (brokersProof) => brokersProof, () => ({ type: "proof" })]) {
      const channel = await open();
      channel.send(challenge);
      channel.send(answer(await channel.read()));
      channel.send(stop);
      expect(await channel.read()).toMatchObject(refused);
    }
    expect((await brokerHealth(paths)).sessions).toBe(1);
  });

  test.each([
    ["echoes the challenge", ({ nonce }) => ({ type: "proof", nonce, proof: nonce })],
    ["acts as if registered", () => ({ type: "registered", features: [], problems: [], refused: [] })],
    ["asks for the secret, as an older broker did", () => ({ type: "error", code: "E_UNAUTHORIZED" })],
  ])("a listener that %s is sent nothing but challenges", async (_, reply) => {
    const { paths } = await ownedDirectory();
    const { heard, endpoint } = await standIn(transport, reply);
    writeFileSync(paths.portFile, encodePortFile(endpoint, randomToken()));
    await expect(locateBroker(paths, { withinMs: 200 })).rejects.toMatchObject({ code: "E_NOT_CONNECTED" });
    await expect(inspectBroker(createLocalBrokerAccess(paths))).rejects.toMatchObject({ code: "E_BROKER_PROTOCOL" });
    expect(heard.length).toBeGreaterThan(0);
    expect(heard).toEqual(heard.map(() => ({ type: "challenge", nonce: expect.any(String) })));
  });

  test("a silent listener is given up on at the deadline", async () => {
    const { paths } = await ownedDirectory();
    writeFileSync(paths.portFile, encodePortFile((await standIn(transport, () => undefined)).endpoint, randomToken()));
    await expect(locateBroker(paths, { withinMs: 50 })).rejects.toThrow("does not answer");
  });

  test("the address that a killed broker left behind is not even dialled", async () => {
    const sandbox = await useSandbox();
    const { heard, endpoint } = await standIn(transport, () => ({}));
    sandbox.dir(sandbox.runtimeDir);
    writeFileSync(runtimePaths(sandbox.agentDir).portFile, encodePortFile(endpoint, randomToken()));
    expect(await (await Caller.join(sandbox, "a")).list()).toHaveLength(1);
    expect(heard).toEqual([]);
  });

  test("a broker that predates proofs can be asked and stopped, and gets no session", async () => {
    const sandbox = await useSandbox();
    const paths = runtimePaths(sandbox.agentDir);
    const unlock = tryProcessLock(paths.ownershipLock);
    const reply = ({ type, requestId }) => {
      if (type === "stop") unlock();
      return { type: "response", requestId, result: { pid: 7, instanceId: "old" } };
    };
    const { heard, endpoint } = await standIn(transport, reply, pipeName(paths.agentDir));
    const secret = transport === "tcp" ? "old-secret" : undefined;
    if (secret) writeFileSync(paths.portFile, JSON.stringify({ ...endpoint, host: "127.0.0.1", stateId: secret }));

    await expect(findBroker(paths)).rejects.toMatchObject({
      code: "E_VERSION_UNSUPPORTED",
      message: expect.stringContaining("pi-parley broker restart"),
    });
    expect(await stopBroker(paths)).toMatchObject({ pid: 7 });
    await until(() => heard.length >= 2);
    expect(heard).toEqual(["health", "stop"].map((type) => ({ type, requestId: 1, secret })));
  });
});

test.runIf(IS_WINDOWS)("a process that takes the directory's predictable pipe name first gets nothing", async () => {
  const sandbox = await useSandbox();
  const { heard } = await standIn("pipe", () => ({}), pipeName(sandbox.agentDir));
  const [a, b] = [await Caller.join(sandbox, "a"), await Caller.join(sandbox, "b")];
  await a.send("b", "private");
  await b.received("private");
  expect(heard).toEqual([]);
});
