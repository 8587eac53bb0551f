import { type Intent, isAccepted, type Report } from "../../conversation/intent.ts";
import type { HistoryEvent } from "../../conversation-history.ts";
import type { Cancellation, Incoming, Receipt } from "../../types.ts";
import { CompactionReferee } from "./compaction-referee.ts";
import type { History, Participant } from "./history.ts";
import { tokensOf } from "./host.ts";
import { settles } from "./rest-referee.ts";
import type { Stage } from "./stage.ts";

/** All that any participant did, or was told, about one message. */
export interface Fate {
  id: string;
  text: string;
  sender: Participant;
  /** The sender's history when it was sent. */
  history: History;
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
  /** For a question: its asker's model has read the answer, or a report that none is coming. */
  isSettled?: boolean;
  /** The histories in which a model answered a request that held it, or to which a script printed it. */
  readIn: History[];
  /** The first time that it entered each history. */
  showings: { reader: Participant; history: History }[];
}

/** Holds the product to its promise. It knows what participants see and which mail was inherited, and no more. */
export class Referee {
  readonly fates = new Map<string, Fate>();
  requests = 0;
  readonly compactions: CompactionReferee;
  readonly #intents = new Map<string, Pick<Fate, "sender" | "intent" | "meant">>();
  /** For each sender and history, the latest message that was shown. */
  readonly #latest = new Map<string, Fate>();

  constructor(protected readonly stage: Stage) {
    this.compactions = new CompactionReferee(stage);
  }

  historyBegan(session: Participant, history: History): void {
    this.compactions.historyBegan(session, history);
  }

  /** Returns the text to send, by which the message is known wherever it turns up. */
  intended(sender: Participant, intent: Fate["intent"], meant: string[]): string {
    const text = `body-${this.#intents.size}-é`;
    this.#intents.set(text, { sender, intent, meant });
    return text;
  }

