/** The broker at ten times the usual size and more. Cost should grow no faster than the work. */
import { once } from "node:events";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { findBroker } from "../broker/client/dial.ts";
import { encodeFrames } from "../broker/protocol/framing.ts";
import type { Attention } from "../broker/protocol/types.ts";
import { randomId } from "../lib/ids.ts";
import { type Bench, textOf, timeEach } from "./support/bench.ts";
import { Parley } from "./support/parley.ts";
import { cpuMs, memoryMb } from "./support/usage.ts";

const SMALL = textOf(200);

export default async function suite(bench: Bench): Promise<void> {
  const parley = new Parley(await bench.sandbox());
  bench.defer(() => parley.stop());
  for (const part of [fragments, broadcast, teamwork, fullMailboxes, million]) {
    if (bench.wants(part.name)) await part(bench, parley);
    await parley.stop();
  }
}

async function fragments(bench: Bench, parley: Parley): Promise<void> {
  const reader = await parley.join();
  const socket = (await findBroker(parley.config.paths))?.socket;
  if (!socket) throw new Error("The broker has gone");
  const identity = { id: "raw", endpointEpoch: "raw", pid: 1, startedAt: 1, role: "session" };
  socket.write(
    encodeFrames([
      JSON.stringify({
        type: "register",
        protocol: 1,
        features: [],
        identity,
        presence: { name: "raw", cwd: "/", model: "none" },
      }),
    ]),
  );
  await once(socket, "data");
  const send = async (text: string, pieces: number): Promise<void> => {
    const message = { id: randomId(), timestamp: 1, kind: "note", content: { text } };
    const frame = encodeFrames([JSON.stringify({ type: "send", target: { to: reader.name }, message })]);
    const size = Math.ceil(frame.length / pieces);
    const receipt = once(socket, "data");
    for (let at = 0; at < frame.length; at += size)
      await new Promise((written) => socket.write(frame.subarray(at, at + size), written));
    if (!String(await receipt).includes('"delivered"')) throw new Error(String(await receipt));
  };
  for (const [size, bytes, pieces] of [
    ["200 B", 200, 16],
    ["32 KiB", 32 << 10, 32],
    ["1 MiB", 1 << 20, 1024],
  ] as const) {
    const text = textOf(bytes);
    await bench.compare({
      name: `Send of ${size} in ${pieces} fragments`,
      unit: "ms",
      baselineName: "whole",
      ours: () => timeEach(15, () => send(text, pieces)),
      baseline: () => timeEach(15, () => send(text, 1)),
    });
  }
  socket.destroy();
}

async function broadcast(bench: Bench, parley: Parley): Promise<void> {
  const toAll = (count: number) => async (): Promise<number> => {
    const [{ conversation }] = await parley.joinMany(count + 1);
    const ms = await timeEach(1, () => conversation.deliver({ kind: "note", to: "everyone", text: SMALL }));
    await parley.stop();
    return ms;
  };
  await bench.compare({
    name: "Broadcast to 1,000",
    unit: "ms",
    baselineName: "to 100",
    ours: toAll(1000),
    baseline: toAll(100),
  });
}

/** Every session watches the person's queue, as each terminal's footer does. */
async function teamwork(bench: Bench, parley: Parley): Promise<void> {
  const measure = async (sessions: number): Promise<Record<string, number>> => {
    const members = await parley.joinMany(sessions);
    const [first, second] = members;
    const { client } = first.conversation;
    let heard: (attention: Attention) => void = () => {};
    for (const { conversation } of members) conversation.client.watchAttention(() => {});
    members.at(-1)?.conversation.client.watchAttention((attention) => heard(attention));
    second.answers = false;
    for (const asker of members.slice(2, 10)) void asker.ask(second.name, SMALL);
    const times = {
      "Note a changed file": await timeEach(300, (n) =>
        client.request("touched", { repo: "/r", path: `${n % 20}.ts` }),
      ),
      "List the open questions": await timeEach(300, () => client.request("questions", {})),
      "Watch a session that has gone": await timeEach(300, async () => {
        client.post({ type: "watch", watchId: "w", id: "nobody", blocking: true });
        await client.request("owed", {});
      }),
      "Ask to reply": await timeEach(300, () => first.ask(members[9].name, SMALL)),
      "Note to the person until every screen has it": await timeEach(9, async (n) => {
        const shown = new Promise<void>((resolve) => {
          heard = ({ mail }) => mail.length > n && resolve();
        });
        await Promise.all([first.send("user", SMALL), shown]);
      }),
    };
    await parley.stop();
    return times;
  };
  await measure(10);
  const [many, few] = [await measure(1000), await measure(10)];
  for (const name in many)
    bench.print({ name: `${name}, 1,000 sessions`, unit: "ms", baselineName: "10 sessions" }, many[name], few[name]);
}

async function fullMailboxes(bench: Bench, parley: Parley): Promise<void> {
  const startWith = async (mailboxes: number, text: string): Promise<number> => {
    const [senders, absent] = [await parley.joinMany(mailboxes), await parley.joinMany(mailboxes)];
    await parley.leave(absent);
    await Promise.all(
      senders.flatMap((sender, index) => Array.from({ length: 1000 }, () => sender.send(absent[index].name, text))),
    );
    await parley.leave();
    await parley.sandbox.killBroker();
    const ms = await timeEach(1, () => parley.join());
    await parley.stop();
    return ms;
  };
  const start = { unit: "ms", baselineName: "a tenth of it" };
  bench.print(
    { ...start, name: "Broker start, 100 full mailboxes of 200 B messages" },
    await startWith(100, SMALL),
    await startWith(10, SMALL),
  );
  bench.print(
    { ...start, name: "Broker start, 240 MB of mail" },
    await startWith(10, textOf(23_000)),
    await startWith(1, textOf(23_000)),
  );
}

async function million(bench: Bench, parley: Parley): Promise<void> {
  const members = await parley.joinMany(50);
  const { pid, config } = parley;
  const journalMb = (): number =>
    readdirSync(config.paths.state).reduce(
      (sum, name) => sum + (statSync(join(config.paths.state, name), { throwIfNoEntry: false })?.size ?? 0),
      0,
    ) /
    2 ** 20;
  const tenths: { cpu: number; memory: number; journal: number }[] = [];
  for (let tenth = 0; tenth < 10; tenth++) {
    const peak = { cpu: -cpuMs(pid), memory: 0, journal: 0 };
    for (let burst = 0; burst < 100; burst++) {
      await Promise.all(
        members.flatMap((member, index) =>
          Array.from({ length: 20 }, () => member.send(members[(index + 1) % 50].name, SMALL)),
        ),
      );
      peak.memory = Math.max(peak.memory, memoryMb(pid));
      peak.journal = Math.max(peak.journal, journalMb());
    }
    tenths.push({ ...peak, cpu: (peak.cpu + cpuMs(pid)) / 100 });
  }
  // By the third, every sender has as many threads as the broker keeps.
  const [early, last] = [tenths[2], tenths[9]];
  for (const [name, key, unit] of [
    ["CPU per message", "cpu", "µs"],
    ["peak memory", "memory", "MB"],
    ["peak journal", "journal", "MB"],
  ] as const) {
    bench.print(
      { name: `After a million messages, ${name}`, unit, baselineName: "after 300,000" },
      last[key],
      early[key],
    );
  }
}
