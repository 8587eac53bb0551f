/** The broker and the conversation code, beside the floor. */
import { setTimeout as sleep } from "node:timers/promises";
import { type Bench, median, type Row, textOf, timeEach } from "./support/bench.ts";
import { Floor } from "./support/floor.ts";
import type { Network } from "./support/network.ts";
import { Parley } from "./support/parley.ts";
import { cpuMs, memoryMb, processTree } from "./support/usage.ts";

const SMALL = textOf(200);
const PAIRS = 50;
const IN_FLIGHT = 4;
const MESSAGES_EACH = 400;

export default async function suite(bench: Bench): Promise<void> {
  const sandbox = await bench.sandbox();
  const parley = new Parley(sandbox);
  const floor = new Floor(sandbox);
  const stop = (): Promise<unknown> => Promise.all([parley.stop(), floor.stop()]);
  bench.defer(stop);
  const beside = async (
    row: Omit<Row, "ours" | "baseline">,
    round: (network: Network) => Promise<number>,
  ): Promise<void> => {
    await bench.compare({ ...row, ours: () => round(parley), baseline: () => round(floor) });
    await stop();
  };

  await beside({ name: "No broker to registered", unit: "ms", atMost: 5 }, async (network) => {
    await network.stop();
    return timeEach(1, () => network.join());
  });
  await beside({ name: "Idle broker memory", unit: "MB", atMost: 1.5 }, async (network) => {
    await network.stop();
    await network.joinMany(2);
    await sleep(1000);
    return memoryMb(network.pid);
  });
  await parley.join();
  bench.report("Broker processes", processTree(parley.pid).length, "", 1);

  await beside(
    { name: "Throughput, 50 pairs", unit: "msg/s", atLeast: 0.3 },
    async (network) => (await saturate(network)).perSecond,
  );
  await beside(
    { name: "Broker CPU per message, saturated", unit: "µs", atMost: 3.5 },
    async (network) => (await saturate(network)).cpuEach,
  );
  await bench.compare({
    name: "The same with 50 asks open",
    unit: "µs",
    baselineName: "none open",
    atMost: 1.1,
    baseline: async () => (await saturate(parley)).cpuEach,
    async ours() {
      const [asked, ...askers] = await parley.joinMany(PAIRS + 1);
      asked.answers = false;
      for (const asker of askers) void asker.ask(asked.name, SMALL);
      return (await saturate(parley)).cpuEach;
    },
  });
  await stop();

  await beside({ name: "Send to handler, 100 sessions", unit: "µs", atMost: 3 }, async (network) => {
    const members = await network.joinMany(100);
    const samples: number[] = [];
    for (let index = 0; index < 3000; index++) {
      const to = members[(index + 37) % 100];
      const start = performance.now();
      to.onNote = () => samples.push(performance.now() - start);
      await members[index % 100].send(to.name, SMALL);
      while (samples.length <= index) await new Promise(setImmediate);
    }
    await network.leave();
    return 1000 * median(samples);
  });
  for (const [size, bytes, times, atMost] of [
    ["200 B", 200, 1900, 3],
    ["32 KiB", 32 << 10, 500, 3],
    ["1 MiB", 1 << 20, 15, undefined],
  ] as const) {
    const text = textOf(bytes);
    await beside({ name: `Ask to reply, ${size}`, unit: "µs", atMost }, async (network) => {
      const [asker, asked] = await network.joinMany(2);
      const ms = await timeEach(times, () => asker.ask(asked.name, text));
      await network.leave();
      return 1000 * ms;
    });
  }

  await bench.compare({
    name: "Presence update, 128 sessions, broker CPU",
    unit: "µs",
    baselineName: "2 sessions",
    atMost: 1.2,
    ours: () => presenceCost(parley, 128),
    baseline: () => presenceCost(parley, 2),
  });
  await stop();

  const recoveries: number[] = [];
  const [{ conversation }] = await parley.joinMany(2);
  for (let round = 0; round < 5; round++) {
    await sleep(1100);
    const { pid } = parley;
    recoveries.push(await timeEach(1, () => process.kill(pid, "SIGKILL") && conversation.client.request("list", {})));
  }
  bench.report("Broker killed to new broker up", median(recoveries), "ms", 400);
}

async function saturate(network: Network): Promise<{ perSecond: number; cpuEach: number }> {
  const members = await network.joinMany(2 * PAIRS);
  const { pid } = network;
  const cpuBefore = cpuMs(pid);
  const lane = async (pair: number): Promise<void> => {
    for (let sent = 0; sent < MESSAGES_EACH / IN_FLIGHT; sent++)
      await members[pair].send(members[PAIRS + pair].name, SMALL);
  };
  const ms = await timeEach(1, () =>
    Promise.all(Array.from({ length: PAIRS * IN_FLIGHT }, (_, index) => lane(index % PAIRS))),
  );
  const cpu = cpuMs(pid) - cpuBefore;
  await network.leave();
  return { perSecond: (1000 * PAIRS * MESSAGES_EACH) / ms, cpuEach: (1000 * cpu) / (PAIRS * MESSAGES_EACH) };
}

async function presenceCost(parley: Parley, sessions: number): Promise<number> {
  const updates = 1900;
  const [{ conversation, name }] = await parley.joinMany(sessions);
  const { pid } = parley;
  const cpuBefore = cpuMs(pid);
  await timeEach(updates, (index) =>
    conversation.client.request("presence", {
      presence: { name, cwd: parley.sandbox.root, model: "none", status: `tool:${index}` },
    }),
  );
  const cpu = cpuMs(pid) - cpuBefore;
  await parley.leave();
  return (1000 * cpu) / updates;
}
