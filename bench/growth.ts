/** A broker that runs for months. The core runs in this process on real files, with a fake clock for the months. */
import { readdirSync } from "node:fs";
import { NodeDisk } from "../broker/store/disk.ts";
import { join, joinAll } from "../test/broker/client.ts";
import { MemoryBroker } from "../test/support/memory/broker.ts";
import { World } from "../test/support/memory/world.ts";
import { type Bench, median, textOf, timeEach } from "./support/bench.ts";

const SWEEP_MS = 60_000;
const DAY_MS = 24 * 3_600_000;

class CountingDisk extends NodeDisk {
  written = 0;

  override append(name: string, data: Buffer): void {
    this.written += data.length;
    super.append(name, data);
  }

  override overwrite(name: string, parts: Iterable<[number, Buffer]>): void {
    const all = [...parts];
    for (const [, data] of all) this.written += data.length;
    super.overwrite(name, all);
  }

  override replace(name: string, chunks: Iterable<Buffer>): void {
    const all = [...chunks];
    for (const data of all) this.written += data.length;
    super.replace(name, all);
  }
}

export default async function suite(bench: Bench): Promise<void> {
  const sandbox = await bench.sandbox();
  let worlds = 0;
  function start() {
    const dir = sandbox.dir(`state-${worlds++}`);
    const disk = new CountingDisk(dir);
    const world = new World(new MemoryBroker(undefined, disk));
    bench.defer(() => world.broker.stop());
    return { world, disk, dir };
  }

  /** Tiny notes are read a minute apart, while a backlog waits for somebody else. */
  async function dropBodies(backlogMb: number): Promise<{ ms: number; bytes: number }> {
    const { world, disk } = start();
    const [sender, , away] = await joinAll(world, "sender", "reader", "away");
    await away.quit();
    for (let n = 0; n < 10 * backlogMb; n++) await sender.send("away", textOf(100_000));
    await world.pass(SWEEP_MS);
    disk.written = 0;
    const sweeps: number[] = [];
    for (let n = 0; n < 25; n++) {
      await sender.send("reader", "done");
      sweeps.push(await timeEach(1, () => world.pass(SWEEP_MS)));
    }
    return { ms: median(sweeps), bytes: disk.written / sweeps.length };
  }
  const [small, large] = [await dropBodies(1), await dropBodies(30)];
  const beside = { baselineName: "1 MB waiting" };
  bench.print({ ...beside, name: "Drop one body, 30 MB waiting", unit: "ms", atMost: 2 }, large.ms, small.ms);
  bench.print({ ...beside, name: "Written for that note", unit: "B", atMost: 1.1 }, large.bytes, small.bytes);

  async function afterScopes(count: number) {
    const { world, dir } = start();
    const [sender] = await joinAll(world, "sender", "reader");
    for (let n = 0; n < count; n++) {
      const pair = [await join(world, "a", { scope: `${n}` }), await join(world, "b", { scope: `${n}` })];
      await pair[0].send("b");
      for (const member of pair) await member.quit();
    }
    // Let the scopes' timers run out, because the fake clock scans every pending one.
    await world.pass(SWEEP_MS);
    const sendMs = await timeEach(1500, () => sender.send("reader"));
    world.clock.epoch += 3 * DAY_MS;
    await world.pass(SWEEP_MS);
    const inUse = world.broker.core.scope(null).key;
    const files = readdirSync(dir).filter((name) => !name.startsWith(inUse));
    return { sendMs, scopes: world.broker.core.scopes.size - 1, files: files.length };
  }
  await bench.compare({
    name: "Send beside 200 other scopes",
    unit: "µs",
    baselineName: "none",
    atMost: 1.2,
    ours: async () => 1000 * (await afterScopes(200)).sendMs,
    baseline: async () => 1000 * (await afterScopes(0)).sendMs,
  });
  const many = await afterScopes(50);
  bench.report("Of 50 scopes used once, in memory after three days", many.scopes, "", 0);
  bench.report("Their files after three days", many.files, "", 0);
}
