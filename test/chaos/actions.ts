/** What a person, a provider or the machine can do to one terminal during a chaos run. */
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Random } from "../simulation/random.ts";
import type { ModelRequest } from "../support/model.ts";
import type { Sandbox } from "../support/sandbox.ts";
import { Gate } from "../support/wait.ts";
import type { Judge } from "./judge.ts";
import type { Order } from "./model.ts";
import type { Seat } from "./seat.ts";

export interface Action {
  weight: number;
  run(): Promise<unknown>;
}

export interface Scene {
  seat: Seat;
  others: Seat[];
  random: Random;
  sandbox: Sandbox;
  judge: Judge;
}

/** Only a model with this much room writes large messages, so that its own calls do not overflow it. */
const LARGE_WINDOW = 200_000;
const LARGE_NOTES = [3000, 12_000, 30_000, 90_000];

function prompt({ seat }: Scene, orders: (request: ModelRequest) => Order[]): Promise<void> {
  return seat.type(seat.model.cue(orders));
}

/** By name, by the ID of the open session, or by that of an earlier one. */
function addressed({ others, random }: Scene, kind: "note" | "ask", args: object = {}, text?: string): Order {
  const { name, session, sessions } = random.pick(others);
  const exactId = random.chance(0.6) ? undefined : (random.chance(0.9) ? session : random.pick(sessions)).id;
  const action = kind === "ask" ? "ask" : "send";
  return { args: { action, to: exactId ?? name, ...args }, draft: { kind, meant: [name], exactId }, text };
}

function toAll({ others }: Scene, kind: "note" | "ask", args: object): Order {
  return { args, draft: { kind, meant: others.map(({ name }) => name), toMany: true } };
}

function targets({ others }: Scene): string[] {
  return others.map(({ session }) => session.id);
}

function several(random: Random, most: number, order: () => Order): Order[] {
  return Array.from({ length: 1 + random.below(most) }, order);
}

/** Prose, or hashes, which take twice the tokens that Pi estimates. */
function filler(random: Random, length: number): string {
  const hash = (): string => random.below(2 ** 32).toString(16) + random.below(2 ** 32).toString(36);
  const line = random.chance(0.5)
    ? () => "All work and no play. ".repeat(9)
    : () => Array.from({ length: 12 }, hash).join(" ");
  return Array.from({ length: Math.ceil(length / 200) }, line).join("\n");
}

/** The calls that every release of parley has. */
export function traffic(scene: Scene): Record<string, Action> {
  const { seat, random, judge } = scene;
  const act = (weight: number, orders: (request: ModelRequest) => Order[]): Action => ({
    weight,
    run: () => prompt(scene, orders),
  });
  const group = (): Order => toAll(scene, "note", { action: "send", targets: targets(scene) });
  return {
    notes: act(14, () => several(random, 10, () => addressed(scene, "note"))),
    group: act(14, () => several(random, 8, group)),
    broadcast: act(2, () => [toAll(scene, "note", { action: "broadcast" })]),
    ask: act(8, () => several(random, 3, () => addressed(scene, "ask", { blocking: false }))),
    "blocking ask": act(4, () => several(random, 2, () => addressed(scene, "ask"))),
    "large notes": act(seat.model.window === LARGE_WINDOW ? 5 : 0, () =>
      several(random, 3, () => addressed(scene, "note", {}, filler(random, random.pick(LARGE_NOTES)))),
    ),
    cancel: act(1, () => {
      const own = [...judge.deliveries.values()].findLast(({ mail }) => mail.senderId === seat.session.id);
      if (!own) return [];
      judge.withdrawing(own.messageId);
      return [{ args: { action: "cancel", messageId: own.messageId } }];
    }),
    work: act(6, (request) => {
      const gate = new Gate();
      setTimeout(gate.open, random.duration(2000));
      return [{ tool: "hold", args: { url: request.urlOf(gate) } }];
    }),
    steer: {
      weight: 4,
      run: () =>
        seat.type(
          seat.model.cue(() => [addressed(scene, "note")]),
          "steer",
        ),
    },
  };
}

