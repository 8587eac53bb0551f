import { Emitter } from "../../lib/emitter.ts";
import {
  type AskUpdate,
  type Frame,
  type FrameFields,
  type OpenQuestion,
  type QuestionStatus,
  TEAMWORK,
} from "../protocol/types.ts";
import type { Dispatcher } from "./dispatcher.ts";
import type { Lookups } from "./lookups.ts";
import type { Member } from "./member.ts";
import type { MemberConnection } from "./member-connection.ts";
import type { MessageStore } from "./message-store.ts";
import { finalCause, reportedStatus, statusOf } from "./question-status.ts";
import type { StoredMessage } from "./stored-message.ts";
import { canSee } from "./visibility.ts";
import type { Waits } from "./waits.ts";
import type { Withdrawal } from "./withdrawal.ts";

type News = Omit<AskUpdate, "type" | "messageId">;

/** Keeps askers informed of their open questions, and closes those that nobody can answer any more. */
export class Questions {
  /** A question's status has changed, or it has closed. */
  readonly onChange = new Emitter<StoredMessage>();
  /** For each asker, the updates that wait until earlier mail from the asked party has been sent. */
  private readonly deferred = new Map<Member, Map<StoredMessage, News>>();

  constructor(
    private readonly messages: MessageStore,
    private readonly dispatcher: Dispatcher,
    private readonly waits: Waits,
    private readonly withdrawal: Withdrawal,
    private readonly lookups: Lookups,
  ) {
    dispatcher.onAcknowledged.listen((message) => this.report(message));
    dispatcher.onEnded.listen((message) => this.ended(message));
    dispatcher.onMailboxChanged.listen((member) => this.sendDeferred(member));
    waits.onChange.listen((member) => this.reportOwedBy(member));
    waits.onDeadlock.listen(({ edge: { waiter, question }, owed }) => {
      if (question) this.tell(waiter, question, { state: "ring", owed });
    });
  }

  /** Call when a question has been accepted, or sent again. With `waiting`, that connection is blocked on it. */
  asked(asker: Member, question: StoredMessage, waiting: MemberConnection | undefined): void {
    if (!question.record.open) return;
    if (waiting) this.waits.begin(asker, { connection: waiting, since: question.record.acceptedAt, question });
    else {
      this.waits.breakDeadlocks(asker);
      this.reportOwedBy(asker);
    }
    // A question that is simply on its way is no news.
    if (!question.reported && statusOf(this.messages, question, asker).state !== "queued") this.report(question);
  }

  /** Notes whether a connection is blocked on a question, and tells it where the question stands. */
  wait(asker: Member, connection: MemberConnection, { messageId, blocking }: FrameFields<"wait">): void {
    const question = this.lookups.own(asker, messageId);
    if (blocking) this.dispatcher.claimAnswer(asker, connection, messageId);
    if (question?.record.open && question.record.from === asker.id) {
      if (blocking) this.waits.begin(asker, { connection, since: question.record.acceptedAt, question });
      else if (asker.waits.get(question)?.connection === connection) this.waits.end(asker, question);
      // The holder of the ID is told about its own questions, even when a guest asks after them.
      if (asker.connectionFor(messageId) !== connection) {
        send(connection, messageId, statusOf(this.messages, question, asker));
        return;
      }
      question.reported = undefined;
      this.report(question);
    } else send(connection, messageId, this.newsOfOther(asker, messageId, question, blocking));
  }

  /** Takes the asked party's word on how far a question has come. */
  progress(asked: Member, { messageId, state, cause, waitingFor, final }: Frame<"progress">): void {
    const question = this.messages.byId.get(messageId);
    if (!question?.record.open || !asked.continues(question.record.to)) return;
    // A fork may answer its original's questions, but the original speaks for them while it is there.
    if (question.record.to !== asked.id && this.messages.registry.get(question.record.to)?.state !== "gone") return;
    this.setProgress(question, reportedStatus({ state, cause, waitingFor }), final);
    if (state === "waiting") this.waits.breakDeadlocks(asked);
  }

  setProgress(question: StoredMessage, status: QuestionStatus, final = false): void {
    question.progress = status;
    if (final) this.close(question, status);
    else this.report(question);
  }

  /** Tells the asker of an open question its status, if that has changed. */
  report(question: StoredMessage): void {
    const asker = question.record.open && this.messages.registry.get(question.record.from);
    if (!asker) return;
    const cause = finalCause(this.messages, question);
    if (cause) {
      this.close(question, { state: "away", cause });
      return;
    }
    const status = statusOf(this.messages, question, asker);
    const text = JSON.stringify(status);
    if (text === question.reported) return;
    question.reported = text;
    this.tell(asker, question, status);
    if (status.state === "away") this.waits.end(asker, question);
    this.onChange.emit(question);
  }

  reportOwedBy(member: Member): void {
    for (const question of this.messages.owedBy(member.id)) this.report(question);
  }

