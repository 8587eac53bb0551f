import { Alarm, type Clock } from "../lib/clock.ts";
import type { ContextBudget } from "./context-budget.ts";
import type { Batch, Host, HostState, Presentation } from "./host.ts";
import type { Held, Inbox } from "./inbox.ts";
import type { LoopGuard } from "./loop-guard.ts";
import type { OwedQuestions, RunEnd } from "./owed-questions.ts";
import { fitBatch } from "./text/batch.ts";
import { unreadMail } from "./text/notices.ts";
import type { Waits } from "./waits.ts";
import type { WakePolicy } from "./wake-policy.ts";

/** Arrivals are debounced, so that a burst costs one request. A lone message waits only for the first figure. */
const DEBOUNCE_MS = { first: 1, later: 5, atMost: 250 };
/** How often the host is asked, in case it has lost an event. With nothing to wait for, it is not asked. */
const POLL_MS = { starting: 100, running: 500, idle: 2000 };
/** A wake that has started no run by then was lost. */
const WAKE_WITHIN_MS = 4000;

/** docs/architecture.md draws the transitions. */
type State =
  | { name: "idle" }
  | { name: "gathering"; since: number; until: number }
  /** The host has been asked to start a run. `afterResponse` shows up a run that began and ended unnoticed. */
  | { name: "waking"; deadline: number; afterResponse: string | undefined }
  | { name: "running" }
  /** An interrupt is stopping the run, so its end is not the person's Esc. */
  | { name: "interrupting" }
  /** The run has ended, and the host may yet retry it or compact. `stopped` is the mail that it left unread, unless an interrupt stopped it. */
  | { name: "settling"; stopped: Held[] | undefined };

export interface PresenterParts {
  clock: Clock;
  host: Pick<Host, "state" | "present" | "interrupt" | "notify" | "canEndTurn">;
  inbox: Inbox;
  policy: Pick<WakePolicy, "wantsWake">;
  loopGuard: Pick<LoopGuard, "stops" | "promptedBy" | "runEnded">;
  budget: Pick<ContextBudget, "room">;
  questions: Pick<OwedQuestions, "any" | "runStarted" | "runEnded" | "restate" | "remind" | "report">;
  waits: Pick<Waits, "endAll">;
  replyHint: boolean;
  newId(): string;
  /** Asks for `advance` to be called. It is separate so that the caller can guard it. */
  onTimer(): void;
  warn(error: unknown): void;
}

/** Decides when mail goes before the model. It keeps no copy of the host's state: each step asks again. */
export class Presenter {
  private state: State = { name: "idle" };
  /** Calls of `present` that have not returned. Until they have, nothing counts as lost. */
  private presenting = 0;
  /** The person has been told that mail does not fit. */
  private lacksRoom = false;
  private readonly timer: Alarm;
  private timerDue = Number.POSITIVE_INFINITY;

  constructor(private readonly parts: PresenterParts) {
    this.timer = new Alarm(parts.clock, () => {
      this.timerDue = Number.POSITIVE_INFINITY;
      parts.onTimer();
    });
  }

  /** A run is under way, or about to begin or go on. */
  get isActive(): boolean {
    return this.state.name !== "idle" && this.state.name !== "gathering";
  }

  mailArrived(): void {
    const { state } = this;
    const { clock, host } = this.parts;
    // A host that is working and takes its own mail has no use for a look straight away.
    if (!host.present && !host.interrupt && isRunning(host.state())) {
      this.lookWithin(POLL_MS.running);
      return;
    }
    const now = clock.monotonic();
    if (state.name === "idle") this.state = { name: "gathering", since: now, until: now + DEBOUNCE_MS.first };
    else if (state.name === "gathering")
      state.until = Math.min(now + DEBOUNCE_MS.later, state.since + DEBOUNCE_MS.atMost);
    this.lookWithin(DEBOUNCE_MS.first);
  }