  written(session: Participant, event: HistoryEvent): void {
    if (event.type === "sent") {
      for (const { messageId: id, preview: text } of event.messages) {
        const known = { id, text, history: session.history, order: this.fates.size, readIn: [], showings: [] };
        const fate = { ...known, ...this.#intents.get(text) } as Fate;
        this.fates.set(id, fate);
        this.compactions.sending(fate);
      }
    }
    if (event.type === "outcome") for (const verdict of event.verdicts) this.#told(verdict);
    this.compactions.written(session, event);
  }

  /** A model's request leaves. Says whether it fits. */
  requested({ label, history }: Participant, window: number): boolean {
    this.requests++;
    // A question that is stated again counts as that question.
    const ids = history.context.flatMap(({ mail }) => mail.map(({ message }) => message.id.replace(/\.again\..*/, "")));
    const repeated = new Set(ids).size < ids.length && ids.find((id, index) => ids.indexOf(id) < index);
    if (repeated) this.stage.violated("twice", `${repeated} is in the context of ${label} twice`);
    if (tokensOf(history.context) <= window) return true;
    const old = history.context.filter(({ mail }) => mail.every(({ message }) => history.read.has(message.id)));
    if (tokensOf(old) <= window) this.stage.violated("overflow", `mail has overflowed the context of ${label}`);
    return false;
  }

  /** A model has answered a request, or a script has printed. `news` is the mail that it had not read before. */
  answered(reader: Participant, news: Incoming[]): void {
    const { history } = reader;
    for (const incoming of news) this.fateOf(reader, incoming)?.readIn.push(history);
    for (const id of [...news.map(settles), ...history.context.flatMap(({ closed = [] }) => closed)]) {
      const question = this.fates.get(id ?? "");
      if (question?.history === history) question.isSettled = true;
    }
  }

  reported(sender: Participant, { outcomes, wait, waits = [wait], cancellation }: Report): void {
    for (const outcome of outcomes) {
      const fate = this.fates.get(outcome.messageId ?? "");
      this.stage.count(`reported ${outcome.delivery}`);
      if (!fate) continue;
      this.#told(outcome as Receipt);
      if (outcomes.length === 1) this.cancelled(fate.id, cancellation);
      if (isAccepted(outcome)) this.compactions.accepted(sender, fate, outcome);
    }
    for (const end of waits) if (end) this.stage.count(`wait ${end.end}`);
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

  /** Whether a text is that of a question with no accepted answer. The broker keeps a preview of those. */
  mayBeOpen(text: string): boolean {
    return [...this.fates.values()].some(
      (fate) =>
        fate.text === text &&
        fate.intent.kind === "ask" &&
        this.#answersTo(fate.id).every(({ accepted, cancelTried }) => !accepted || cancelTried),
    );
  }

  dayPassed(): void {
    for (const fate of this.fates.values()) fate.old = true;
  }

  /** Call when every session has come back and taken its mail. */
  judge(): void {
    for (const fate of this.fates.values()) this.judgeMessage(fate);
  }

  protected fateOf(_reader: Participant, { message }: Incoming): Fate | undefined {
    return this.fates.get(message.id);
  }

  protected mayReach(fate: Fate, reader: Participant): boolean {
    return reader.seat.machine === fate.sender.seat.machine && reader.seat.scope === fate.sender.seat.scope;
  }

  protected judgeMessage(fate: Fate): void {
    const { id, showings } = fate;
    const readers = showings.map(({ reader, history }) => `${reader.label} (history ${history.id})`).join(" and ");
    if (fate.refused && showings.length > 0)
      this.stage.violated("refused-but-shown", `${id} was called failed or removed, and ${readers} saw it`);
    if (fate.accepted && fate.readIn.every(({ lost }) => lost) && !this.#mayHaveBeenRemoved(fate))
      this.stage.violated("lost", `${id} was accepted, and was never read`);
  }

  /** The answers that the broker may have accepted. */
  #answersTo(questionId: string): Fate[] {
    return [...this.fates.values()].filter(
      ({ intent, refused }) => intent.kind === "answer" && intent.replyTo === questionId && !refused,
    );
  }

  #mayHaveBeenRemoved(fate: Fate): boolean {
    if (fate.expiryReported || (fate.old && fate.cancelTried)) return true;
    if (fate.withdrawn) return false;
    // A one-time script's question is withdrawn when the script ends, and after that nothing can be reported to it.
    if (fate.sender.role === "transient" && (fate.old || fate.intent.kind === "ask")) return true;
    // An answered question expires with no notice. Its person may have answered, or a history that was lost.
    if (fate.old && this.#answersTo(fate.id).length > 0) return true;
    const replaces = (later: Fate): boolean =>
      later.intent.supersedes === fate.id && (!later.refused || this.#mayHaveBeenRemoved(later));
    return fate.cancelTried || [...this.fates.values()].some(replaces);
  }

  #told({ messageId, delivery }: Pick<Receipt, "messageId" | "delivery">): void {
    const fate = this.fates.get(messageId) as Fate;
    if (isAccepted({ delivery })) fate.accepted = true;
    if (delivery === "failed") fate.refused = true;
  }

  /** Mail has entered a model's context, or a script's output. */
  shown(reader: Participant, incoming: Incoming): void {
    const { id, kind, replyTo = "", content } = incoming.message;
    if (reader.history.read.has(id)) this.stage.violated("twice", `${reader.label} had already read ${id}`);
    this.stage.count(`shown ${kind}`);
    if (incoming.possibleRepeat) this.stage.count("shown as a possible repeat");
    if (kind === "expiry") {
      const subject = this.fates.get(replyTo);
      // Before its day is up, mail expires only when its recipient has left for good, as a one-time script does.
      const hasLeft = content.text.includes("left for good") || incoming.from.role === "transient";
      if (subject && (subject.old || hasLeft)) subject.expiryReported = true;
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
    const earlier = fate.readIn.find((history) => history !== reader.history);
    const isFirst = !fate.showings.some(({ history }) => history === reader.history);
    if (earlier && isFirst && !incoming.possibleRepeat)
      this.stage.violated("unmarked-repeat", `${id} was read in ${earlier.id}, and shown as new to ${reader.label}`);
    if (!isFirst) {
      this.stage.count("shown again after a rewind or a compaction");
      return;
    }
    fate.showings.push({ reader, history: reader.history });
    this.#judgeOrder(reader, fate);
    this.compactions.shown(reader, fate, incoming);
  }

  #judgeOrder(reader: Participant, fate: Fate): void {
    // An awaited answer and an interrupt go ahead of other mail. A script's commands run side by side.
    const { kind, urgency, provenance } = fate.intent;
    if (kind === "answer" || urgency === "interrupt" || provenance?.type === "script") return;
    const pair = `${fate.sender.label} ${reader.history.id}`;
    const before = this.#latest.get(pair);
    if (!before || before.order < fate.order) this.#latest.set(pair, fate);
    else if (!mayComeLate(fate, reader))
      this.stage.violated("order", `${reader.label} was shown ${before.id} before ${fate.id}`);
  }
}

/**
 * Mail that waited for another ID may be inherited after the heir has seen its own. And when a full disk
 * has cost a release, what an earlier history was shown comes again.
 */
function mayComeLate({ id, showings }: Fate, { seat, history }: Participant): boolean {
  const { machine } = seat;
  return machine.wasInherited(id, seat.id) || (machine.diskWasFull && showings[0]?.history !== history);
}