  /** Call when a member has a new runtime, which reports for itself how far each question has come. */
  forgetProgressOf(member: Member): void {
    for (const question of this.messages.owedBy(member.id)) question.progress = undefined;
  }

  /** Closes a question that nobody can answer. An asker that cannot take an update now gets a notice as mail. */
  close(question: StoredMessage, final: QuestionStatus): void {
    const { id, from } = question.record;
    const asker = this.messages.registry.get(from);
    // Of a mailbox's commands, only the one that waits would pass an update on.
    const listener = asker?.rules.sharesId ? asker.claimantOf(id) : asker?.connectionFor(id);
    if (asker && (asker.remote || listener?.supports(TEAMWORK))) {
      this.tell(asker, question, { ...final, final: true });
      this.dispatcher.endOrDefer({ id, as: "expired", final });
    } else this.withdrawal.expire(question, "before its recipient left for good", final);
  }

  /** The IDs of the open questions that a member may answer. */
  owed(member: Member): string[] {
    return [member.id, ...(member.record.identity.ancestors ?? [])]
      .flatMap((id) => [...this.messages.owedBy(id)])
      .map(({ record }) => record.id);
  }

  list(observer: Member): OpenQuestion[] {
    return this.messages.openQuestions().flatMap((question) => this.describe(question, observer) ?? []);
  }

  /** Undefined when `observer` may not see one of the question's parties. */
  describe(question: StoredMessage, observer: Member): OpenQuestion | undefined {
    const { record } = question;
    const [asker, asked] = [record.from, record.to].map((id) => this.messages.registry.get(id));
    const isForPerson = asked?.role === "person" && !observer.record.identity.isSubagent;
    if (!isForPerson && [asker, asked].some((party) => party && !canSee(observer, party))) return undefined;
    // Only a remote party can be unknown, and a hidden subagent sees no remote session.
    if (!(asker && asked) && observer.record.identity.isSubagent && !observer.continues(record.from)) return undefined;
    return {
      messageId: record.id,
      from: asker?.party() ?? { id: record.from, name: record.remote?.name, cwd: "" },
      to: asked?.party() ?? { id: record.to, name: record.remote?.name, cwd: "" },
      askedAt: record.acceptedAt,
      ...statusOf(this.messages, question, observer),
      blocking: asker?.waits.has(question) ?? false,
      preview: question.readPreview(),
    };
  }

  /** What to say of a question that is closed, unknown, or an ancestor's. */
  private newsOfOther(asker: Member, messageId: string, question: StoredMessage | undefined, blocking: boolean): News {
    if (!question)
      return this.lookups.hasAccepted(messageId) && !this.messages.find(messageId)
        ? { state: "away", cause: "link_down" }
        : { state: "closed" };
    const { open, final, answered } = question.record;
    if (open) return { state: "foreign" };
    const hasWordInMail = asker.mailbox.held.values().some(({ record }) => record.answers === messageId);
    if (hasWordInMail) return { state: "closed" };
    if (final) return { ...final, final: true };
    // Another connection of the same member has read the answer.
    return answered && blocking ? { state: "foreign", final: true } : { state: "closed" };
  }

  private ended(message: StoredMessage): void {
    const { kind, from, answers } = message.record;
    // A cancelled answer can open its question again.
    const reopened = kind === "answer" && this.messages.byId.get(answers ?? "");
    if (reopened) this.report(reopened);
    if (kind !== "ask") return;
    const asker = this.messages.registry.get(from);
    if (asker?.waits.has(message)) this.waits.end(asker, message);
    else if (asker) this.reportOwedBy(asker);
    this.onChange.emit(message);
  }

  private tell(asker: Member, question: StoredMessage, news: News): void {
    const { id: messageId, to } = question.record;
    asker.remote?.tell(question.record, { type: "ask_update", messageId, ...news });
    const connection = asker.connectionFor(messageId);
    if (!connection) return;
    if (news.state !== "ring" && hasUnsentFrom(asker, connection, to)) {
      this.deferred.set(asker, (this.deferred.get(asker) ?? new Map()).set(question, news));
      return;
    }
    this.deferred.get(asker)?.delete(question);
    send(connection, messageId, news);
  }

  private sendDeferred(asker: Member): void {
    const deferred = this.deferred.get(asker);
    if (!deferred) return;
    this.deferred.delete(asker);
    for (const [question, news] of deferred) if (question.record.open || news.final) this.tell(asker, question, news);
  }
}

function hasUnsentFrom({ mailbox }: Member, connection: MemberConnection, senderId: string): boolean {
  for (const { record } of mailbox.unsent) if (record.from === senderId && connection.takes(record)) return true;
  return false;
}

/** A client without the teamwork feature knows neither `waiting` nor a deadlock with nothing owed. */
function send(connection: MemberConnection, messageId: string, news: News): void {
  const isUnknown = news.state === "waiting" || (news.state === "ring" && !news.owed);
  if (!isUnknown || connection.supports(TEAMWORK)) connection.send({ type: "ask_update", messageId, ...news });
}
