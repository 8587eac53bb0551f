/** What parley costs inside a real Pi. PARLEY_TEST_HOST chooses which. */
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { envelope } from "../conversation/text/envelope.ts";
import { hold } from "../test/support/model.ts";
import type { Pi } from "../test/support/rpc.ts";
import type { PiOptions, Sandbox } from "../test/support/sandbox.ts";
import { Gate } from "../test/support/wait.ts";
import { type Bench, median, textOf, timeEach } from "./support/bench.ts";
import { sessionFile } from "./support/history.ts";
import { Parley } from "./support/parley.ts";
import { spans } from "./support/probe.ts";
import { cpuMs, wakeUps } from "./support/usage.ts";

const PROBE = JSON.stringify(fileURLToPath(new URL("support/probe.ts", import.meta.url)));
const TEXT = textOf(200);
const IDLE_S = 10;

export default async function suite(bench: Bench): Promise<void> {
  const sandbox = await bench.sandbox();
  const parley = new Parley(sandbox);
  bench.defer(() => parley.stop());
  await parley.join();
  for (const part of [startUp, context, actions, longHistories, idle])
    if (bench.wants(part.name)) await part(bench, parley);
}

function probed(sandbox: Sandbox, options: PiOptions = {}): Promise<Pi> {
  const end = (side: string): string[] => [
    sandbox.write(`${side}.ts`, `import { probe } from ${PROBE}; export default (pi) => probe(pi, "${side}");`),
  ];
  return sandbox.pi({ name: "pi", extensions: end("before"), extensionsAfter: end("after"), ...options });
}

/** An extension that does nothing, so that what Pi spends on any extension is not counted as parley's. */
function without(sandbox: Sandbox): PiOptions {
  return { parley: sandbox.write("empty.ts", "export default () => {};") };
}

function loadAndStart({ stderr }: Pi): number {
  return (spans(stderr, "load").at(-1) as number) + (spans(stderr, "start").at(-1) as number);
}

async function startUp(bench: Bench, { sandbox }: Parley): Promise<void> {
  const once = async (options?: PiOptions): Promise<number> => {
    const pi = await probed(sandbox, options);
    await pi.quit();
    return loadAndStart(pi);
  };
  const added = async (options: () => PiOptions): Promise<number> => {
    const rounds: number[] = [];
    for (let round = 0; round < 8; round++)
      rounds.push((await once(options())) - (await once({ ...options(), ...without(sandbox) })));
    return median(rounds.slice(1));
  };
  // A history with mail in it makes Pi wait for what otherwise loads just after start-up.
  const resumed = (): PiOptions => ({ session: sandbox.write("resumed.jsonl", sessionFile(30, sandbox.dir("work"))) });
  bench.report("Added to the start-up of a resumed conversation", await added(resumed), "ms");
  bench.report("Added to Pi's start-up", await added(() => ({})), "ms", 18);
}

async function context(bench: Bench, parley: Parley): Promise<void> {
  const [[pi], peer] = await Promise.all([parley.sandbox.online("pi"), parley.join()]);
  const gate = new Gate();
  pi.model.script(hold(gate));
  await pi.begin("Work.");
  await gate.reached();
  for (let sent = 1; sent <= 10; sent++) await peer.send("pi", `number ${sent}`);
  gate.open();
  await pi.received("number 10");
  await pi.idle();
  const tool = pi.model.requests[0]?.body.tools?.find((candidate) => candidate.function.name === "parley");
  bench.report("Tool definition", JSON.stringify(tool).length, "characters", 2200);
  const { details } = await pi.received("number 1");
  bench.report(
    "Envelope around a short note",
    envelope(details as never, { now: 0, replyHint: true }).length - "number 1".length,
    "characters",
    120,
  );
  bench.report("Model requests to take 10 messages while busy", pi.model.requests.length - 1, "", 1);
  await pi.quit();
}

