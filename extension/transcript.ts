import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";
import { quoteName } from "../broker/protocol/names.ts";
import { batchText } from "../conversation/text/envelope.ts";
import { within } from "../lib/async.ts";
import { Alarm } from "../lib/clock.ts";
import type { Incoming } from "../types.ts";
import { isBeingWoken, markWaking } from "./compat/idle-wake.ts";
import { isAtRest } from "./compat/releases.ts";
import { MESSAGE_TYPE } from "./definitions.ts";
import { mailIn, messageDetails } from "./pi-history.ts";
import type { ParleySession } from "./session.ts";

/** A burst of mail is gathered until it pauses for the first time, or for the second in all. */
const GATHER_MS = 5;
const GATHER_AT_MOST_MS = 250;
/** While mail waits for a host that will not say when it is ready. */
const POLL_MS = 100;
/** Time for a prompt given on the command line to start first. */
const STARTUP_MS = 300;
/** After a run, time for the host to begin a compaction or a retry, or in print mode to exit. */
const AFTER_RUN_MS = { interactive: 20, headless: 250 };
/** A prompt that has not started a run by then was taken by another extension, or refused. */
const PROMPT_START_MS = 30_000;
const FIRST_PROMPT_WAITS_MS = 2000;

type PiMessage = Parameters<ExtensionAPI["sendMessage"]>[0];

/**
 * Moves mail from the inbox into the Pi session. Pi drops, strands or mishandles a message at many
 * moments, so mail is handed over at three only: with a prompt, after a turn's last tool, and at rest.
 * It counts as shown when its entry is found.
 */
export class Transcript {
  /** Given to Pi, and not yet found among its entries. */
  private handed: Incoming[] | undefined;
  /** Mail that is to be shown without a wake: the person pressed Esc, or Pi would not start a run for it. */
  private readonly hushed = new WeakSet<Incoming>();
  private run: "none yet" | "running" | "finished" | "failed" | "aborted" | "settled" = "none yet";
  private runSignal: AbortSignal | undefined;
  private holdUntil: number;
  private burst: { since: number; grew: boolean } | undefined;
  private readonly next: Alarm;

  constructor(private readonly session: ParleySession) {
    const { clock, inbox } = session.conversation;
    // In print mode, a run started before the first prompt would take that prompt's place.
    this.holdUntil = clock.monotonic() + (session.ctx.hasUI ? STARTUP_MS : PROMPT_START_MS);
    this.next = new Alarm(clock, () => session.guard(() => this.advance()));
    inbox.onArrival.listen(() => {
      this.burst = { since: this.burst?.since ?? clock.monotonic(), grew: this.burst !== undefined };
      this.next.set(GATHER_MS);
    });
    session.signal.addEventListener("abort", () => this.next.clear());
  }

  sessionStarted(reason: string): void {
    if (reason === "reload" && this.run === "none yet") this.hold(STARTUP_MS);
  }

  /** A run started now would make Pi lose the prompt. */
  promptSubmitted(): void {
    if (this.run !== "running") this.hold(PROMPT_START_MS);
  }

  /** Returns the mail that goes out with the prompt. */
  async promptStarting(): Promise<PiMessage | undefined> {
    const { conversation, ctx } = this.session;
    // Some hosts announce our own wake as a prompt.
    if (this.handed && this.run !== "running" && isBeingWoken(ctx)) return undefined;
    this.promptSubmitted();
    // A headless session may have one prompt only, so that one waits for the mail that is queued for it.
    if (this.run === "none yet" && !ctx.hasUI) {
      await within(
        conversation.clock,
        FIRST_PROMPT_WAITS_MS,
        conversation.client.request("ping", {}).catch(() => {}),
      );
    }
    if (conversation.isClosed) return undefined;
    this.takeBack();
    if (this.isUnsettled) this.settleRun();
    return this.handOver();
  }

  runStarted(): void {
    this.run = "running";
    this.runSignal = this.session.ctx.signal;
    this.holdUntil = 0;
    markWaking(this.session.ctx, false);
  }

  /** Another request is certain to follow, so a steer costs none of its own. */
  toolsFinished(): void {
    if (this.runSignal?.aborted) return;
    this.confirm();
    const { inbox, wakePolicy } = this.session.conversation;
    const mail = inbox.waiting;
    // Courtesies that cross would keep both runs going for ever, so past the limit they wait for its end.
    if (this.handed || mail.every((incoming) => wakePolicy.restsFor(incoming))) return;
    wakePolicy.promptedBy(mail);
    this.session.pi.sendMessage(this.handOver() as PiMessage, { deliverAs: "steer" });
  }

