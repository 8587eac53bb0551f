import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Presentation } from "../../conversation/host.ts";
import { stringAt, valueAt } from "../json-lines.ts";
import type { AgentSession, SessionView } from "../session.ts";
import type { AppServer } from "./app-server.ts";
import { Rollout } from "./rollout.ts";

/** A script in code mode yields after 30 s, and a result that comes later may never be shown. */
const MAX_WAIT_MS = 25_000;
/** Codex cuts tool output at 12,000 characters for a model that it does not know, and still records all of it. */
const MAX_TEXT_BYTES = 9000;

/** A thread whose terminal left during a turn is unloaded when that ends, and this process with it. A wake waits for that. */
const UNLOAD_WITHIN_MS = 500;

const NO_DAEMON = "It runs outside Codex's daemon, so it cannot be woken. Its mail comes with its parley calls.";
const STAYS_LOADED =
  "Codex's daemon keeps closed sessions loaded, where mail would start a turn that nobody sees, so mail wakes none. " +
  'Run "pi-parley setup codex", then "codex app-server daemon restart".';

export interface Daemon {
  server: AppServer;
  /** It ends a thread as soon as no terminal shows it. */
  unloadsAtOnce: boolean;
}

/** One Codex session. */
export class CodexThread implements AgentSession {
  readonly agent = "codex";
  readonly maxWaitMs = MAX_WAIT_MS;
  readonly maxTextBytes = MAX_TEXT_BYTES;
  readonly cwd: string;
  readonly isHeadless: boolean;
  private readonly rollout: Rollout;
  private status: unknown;
  private statusChangedAt = Number.NEGATIVE_INFINITY;

  /** `info` is the daemon's description of the thread. Both are absent for a thread that runs outside it. */
  constructor(
    readonly id: string,
    codexHome: string,
    private readonly daemon?: Daemon,
    private readonly info?: unknown,
  ) {
    this.cwd = stringAt(info, "cwd") ?? process.cwd();
    this.isHeadless = !daemon;
    this.rollout = new Rollout(stringAt(info, "path") ?? findRollout(codexHome, id));
    this.status = valueAt(info, "status");
    daemon?.server.onNotification.listen(({ method, params }) => {
      if (method !== "thread/status/changed" || stringAt(params, "threadId") !== id) return;
      this.status = valueAt(params, "status");
      this.statusChangedAt = performance.now();
    });
  }

  /** Asks for the status, in case a notification was missed. */
  async refresh(): Promise<void> {
    const answer = await this.daemon?.server.request("thread/read", { threadId: this.id });
    this.status = valueAt(answer, "thread", "status");
  }

  view(isCalling: boolean): SessionView {
    const { daemon, info, status } = this;
    const history = this.rollout.read();
    const model = history.model ?? stringAt(info, "model");
    if (!daemon) {
      const isBusy = isCalling || history.isInTurn;
      return { status: isBusy ? "busy" : "idle", history, model, accepts: [], mailInResults: true, problem: NO_DAEMON };
    }
    const flags = valueAt(status, "activeFlags");
    const active = Array.isArray(flags) && flags.length > 0 ? "dialog" : "busy";
    // A subagent's thread has no terminal of its own.
    const isSeen = daemon.unloadsAtOnce && !valueAt(info, "parentThreadId");
    return {
      status: stringAt(status, "type") === "active" ? active : "idle",
      history,
      model,
      accepts: isSeen ? ["wake", "steer", "quiet"] : [],
      mailInResults: !isSeen,
      problem: daemon.unloadsAtOnce ? undefined : STAYS_LOADED,
    };
  }

  /** Mail goes in as tool output, which has no authority. */
  async post(output: string, how: Presentation): Promise<void> {
    const { id: threadId, daemon } = this;
    const untilUnloaded = this.statusChangedAt + UNLOAD_WITHIN_MS - performance.now();
    if (how === "wake" && untilUnloaded > 0) await sleep(untilUnloaded);
    if (how === "quiet") {
      const items = [{ type: "function_call_output", name: "parley", output }];
      await daemon?.server.request("thread/inject_items", { threadId, items });
    } else {
      const toolOutput = { name: "parley", namespace: null, output };
      await daemon?.server.request("turn/start", { threadId, input: [], toolOutput });
    }
  }
}

function findRollout(codexHome: string, id: string): string | undefined {
  const dir = join(codexHome, "sessions");
  const names = existsSync(dir) ? readdirSync(dir, { recursive: true, encoding: "utf8" }) : [];
  const name = names.find((each) => each.endsWith(`${id}.jsonl`));
  return name && join(dir, name);
}
