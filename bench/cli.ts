/** Each command as a whole process, with the broker up, beside a Node that does nothing. */
import { buildCommand, Shell } from "../test/cli/shell.ts";
import { run } from "../test/support/processes.ts";
import { type Bench, median, textOf, timeEach } from "./support/bench.ts";
import { Parley } from "./support/parley.ts";

const CALLS = 7;
const SESSIONS = 500;
const BACKLOG = 1000;
const OPEN_QUESTIONS = 500;

export default async function cli(bench: Bench): Promise<void> {
  const { bin, remove } = await buildCommand();
  bench.defer(remove);
  const shell = new Shell(await bench.sandbox(), bin);
  const parley = new Parley(shell.sandbox);
  bench.defer(() => parley.leave());
  const peer = await parley.join();
  await shell.open("ci");

  const emptyNode = (): Promise<unknown> => run(process.execPath, ["-e", "0"], { env: shell.sandbox.env });
  async function row(name: string, call: () => Promise<unknown>, prepare?: () => Promise<unknown>): Promise<void> {
    async function ours(): Promise<number> {
      const samples: number[] = [];
      while (samples.length < CALLS) {
        await prepare?.();
        samples.push(await timeEach(1, call));
      }
      return median(samples);
    }
    await bench.compare({
      name,
      unit: "ms",
      ours,
      baseline: () => timeEach(CALLS, emptyNode),
      baselineName: "node -e 0",
    });
  }
  const command = (args: string, input?: string) => () => shell.lines(args.replace("peer", peer.name), { input });

  for (const args of [
    "list",
    "send peer hello",
    "send peer hello --as ci",
    "ask peer hello",
    "broadcast hello",
    "wait peer",
  ])
    await row(`pi-parley ${args}`, command(args));
  for (const args of ["list", "send peer hello"]) {
    const extra: number[] = [];
    while (extra.length < 3 * CALLS) extra.push((await timeEach(1, command(args))) - (await timeEach(1, emptyNode)));
    bench.report(`pi-parley ${args}, over node -e 0`, median(extra), "ms", 150);
  }
  await row("pi-parley send, 1 MiB piped in", command("send peer", textOf(2 ** 20)));

  const fill = (count: number) => () => Promise.all(Array.from({ length: count }, () => peer.send("ci", textOf(200))));
  await row("pi-parley inbox, 1 message", command("inbox --as ci"), fill(1));
  await row("pi-parley reply", command("reply --as ci thanks"), () => fill(1)().then(command("inbox --as ci")));
  await row(`pi-parley inbox, ${BACKLOG} messages`, command("inbox --as ci"), fill(BACKLOG));
  await row(`pi-parley reply, after ${CALLS * BACKLOG} or more messages`, command("reply --as ci thanks"));

  await shell.open("idle");
  let messageId = "";
  const post = (args: string) => async () => {
    [{ messageId }] = await command(args)();
  };
  await row("pi-parley cancel", () => shell.lines(`cancel ${messageId} --as bot`), post("send idle hello --as bot"));
  const waitForAnswer = () => shell.lines(`wait --as bot --question ${messageId}`);
  await row("pi-parley wait --question", waitForAnswer, post("ask peer hello --as bot --no-wait"));
  await row("pi-parley forget", command("forget --as gone"), () => shell.open("gone"));
  const group = await Promise.all([parley.join(), parley.join()]);
  await row(
    "pi-parley ask, 3 recipients",
    command(`ask peer hello ${group.map(({ name }) => `--also ${name}`).join(" ")}`),
  );
  for (const args of ["pending", "watch --once", "doctor", "broker status"])
    await row(`pi-parley ${args}`, command(args));

  const question = { kind: "ask", to: { to: "idle" }, text: textOf(200) } as const;
  await Promise.all(Array.from({ length: OPEN_QUESTIONS }, () => peer.conversation.deliver(question)));
  for (const args of ["pending", "watch --once"])
    await row(`pi-parley ${args}, ${OPEN_QUESTIONS} open questions`, command(args));

  await parley.joinMany(SESSIONS);
  for (const args of ["list", "broadcast hello"]) await row(`pi-parley ${args}, ${SESSIONS} sessions`, command(args));
}
