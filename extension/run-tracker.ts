import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import type { HostState } from "../conversation/host.ts";
import { Alarm, type Clock } from "../lib/clock.ts";
import { isBeingWoken, markWaking } from "./compat/idle-wake.ts";
import type { OlderSession } from "./compat/older-session.ts";
import { HOST_PREPARES_WAKES } from "./compat/releases.ts";

/** Time for a prompt given on the command line to start first. */
const STARTUP_MS = 300;
/** After a run, time for Pi to begin a compaction or a retry, or in print mode to exit. */
const AFTER_RUN_MS = { interactive: 20, headless: 250 };
/** A prompt that has not started a run by then was taken by another extension, or refused. */
const PROMPT_START_MS = HOST_PREPARES_WAKES ? 1000 : 30_000;
/** In print mode, a run started before the first prompt would take that prompt's place. */
const FIRST_PROMPT_MS = 30_000;
const WAKE_START_MS = 3000;
/** Pi 0.73.1 is idle before it has announced and stored the end of a run. Later than this, the event is lost. */
const LATE_EVENT_MS = 3000;

/**
 * Where Pi is in a run. Pi drops or mishandles a message at most moments, so it is `idle` or `steerable` only at
 * the safe ones. Events add detail, but Pi's own state has the last word, so a lost event cannot leave this stuck.
 */
export class RunTracker {
  /** The tools that are running, by call ID. */
  readonly tools = new Map<string, string>();
  hasRun = false;
  private running: { idleSince?: number } | undefined;
  private signal: AbortSignal | undefined;
  private isSteerable = false;
  /** Older hosts allow `/tree` during a run, which goes on with its own copy of the old context. */
  private hasLeftBranch = false;
  /** The wake that is starting is parley's own. */
  private isOwnWake = false;
  private holdUntil = 0;
  private readonly holdOver: Alarm;

  constructor(
    private readonly ctx: ExtensionContext,
    private readonly session: Pick<OlderSession, "isAtRest">,
    private readonly clock: Clock,
    private readonly changed: () => void,
  ) {
    this.holdOver = new Alarm(clock, changed);
    this.holdUntil = clock.monotonic() + (ctx.hasUI ? STARTUP_MS : FIRST_PROMPT_MS);
  }

  get phase(): HostState["phase"] {
    if (this.isSteerable) return "steerable";
    const now = this.clock.monotonic();
    const { isAtRest } = this.session;
    if (this.running) {
      this.running.idleSince = isAtRest ? (this.running.idleSince ?? now) : undefined;
      if (now - (this.running.idleSince ?? now) < LATE_EVENT_MS) return "running";
      this.endRun();
    }
    if (!isAtRest || now < this.holdUntil) return "busy";
    this.tools.clear();
    if (this.isOwnWake) this.setWaking(false);
    return isBeingWoken(this.ctx) ? "busy" : "idle";
  }

  /** Some releases report an abort during a tool as a failed request. */
  get wasAborted(): boolean {
    return this.signal?.aborted ?? false;
  }

  /** Parley has asked for a run, which has not begun. */
  get isWaking(): boolean {
    return this.isOwnWake && this.clock.monotonic() < this.holdUntil;
  }

  reloaded(): void {
    if (!this.hasRun) this.hold(STARTUP_MS);
  }

  /** A run started now would make Pi lose the prompt. */
  promptSubmitted(): void {
    if (!this.running) this.hold(PROMPT_START_MS);
  }

  wakeRequested(): void {
    this.setWaking(true);
    this.hold(WAKE_START_MS);
  }

  runStarted(): void {
    this.running = {};
    this.hasRun = true;
    this.signal = this.ctx.signal;
    this.holdUntil = 0;
    this.setWaking(false);
  }

  /** Another request is certain to follow, so a steer costs none of its own. */
  toolsFinished(): void {
    if (this.wasAborted || this.hasLeftBranch) return;
    this.isSteerable = true;
    this.changed();
    this.isSteerable = false;
  }

  branchChanged(): void {
    this.hasLeftBranch = this.running !== undefined || this.isWaking;
  }

  runEnded(): void {
    this.endRun();
    this.hold(AFTER_RUN_MS[this.ctx.hasUI ? "interactive" : "headless"]);
  }

  close(): void {
    this.holdOver.clear();
  }

  private endRun(): void {
    this.running = undefined;
    this.hasLeftBranch = false;
    this.tools.clear();
  }

  private setWaking(waking: boolean): void {
    this.isOwnWake = waking;
    markWaking(this.ctx, waking);
  }

  private hold(ms: number): void {
    this.holdUntil = this.clock.monotonic() + ms;
    this.holdOver.clear();
    // A timer can fire a little early.
    this.holdOver.set(ms + 1);
  }
}
