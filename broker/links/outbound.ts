import { Alarm, type Clock } from "../../lib/clock.ts";
import { Emitter } from "../../lib/emitter.ts";
import { oneLine } from "../../lib/text.ts";
import type { Refusal } from "../../types.ts";
import { storageRefusal } from "../core/failures.ts";
import { HOLD, type Hold } from "../core/hold.ts";
import type { Member, Respond } from "../core/member.ts";
import {
  type MessageRecord,
  messageRecord,
  previewOf,
  type RemoteOutcome,
  type StoredMessage,
} from "../core/stored-message.ts";
import { isHiddenChild } from "../core/visibility.ts";
import { quoteName } from "../protocol/names.ts";
import type { AskUpdate, Frame, QuestionStatus } from "../protocol/types.ts";
import type { Channel } from "./channel.ts";
import type { DispatchJournal } from "./dispatch-journal.ts";
import type { Binding, Endpoints } from "./endpoints.ts";
import type { Exports } from "./exports.ts";
import { LINK_LIMITS, LINK_TIMES } from "./limits.ts";
import { prepareSend } from "./outgoing-frame.ts";
import { LinkError, type PeerFrame } from "./protocol.ts";
import type { RemoteSession, Router } from "./remote-session.ts";

type Result = PeerFrame<"peer_send_result">;

/** A full link whose oldest send is younger than this is only a moment behind. */
const DRAINING_MS = 3000;

/** The question or its answer may have been lost. This stands until the asked session reports again. */
const LOST: QuestionStatus = { state: "away", cause: "link_down" };

/** A remote broker gives only a code. These words follow the recipient's name. */
const REFUSALS: Record<Extract<Result["outcome"], `E_${string}`>, string> = {
  E_MAILBOX_FULL: "has too much unread mail or too many open questions. Try again once it has caught up.",
  E_NOT_CONNECTED: "could not be reached while its link caught up. It is safe to send again.",
  E_REPLY_TARGET: "has restarted, or no longer has that thread. Use send, without replyTo, to reach it.",
  E_SEND_UNSUPPORTED: "takes plain sends only: no asks, replies or threads.",
  E_STORAGE: "did not get it, because its broker could not store it.",
  E_TARGET_DISCONNECTED: "is offline, and nothing is queued across a link.",
  E_TARGET_REBOUND: "was restarted or replaced, so nothing was delivered. Send again to reach the new one.",
};

interface Attempt {
  to: RemoteSession;
  message: StoredMessage;
  since: number;
  /** Undefined once the sender has been told that the outcome is unknown. A late result is still recorded. */
  respond: Respond | undefined;
}

/** What local members send to remote sessions. A message leaves at most once, and only its result says what became of it. */
export class Outbound implements Router {
  /** A question has left. */
  readonly onQuestion = new Emitter<void>();
  private lastAttempt = 0;
  /** Oldest first. */
  private readonly attempts = new Map<number, Attempt>();
  private readonly byMessage = new Map<StoredMessage, Attempt>();
  private readonly overdue: Alarm;

  constructor(
    private readonly clock: Clock,
    private readonly channel: Channel,
    private readonly endpoints: Endpoints,
    private readonly bindings: Binding[],
    private readonly exports: Pick<Exports, "introduce">,
    private readonly dispatches: DispatchJournal,
  ) {
    this.overdue = new Alarm(clock, () => this.reportOverdue());
  }

  send(
    to: RemoteSession,
    sender: Member,
    send: Frame<"send">,
    checksum: number,
    respond: Respond,
  ): Refusal | Hold | undefined {
    const { binding } = to;
    const { messages, journal } = binding;
    const acceptedAt = this.clock.now();
    const prepared = prepareSend(this.endpoints, to, sender, send, acceptedAt);
    if ("code" in prepared) return prepared;
    const obstacle = this.dispatches.refusal() ?? this.congestion(to);
    if (obstacle) return obstacle;

    const { id, kind, content } = send.message;
    const record = messageRecord(
      { id, kind, replyTo: prepared.threadId },
      { from: sender.id, to: to.member.id, checksum, acceptedAt, remote: prepared.crossing },
    );
    record.offered = true;
    let message: StoredMessage;
    try {
      journal.commit({ op: "letter", letter: record });
      message = messages.byId.get(id) as StoredMessage;
      if (record.open) message.preview = previewOf(content.text);
      journal.keepPreview(message);
      this.dispatches.begin(binding.key, id);
    } catch (error) {
      const reason = `The broker could not record the send: ${storageRefusal(error).reason}`;
      if (messages.byId.has(id)) this.record(binding, id, { delivery: "failed", code: "E_STORAGE", reason });
      return { code: "E_STORAGE", reason };
    }

    const attempt: Attempt = { to, message, since: this.clock.monotonic(), respond };
    this.attempts.set(++this.lastAttempt, attempt);
    this.byMessage.set(message, attempt);
    this.overdue.set(LINK_TIMES.resultMs);
    this.exports.introduce(binding, sender);
    this.channel.send({ ...prepared.frame, attempt: this.lastAttempt });
    if (record.open) this.onQuestion.emit();
    return undefined;
  }

  awaitResult(message: StoredMessage, respond: Respond): boolean {
    const attempt = this.byMessage.get(message);
    if (attempt?.respond) attempt.respond = respond;
    return attempt?.respond !== undefined;
  }

