/** What parley costs inside a real Pi. PARLEY_TEST_HOST chooses the release. */
import { setTimeout as sleep } from "node:timers/promises";
import { type Step, parley as toolCall } from "../test/support/model.ts";
import { installPacked } from "../test/support/package.ts";
import type { Pi } from "../test/support/rpc.ts";
import type { PiOptions, Sandbox } from "../test/support/sandbox.ts";
import { type Bench, median, textOf, timeEach } from "./support/bench.ts";
import { sessionFile } from "./support/history.ts";
import { Parley } from "./support/parley.ts";
import { probes, spans } from "./support/probe.ts";
import { cpuMs, wakeUps } from "./support/usage.ts";

const TEXT = textOf(200);
const IDLE_S = 10;
/** Pi's own start-up varies by more than parley adds, so it takes more rounds than other rows. */
const START_ROUNDS = Number(process.env.BENCH_ROUNDS ?? 21);
const SEND_ROUNDS = 41;
const TOOL_START = `export default (pi) =>
  pi.on("tool_execution_start", () => console.error("tool start", Number(process.hrtime.bigint()) / 1e6));`;

export default async function suite(bench: Bench): Promise<void> {
  const sandbox = await bench.sandbox();
  const parley = new Parley(sandbox);
  bench.defer(() => parley.stop());
  await parley.join();
  process.env.PARLEY_TEST_RUN ??= sandbox.root; // Where the package is packed.
  const packed = { parley: (await installPacked(sandbox)).extension };
  for (const part of [startUp, send, toolDefinition, actions, longHistories, idle])
    if (bench.wants(part.name)) await part(bench, parley, packed);
}

function probed(sandbox: Sandbox, options: PiOptions = {}): Promise<Pi> {
  return sandbox.pi({ name: "pi", ...probes(sandbox), ...options });
}

/** An extension that does nothing, so that what Pi spends on any extension is not counted as parley's. */
function without(sandbox: Sandbox): PiOptions {
  return { parley: sandbox.write("empty.ts", "export default () => {};") };
}

function loadAndStart({ stderr }: Pi): number {
  return (spans(stderr, "load").at(-1) as number) + (spans(stderr, "start").at(-1) as number);
}

/** From starting `pi -p` until the model has its first request, against Pi with an empty extension. */
async function startUp(bench: Bench, parley: Parley, packed: PiOptions): Promise<void> {
  const { sandbox } = parley;
  const toFirstRequest = async (options: PiOptions): Promise<number> => {
    const request = timedStep();
    const startedAt = now();
    const { code, stderr } = await sandbox.print("Hello.", { ...options, script: [request.step] });
    if (code !== 0) throw new Error(stderr);
    return (await request.at) - startedAt;
  };
  const row = async (name: string, ours: PiOptions, prepare: () => Promise<PiOptions>, atMost?: number) => {
    const times: [number[], number[]] = [[], []];
    for (let round = 0; round <= START_ROUNDS; round++) {
      times[0].push(await toFirstRequest({ ...(await prepare()), ...ours }));
      times[1].push(await toFirstRequest({ ...(await prepare()), ...without(sandbox) }));
    }
    // The first round fills Pi's caches.
    const [mine, empty] = times.map((samples) => median(samples.slice(1))) as [number, number];
    bench.print(
      { name: `\`pi -p\` to its first request${name}`, unit: "ms", baselineName: "empty extension", atMost },
      mine,
      empty,
    );
  };
  const fresh = async (): Promise<PiOptions> => ({});
  const resumed = async (): Promise<PiOptions> => ({
    session: sandbox.write("resumed.jsonl", sessionFile(300, sandbox.dir("work"))),
  });
  const noBroker = async (): Promise<PiOptions> => {
    if (sandbox.brokerPid() !== undefined) await sandbox.killBroker("SIGTERM");
    return {};
  };
  await row("", packed, fresh, 1.05);
  await row(", resuming 300 entries with mail", packed, resumed, 1.05);
  await row(", from a checkout", {}, fresh);
  await parley.stop();
  await row(", starting the broker too", packed, noBroker);
  await noBroker();
  await parley.join();
}

/** From the start of the sender's tool call until the reader's model has the request, and until the sender's has. */
async function send(bench: Bench, { sandbox }: Parley, packed: PiOptions): Promise<void> {
  const [sender, reader] = await sandbox.online(
    { ...packed, name: "sender", extensions: [sandbox.write("tool-start.ts", TOOL_START)] },
    { ...packed, name: "reader" },
  );
  const times: [number[], number[]] = [[], []];
  for (let round = 0; round < SEND_ROUNDS; round++) {
    const [readers, senders] = [timedStep(), timedStep()];
    reader.model.script(readers.step);
    sender.model.script(toolCall({ action: "send", to: "reader", message: TEXT }), senders.step);
    await sender.begin("Tell the reader.");
    const requests = await Promise.all([readers.at, senders.at]);
    await Promise.all([sender.idle(), reader.idle()]);
    const toolStart = Number([...sender.stderr.matchAll(/tool start (\S+)/g)].at(-1)?.[1]);
    for (const side of [0, 1] as const) times[side].push(requests[side] - toolStart);
    // A prompt from the person keeps the loop guard from pausing the reader.
    await reader.prompt("Carry on.");
  }
  const name = "Send, from the tool's start to the reader's request";
  bench.print(
    { name, unit: "ms", baselineName: "the sender's next request", atMost: 1.5 },
    median(times[0]),
    median(times[1]),
  );
  await Promise.all([sender.quit(), reader.quit()]);
}

async function toolDefinition(bench: Bench, { sandbox }: Parley, packed: PiOptions): Promise<void> {
  const { model } = await sandbox.print("Hello.", packed);
  const tool = model.requests[0]?.body.tools?.find((candidate) => candidate.function.name === "parley");
  bench.report("Tool definition", JSON.stringify(tool).length, "characters", 2500);
}

/** Milliseconds on the system's monotonic clock, which every process shares. */
function now(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

/** A step for a model's script, and the time at which its request came. */
function timedStep(): { step: Step; at: Promise<number> } {
  let step: Step = "ok";
  const at = new Promise<number>((resolve) => {
    step = () => {
      resolve(now());
      return "ok";
    };
  });
  return { step, at };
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