async function actions(bench: Bench, parley: Parley): Promise<void> {
  const { sandbox } = parley;
  const times = new Map<string, number[]>();
  const sizes = [10, 100, 1000];
  for (const size of sizes) {
    await parley.stop();
    const [peer, ...others] = await parley.joinMany(size - 1);
    const pi = await probed(sandbox);
    const call = async (args: object): Promise<Record<string, string>> => {
      const { isError, text, details } = await pi.call(args);
      if (isError) throw new Error(text);
      return details;
    };
    const sent = async (): Promise<string> =>
      (await call({ action: "send", to: peer.name, message: TEXT })).messageId as string;
    const received = async (): Promise<string> => {
      const { outcomes } = await peer.conversation.deliver({ kind: "note", to: { to: pi.sessionId }, text: TEXT });
      await pi.received(outcomes[0]?.messageId as string);
      await pi.idle();
      return outcomes[0]?.messageId as string;
    };
    const calls: Record<string, (index: number) => object | Promise<object>> = {
      list: () => ({}),
      "list-cwd": () => ({}),
      send: () => ({ to: peer.name, message: TEXT }),
      "send to 8": () => ({ action: "send", targets: others.slice(0, 8).map(({ name }) => name), message: TEXT }),
      // The pause keeps the rate limit out of the figure.
      broadcast: () => sleep(size, { message: TEXT }),
      ask: () => ({ to: peer.name, message: TEXT }),
      reply: async () => ({ replyTo: await received(), message: TEXT }),
      read: async () => ({ messageId: await received() }),
      cancel: async () => ({ messageId: await sent() }),
      pending: () => ({}),
      status: () => ({}),
      rename: (index) => ({ name: `pi ${index}` }),
    };
    for (const [action, argsOf] of Object.entries(calls)) {
      const samples: number[] = [];
      for (let index = 0; index < 5; index++) {
        await call({ action, ...(await argsOf(index)) });
        samples.push(spans(pi.stderr, "tool").at(-1) as number);
      }
      times.set(action, [...(times.get(action) ?? []), median(samples)]);
    }
    await pi.quit();
  }
  for (const [action, [at10, at100, at1000]] of times) {
    bench.print(
      {
        name: `Tool: ${action}, 1,000 sessions (100: ${at100?.toFixed(1)} ms)`,
        unit: "ms",
        baselineName: "10 sessions",
      },
      at1000 as number,
      at10 as number,
    );
  }
  await parley.stop();
  await parley.join();
}

async function longHistories(bench: Bench, parley: Parley): Promise<void> {
  const { sandbox } = parley;
  const peer = await parley.join();
  sandbox.config({ inboundTrigger: "never" });
  const measure = async (count: number): Promise<Record<string, number>> => {
    const open = (options?: PiOptions): Promise<Pi> =>
      probed(sandbox, {
        ...options,
        session: sandbox.write(`history-${count}.jsonl`, sessionFile(count, sandbox.dir("work"))),
      });
    const turn = (session: Pi): Promise<number> =>
      timeEach(5, () => session.callTools([{ tool: "ls", args: {} }]).then(() => session.idle()));
    const plain = await open(without(sandbox));
    const plainTurn = await turn(plain);
    await plain.quit();

    const pi = await open();
    const start = spans(pi.stderr, "start").at(-1) as number;
    await pi.reload();
    await sleep(1000);
    const incoming = await timeEach(9, () =>
      Promise.all([new Promise((shown) => pi.once("event", shown)), peer.send(pi.sessionId, TEXT)]),
    );
    const figures = {
      "Session start": start,
      Reload: loadAndStart(pi),
      "Incoming message, until shown": incoming,
      turn: await turn(pi),
      plainTurn,
    };
    await pi.quit();
    return figures;
  };
  const [small, large] = [await measure(5000), await measure(50_000)];
  for (const name of ["Session start", "Reload", "Incoming message, until shown"]) {
    bench.print(
      { name: `${name}, 50,000 history entries`, unit: "ms", baselineName: "5,000" },
      large[name] as number,
      small[name] as number,
    );
  }
  bench.print(
    { name: "A turn with one tool, 50,000 history entries", unit: "ms", baselineName: "without parley" },
    large.turn as number,
    large.plainTurn as number,
  );
  sandbox.config({});
}

async function idle(bench: Bench, parley: Parley): Promise<void> {
  const { sandbox } = parley;
  const pids = [(await sandbox.pi("idle")).pid, (await sandbox.pi(without(sandbox))).pid, parley.pid];
  await sleep(30_000); // V8 tidies its heap for a while after start-up.
  const read = (): number[][] => pids.map((pid) => [cpuMs(pid), wakeUps(pid)]);
  const before = read();
  await sleep(IDLE_S * 1000);
  const rates = read().map((counts, index) => counts.map((count, kind) => (count - before[index][kind]) / IDLE_S));
  for (const [index, name] of ["Idle Pi with parley", "Idle Pi without parley", "Idle broker"].entries()) {
    bench.report(`${name}, CPU`, rates[index][0], "ms/s");
    bench.report(`${name}, wake-ups`, rates[index][1], "/s");
  }
}
