import { type Intent, isAccepted, type Report } from "../../conversation/intent.ts";
import type { HistoryEvent } from "../../conversation-history.ts";
import type { Cancellation, Incoming, Receipt } from "../../types.ts";
import { CompactionReferee } from "./compaction-referee.ts";
import type { History, Session } from "./session.ts";
import type { Stage } from "./stage.ts";

/** All that any participant did, or was told, about one message. */
export interface Fate {
  id: string;
  text: string;
  sender: Session;
  intent: Omit<Intent, "text">;
  meant: string[];
  order: number;
  accepted?: boolean;
  /** Its sender was told that it would never be shown. */
  refused?: boolean;
  cancelTried?: boolean;
  withdrawn?: boolean;
  /** A day passed after it was sent. */
  old?: boolean;
  expiryReported?: boolean;
  showings: { reader: Session; history: History; incoming: Incoming }[];
}

/** Holds the product to its promise. It knows what participants see and which mail was inherited, and no more. */
export class Referee {
  readonly fates = new Map<string, Fate>();
  readonly compactions: CompactionReferee;
  readonly #intents = new Map<string, Pick<Fate, "sender" | "intent" | "meant">>();
  readonly #histories = new Map<History, Session>();

  constructor(protected readonly stage: Stage) {
    this.compactions = new CompactionReferee(stage);
  }

  historyBegan(session: Session, history: History): void {
    this.#histories.set(history, session);
    this.compactions.historyBegan(session, history);
  }

  /** Returns the text to send, by which the message is known wherever it turns up. */
  intended(sender: Session, intent: Fate["intent"], meant: string[]): string {
    const text = `body-${this.#intents.size}-é`;
    this.#intents.set(text, { sender, intent, meant });
    return text;
  }

