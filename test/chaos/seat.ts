import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Pi } from "../support/rpc.ts";
import type { PiOptions, Sandbox } from "../support/sandbox.ts";
import type { Judge } from "./judge.ts";
import type { ChaosModel } from "./model.ts";

/** One Pi session, over all the processes that have had it open. */
export interface Session {
  id: string;
  seat: Seat;
  file: string | undefined;
  /** When it was open. The last end is infinite while it is. */
  spans: { from: number; to: number }[];
  /** When its person last began to go on in a new session or a fork, unless they have been back since. */
  succeededAt?: number;
}

export interface SeatOptions {
  name: string;
  sandbox: Sandbox;
  model: ChaosModel;
  judge: Judge;
  launch: PiOptions;
  log(text: string): void;
}

/** One terminal, with the Pi process that runs in it and the sessions that it has had. */
export class Seat {
  readonly name: string;
  readonly model: ChaosModel;
  readonly sessions: Session[] = [];
  readonly log: (text: string) => void;
  pi!: Pi;
  session!: Session;
  /** Its process keeps one parley ID whatever session it opens. */
  hasStableId = false;
  readonly #options: SeatOptions;
  /** When Pi began each pause before a retry, and when each prompt was typed. */
  readonly #retries: number[] = [];
  readonly #prompts: number[] = [];

  constructor(options: SeatOptions) {
    this.#options = options;
    this.name = options.name;
    this.model = options.model;
    this.log = options.log;
  }

  /** Starts Pi. A session that has no file comes back only by its parley ID, so `asId` can give that. */
  async start(file?: string, asId?: string): Promise<void> {
    const { sandbox, launch, judge, name } = this.#options;
    this.hasStableId = asId !== undefined;
    this.pi = await sandbox.pi({
      ...launch,
      name,
      session: file && existsSync(file) ? file : undefined,
      extensions: [join(import.meta.dirname, "extension.ts")],
      env: { PI_PARLEY_STABLE_ID: asId },
    });
    const observe = (event: Pi["events"][number]): void => {
      const { type, message, extensionPath = "", error } = event;
      if (type === "auto_retry_start") this.#retries.push(performance.now());
      if (type === "message_end" && message.role === "toolResult") {
        this.log(`result ${message.toolCallId} ${JSON.stringify(message.content).slice(0, 400)}`);
        judge.returned(message.toolCallId, message.details);
      } else if (type === "extension_error" && !/^command:test-|test\/chaos/.test(extensionPath)) {
        this.log(JSON.stringify(event));
        if (this.#typedDuringRetry(error)) judge.count("prompts that collided with Pi's own retry");
        else judge.found("crashed", name, `${extensionPath}: ${error}`);
      } else if (/^(agent|compaction|auto_retry)_/.test(type)) this.log(type);
      else if (event.method === "notify") this.log(`tells its person: ${event.message}`);
    };
    this.pi.events.forEach(observe);
    this.pi.on("event", observe);
    this.#enter(asId ?? this.pi.sessionId);
  }

  /** Ends Pi, with a signal or else cleanly. */
  async stop(signal?: NodeJS.Signals): Promise<void> {
    this.#leave();
    await (signal ? this.pi.kill(signal) : this.pi.quit());
  }

  /** Runs a command that replaces the session. Pi may refuse, and stay where it is. */
  async change(command: () => Promise<void>, { succeeds }: { succeeds: boolean }): Promise<void> {
    const [left, began] = [this.session, performance.now()];
    await command();
    if (this.pi.sessionId === left.id) return;
    this.#leave(began);
    if (succeeds) left.succeededAt = began;
    this.#enter(this.pi.sessionId);
  }

  /** Pi's terminal holds a prompt back during a compaction, and older releases in RPC mode do not. */
  async type(message: string, streamingBehavior: "steer" | "followUp" = "followUp"): Promise<void> {
    if ((await this.pi.state()).isCompacting) await this.pi.idle();
    this.#prompts.push(performance.now());
    await this.pi.rpc("prompt", { message, streamingBehavior });
  }

  /** Esc empties Pi's queues as well as stopping the run. Releases before 0.85 have no RPC command for that part. */
  async escape(): Promise<void> {
    this.pi.write({ type: "clear_queue" });
    await this.pi.abort();
  }

  async isBusy(): Promise<boolean> {
    const { isStreaming, isCompacting } = await this.pi.state();
    return isStreaming || isCompacting;
  }

  /**
   * Older releases start a prompt that is typed in the pause before a retry. The retry then throws, and if mail
   * started the failed run, Pi reports that as the extension's error.
   */
  #typedDuringRetry(error: string): boolean {
    const retry = this.#retries.at(-1) ?? Number.NEGATIVE_INFINITY;
    const collided = performance.now() - retry < 2000 && this.#prompts.some((at) => Math.abs(at - retry) < 250);
    return collided && /^(Agent is already processing|Cannot continue from message role)/.test(error);
  }

  #enter(id: string): void {
    const known = this.sessions.find((session) => session.id === id);
    this.session = known ?? { id, seat: this, file: this.pi.sessionFile, spans: [] };
    if (!known) this.sessions.push(this.session);
    this.session.succeededAt = undefined;
    this.session.spans.push({ from: performance.now(), to: Number.POSITIVE_INFINITY });
    this.log(`is in session ${id}`);
  }

  #leave(at = performance.now()): void {
    const span = this.session.spans.at(-1);
    if (span) span.to = Math.min(span.to, at);
  }
}