  runEnded(how: "finished" | "failed" | "aborted"): void {
    const { conversation, ctx } = this.session;
    // Some hosts report an abort during a tool as a failed request.
    this.run = this.runSignal?.aborted ? "aborted" : how;
    if (this.run === "aborted") for (const incoming of conversation.inbox.waiting) this.hushed.add(incoming);
    this.hold(AFTER_RUN_MS[ctx.hasUI ? "interactive" : "headless"]);
  }

  /** Pi stores an entry just after it announces it. */
  entryComing(): void {
    if (!this.session.conversation.inbox.isEmpty) this.lookSoon();
  }

  /** A steer that we gave up on and sent again may still be in Pi's queue. */
  isRepeat(details: unknown): boolean {
    this.confirm();
    const mail = mailIn(details);
    return mail.length > 0 && mail.every(({ message }) => this.session.conversation.history.tracker.get(message.id));
  }

  /** Takes note of the mail that has reached the session's entries. */
  confirm(): void {
    const { conversation, store } = this.session;
    const { inbox } = conversation;
    if (inbox.isEmpty) return;
    for (const batch of store.newMail()) {
      const mail = batch.filter(({ message }) => inbox.has(message.id));
      if (mail.length > 0) inbox.shown(mail);
    }
    if (this.handed?.every(({ message }) => !inbox.has(message.id))) this.handed = undefined;
    inbox.release();
    if (inbox.isEmpty) store.markCaughtUp();
    this.session.onChange.emit();
  }

  /** A run has ended, and may yet go on after a retry or a compaction. */
  private get isUnsettled(): boolean {
    return this.run === "finished" || this.run === "failed" || this.run === "aborted";
  }

  private advance(): void {
    const { conversation, ctx } = this.session;
    const now = conversation.clock.monotonic();
    this.confirm();
    const hasWork = this.isUnsettled || conversation.inbox.waiting.length > 0;
    if (!hasWork || this.run === "running") this.burst = undefined;
    else if (now < this.holdUntil) this.next.set(this.holdUntil - now);
    else if (this.burst?.grew && now - this.burst.since < GATHER_AT_MOST_MS) {
      this.burst.grew = false;
      this.next.set(GATHER_MS);
    } else if (!isAtRest(ctx) || isBeingWoken(ctx)) this.next.set(POLL_MS);
    else {
      if (this.isUnsettled) this.settleRun();
      this.showAtRest();
    }
  }

  private settleRun(): void {
    const resting = this.session.conversation.runEnded({ finished: this.run === "finished" });
    this.run = "settled";
    // A steer that the run never took is ordinary mail again.
    this.handed = undefined;
    if (resting) {
      this.session.notify(
        `This session and ${quoteName(resting)} are only exchanging notes, so its notes no longer start a turn. They are still shown. Type anything to resume.`,
        "info",
      );
    }
    this.session.onChange.emit();
  }

  private showAtRest(): void {
    const { conversation, ctx, pi } = this.session;
    const { inbox, wakePolicy, client } = conversation;
    this.takeBack();
    const waking = inbox.waiting.filter((incoming) => !this.hushed.has(incoming) && inbox.wakesFor(incoming));
    const message = this.handOver();
    if (!message) return;
    if (waking.length > 0) {
      wakePolicy.promptedBy(waking);
      markWaking(ctx, true);
      pi.sendMessage(message, { triggerTurn: true });
      this.next.set(POLL_MS);
      return;
    }
    pi.sendMessage(message);
    this.confirm();
    // One that is still in the inbox has not been shown: Pi could not write it.
    for (const { id, kind } of mailIn(message.details).map((incoming) => incoming.message))
      if (kind === "ask" && !inbox.has(id)) client.acknowledge("unanswered", id);
  }

  /** Pi is not running, so what it was handed and has not stored will not be stored. */
  private takeBack(): void {
    this.confirm();
    for (const incoming of this.handed ?? []) this.hushed.add(incoming);
    this.handed = undefined;
  }

  private handOver(): PiMessage | undefined {
    const { inbox, clock, config, client } = this.session.conversation;
    const mail = inbox.waiting;
    this.burst = undefined;
    if (mail.length === 0) return undefined;
    this.handed = mail;
    const content = batchText(mail, { now: clock.now(), replyHint: config.replyHint });
    return { customType: MESSAGE_TYPE, content, display: true, details: messageDetails(mail, client.id) };
  }

  private hold(ms: number): void {
    this.holdUntil = this.session.conversation.clock.monotonic() + ms;
    this.lookSoon();
  }

  private lookSoon(): void {
    this.next.clear();
    if (!this.session.signal.aborted) this.next.set(0);
  }
}
