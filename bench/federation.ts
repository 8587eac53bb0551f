/** Two real brokers, linked by the facade in this process. */
import { type AttachBrokerSide, attachBrokers, createLocalBrokerAccess, inspectBroker } from "../federation/index.ts";
import { type Bench, textOf, timeEach } from "./support/bench.ts";
import { Parley, type ParleyParticipant } from "./support/parley.ts";

export default async function suite(bench: Bench): Promise<void> {
  const [near, far] = [new Parley(await bench.sandbox()), new Parley(await bench.sandbox())];
  const leave = (): Promise<unknown> => Promise.all([near.leave(), far.leave()]);
  bench.defer(() => Promise.all([near.stop(), far.stop()]));

  /** Inspects both brokers, and returns the function that links them. */
  async function linker() {
    const side = async ({ sandbox }: Parley, own: string, other: string): Promise<AttachBrokerSide> => ({
      broker: await inspectBroker(createLocalBrokerAccess({ agentDir: sandbox.agentDir })),
      scopeBindings: [{ localScopeId: null, localScopeAlias: own, remoteScopeAlias: other }],
    });
    const sides = { initiator: await side(near, "near", "far"), acceptor: await side(far, "far", "near") };
    return () => attachBrokers(sides);
  }

  for (const [size, bytes, times] of [
    ["200 B", 200, 1900],
    ["32 KiB", 32_000, 400],
  ] as const) {
    const text = textOf(bytes);
    const askRound = async (home: Parley): Promise<number> => {
      const asker = await near.join();
      const [asked] = await Promise.all([home.join(), far.join()]);
      const link = await (await linker())();
      const to = await shortIdOf(asker, asked);
      const ms = await timeEach(times, () => asker.ask(to, text));
      await leave();
      await link.close();
      return 1000 * ms;
    };
    await bench.compare({
      name: `Ask to reply across a link, ${size}`,
      unit: "µs",
      baselineName: "local",
      ours: () => askRound(far),
      baseline: () => askRound(near),
    });
  }

  const syncRound = async (sessions: number): Promise<number> => {
    const { client } = (await near.join()).conversation;
    await far.joinMany(sessions);
    const attach = await linker();
    let link: Awaited<ReturnType<typeof attach>> | undefined;
    const ms = await timeEach(1, async () => {
      link = await attach();
      while ((await client.request("list", {})).length <= sessions);
    });
    await link?.close();
    await leave();
    return ms;
  };
  await bench.compare({
    name: "Attach to a full list, 500 remote sessions",
    unit: "ms",
    baselineName: "50 sessions",
    atMost: 10,
    ours: () => syncRound(500),
    baseline: () => syncRound(50),
  });
}

/** Both brokers number their sessions from one, so names are not unique. Waits until `target` is listed. */
async function shortIdOf(observer: ParleyParticipant, target: ParleyParticipant): Promise<string> {
  for (;;) {
    const rows = await observer.conversation.client.request("list", {});
    const row = rows.find(
      ({ id, federation }) => (federation?.remoteStableSessionId ?? id) === target.conversation.client.id,
    );
    if (row?.shortId) return row.shortId;
  }
}
