/** The time of each teamwork call inside a real Pi, among 1,000 sessions and among 10. */
import { execFileSync } from "node:child_process";
import type { Pi } from "../test/support/rpc.ts";
import { type Bench, median, textOf } from "./support/bench.ts";
import { Parley } from "./support/parley.ts";
import { probes, spans } from "./support/probe.ts";

const TEXT = textOf(200);
const ROUNDS = 9;

export default async function suite(bench: Bench): Promise<void> {
  const parley = new Parley(await bench.sandbox());
  bench.defer(() => parley.stop());
  execFileSync("git", ["init", "--quiet", parley.sandbox.dir("work")], { env: parley.sandbox.env });
  const few = await timeCalls(parley, 10);
  const many = await timeCalls(parley, 1000);
  for (const [name, ms] of many)
    bench.print({ name: `${name}, among 1,000`, unit: "ms", baselineName: "among 10" }, ms, few.get(name) as number);
}

/** Two of the sessions are Pi processes in one repository. */
async function timeCalls(parley: Parley, sessions: number): Promise<Map<string, number>> {
  const { sandbox } = parley;
  const [peer, slow, ...others] = await parley.joinMany(sessions - 2);
  slow.answers = false;
  const [pi, colleague] = await sandbox.online({ name: "pi", ...probes(sandbox) }, "colleague");
  const path = sandbox.write("work/change.diff", textOf(80_000));
  const send = { action: "send", to: peer.name, message: TEXT };
  const openQuestion = async (): Promise<string> =>
    (await pi.call({ action: "ask", to: slow.name, message: TEXT, blocking: false })).details.messageId;

  const calls: Record<string, (round: number) => Promise<number>> = {
    "Quiet send": () => timed(pi, { ...send, urgency: "quiet" }),
    Interrupt: () => timed(pi, { ...send, urgency: "interrupt" }),
    "Send with done": () => timed(pi, { ...send, done: true }),
    "Ask with a timeout": () => timed(pi, { ...send, action: "ask", timeout: 60 }),
    "Ask of 6": () => timed(pi, { action: "ask", targets: others.slice(0, 6).map(({ name }) => name), message: TEXT }),
    "Wait for an idle session": () => timed(pi, { action: "wait", to: "colleague" }),
    "Wait for an answer, not blocking": async () =>
      timed(pi, { action: "wait", messageId: await openQuestion(), blocking: false }),
    "Attach 80 KB by path": () => timed(pi, { ...send, attachments: [{ type: "file", path }] }),
    "Broadcast to a repository": () => timed(pi, { action: "broadcast", cwd: ".", message: TEXT, urgency: "quiet" }),
    "List, with branches": () => timed(pi, { action: "list" }),
    "Write a file that a colleague has changed": async (round) => {
      const args = { path: `shared-${round}.txt`, content: TEXT };
      await colleague.call(args, "write");
      return timed(pi, args, "write");
    },
  };
  const medians = new Map<string, number>();
  for (const [name, call] of Object.entries(calls)) {
    const samples: number[] = [];
    for (let round = 0; round < ROUNDS; round++) samples.push(await call(round));
    medians.set(name, median(samples));
  }
  await Promise.all([pi.quit(), colleague.quit()]);
  await parley.stop();
  return medians;
}

/** Milliseconds from the call to its result, timed inside Pi. */
async function timed(pi: Pi, args: object, tool = "parley"): Promise<number> {
  const { isError, text } = await pi.call(args, tool);
  if (isError) throw new Error(text);
  return spans(pi.stderr, "tool").at(-1) as number;
}
