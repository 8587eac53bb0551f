import { isDeepStrictEqual } from "node:util";
import type { ParleyClient } from "../broker/client.ts";
import type { FrameFields } from "../broker/protocol/types.ts";
import type { ConversationHistory } from "../conversation-history.ts";
import type { Clock } from "../lib/clock.ts";
import type { Incoming, StopCause, WaitingFor } from "../types.ts";
import type { Host, HostState } from "./host.ts";
import type { Inbox } from "./inbox.ts";
import { reminder, restatement } from "./text/notices.ts";
import type { WakePolicy } from "./wake-policy.ts";

export type RunEnd = NonNullable<HostState["lastResponse"]>["end"];
type Progress = Omit<FrameFields<"progress">, "messageId">;

export interface OwedQuestionsParts {
  clock: Clock;
  client: Pick<ParleyClient, "post" | "request">;
  host: Pick<Host, "state" | "inContext" | "isBlockedBy">;
  history: Pick<ConversationHistory, "tracker" | "note">;
  inbox: Pick<Inbox, "waiting" | "get" | "post" | "retract">;
  policy: Pick<WakePolicy, "refusal">;
  /** Whom this participant waits on, among those who could start it again while it owes this question. */
  awaited(question: Incoming): WaitingFor | undefined;
}

/**
 * The questions that this participant owes. One rule covers them: when it has stopped and nothing will start it,
 * it is reminded once if that can help, and otherwise the asker is told why.
 */
export class OwedQuestions {
  /** Undefined until a run has ended in this process. */
  private lastEnd: RunEnd | undefined;
  /** A run that failed or was cut short may be tried again: after a restart, or with another model. */
  private mayRetry = true;
  /** The broker has confirmed which questions are still open. */
  private isSynced = false;
  /** Questions whose asker has been sent a note since the latest run began. */
  private readonly noted = new Set<string>();
  /** Questions from the session that this terminal had before, until this one has run. */
  private readonly inherited = new Set<string>();
  /** The notices posted about each question. */
  private readonly notices = new Map<string, string[]>();
  private readonly reported = new Map<string, Progress>();

  constructor(private readonly parts: OwedQuestionsParts) {}

  /** Oldest first. */
  get pending(): Incoming[] {
    return this.parts.history.tracker.pending(this.parts.clock.now());
  }

  get any(): boolean {
    return this.pending.length > 0;
  }

  inherit(questions: Incoming[]): void {
    for (const { message } of questions) this.inherited.add(message.id);
  }

  /** Drops the questions that were closed or passed on while this session was away. `offered` may have been passed back. */
  async sync(offered?: Incoming): Promise<void> {
    const { client, history } = this.parts;
    const { pending } = this;
    this.reported.clear();
    const open = new Set(pending.length > 0 || offered ? await client.request("owed", {}) : []);
    for (const { message } of pending)
      if (!open.has(message.id)) history.note({ type: "settled", messageId: message.id });
    if (offered && open.has(offered.message.id)) history.note({ type: "inherited", mail: [offered] });
    this.isSynced = true;
  }

  noteSentTo(partyId: string): void {
    for (const { from, message } of this.pending) if (from.id === partyId) this.noted.add(message.id);
  }

  retry(): void {
    this.mayRetry = true;
  }

  runStarted(): void {
    this.mayRetry = false;
    this.noted.clear();
    this.inherited.clear();
    this.dropStaleNotices();
    for (const question of this.pending) {
      const { id } = question.message;
      if (this.parts.inbox.get(reminderId(id))) this.tell(id, { state: "reminded" });
      else if (this.reported.has(id)) this.tell(id, { state: "shown" });
    }
  }

  /** Call during a run, so that askers see what holds it up. */
  reportRunning({ waitingFor }: HostState): void {
    for (const { from, message } of this.all) {
      const { state } = this.reported.get(message.id) ?? {};
      if (this.parts.host.isBlockedBy?.(from))
        this.tell(message.id, { state: "unanswered", cause: "blocked_on_asker" });
      else if (waitingFor) this.tell(message.id, { state: "waiting", waitingFor });
      else if (state === "waiting" || state === "unanswered") this.tell(message.id, { state: "shown" });
    }
  }

  runEnded(end: RunEnd): void {
    this.lastEnd = end;
    this.parts.history.tracker.endContext();
  }

  /** States each question again that has left the context. */
  restate(): void {
    const { host, inbox, clock } = this.parts;
    this.dropStaleNotices();
    for (const question of this.isSynced ? this.pending : []) {
      const { id } = question.message;
      const { earlier, next } = this.series(question, "again");
      const statements = [id, ...earlier, next];
      // The person may have gone back to a branch that has the question, and left a restatement behind unread.
      if (statements.some((stated) => host.inContext(stated)))
        for (const again of [...earlier, next]) inbox.retract(again);
      else if (!statements.some((stated) => inbox.get(stated)))
        this.post(question, restatement(next, question, clock.now()), false);
    }
  }