export function disturbances({ seat, random, sandbox }: Scene): Record<string, Action> {
  const recentPrompt = async (): Promise<string | undefined> => {
    const { messages } = await seat.pi.rpc("get_fork_messages");
    return random.pick<{ entryId: string } | undefined>(messages.slice(-4))?.entryId;
  };
  const restart = async (signal?: NodeJS.Signals): Promise<void> => {
    await seat.stop(signal);
    await sleep(random.duration(1500));
    await seat.start(seat.session.file);
  };
  return {
    escape: { weight: 4, run: () => seat.escape() },
    abort: { weight: 1, run: () => seat.pi.abort() },
    compact: { weight: 3, run: () => seat.pi.compact() },
    tree: {
      weight: 4,
      async run() {
        const entryId = await recentPrompt();
        await seat.escape();
        if (entryId && !(await seat.isBusy())) await seat.pi.tree(entryId, { summarize: random.chance(0.2) });
      },
    },
    fork: {
      weight: 2,
      async run() {
        const entryId = await recentPrompt();
        if (entryId) await seat.change(() => seat.pi.fork(entryId), { succeeds: true });
      },
    },
    new: { weight: 2, run: () => seat.change(() => seat.pi.newSession(), { succeeds: true }) },
    resume: {
      weight: 2,
      async run() {
        const file = random.pick(seat.sessions).file;
        if (file && existsSync(file)) await seat.change(() => seat.pi.resume(file), { succeeds: false });
      },
    },
    reload: { weight: 2, run: () => seat.pi.reload() },
    "provider error": {
      weight: 3,
      async run() {
        seat.model.outage = { requests: 1 + random.below(3), status: random.pick([400, 401, 429, 500]) };
      },
    },
    freeze: {
      weight: 1,
      async run() {
        seat.pi.freeze();
        await sleep(random.chance(0.2) ? 2500 : random.duration(1000));
        seat.pi.thaw();
      },
    },
    kill: { weight: 0.6, run: () => restart("SIGKILL") },
    quit: { weight: 0.4, run: () => restart(random.pick([undefined, "SIGTERM", "SIGHUP"] as const)) },
    "kill broker": { weight: 0.3, run: async () => sandbox.brokerPid() && sandbox.killBroker() },
  };
}

/** The calls that the first release lacks. */
export function teamwork(scene: Scene): Record<string, Action> {
  const { seat, others, random, sandbox } = scene;
  const act = (weight: number, orders: () => Order[]): Action => ({ weight, run: () => prompt(scene, orders) });
  const timeout = (): object => (random.chance(0.5) ? { timeout: 1 } : {});
  return {
    quiet: act(3, () => several(random, 6, () => addressed(scene, "note", { urgency: "quiet" }))),
    // A model may interrupt only a session that is working on its question.
    interrupt: {
      weight: 3,
      async run() {
        const ask = addressed(scene, "ask", { blocking: false });
        const { to } = ask.args as { to: string };
        await prompt(scene, () => [ask]);
        await sleep(random.duration(300));
        const draft = { meant: [], ...ask.draft, kind: "note" as const };
        await prompt(scene, () => [{ args: { action: "send", to, urgency: "interrupt" }, draft }]);
      },
    },
    done: act(3, () => several(random, 3, () => addressed(scene, "note", { done: true }))),
    "group ask": act(2, () => [
      toAll(scene, "ask", { action: "ask", targets: targets(scene), blocking: random.chance(0.5), ...timeout() }),
    ]),
    timeout: act(1, () => [addressed(scene, "ask", { timeout: 1 })]),
    "wait for a session": act(1, () => [
      { args: { action: "wait", to: random.pick(others).session.id, blocking: random.chance(0.5), timeout: 1 } },
    ]),
    "wait for an answer": act(1, () => {
      const question = scene.judge.unsettledQuestions([seat.session.id]).at(-1);
      return question ? [{ args: { action: "wait", messageId: question.messageId, ...timeout() } }] : [];
    }),
    "attachment by path": act(2, () => {
      const path = sandbox.write(`work/${random.below(2 ** 32)}.txt`, filler(random, random.duration(120_000)));
      return [addressed(scene, "note", { attachments: [{ type: "file", path }] })];
    }),
    "shared file": act(2, () => [
      { tool: "write", args: { path: `shared-${random.below(3)}.txt`, content: seat.name } },
    ]),
    "broadcast to a directory": act(1, () => [toAll(scene, "note", { action: "broadcast", cwd: seat.pi.cwd })]),
  };
}
