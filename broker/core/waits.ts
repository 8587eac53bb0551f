import type { AskState, SessionInfo } from "../../types.ts";
import type { Member } from "./member.ts";
import type { Scope } from "./scope.ts";
import type { StoredMessage } from "./stored-message.ts";

interface Wait {
  asker: Member;
  ask: StoredMessage;
  since: number;
}

/** Keeps askers informed of their open questions, and breaks rings of sessions that wait on each other. */
export class Waits {
  constructor(private readonly scope: Scope) {}

  /** Notes whether the asker is blocked on its question. */
  set(asker: Member, askId: string, blocking: boolean): void {
    if (asker.remote) return; // Its own broker keeps its waits.
    const ask = this.scope.messages.letters.get(askId);
    if (!blocking || ask?.record.from !== asker.id || !ask.record.open) {
      this.end(asker, askId);
      return;
    }
    if (!asker.waits.has(askId)) asker.waits.set(askId, ask.record.acceptedAt);
    this.breakRings(asker);
    this.scope.roster.changed(asker);
  }

  /** Call when a member has begun to wait, or has come to owe an answer. */
  breakRings(member: Member): void {
    for (let ring = this.findRing(member); ring; ring = this.findRing(member)) this.break(ring);
  }

  /** Tells an asker that has just connected where one of its questions stands. */
  restate(asker: Member, askId: string): void {
    const ask = this.scope.messages.letters.get(askId);
    if (ask?.record.open && asker.continues(ask.record.from)) {
      this.tell(asker, ask, ask.record.from === asker.id ? this.stateOf(ask) : "foreign");
      return;
    }
    const state = !ask && this.scope.hasAccepted(askId) ? "away" : "closed";
    asker.connectionFor(askId)?.send({ type: "ask_update", messageId: askId, state });
  }

  report(letter: StoredMessage): void {
    const asker = letter.record.open ? this.scope.registry.get(letter.record.from) : undefined;
    if (asker) this.tell(asker, letter, this.stateOf(letter));
  }

  /** Ends the asker's wait, so that it can answer the question that keeps a ring closed. */
  release(asker: Member, ask: StoredMessage, owed: StoredMessage): void {
    this.tell(asker, ask, "ring", owed);
  }

  /** The waits on remote sessions that keep `owed` from being answered, each with the question that its asker owes. */
  *remoteWaitsBehind(owed: StoredMessage, seen = new Set<Member>()): Generator<Wait & { owed: StoredMessage }> {
    const member = this.scope.registry.get(owed.record.to);
    if (!member || seen.has(member)) return;
    seen.add(member);
    for (const wait of this.waitsOf(member)) {
      if (wait.ask.record.remote) yield { ...wait, owed };
      else yield* this.remoteWaitsBehind(wait.ask, seen);
    }
  }

  closed(letter: StoredMessage): void {
    const asker = this.scope.registry.get(letter.record.from);
    if (asker) this.end(asker, letter.record.id);
  }

  /** Reports on every question that `member` owes, after it has left for good or come back. */
  reportOwedBy(member: Member): void {
    for (const ask of this.scope.messages.allOpenAsks()) if (ask.record.to === member.id) this.report(ask);
  }

  waitingOn(member: Member, isVisible: (other: Member) => boolean): SessionInfo["waitingOn"] {
    if (member.waits.size === 0) return undefined;
    return this.waitsOf(member).flatMap(({ ask, since }) => {
      const asked = this.scope.registry.get(ask.record.to);
      return asked && isVisible(asked) ? [{ id: asked.id, since }] : [];
    });
  }

  private stateOf({ record, stage }: StoredMessage): AskState {
    const asked = this.scope.registry.get(record.to);
    // A mailbox comes and goes by design, so its absence ends no wait.
    if (!asked || !(asked.online || asked.mayReturn || asked.role === "mailbox")) return "away";
    const asker = asked.remote && this.scope.registry.get(record.from);
    if (asker && !asked.remote?.canContinue(asker, record)) return "away";
    if (!stage && record.leftIn !== undefined && record.leftIn !== asked.record.identity.piSessionId) return "away";
    return stage === "resting" || stage === "quiet" || stage === "interrupted"
      ? "received"
      : (stage ?? (record.end ? "shown" : "queued"));
  }

  private tell(asker: Member, { record }: StoredMessage, state: AskState, owed?: StoredMessage): void {
    const messageId = record.id;
    const from = owed && this.scope.registry.get(owed.record.from)?.party();
    asker
      .connectionFor(messageId)
      ?.send({ type: "ask_update", messageId, state, owed: from && { messageId: owed.record.id, from } });
    asker.remote?.tell(record, state);
    if (state === "away" || state === "ring") this.end(asker, messageId);
  }

  private end(asker: Member, askId: string): void {
    if (asker.waits.delete(askId)) this.scope.roster.changed(asker);
  }

  private waitsOf(asker: Member): Wait[] {
    const waits: Wait[] = [];
    for (const [id, since] of asker.waits) {
      const ask = this.scope.messages.letters.get(id);
      if (ask) waits.push({ asker, ask, since });
    }
    return waits;
  }

  /** A chain of waits that leads from `start` back to it. */
  private findRing(start: Member, from = start, seen = new Set<Member>()): Wait[] | undefined {
    for (const wait of this.waitsOf(from)) {
      const asked = this.scope.registry.get(wait.ask.record.to);
      if (asked === start) return [wait];
      if (!asked || asked.waits.size === 0 || seen.has(asked)) continue;
      const rest = this.findRing(start, asked, seen.add(asked));
      if (rest) return [wait, ...rest];
    }
    return undefined;
  }

  /** The ring starts with the newest wait, which must lose a tie. */
  private break(ring: Wait[]): void {
    const order = [...ring.slice(1), ring[0] as Wait];
    const earliest = order.reduce((first, wait) => (wait.since < first.since ? wait : first));
    const owed = ring.at(ring.indexOf(earliest) - 1) as Wait;
    this.release(earliest.asker, earliest.ask, owed.ask);
  }
}
