import { Alarm } from "../../lib/clock.ts";
import { errorText } from "../../lib/text.ts";
import type { Refusal } from "../../types.ts";
import { HOLD } from "../core/addressing.ts";
import type { Member } from "../core/member.ts";
import type { Answer } from "../core/remote.ts";
import type { Scope } from "../core/scope.ts";
import type { MessageRecord, RemoteOutcome, StoredMessage } from "../core/stored-message.ts";
import { quoteName } from "../protocol/names.ts";
import type { Frame } from "../protocol/types.ts";
import { prepareConversation } from "./conversation.ts";
import type { DispatchJournal } from "./dispatch-journal.ts";
import { LINK_LIMITS, LINK_TIMES } from "./limits.ts";
import type { Link } from "./link.ts";
import { LinkError, type PeerFrame } from "./protocol.ts";
import type { RemoteSession } from "./remote-session.ts";

type Result = PeerFrame<"peer_send_result">;

/** A full link whose oldest send is younger than this is only a moment behind. */
const DRAINING_MS = 3000;

/** A peer gives only a code. The words are ours, and follow the recipient's name. */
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
  letter: StoredMessage;
  since: number;
  /** Gone once the sender has been told that the outcome is unknown. A late result is still recorded. */
  answer: Answer | undefined;
}

/** Sends to the peer's sessions. Each leaves at most once: only the peer's own result says what became of it. */
export class Outbound {
  private lastAttempt = 0;
  /** Oldest first. */
  private readonly attempts = new Map<number, Attempt>();
  private readonly byLetter = new Map<StoredMessage, Attempt>();
  private readonly overdue: Alarm;

  constructor(
    private readonly link: Link,
    private readonly dispatches: DispatchJournal,
  ) {
    this.overdue = new Alarm(link.clock, () => this.reportOverdue());
  }

  send(
    to: RemoteSession,
    sender: Member,
    send: Frame<"send">,
    checksum: number,
    answer: Answer,
  ): Refusal | typeof HOLD | undefined {
    const { clock, exports, peer } = this.link;
    const { scope } = to.binding;
    const prepared = prepareConversation(to, sender, send);
    if ("code" in prepared) return prepared;
    const obstacle = this.dispatches.refusal() ?? this.congestion(to);
    if (obstacle) return obstacle;

    const { id, kind, replyDeadline } = send.message;
    const record: MessageRecord = {
      id,
      from: sender.id,
      to: to.member.id,
      kind,
      checksum,
      acceptedAt: clock.now(),
      answers: kind === "answer" ? prepared.threadId : undefined,
      open: kind === "ask" || undefined,
      offered: true,
      remote: prepared.crossing,
    };
    try {
      scope.commit({ op: "letter", letter: record });
      this.dispatches.begin(scope, id);
    } catch (error) {
      const refusal: Refusal = {
        code: "E_STORAGE",
        reason: `The broker could not record the send: ${errorText(error)}`,
      };
      if (scope.messages.letters.has(id)) this.record(scope, id, { delivery: "failed", ...refusal });
      return refusal;
    }

    const attempt: Attempt = { to, letter: scope.letter(id), since: clock.monotonic(), answer };
    this.attempts.set(++this.lastAttempt, attempt);
    this.byLetter.set(attempt.letter, attempt);
    this.overdue.set(LINK_TIMES.resultMs);
    exports.introduce(to.binding, sender);
    peer.send({ ...prepared.frame, attempt: this.lastAttempt });
    if (record.open) this.link.rings.watch();
    if (record.open && replyDeadline !== undefined) scope.waits.set(sender, id, true);
    return undefined;
  }

  awaitResult(letter: StoredMessage, answer: Answer): boolean {
    const attempt = this.byLetter.get(letter);
    if (attempt?.answer) attempt.answer = answer;
    return attempt?.answer !== undefined;
  }

  /** An answer has overtaken the result of its ask, so the asker should not wait for that. */
  answered(ask: StoredMessage): void {
    const attempt = this.byLetter.get(ask);
    if (attempt) this.report(attempt);
  }