  /** Call at rest. */
  remind(hostState: HostState): void {
    const { clock, history } = this.parts;
    for (const question of this.isSynced ? this.pending : []) {
      const { id } = question.message;
      const progress = this.progressAtRest(question, hostState);
      if (progress.state !== "reminded") continue;
      const noticeId = history.tracker.get(reminderId(id)) ? this.series(question, "retry").next : reminderId(id);
      this.post(question, reminder(noticeId, question, clock.now()), true);
    }
  }

  /** Call at rest, when no mail is about to start a run. */
  report(hostState: HostState): void {
    if (!this.isSynced) return;
    for (const question of this.all) {
      const progress = this.progressAtRest(question, hostState);
      // The reminder is due, and has not started a run.
      const stuck: Progress = { state: "unanswered", cause: this.whyUnread(reminderId(question.message.id)) };
      this.tell(question.message.id, progress.state === "reminded" ? stuck : progress);
    }
  }

  /** Also those that the host does not have yet. */
  private get all(): Incoming[] {
    const { inbox, history } = this.parts;
    const unshown = inbox.waiting.filter(({ message }) => message.kind === "ask" && !history.tracker.get(message.id));
    return [...this.pending, ...unshown];
  }

  /** `reminded` means that a reminder is due. */
  private progressAtRest(question: Incoming, hostState: HostState): Progress {
    const { inbox, policy, history } = this.parts;
    const { id } = question.message;
    const stopped = (cause: StopCause): Progress => ({ state: "unanswered", cause });
    const cannotWake = hostState.cannotWake ?? policy.refusal(question);
    if (this.inherited.has(id)) return stopped("new_session");
    if ((inbox.get(id)?.stage ?? "read") !== "read") return stopped(cannotWake ?? this.whyUnread(id));
    if (hostState.cannotReply) return stopped("no_tool");
    const waitingFor = hostState.waitingFor ?? this.parts.awaited(question);
    if (waitingFor) return { state: "waiting", waitingFor };

    const end = this.lastEnd ?? hostState.lastResponse?.end;
    if (end === "aborted") return stopped("aborted");
    const wasCutShort = end === "failed" || (end === "unfinished" && this.lastEnd === undefined);
    if (wasCutShort && this.mayRetry && !cannotWake) return { state: "reminded" };
    if (end === "failed") return stopped("provider_error");
    if (this.noted.has(id)) return stopped("sent_note");
    if (history.tracker.get(reminderId(id)))
      return stopped(inbox.get(reminderId(id)) ? this.whyUnread(reminderId(id)) : "ignored");
    return cannotWake ? stopped(cannotWake) : { state: "reminded" };
  }

  private whyUnread(messageId: string): StopCause {
    const { inbox, host } = this.parts;
    const held = inbox.get(messageId);
    if (held?.stage === "waiting" && held.wakesLeft > 0) return "context_full";
    return (this.lastEnd ?? host.state().lastResponse?.end) === "aborted" ? "aborted" : "provider_error";
  }

  /** The notices of one kind that the history has about a question, and the ID for the next. */
  private series(question: Incoming, kind: "again" | "retry"): { earlier: string[]; next: string } {
    const prefix = `${question.message.id}.${kind}.`;
    const earlier = this.parts.history.tracker.noticesAbout(question.message.id).filter((id) => id.startsWith(prefix));
    // A fork copies one branch only, so the numbers can have gaps.
    return { earlier, next: prefix + (Math.max(-1, ...earlier.map((id) => Number(id.slice(prefix.length)))) + 1) };
  }

  private post({ message: { id } }: Incoming, notice: Incoming, wake: boolean): void {
    if (this.parts.inbox.get(notice.message.id)) return;
    this.notices.set(id, [...(this.notices.get(id) ?? []), notice.message.id]);
    this.parts.inbox.post(notice, { wake });
  }

  private dropStaleNotices(): void {
    const { history, inbox } = this.parts;
    for (const id of [...this.notices.keys(), ...this.reported.keys()]) {
      if (history.tracker.isPending(id) || inbox.get(id)) continue;
      for (const noticeId of this.notices.get(id) ?? []) inbox.retract(noticeId);
      this.notices.delete(id);
      this.reported.delete(id);
    }
  }

  private tell(messageId: string, progress: Progress): void {
    if (isDeepStrictEqual(this.reported.get(messageId), progress)) return;
    this.reported.set(messageId, progress);
    this.parts.client.post({ type: "progress", messageId, ...progress });
  }
}

function reminderId(questionId: string): string {
  return `${questionId}.reminder`;
}