  written(session: Session, event: HistoryEvent): void {
    if (event.type === "sent") {
      for (const { messageId: id, preview: text } of event.messages) {
        const fate = { id, text, ...this.#intents.get(text), order: this.fates.size, showings: [] } as Fate;
        this.fates.set(id, fate);
        this.compactions.sending(fate);
      }
    }
    if (event.type === "outcome") for (const verdict of event.verdicts) this.#told(verdict);
    if (event.type === "received") for (const incoming of event.mail) this.#shown(session, incoming);
    this.compactions.written(session, event);
  }

  reported(sender: Session, { outcomes, wait, cancellation }: Report): void {
    for (const outcome of outcomes) {
      const fate = this.fates.get(outcome.messageId ?? "");
      this.stage.count(`reported ${outcome.delivery}`);
      if (!fate) continue;
      this.#told(outcome as Receipt);
      this.cancelled(fate.id, cancellation);
      if (isAccepted(outcome)) this.compactions.accepted(sender, fate, outcome);
    }
    if (wait) this.stage.count(`wait ${wait.end}`);
  }

  withdrawing(text: string): void {
    for (const fate of this.fates.values()) if (fate.text === text) fate.cancelTried = true;
  }

  cancelling(messageId: string): void {
    (this.fates.get(messageId) as Fate).cancelTried = true;
  }

  cancelled(messageId: string, cancellation: Cancellation | undefined): void {
    const fate = this.fates.get(messageId) as Fate;
    if (cancellation) this.stage.count(`cancel ${cancellation}`);
    if (cancellation === "removed_from_mailbox" || cancellation === "not_delivered") fate.refused = true;
    if (cancellation === "withdrawal_requested") fate.withdrawn = true;
  }

  dayPassed(): void {
    for (const fate of this.fates.values()) fate.old = true;
  }

  /** Call when every session has come back and taken its mail. */
  judge(): void {
    for (const fate of this.fates.values()) this.judgeMessage(fate);
    for (const [history, reader] of this.#histories) this.#judgeHistory(history, reader);
  }

  protected fateOf(_reader: Session, { message }: Incoming): Fate | undefined {
    return this.fates.get(message.id);
  }

  protected mayReach(fate: Fate, reader: Session): boolean {
    return reader.seat.machine === fate.sender.seat.machine && reader.seat.scope === fate.sender.seat.scope;
  }

  protected judgeMessage(fate: Fate): void {
    const { id, showings } = fate;
    const readers = showings.map(({ reader, history }) => `${reader.label} (history ${history.id})`).join(" and ");
    if (fate.refused && showings.length > 0)
      this.stage.violated("refused-but-shown", `${id} was called failed or removed, and ${readers} saw it`);
    if (fate.accepted && showings.every(({ history }) => history.lost) && !this.#mayHaveBeenRemoved(fate))
      this.stage.violated("lost", `${id} was accepted, and is in no history`);
    const unwarned = new Set(showings.filter(({ incoming }) => !incoming.possibleRepeat).map(({ history }) => history));
    if (unwarned.size > 1) this.stage.violated("unmarked-repeat", `${id} was shown as new to ${readers}`);
  }

  #mayHaveBeenRemoved(fate: Fate): boolean {
    if (fate.expiryReported || (fate.old && fate.cancelTried)) return true;
    if (fate.withdrawn) return false;
    const replaces = (later: Fate): boolean =>
      later.intent.supersedes === fate.id && (!later.refused || this.#mayHaveBeenRemoved(later));
    return fate.cancelTried || [...this.fates.values()].some(replaces);
  }

  #told({ messageId, delivery }: Pick<Receipt, "messageId" | "delivery">): void {
    const fate = this.fates.get(messageId) as Fate;
    if (isAccepted({ delivery })) fate.accepted = true;
    if (delivery === "failed") fate.refused = true;
  }

  #shown(reader: Session, incoming: Incoming): void {
    const { id, kind, replyTo = "", content } = incoming.message;
    this.stage.count(`shown ${kind}`);
    if (incoming.possibleRepeat) this.stage.count("shown as a possible repeat");
    if (kind === "expiry") {
      const subject = this.fates.get(replyTo);
      if (subject?.old) subject.expiryReported = true;
      else this.stage.violated("early-expiry", `${replyTo} expired within a day`);
    }
    if (kind === "expiry" || kind === "withdrawal" || kind === "notice") return;
    const fate = this.fateOf(reader, incoming);
    if (fate?.text !== content.text) {
      this.stage.violated("altered", `${reader.label} was shown ${id}, which nobody sent with that text`);
      return;
    }
    if (!this.mayReach(fate, reader))
      this.stage.violated("scope", `${id} went from ${fate.sender.label} to ${reader.label}`);
    else if (!fate.meant.includes(reader.seat.name))
      this.stage.violated("recipient", `${id} was for ${fate.meant}, and reached ${reader.label}`);
    fate.showings.push({ reader, history: reader.history, incoming });
    this.compactions.shown(reader, fate, incoming);
  }

  #judgeHistory(history: History, reader: Session): void {
    const seen = new Set<string>();
    const latest = new Map<Session, Fate>();
    for (const incoming of history.entries.flatMap(({ event }) => (event.type === "received" ? event.mail : []))) {
      const { id, kind } = incoming.message;
      const fate = this.fateOf(reader, incoming);
      if (seen.has(id)) this.stage.violated("twice", `${id} is in the history of ${reader.label} twice`);
      seen.add(id);
      // The call that waits for an answer returns it ahead of the mail that is still to be shown.
      if (!fate || kind === "answer") continue;
      const before = latest.get(fate.sender);
      if (!before || before.order < fate.order) latest.set(fate.sender, fate);
      else if (before !== fate && !mayComeLate(fate, history, reader))
        this.stage.violated("order", `${reader.label} was shown ${before.id} before ${id}`);
    }
  }
}

/**
 * Mail that waited for another ID may be inherited after the heir has seen its own. And when a full disk
 * has cost a release, what an earlier history was shown comes again.
 */
function mayComeLate({ id, showings }: Fate, history: History, { seat }: Session): boolean {
  const { machine } = seat;
  return machine.wasInherited(id, seat.id) || (machine.diskWasFull && showings[0]?.history !== history);
}