  conclude(result: Result): void {
    const attempt = this.attempts.get(result.attempt);
    if (!attempt) throw new LinkError("E_FORGED", "The peer gave a result for no send.");
    this.attempts.delete(result.attempt);
    this.byLetter.delete(attempt.letter);
    const { letter, to } = attempt;
    const { scope } = to.binding;
    const outcome = outcomeOf(result, to.member);
    if (outcome && letter.record.remote) {
      // The message store may have forgotten the letter while it was in flight.
      letter.record.remote.outcome = outcome;
      this.record(scope, letter.record.id, outcome);
      if (outcome.delivery === "delivered") letter.stage ??= "received";
      const closed = outcome.delivery === "failed" ? letter.record.id : letter.record.answers;
      if (closed) scope.dispatcher.ended(closed);
    } else letter.stage = "away";
    // An asker that was told "unknown" is still waiting.
    const asker = !attempt.answer && letter.record.kind === "ask" && scope.registry.get(letter.record.from);
    if (asker && outcome?.delivery === "failed") scope.waits.restate(asker, letter.record.id);
    this.report(attempt);
    scope.waits.report(letter);
  }

  progress({ by, messageId, state }: PeerFrame<"peer_ask_state">): void {
    const asked = this.link.imports.get(by);
    const ask = asked?.binding.scope.messages.find(messageId);
    if (!asked || !ask?.record.open || ask.record.to !== asked.member.id) return;
    ask.stage = state;
    asked.binding.scope.waits.report(ask);
  }

  /** The open questions to sessions that the peer lists. */
  *openAsks(): Generator<{ scope: Scope; ask: StoredMessage }> {
    for (const { scope } of this.link.bindings) {
      for (const ask of scope.messages.allOpenAsks()) {
        const origin = scope.registry.get(ask.record.to)?.remote?.info.federation?.originId;
        if (origin === this.link.terms.remoteOrigin.id) yield { scope, ask };
      }
    }
  }

  /** No result can come now. A question or its answer may have gone with the link, so a later one revives no wait. */
  close(): void {
    this.overdue.clear();
    for (const { ask } of this.openAsks()) ask.stage = "away";
    for (const attempt of this.attempts.values()) {
      attempt.letter.stage = "away";
      this.report(attempt);
    }
  }

  private congestion(to: RemoteSession): Refusal | typeof HOLD | undefined {
    if (this.attempts.size < LINK_LIMITS.sendsInFlight) return this.link.peer.isBusy ? HOLD : undefined;
    const oldest = this.attempts.values().next().value as Attempt;
    if (this.link.clock.monotonic() - oldest.since < DRAINING_MS) return HOLD;
    const reason = `The link to ${quoteName(to.member)} has ${this.attempts.size} unconfirmed messages, so this one was not sent.`;
    return { code: "E_MAILBOX_FULL", reason };
  }

  private record(scope: Scope, id: string, outcome: RemoteOutcome): void {
    scope.commitOrDefer({ op: "outcome", id, outcome, at: scope.clock.now() });
    this.dispatches.end(scope, id);
  }

  private report(attempt: Attempt): void {
    const verdict = attempt.to.binding.scope.dispatcher.verdict(attempt.letter);
    attempt.answer?.({ ...verdict, recipient: attempt.to.member.party() });
    attempt.answer = undefined;
  }

  private reportOverdue(): void {
    for (const attempt of this.attempts.values()) {
      const left = attempt.since + LINK_TIMES.resultMs - this.link.clock.monotonic();
      if (left > 0) {
        this.overdue.set(left);
        return;
      }
      this.report(attempt);
    }
  }
}

function outcomeOf({ outcome, resting }: Result, recipient: Member): RemoteOutcome | undefined {
  if (outcome === "unknown") return undefined;
  if (outcome === "delivered") return { delivery: outcome, resting };
  if (outcome === "queued") return { delivery: outcome, queuedBecause: "silent" };
  return { delivery: "failed", code: outcome, reason: `${quoteName(recipient)} ${REFUSALS[outcome]}` };
}
