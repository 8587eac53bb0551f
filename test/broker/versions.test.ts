import { expect, test } from "vitest";
import { ParleyClient } from "../../broker/client.ts";
import { Line, Machine } from "../federation/network.ts";
import { join } from "./client.ts";

/** What a session of the first release sends. */
const register = (more: object = {}) => ({
  type: "register",
  protocol: 1,
  features: ["extension-bus-v1", "compaction-awareness-v1", "conversation-text-v1"],
  identity: { id: "old", endpointEpoch: "e", pid: 1, startedAt: 1, role: "session" },
  presence: { name: "old", cwd: "/work", model: "m" },
  ...more,
});
const send = (to: string, more: object = {}) => ({
  type: "send",
  target: { to },
  message: { id: "q", timestamp: 1, kind: "ask", content: { text: "why?" }, ...more },
});

test("unknown fields are ignored, and none in a presence passes for the broker's word", async () => {
  const world = new Machine("laptop");
  const a = await join(world, "a");
  const line = new Line(world);
  const presence = { name: "new", cwd: "/work", model: "m", waitingOn: [{ id: "x" }], peerUid: 0 };
  await line.say(register({ novelty: 1, presence }), { ...send("a", { novelty: 2 }), novelty: 3 });
  expect(line.ofType("verdict")).toMatchObject([{ delivery: "delivered" }]);
  expect(a.mail[0].message).toMatchObject({ novelty: 2 });
  expect(JSON.stringify(await a.request("list"))).not.toMatch(/waitingOn|peerUid/);
});

test("a client that requires a feature which the broker lacks is told to restart it", async () => {
  const line = new Line(new Machine("laptop"));
  expect(await line.say(register({ requires: ["telepathy-v1"] }))).toMatchObject({
    code: "E_VERSION_UNSUPPORTED",
    reason: expect.stringMatching(/telepathy-v1.*pi-parley broker restart/),
  });
});

test("a client that meets a broker of the first release says to restart it", async () => {
  const world = new Machine("laptop");
  const { identity, presence } = register();
  const client = new ParleyClient({
    clock: world.clock,
    liveness: { intervalMs: 1000, timeoutMs: 1000 },
    identity,
    presence: () => presence,
    dial: async (receiver) => ({
      transport: {
        close() {},
        send(text) {
          const unknown = Object.keys(JSON.parse(text)).find(
            (name) => !(name in register({ rejoining: 0, unsettled: 0 })),
          );
          const reason = `The broker refused the request: ${unknown} is not a known field.`;
          if (unknown) receiver.receive(JSON.stringify({ type: "error", code: "E_PROTOCOL", reason }));
        },
      },
    }),
  });
  expect(await world.finish(client.send({ to: "a" }, send("a").message), 0)).toMatchObject({
    delivery: "failed",
    code: "E_VERSION_UNSUPPORTED",
    reason: expect.stringContaining("pi-parley broker restart"),
  });
});

test("a session of the first release gets no state that it does not know, and a notice for a closed question", async () => {
  const world = new Machine("laptop");
  const b = await join(world, "b");
  const line = new Line(world);
  await line.say(register(), send("b"));
  await b.progress("q", "waiting", { waitingFor: "person" });
  await b.progress("q", "unanswered", { cause: "new_session", final: true });
  expect(line.ofType("ask_update").map(({ state }) => state)).toEqual(["shown"]);
  expect(line.ofType("mail")).toMatchObject([{ mail: { sent: { message: { kind: "expiry", replyTo: "q" } } } }]);
});

test("a session of the first release reports progress by acknowledgement", async () => {
  const world = new Machine("laptop");
  const a = await join(world, "a");
  const line = new Line(world);
  await line.say(register());
  const question = await a.ask("old");
  await line.say({ type: "ack", released: [question] }, { type: "ack", unanswered: [question] });
  expect(a.order).toEqual(["shown", "unanswered"]);
});