  /** Takes every step that the host's present state allows. It may be called at any time. */
  advance(): void {
    const { inbox, questions, host } = this.parts;
    const hostState = host.state();
    inbox.reconcile();
    if (isRunning(hostState)) this.followRun(hostState);
    else if (this.hasSettled(hostState)) this.rest(hostState);

    const { name } = this.state;
    if (!host.present && inbox.isEmpty) return;
    if (isRunning(hostState)) this.lookWithin(POLL_MS.running);
    else if (this.isActive || (hostState.phase === "busy" && inbox.at("waiting").length > 0))
      this.lookWithin(POLL_MS.starting);
    else if (name === "idle" && (!inbox.isEmpty || questions.any || hostState.activity)) this.lookWithin(POLL_MS.idle);
  }

  /** Hands the waiting mail to a host that carries it with a prompt or a tool result. */
  take(limit?: number): Batch | undefined {
    const { inbox, host, questions, loopGuard } = this.parts;
    const hostState = host.state();
    inbox.reconcile();
    if (this.state.name !== "waking" && !isRunning(hostState)) {
      if (this.isActive) this.settle(hostState.lastResponse?.end);
      inbox.takeBack();
    }
    // A batch that is still on its way goes first, to keep the order.
    if (host.present && inbox.at("presented").length > 0) return undefined;
    questions.restate();
    const batch = this.compose(inbox.at("waiting").slice(0, limit), "steer");
    if (batch) loopGuard.promptedBy(batch.mail);
    return batch;
  }

  close(): void {
    this.timerDue = Number.NEGATIVE_INFINITY;
    this.timer.clear();
  }

  private followRun({ phase, activity }: HostState): void {
    const { inbox, questions, loopGuard } = this.parts;
    if (this.state.name === "interrupting") return;
    if (this.state.name !== "running") questions.runStarted();
    this.state = { name: "running" };
    if (phase === "running" && inbox.at("waiting").some(({ interrupts }) => interrupts)) this.interrupt();
    if (phase !== "steerable" || !this.parts.host.present || inbox.at("presented").length > 0) return;
    const waiting = inbox.at("waiting");
    // Notes that cross would keep both runs going for ever, so those past the limit wait for the run's end.
    // Quiet mail joins only after a tool, where another request is certain and it costs none.
    const isHeldBack = ({ incoming }: Held): boolean =>
      loopGuard.stops(incoming) || (incoming.message.urgency === "quiet" && !activity?.startsWith("tool:"));
    if (waiting.every(isHeldBack)) return;
    const batch = this.compose(waiting, "steer");
    if (batch) loopGuard.promptedBy(batch.mail);
    this.present(batch, "steer");
  }

  /** Stops the run, so that the waiting mail starts the next. */
  private interrupt(): void {
    const { inbox, waits, host } = this.parts;
    for (const held of inbox.unread) held.interrupts = false;
    // The waits end first, because a wait that is aborted withdraws its question.
    waits.endAll({ end: "yielded", to: "interrupt" });
    this.state = { name: "interrupting" };
    host.interrupt?.();
  }

  /** Follows the host from a run to rest. Returns true once it is there. */
  private hasSettled({ phase, lastResponse }: HostState): boolean {
    const { state } = this;
    const now = this.parts.clock.monotonic();
    this.leaveRun();
    if (state.name === "gathering") {
      if (now < state.until) {
        this.lookWithin(state.until - now);
        return false;
      }
      this.state = { name: "idle" };
    }
    if (phase !== "idle" || this.presenting > 0) return false;
    if (state.name === "waking" && state.afterResponse === lastResponse?.id) {
      if (now < state.deadline) return false;
      this.state = { name: "idle" };
    }
    if (this.isActive) this.settle(lastResponse?.end);
    return true;
  }

  private leaveRun(): void {
    const { name } = this.state;
    if (name === "running") this.state = { name: "settling", stopped: this.parts.inbox.unread };
    else if (name === "interrupting") this.state = { name: "settling", stopped: undefined };
  }

  private settle(lastEnd: RunEnd = "finished"): void {
    const { inbox, questions, loopGuard } = this.parts;
    this.leaveRun();
    const stopped = this.state.name === "settling" ? this.state.stopped : inbox.unread;
    this.state = { name: "idle" };
    // After Esc nothing starts by itself. After a failure, mail that the run already held would only fail again.
    if (stopped) inbox.hush(lastEnd === "aborted" ? stopped : inbox.at("stored"));
    loopGuard.runEnded();
    questions.runEnded(lastEnd);
  }