  tell(asker: RemoteSession, question: MessageRecord, { state, cause, waitingFor, waitingOn, final }: AskUpdate): void {
    const { conversation, teamwork } = this.endpoints.agreement;
    const isBasic = state === "shown" || state === "reminded" || state === "unanswered";
    // The send's result and the roster tell the other states.
    if (!isBasic && !(teamwork && (state === "waiting" || (state === "away" && final)))) return;
    const { registry, localAlias } = asker.binding;
    const asked = registry.get(question.to);
    if (!asked || !question.remote || !conversation || !asker.canContinue(asked, question)) return;
    const more = this.endpoints.ifTeamwork({ cause, waitingFor, waitingOn, final });
    const by = { scope: localAlias, id: asked.id };
    this.channel.send({ type: "peer_ask_state", by, messageId: question.remote.id, state, ...more });
  }

  probe({ localAlias }: Binding, { remote, from }: MessageRecord, token: string, hops: number): void {
    if (!remote || !this.endpoints.agreement.conversation || this.channel.isBusy) return;
    const by = { scope: localAlias, id: from };
    this.channel.send({ type: "peer_ring_probe", by, messageId: remote.id, token, hops });
  }

  withdraw(binding: Binding, sender: Member, { remote, from }: MessageRecord): boolean {
    if (!remote || from !== sender.id || isHiddenChild(sender) || !this.endpoints.agreement.conversation) return false;
    this.exports.introduce(binding, sender);
    this.channel.send({
      type: "peer_withdraw",
      by: { scope: binding.localAlias, id: sender.id },
      messageId: remote.id,
    });
    return true;
  }

  /** An answer has overtaken the result of its question, so the asker should not wait for that result. */
  answered(question: StoredMessage): void {
    const attempt = this.byMessage.get(question);
    if (attempt) this.report(attempt);
  }

  conclude(result: Result): void {
    const attempt = this.attempts.get(result.attempt);
    if (!attempt) throw new LinkError("E_FORGED", "The remote broker gave a result for no send.");
    this.attempts.delete(result.attempt);
    this.byMessage.delete(attempt.message);
    const { message, to } = attempt;
    const { record } = message;
    const { registry, dispatcher, questions } = to.binding;
    const outcome = outcomeOf(result, to.member);
    if (outcome && record.remote) {
      // Set it here too, because the message store may have forgotten the message while it was in flight.
      record.remote.outcome = outcome;
      this.record(to.binding, record.id, outcome);
      if (outcome.delivery === "delivered") message.receive();
      const ended = outcome.delivery === "failed" ? record.id : record.answers;
      if (ended) dispatcher.ended(ended);
    } else message.progress = LOST;
    // An asker that was told "unknown" is still waiting.
    if (!attempt.respond && record.kind === "ask" && outcome?.delivery === "failed")
      registry
        .get(record.from)
        ?.connectionFor(record.id)
        ?.send({ type: "ask_update", messageId: record.id, state: "closed" });
    // How long the reader has been busy is true only now, so it is not stored.
    this.report(attempt, result.busy && { activity: oneLine(result.busy.activity), forMs: result.busy.forMs });
    questions.report(message);
  }

  /** The open questions to the sessions that this link lists. */
  *openQuestions(): Generator<{ binding: Binding; question: StoredMessage }> {
    for (const binding of this.bindings) {
      for (const question of binding.messages.openQuestions()) {
        const origin = binding.registry.get(question.record.to)?.remote?.info.federation?.originId;
        if (origin === this.endpoints.terms.remoteOrigin.id) yield { binding, question };
      }
    }
  }

  /** No result can come now. */
  close(): void {
    this.overdue.clear();
    for (const { question } of this.openQuestions()) question.progress = LOST;
    for (const attempt of this.attempts.values()) {
      attempt.message.progress = LOST;
      this.report(attempt);
    }
  }

  private congestion(to: RemoteSession): Refusal | Hold | undefined {
    if (this.attempts.size < LINK_LIMITS.sendsInFlight) return this.channel.isBusy ? HOLD : undefined;
    const oldest = this.attempts.values().next().value as Attempt;
    if (this.clock.monotonic() - oldest.since < DRAINING_MS) return HOLD;
    const reason = `The link to ${quoteName(to.member)} has ${this.attempts.size} unconfirmed messages, so this one was not sent.`;
    return { code: "E_MAILBOX_FULL", reason };
  }

  private record({ journal, key }: Binding, id: string, outcome: RemoteOutcome): void {
    journal.commitOrDefer({ op: "outcome", id, outcome, at: this.clock.now() });
    this.dispatches.end(key, id);
  }

  private report(attempt: Attempt, busy?: Result["busy"]): void {
    const receipt = attempt.to.binding.dispatcher.receipt(attempt.message);
    attempt.respond?.({ ...receipt, recipient: attempt.to.member.party(), busy });
    attempt.respond = undefined;
  }

  private reportOverdue(): void {
    for (const attempt of this.attempts.values()) {
      const left = attempt.since + LINK_TIMES.resultMs - this.clock.monotonic();
      if (left > 0) {
        this.overdue.set(left);
        return;
      }
      this.report(attempt);
    }
  }
}

function outcomeOf({ outcome, resting, quiet }: Result, recipient: Member): RemoteOutcome | undefined {
  if (outcome === "unknown") return undefined;
  if (outcome === "delivered") return { delivery: outcome, resting, quiet };
  if (outcome === "queued") return { delivery: outcome, queuedBecause: "silent" };
  return { delivery: "failed", code: outcome, reason: `${quoteName(recipient)} ${REFUSALS[outcome]}` };
}