  private rest(hostState: HostState): void {
    const { inbox, questions, policy, host } = this.parts;
    inbox.takeBack();
    if (host.present) {
      questions.restate();
      questions.remind(hostState);
      const waking = hostState.cannotWake ? [] : inbox.at("waiting", "stored").filter((held) => policy.wantsWake(held));
      if (waking.length > 0 && this.wake(waking, hostState)) return;
      if (!hostState.cannotStore) this.storeQuietly();
    }
    questions.report(hostState);
  }

  private storeQuietly(): void {
    const { inbox, host } = this.parts;
    const batch = this.compose(inbox.at("waiting"), "quiet");
    this.present(batch, "quiet");
    inbox.reconcile();
    const lacksRoom = !batch && inbox.at("waiting").length > 0;
    if (lacksRoom && !this.lacksRoom)
      host.notify?.("Mail is waiting for room in the context. A turn or a compaction makes some.", "info");
    this.lacksRoom = lacksRoom;
  }

  /** Returns false when nothing fits in the context. */
  private wake(waking: Held[], { lastResponse }: HostState): boolean {
    const { inbox, clock, newId, questions, loopGuard } = this.parts;
    const unread = inbox.at("stored");
    const batch =
      this.compose(inbox.at("waiting"), "wake") ?? (unread.length > 0 ? this.pointAtUnread(newId()) : undefined);
    if (!batch) return false;
    const carried = waking.filter(({ stage }) => stage !== "waiting");
    for (const held of carried.length > 0 ? carried : waking) held.wakesLeft--;
    this.state = { name: "waking", deadline: clock.monotonic() + WAKE_WITHIN_MS, afterResponse: lastResponse?.id };
    loopGuard.promptedBy(waking.map(({ incoming }) => incoming));
    questions.runStarted();
    this.present(batch, "wake");
    inbox.reconcile();
    return true;
  }

  /** A run needs something new to start with, even when the mail that calls for it is already in the context. */
  private pointAtUnread(id: string): Batch | undefined {
    const { inbox, clock } = this.parts;
    const notice = unreadMail(id, clock.now());
    inbox.post(notice, { wake: false });
    return this.compose([inbox.get(notice.message.id) as Held], "wake");
  }

  /** Makes a batch of as much as fits, and counts that as presented. */
  private compose(waiting: Held[], how: Presentation): Batch | undefined {
    if (waiting.length === 0) return undefined;
    const { inbox, budget, clock, replyHint, host } = this.parts;
    const limit = budget.room();
    // More may come before the next request, so quiet mail leaves half of the room for it.
    const target = how === "quiet" ? limit / 2 : limit;
    const suggestsDone = how === "wake" && host.canEndTurn;
    const mail = waiting.map(({ incoming }) => incoming);
    const parts = fitBatch(mail, { now: clock.now(), replyHint, suggestsDone, isDirect: true, limit, target });
    if (parts.length === 0) return undefined;
    for (const { incoming, text } of parts)
      Object.assign(inbox.get(incoming.message.id) as Held, { stage: "presented", bytes: Buffer.byteLength(text) });
    return { mail: parts.map(({ incoming }) => incoming), text: parts.map(({ text }) => text).join("\n\n") };
  }

  private present(batch: Batch | undefined, how: Presentation): void {
    if (!batch) return;
    const { host, warn } = this.parts;
    try {
      const pending = host.present?.(batch, how);
      if (!pending) return;
      this.presenting++;
      void pending.catch(warn).then(() => {
        this.presenting--;
        this.lookWithin(POLL_MS.starting);
      });
    } catch (error) {
      warn(error);
    }
  }

  private lookWithin(ms: number): void {
    const due = this.parts.clock.monotonic() + ms;
    if (due >= this.timerDue) return;
    this.timerDue = due;
    this.timer.clear();
    this.timer.set(ms);
  }
}

function isRunning({ phase }: HostState): boolean {
  return phase === "running" || phase === "steerable";
}
